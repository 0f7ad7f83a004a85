"""What a network and a reader must know of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Detector:
    name: str  # as in data=<name> and in metric names
    title: str
    radius: float  # of the pad plane, mm
    cell: float  # the length on which tracks differ, mm; the unit of voxel sizes
    typical_charge: float  # of a hit, as read
    aspect: float = 1.0  # a cell's length along z over its width, for the compact encoder
    paper_scale: Sequence[float] = (1.0, 1.0, 1.0, 1.0)  # x, y, z, q into GADGET II's ranges

    def __post_init__(self) -> None:
        object.__setattr__(self, "paper_scale", tuple(self.paper_scale))
