"""Pad planes: where the pads lie, and which pad is under a point."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import scipy

RASTER_CELLS = 10  # across the smallest pad


@dataclass(frozen=True)
class PadPlane:
    """A round plane of pads, centred on the z axis. A subclass lays out their `centres`.

    A point belongs to the pad whose centre is nearest.

    Attributes:
        pitch: The side of the smallest pad, in mm.
        radius: The distance from the axis within which the pads' centres lie, in mm.
    """

    pitch: float
    radius: float

    @property
    def centres(self) -> np.ndarray:
        """(pads, 2) x and y of each pad's centre, in mm. A pad's number is its row here."""
        raise NotImplementedError

    @property
    def raster_step(self) -> float:
        """The side of a cell of `raster`, in mm."""
        return self.pitch / RASTER_CELLS

    @cached_property
    def radii(self) -> np.ndarray:
        """(pads,) each pad's distance from the axis, in mm."""
        return np.hypot(*self.centres.T)

    @property
    def raster(self) -> np.ndarray:
        """A table of the pad's number for each cell of a fine square grid; -1 off the plane.

        The grid is centred on the axis. The first index runs along x, and the second along y.
        """
        return _raster(self)

    def pad_at(self, places: np.ndarray) -> np.ndarray:
        """Return the pad's number at each complex position x + iy, in mm; -1 off the plane."""
        cells = np.floor(np.array([places.real, places.imag]) / self.raster_step).astype(int)
        i, j = (cells + len(self.raster) // 2).clip(0, len(self.raster) - 1)
        return self.raster[i, j]


@cache  # by value: a worker gets a new copy of the plane with each block of events
def _raster(plane: PadPlane) -> np.ndarray:
    half = int(plane.radius / plane.raster_step) + RASTER_CELLS
    ticks = (np.arange(-half, half) + 0.5) * plane.raster_step
    cells = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), axis=-1)
    _, pads = scipy.spatial.KDTree(plane.centres).query(cells)
    on_plane = np.linalg.norm(cells, axis=-1) <= plane.radius + plane.pitch / 2
    return np.where(on_plane, pads, -1).astype(np.int32)


@dataclass(frozen=True)
class SquarePads(PadPlane):
    """A square grid of pads, as in GADGET II. The z axis passes through the corner of four pads."""

    @cached_property
    def centres(self) -> np.ndarray:
        """(pads, 2) x and y of each square's centre, in mm."""
        half = int(self.radius / self.pitch) + 1
        ticks = (np.arange(-half, half) + 0.5) * self.pitch
        centres = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
        return centres[np.linalg.norm(centres, axis=1) <= self.radius]


@dataclass(frozen=True)
class TrianglePads(PadPlane):
    """The AT-TPC's pads: small triangles inside a hexagon, and ones of twice the side outside it.

    Attributes:
        inner_side: The side of the hexagon, in mm.
    """

    inner_side: float

    @cached_property
    def centres(self) -> np.ndarray:
        """(pads, 2) x and y of each triangle's centre, in mm; the small ones first."""
        small, large = self._triangles(self.pitch), self._triangles(2 * self.pitch)
        return np.concatenate([small[self._is_inner(small)], large[~self._is_inner(large)]])

    def _triangles(self, side: float) -> np.ndarray:
        count = int(2 * self.radius / side)
        steps = np.arange(-count, count)
        corners = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        skewed = np.concatenate([corners + 1 / 3, corners + 2 / 3])
        centres = side * skewed @ [[1, 0], [0.5, np.sqrt(3) / 2]]
        return centres[np.linalg.norm(centres, axis=1) <= self.radius]

    def _is_inner(self, centres: np.ndarray) -> np.ndarray:
        angles = np.radians([30, 90, 150])
        apothem = self.inner_side * np.sqrt(3) / 2
        return np.abs(centres @ [np.cos(angles), np.sin(angles)]).max(axis=1) < apothem
