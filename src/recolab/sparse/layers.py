"""Layers for sparse tensors. Their parameters have MinkowskiEngine's names and shapes."""

import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from recolab.sparse.onnx.graph import Graph, Value
from recolab.sparse.rounding import RoundedKernel
from recolab.sparse.tensor import Reduction, SparseTensor, Window


class Convolution(nn.Module):
    rounded: RoundedKernel | None  # of these weights; whatever may change them drops it

    def __init__(self, in_channels: int, out_channels: int, size: int, stride: int = 1) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        offsets = () if size == stride == 1 else (size**3,)  # MinkowskiEngine stores a matrix
        self.kernel = nn.Parameter(torch.empty(*offsets, in_channels, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.kernel, std=math.sqrt(2 / (self.size**3 * self.kernel.shape[-1])))
        self.rounded = None

    def _load_from_state_dict(self, *given: Any, **named: Any) -> None:
        super()._load_from_state_dict(*given, **named)
        self.rounded = None

    def forward(self, x: SparseTensor, read_by: Window | None = None) -> SparseTensor:
        if self.training:
            self.rounded = None
        kernel = self.kernel if self.kernel.ndim == 3 else self.kernel[None]
        return x.convolve(kernel, self.size, self.stride, read_by, self.rounded)

    def normalised(
        self,
        x: SparseTensor,
        norm: "BatchNorm",
        shortcut: SparseTensor | None = None,
        rectify: bool = True,
        read_by: Window | None = None,
    ) -> SparseTensor:
        """relu(norm(self(x)) + shortcut), with fewer passes over memory than layer by layer."""
        read_by = None if norm.bn.training else read_by  # a batch's statistics need every row
        return self(x, read_by).normalise(norm, shortcut, rectify)

    def extra_repr(self) -> str:
        in_channels, out_channels = self.kernel.shape[-2:]
        return f"{in_channels}, {out_channels}, size={self.size}, stride={self.stride}"


def round_to_int8(network: nn.Module) -> int:
    """Make inference use 8 bits in the convolutions that gain by it. Returns how many those are."""
    layers = [layer for layer in network.modules() if isinstance(layer, Convolution)]
    for layer in layers:
        layer.rounded = RoundedKernel.of(layer.kernel)
    return sum(layer.rounded is not None for layer in layers)


class TransposedConvolution(nn.Module):
    """The way back up from a `Convolution` of this size and stride."""

    def __init__(self, in_channels: int, out_channels: int, size: int, stride: int) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        self.kernel = nn.Parameter(torch.empty(size**3, in_channels, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.kernel, std=math.sqrt(2 / (self.size**3 * self.kernel.shape[-1])))

    def forward(self, x: SparseTensor, onto: SparseTensor) -> SparseTensor:
        return x.convolve_transposed(self.kernel, self.size, self.stride, onto)


class Pool(nn.Module):
    def __init__(self, reduction: Reduction, size: int, stride: int) -> None:
        super().__init__()
        self.reduction = reduction
        self.size = size
        self.stride = stride

    def forward(self, x: SparseTensor) -> SparseTensor:
        return x.pool(self.reduction, self.size, self.stride)


class GlobalPool(nn.Module):
    def __init__(self, reduction: Reduction) -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, x: SparseTensor) -> SparseTensor:
        return x.pool_events(self.reduction)


class Pointwise(nn.Module):
    """A layer that treats each site alone. It says how, once for PyTorch and once for ONNX."""

    def forward(self, x: SparseTensor) -> SparseTensor:
        return x.apply(self)

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        raise NotImplementedError


class BatchNorm(Pointwise):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bn = nn.BatchNorm1d(channels)

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        if len(features) > 1:
            return self.bn(features)
        # One site has no variance of its own, so it gets the running statistics in training too.
        scale, shift = self.affine()
        return features * scale + shift

    def compute_with(
        self, features: torch.Tensor, shortcut: torch.Tensor | None, rectify: bool
    ) -> torch.Tensor:
        result = self.compute(features)
        if shortcut is not None:
            result += shortcut
        return result.relu_() if rectify else result

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        scale, shift = self.affine()
        return features * scale + shift

    def affine(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The scale and shift that the running statistics amount to."""
        bn = self.bn
        assert bn.running_mean is not None and bn.running_var is not None
        scale = bn.weight * torch.rsqrt(bn.running_var + bn.eps)
        return scale, bn.bias - bn.running_mean * scale


class Linear(Pointwise):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return self.linear(features)

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return graph.op("MatMul", features, self.linear.weight.T) + self.linear.bias


class ReLU(Pointwise):
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return functional.relu(features)

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return graph.op("Relu", features)


class GELU(Pointwise):
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return functional.gelu(features)

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return features * (graph.op("Erf", features * math.sqrt(0.5)) + 1.0) * 0.5


class Asinh(Pointwise):
    """Linear near zero and logarithmic beyond: it tames sums that span orders of magnitude."""

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return torch.asinh(features)

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return graph.op("Asinh", features)


class Dropout(Pointwise):
    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return functional.dropout(features, self.probability, self.training)

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return features
