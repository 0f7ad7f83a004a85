"""The seed filters: their networks, their selections and the ONNX graph for ACTS."""
