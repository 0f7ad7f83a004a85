"""The interface between the layers and the engines, and the geometry that all engines share.

An engine is a subclass of `SparseTensor`: built-in, MinkowskiEngine or ONNX.
"""

import itertools
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import torch

from recolab.sparse.rounding import RoundedKernel

Reduction = Literal["max", "mean", "sum"]
Merge = Literal["first", "mean", "sum"]

MAX_COORDINATE = 32_000  # of a voxel, up or down along each axis
NOT_VOXELS = "Only the sites that `voxelize` made know their points."


class CoordinateRangeError(ValueError):
    """A voxel's coordinate is beyond ±`MAX_COORDINATE`, or is not finite.

    Attributes:
        event: The row in the batch of an event that has such a voxel.
    """

    def __init__(self, event: int) -> None:
        super().__init__(
            f"Event {event} of the batch has a voxel coordinate that is not within "
            f"±{MAX_COORDINATE}."
        )
        self.event = event


@cache
def kernel_offsets(size: int) -> np.ndarray:
    """Return the (size³, 3) offsets x, y, z of a cubic kernel, in MinkowskiEngine's order.

    x runs fastest. An odd kernel is centred on 0, and an even one starts at 0.
    """
    first = -(size // 2) if size % 2 else 0
    steps = range(first, first + size)
    return np.array([(x, y, z) for z, y, x in itertools.product(steps, repeat=3)])


class Window(NamedTuple):
    """The kernel size and the stride with which a convolution or a pooling reads its input."""

    size: int
    stride: int


class SiteLayer(Protocol):
    """A layer that treats each site alone, in PyTorch or in an ONNX graph."""

    def compute(self, features: torch.Tensor) -> torch.Tensor:
        """Apply the layer in PyTorch, to `features` of shape (sites, channels)."""

    def write_onnx(self, graph: Any, features: Any) -> Any:
        """Add the same computation to `graph`, and return the value that holds its result."""


class Norm(SiteLayer, Protocol):
    """What an engine needs of `layers.BatchNorm`, to fuse it with a shortcut and a ReLU."""

    bn: torch.nn.BatchNorm1d

    def compute_with(
        self, features: torch.Tensor, shortcut: torch.Tensor | None, rectify: bool
    ) -> torch.Tensor:
        """Normalise `features`, add the `shortcut` if there is one, and apply ReLU if `rectify`."""


class SparseTensor(ABC):
    """Features on the occupied voxels, or sites, of a batch of events. Each engine subclasses it.

    A stride S turns the sites' coordinates c into unique(floor(c / S)), whatever the kernel's size:
    a convolution never spreads to empty voxels. An output site o reads the inputs at o * S +
    offset, for each of the `kernel_offsets`.

    Attributes:
        features: (sites, channels) as a PyTorch tensor, or as a value of an ONNX graph.
    """

    features: Any

    @abstractmethod
    def convolve(
        self,
        kernel: torch.Tensor,
        size: int,
        stride: int,
        read_by: Window | None = None,
        rounded: RoundedKernel | None = None,
    ) -> Self:
        """Convolve the features, onto the sites that `stride` gives.

        Args:
            kernel: (size³, in, out) the weights, in the order of `kernel_offsets`.
            size: The side of the kernel, in voxels.
            stride: The factor by which the output's voxels are larger.
            read_by: The kernel size and stride of the only layer that will read the result. Rows
                that this layer never reads may be left zero.
            rounded: The weights in 8 bits, which an engine may use in place of `kernel`.
        """

    @abstractmethod
    def convolve_transposed(self, kernel: torch.Tensor, size: int, stride: int, onto: Self) -> Self:
        """Convolve back to the finer sites of `onto`, along the pairs that `convolve` would use.

        This tensor must be on the sites that a convolution of `onto` with this `stride` has. The
        arguments are as for `convolve`, and the features of `onto` are not used.
        """

    @abstractmethod
    def at_points(self) -> Any:
        """Return, for each point that `voxelize` got, its voxel's features: (points, channels).

        Raises:
            ValueError: If this tensor is not on the sites that `voxelize` made.
        """

    @abstractmethod
    def pool(self, reduction: Reduction, size: int, stride: int) -> Self:
        """Take the "max", "mean" or "sum" of each channel over the occupied sites of each window.

        The windows and the output's sites are those of `convolve`. An empty window gives zeros.
        """

    @abstractmethod
    def pool_events(self, reduction: Reduction) -> Self:
        """Reduce each event's sites to one row, in the events' order. An empty event gets zeros."""

    @abstractmethod
    def apply(self, layer: SiteLayer) -> Self:
        """Apply a layer that treats each site alone."""

    @abstractmethod
    def normalise(self, norm: Norm, shortcut: Self | None, rectify: bool) -> Self:
        """Compute relu(norm(self) + shortcut), which may overwrite this tensor's features.

        Nothing is added if `shortcut` is None, and the ReLU is applied only if `rectify`.
        """

    @abstractmethod
    def __add__(self, other: Self) -> Self:
        """Add the features of two tensors on the same sites."""

    @abstractmethod
    def concatenate(self, *others: Self) -> Self:
        """Join the channels of tensors on the same sites."""
