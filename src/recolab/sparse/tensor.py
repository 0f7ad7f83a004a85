"""What an engine must offer the layers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import torch

if TYPE_CHECKING:
    from recolab.sparse.layers import BatchNorm, Pointwise

Reduction = Literal["max", "mean", "sum"]
Merge = Literal["first", "mean", "sum"]


class Window(NamedTuple):
    size: int
    stride: int


class SparseTensor(ABC):
    """Features (sites, channels) on the occupied voxels of a batch of events.

    A stride S gives the sites unique(floor(c / S)); sites never dilate. An output site o reads the
    inputs at o * S + offset. An odd kernel is centred and an even one starts at 0.
    """

    features: Any

    @abstractmethod
    def convolve(
        self, kernel: torch.Tensor, size: int, stride: int, read_by: Window | None = None
    ) -> Self:
        """`kernel` is (size³, in, out), with the x offset running fastest.

        `read_by` promises that only such a window reads the result. Other rows may be left zero.
        """

    @abstractmethod
    def pool(self, reduction: Reduction, size: int, stride: int) -> Self:
        """Over the occupied sites of each window. A window with none gives zeros."""

    @abstractmethod
    def pool_events(self, reduction: Reduction) -> Self:
        """One row an event, in their order. An event with no site gives zeros."""

    @abstractmethod
    def apply(self, layer: "Pointwise") -> Self: ...

    @abstractmethod
    def normalise(self, norm: "BatchNorm", shortcut: Self | None, rectify: bool) -> Self:
        """relu(norm(self) + shortcut), as far as asked. It may overwrite this tensor's features."""

    @abstractmethod
    def __add__(self, other: Self) -> Self:
        """Both must be on the same sites."""

    @abstractmethod
    def concatenate(self, *others: Self) -> Self:
        """Join the channels of tensors on the same sites."""
