"""What any run needs: checkpoints, sampling, results, the report, W&B and the ONNX check."""
