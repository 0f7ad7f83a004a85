"""The built-in engine: PyTorch on any device, with compiled loops for the CPU."""
