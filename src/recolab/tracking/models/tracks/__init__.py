"""The track solvers: their networks, their selections and the whole solver as an ONNX graph."""
