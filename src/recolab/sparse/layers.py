"""Layers for sparse tensors. Their parameters have MinkowskiEngine's names and shapes."""

import math
from typing import Any, get_args

import torch
from torch import nn
from torch.nn import functional
from typing_extensions import override

from recolab.settings import check_choice
from recolab.sparse.onnx.graph import Graph, Value
from recolab.sparse.rounding import RoundedKernel
from recolab.sparse.tensor import Reduction, SparseTensor, Window


class Convolution(nn.Module):
    """A sparse 3D convolution with a cubic kernel and no bias.

    With a stride of 1 the result is on the same sites as the input. `SparseTensor` describes the
    sites for other strides.

    Args:
        in_channels: The number of features of each input site.
        out_channels: The number of features of each output site.
        size: The side of the kernel, in voxels.
        stride: The factor by which the output's voxels are larger.
    """

    rounded: RoundedKernel | None  # the weights in 8 bits; dropped whenever the weights may change

    def __init__(self, in_channels: int, out_channels: int, size: int, stride: int = 1) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        offsets = () if size == stride == 1 else (size**3,)  # MinkowskiEngine stores a matrix
        self.kernel = nn.Parameter(torch.empty(*offsets, in_channels, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new weights by He (Kaiming) initialisation, and drop any 8-bit weights."""
        nn.init.normal_(self.kernel, std=math.sqrt(2 / (self.size**3 * self.kernel.shape[-1])))
        self.rounded = None

    @override
    def _load_from_state_dict(self, *given: Any, **named: Any) -> None:
        super()._load_from_state_dict(*given, **named)
        self.rounded = None

    def forward(self, x: SparseTensor, read_by: Window | None = None) -> SparseTensor:
        """Convolve `x`. In training mode, this also discards any 8-bit weights.

        Args:
            x: The input, with `in_channels` features.
            read_by: The kernel size and stride of the only layer that will read the result, if that
                is known. Rows that this layer never reads may then be left zero, which saves time.
        """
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
        """Compute relu(norm(self(x)) + shortcut), in fewer passes over memory than layer by layer.

        Args:
            x: The input.
            norm: The batch norm that follows this convolution.
            shortcut: A tensor on the result's sites that is added, if any.
            rectify: Whether the ReLU is applied.
            read_by: As for `forward`. It is ignored while `norm` is in training mode.
        """
        read_by = None if norm.bn.training else read_by  # a batch's statistics need every row
        return self(x, read_by).normalise(norm, shortcut, rectify)

    @override
    def extra_repr(self) -> str:
        in_channels, out_channels = self.kernel.shape[-2:]
        return f"{in_channels}, {out_channels}, size={self.size}, stride={self.stride}"


def round_to_int8(network: nn.Module) -> int:
    """Give 8-bit weights, for faster inference, to each `Convolution` whose shape suits them.

    The network is changed in place, and keeps its float weights. The 8-bit weights are used on a
    CPU with AVX2 while gradients are off, and in an ONNX export. A layer discards them when it is
    run in training mode or loads a state dict.

    Returns:
        The number of convolutions that now have rounded weights.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, Convolution)]
    for layer in layers:
        layer.rounded = RoundedKernel.of(layer.kernel)
    return sum(layer.rounded is not None for layer in layers)


