"""What the layers and the engines ask of one another, and the geometry that all engines share."""

import itertools
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import torch

from recolab.sparse.rounding import RoundedKernel

Reduction = Literal["max", "mean", "sum"]
Merge = Literal["first", "mean", "sum"]

MAX_COORDINATE = 32_000
NOT_VOXELS = "Only the sites that `voxelize` made know their points."


class CoordinateRangeError(ValueError):
    """A voxel is too far out, or is not finite."""

    def __init__(self, event: int) -> None:
        super().__init__(
            f"Event {event} of the batch has a voxel coordinate that is not within "
            f"±{MAX_COORDINATE}."
        )
        self.event = event


@cache
def kernel_offsets(size: int) -> np.ndarray:
    """(size³, 3) as x, y, z, in MinkowskiEngine's order."""
    first = -(size // 2) if size % 2 else 0
    steps = range(first, first + size)
    return np.array([(x, y, z) for z, y, x in itertools.product(steps, repeat=3)])


class Window(NamedTuple):
    size: int
    stride: int


class SiteLayer(Protocol):
    """A layer that treats each site alone, in PyTorch or in an ONNX graph."""

    def compute(self, features: torch.Tensor) -> torch.Tensor: ...

    def write_onnx(self, graph: Any, features: Any) -> Any: ...


class Norm(SiteLayer, Protocol):
    bn: torch.nn.BatchNorm1d

    def compute_with(
        self, features: torch.Tensor, shortcut: torch.Tensor | None, rectify: bool
    ) -> torch.Tensor: ...


class SparseTensor(ABC):
    """Features (sites, channels) on the occupied voxels of a batch of events.

    A stride S gives the sites unique(floor(c / S)); sites never dilate. An output site o reads the
    inputs at o * S + offset. An odd kernel is centred and an even one starts at 0.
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
        """`kernel` is (size³, in, out), with the x offset running fastest.

        `read_by` promises that only such a window reads the result. Other rows may be left zero.
        `rounded` is to serve in place of `kernel`, where that is faster.
        """

    @abstractmethod
    def convolve_transposed(self, kernel: torch.Tensor, size: int, stride: int, onto: Self) -> Self:
        """Back along the pairs of `convolve`, to the finer sites of `onto`."""

    @abstractmethod
    def at_points(self) -> Any:
        """(points, channels): the features of each point's voxel, on the sites of `voxelize`."""

    @abstractmethod
    def pool(self, reduction: Reduction, size: int, stride: int) -> Self:
        """Over the occupied sites of each window. A window with none gives zeros."""

    @abstractmethod
    def pool_events(self, reduction: Reduction) -> Self:
        """One row an event, in their order. An event with no site gives zeros."""

    @abstractmethod
    def apply(self, layer: SiteLayer) -> Self: ...

    @abstractmethod
    def normalise(self, norm: Norm, shortcut: Self | None, rectify: bool) -> Self:
        """relu(norm(self) + shortcut), as far as asked. It may overwrite this tensor's features."""

    @abstractmethod
    def __add__(self, other: Self) -> Self:
        """Both must be on the same sites."""

    @abstractmethod
    def concatenate(self, *others: Self) -> Self:
        """Join the channels of tensors on the same sites."""
