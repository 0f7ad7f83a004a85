"""What all fields share: checkpoints, training, results, reports, loggers and the ONNX check."""
