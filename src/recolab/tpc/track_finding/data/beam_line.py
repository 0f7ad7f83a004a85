"""The beam's line in a tilted or shifted detector, and its estimate from a run's vertices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

FEWEST_VERTICES = 5
STEEPEST = 0.4  # mm across for each mm along z, or 22°; a steeper line is no beam


@dataclass(frozen=True, eq=False)
class BeamLine:
    """A straight beam, with the frame in which it lies on the z axis. The field is along it.

    Attributes:
        entrance: (3,) where the beam enters, in mm. This is the frame's origin.
        direction: (3,) the unit vector along which the beam flies.
    """

    entrance: np.ndarray
    direction: np.ndarray

    @classmethod
    def through(cls, points: Sequence[Sequence[float]] | np.ndarray) -> "BeamLine":
        """Make the line that enters at the first of two points, and flies towards the second."""
        entrance, later = np.array(points, float)
        return cls(entrance, (later - entrance) / np.linalg.norm(later - entrance))

    @classmethod
    def estimate(cls, vertices: np.ndarray, beam_width: float) -> "BeamLine":
        """Fit a line to some vertices, or return `Z_AXIS` unless that line is clearly better.

        Args:
            vertices: (events, 3) in mm. Up to about half of them may be wrong.
            beam_width: The usual distance of a vertex from the beam's line, in mm.

        Returns:
            A line that enters at z = 0, and flies towards +z.
        """
        if len(vertices) < FEWEST_VERTICES:
            return Z_AXIS
        across, z = vertices[:, :2], vertices[:, 2:]
        # Siegel's repeated median, in which pairs at nearly the same z count as having no slope.
        steps, rises = z[:, None] - z, across[:, None] - across
        slope = np.median(np.median(rises * steps / (steps**2 + 4 * beam_width**2), axis=0), axis=0)
        offset = np.median(across - z * slope, axis=0)
        from_axis = np.median(np.hypot(*across.T))
        from_line = np.median(np.hypot(*(across - offset - z * slope).T))
        demanded = (1.5 + 6 / len(vertices) ** 0.5) * max(from_line, beam_width)
        if from_axis < demanded or np.hypot(*slope) > STEEPEST:
            return Z_AXIS
        return cls.through([[*offset, 0], [*(offset + slope), 1]])

    @property
    def tilt(self) -> float:
        """The angle between the line and the z axis, in degrees."""
        return float(np.degrees(np.arccos(abs(self.direction[2]))))

    @cached_property
    def axes(self) -> np.ndarray:
        """(3, 3) the frame's unit vectors as rows: two across the beam, and its direction."""
        first = np.cross([0, 1, 0], self.direction)
        first /= np.linalg.norm(first)
        return np.array([first, np.cross(self.direction, first), self.direction])

    def into_frame(self, points: np.ndarray) -> np.ndarray:
        """Express points (..., 3), in mm, in the beam's frame."""
        return (points - self.entrance) @ self.axes.T

    def out_of_frame(self, points: np.ndarray) -> np.ndarray:
        """Express points (..., 3) of the beam's frame in the detector's coordinates."""
        return points @ self.axes + self.entrance


Z_AXIS = BeamLine.through([[0, 0, 0], [0, 0, 1]])
