"""Sparse 3D convolution that computes what MinkowskiEngine 0.5.4 computes.

A site is a voxel that holds at least one point, and a sparse tensor has a row of features for each
site. `voxelize` makes one from points.

A network is written once, from these layers. The tensor that it is given decides what happens: a
`TorchTensor` computes in PyTorch with the built-in engine, a `MinkowskiTensor` computes in
MinkowskiEngine, and an `OnnxTensor` writes the network into an ONNX graph.
"""

from recolab.sparse.builtin.engine import TorchTensor, stack, voxelize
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
    TransposedConvolution,
    round_to_int8,
)
from recolab.sparse.tensor import MAX_COORDINATE, CoordinateRangeError, SparseTensor, Window

__all__ = [
    "GELU",
    "MAX_COORDINATE",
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
    "TransposedConvolution",
    "Window",
    "round_to_int8",
    "stack",
    "voxelize",
]
