"""Writing a sparse network as an ONNX graph of standard operators."""
