"""Sparse 3D convolution that computes what MinkowskiEngine 0.5.4 computes.

A network is written once, from these layers. The tensor that it is given decides what happens:
a `TorchTensor` computes here, a `MinkowskiTensor` computes in MinkowskiEngine, and an `OnnxTensor`
writes the network into an ONNX graph.
"""

from recolab.sparse.layers import (
    GELU,
    Asinh,
    BatchNorm,
    Convolution,
    Dropout,
    GlobalPool,
    Linear,
    Pointwise,
    Pool,
    ReLU,
)
from recolab.sparse.sites import CoordinateRangeError
from recolab.sparse.tensor import SparseTensor, Window
from recolab.sparse.torch_engine import TorchTensor, stack, voxelize

__all__ = [
    "GELU",
    "Asinh",
    "BatchNorm",
    "Convolution",
    "CoordinateRangeError",
    "Dropout",
    "GlobalPool",
    "Linear",
    "Pointwise",
    "Pool",
    "ReLU",
    "SparseTensor",
    "TorchTensor",
    "Window",
    "stack",
    "voxelize",
]