class TransposedConvolution(nn.Module):
    """A transposed sparse convolution with no bias, which upsamples onto given finer sites.

    It reverses the change of sites that a `Convolution` of the same size and stride makes.

    Args:
        in_channels: The number of features of each coarser site.
        out_channels: The number of features of each finer site.
        size: The side of the kernel, in the finer voxels.
        stride: The factor by which the input's voxels are larger.
    """

    def __init__(self, in_channels: int, out_channels: int, size: int, stride: int) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        self.kernel = nn.Parameter(torch.empty(size**3, in_channels, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new weights by He (Kaiming) initialisation."""
        nn.init.normal_(self.kernel, std=math.sqrt(2 / (self.size**3 * self.kernel.shape[-1])))

    def forward(self, x: SparseTensor, onto: SparseTensor) -> SparseTensor:
        """Spread the coarser features `x` over the sites of `onto`, whose features are not used."""
        return x.convolve_transposed(self.kernel, self.size, self.stride, onto)


class Pool(nn.Module):
    """Takes the "max", "mean" or "sum" over the occupied sites of each cubic window.

    Args:
        reduction: Which of the three is taken, channel by channel.
        size: The side of the window, in voxels.
        stride: The factor by which the output's voxels are larger.
    """

    def __init__(self, reduction: Reduction, size: int, stride: int) -> None:
        super().__init__()
        check_choice("reduction", reduction, get_args(Reduction))
        self.reduction = reduction
        self.size = size
        self.stride = stride

    @override
    def forward(self, x: SparseTensor) -> SparseTensor:
        return x.pool(self.reduction, self.size, self.stride)


class GlobalPool(nn.Module):
    """Takes the "max", "mean" or "sum" over all sites of each event.

    The result is a sparse tensor whose `features` are (events, channels), in the events' order. An
    event with no sites gets zeros.
    """

    def __init__(self, reduction: Reduction) -> None:
        super().__init__()
        check_choice("reduction", reduction, get_args(Reduction))
        self.reduction = reduction

    @override
    def forward(self, x: SparseTensor) -> SparseTensor:
        return x.pool_events(self.reduction)


class Pointwise(nn.Module):
    """A layer that changes the features of each site, whatever the sites' positions.

    A subclass defines `compute` and `write_onnx`. The latter writes what evaluation mode computes.
    """

    @override
    def forward(self, x: SparseTensor) -> SparseTensor:
        return x.apply(self)

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        """Apply the layer in PyTorch, to `features` of shape (sites, channels)."""
        raise NotImplementedError

    def write_onnx(self, graph: Graph, features: Value) -> Value:
        """Add the same computation to `graph`, and return the value that holds its result."""
        raise NotImplementedError


class BatchNorm(Pointwise):
    """Batch normalisation of each of the `channels`, over all sites of the batch.

    A batch with a single site is normalised with the running statistics, even in training.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bn = nn.BatchNorm1d(channels)

    @override
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        if len(features) > 1:
            return self.bn(features)
        # One site has no variance of its own, so it gets the running statistics in training too.
        scale, shift = self.affine()
        return features * scale + shift

    def compute_with(
        self, features: torch.Tensor, shortcut: torch.Tensor | None, rectify: bool
    ) -> torch.Tensor:
        """Normalise `features`, add the `shortcut` if there is one, and apply ReLU if `rectify`."""
        result = self.compute(features)
        if shortcut is not None:
            result += shortcut
        return result.relu_() if rectify else result

    @override
    def write_onnx(self, graph: Graph, features: Value) -> Value:
        scale, shift = self.affine()
        return features * scale + shift

    def affine(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the scale and the shift, both (channels,), that evaluation mode applies."""
        bn = self.bn
        assert bn.running_mean is not None and bn.running_var is not None
        scale = bn.weight * torch.rsqrt(bn.running_var + bn.eps)
        return scale, bn.bias - bn.running_mean * scale


class Linear(Pointwise):
    """A linear map with a bias, from each site's `in_channels` features to `out_channels`."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)

    @override
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return self.linear(features)

    @override
    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return graph.op("MatMul", features, self.linear.weight.T) + self.linear.bias


class ReLU(Pointwise):
    """Sets negative features to zero."""

    @override
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return functional.relu(features)

    @override
    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return graph.op("Relu", features)


class GELU(Pointwise):
    """The Gaussian error linear unit, in its exact form."""

    @override
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return functional.gelu(features)

    @override
    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return features * (graph.op("Erf", features * math.sqrt(0.5)) + 1.0) * 0.5


class Asinh(Pointwise):
    """The inverse hyperbolic sine, which is linear near zero and logarithmic beyond.

    It compresses sums that span orders of magnitude.
    """

    @override
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return torch.asinh(features)

    @override
    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return graph.op("Asinh", features)


class Dropout(Pointwise):
    """In training, sets each feature to zero with this `probability`, and scales up the others."""

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability

    @override
    def compute(self, features: torch.Tensor) -> torch.Tensor:
        return functional.dropout(features, self.probability, self.training)

    @override
    def write_onnx(self, graph: Graph, features: Value) -> Value:
        return features
