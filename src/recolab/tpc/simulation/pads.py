"""Pad planes."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import scipy

RASTER_CELLS = 10  # across a pad


@dataclass(frozen=True)
class PadPlane:
    pitch: float  # side of the smallest pad, mm
    radius: float  # mm

    @property
    def centres(self) -> np.ndarray:
        """(pads, 2), mm."""
        raise NotImplementedError

    @property
    def raster_step(self) -> float:
        return self.pitch / RASTER_CELLS

    @cached_property
    def radii(self) -> np.ndarray:
        return np.hypot(*self.centres.T)

    @property
    def raster(self) -> np.ndarray:
        """The pad under each cell of a fine grid that is centred on the axis; -1 off the plane."""
        return _raster(self)

    def under(self, places: np.ndarray) -> np.ndarray:
        """The pad, or -1, at each x + iy."""
        cells = np.floor(np.array([places.real, places.imag]) / self.raster_step).astype(int)
        return self.raster[*(cells + len(self.raster) // 2).clip(0, len(self.raster) - 1)]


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
    @cached_property
    def centres(self) -> np.ndarray:
        half = int(self.radius / self.pitch) + 1
        ticks = (np.arange(-half, half) + 0.5) * self.pitch
        centres = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
        return centres[np.linalg.norm(centres, axis=1) <= self.radius]


@dataclass(frozen=True)
class TrianglePads(PadPlane):
    """Small triangles inside a hexagon, and triangles of twice their side outside it."""

    inner_side: float  # of the hexagon, mm

    @cached_property
    def centres(self) -> np.ndarray:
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
