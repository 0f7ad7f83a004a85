"""The built-in engine: PyTorch on any device, with compiled loops for the CPU and for CUDA.

`engine` defines `TorchTensor`. `sites` finds which rows each offset of a kernel connects, and
`convolution` and `pooling` compute over those pairs. The `cpu_*` and `gpu_*` modules are the fast
loops among which `convolution` and `engine` choose.
"""
