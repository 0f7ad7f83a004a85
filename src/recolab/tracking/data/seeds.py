"""An event's seeds, and their truth.

A seed is three space points from which ACTS's combinatorial Kalman filter (CKF) starts a track.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recolab.errors import InputError
from recolab.tracking.data.tracks import PtEdge

# The network's inputs, in the order in which ACTS's C++ passes them. b, m and t are the bottom,
# middle and top space points, in mm.
_COORDINATES = ("bX", "bY", "bZ", "mX", "mY", "mZ", "tX", "tY", "tZ")
INPUTS = ("pT", "eta", "phi", *_COORDINATES, "vertexZ", "quality")
PT, ETA, PHI, VERTEX_Z, QUALITY = 0, 1, 2, 12, 13
POINTS = slice(3, 12)


@dataclass(frozen=True)
class Seeds:
    """One event's seeds without their truth, which is all that a filter may see.

    Attributes:
        features: float32 (seeds, 14), with the columns pT (GeV), eta, phi (rad); x, y and z (mm) of
            the bottom, the middle and the top space point; and the seed finder's vertexZ (mm) and
            quality.
        edge: The lowest pT in the event's track file, and whether the file may lack tracks below
            that. A filter infers from it how low in pT the CKF looks for tracks. None if no track
            file was read.
    """

    features: np.ndarray
    edge: PtEdge | None = None

    @classmethod
    def from_array(cls, features: np.ndarray) -> Self:
        """Make one event's seeds from an array (seeds, 14) with the columns of `features`.

        Raises:
            InputError: If the array has another shape, or has masked values.
        """
        if np.shape(features)[1:] != (len(INPUTS),):
            raise InputError(
                f"Seeds have the shape (seeds, {len(INPUTS)}), with the columns "
                f"{', '.join(INPUTS)}; not {np.shape(features)}."
            )
        if np.ma.is_masked(features):
            raise InputError("Some of the seeds' features are masked. Leave those rows out.")
        return cls(np.ascontiguousarray(features, np.float32))

    def __len__(self) -> int:
        return len(self.features)

    def with_threshold(self, wanted_pt: float | np.ndarray) -> np.ndarray:
        """Append the lowest wanted track pT to the features, which gives an array (seeds, 15).

        The wanted pT is the lowest pT of the tracks that the CKF is to find, and so whose seeds
        must survive. These are the rows that a filter's network takes in Python. The exported ONNX
        graph takes only the 14 features.

        Args:
            wanted_pt: In GeV, one number for all seeds or one for each.
        """
        return np.column_stack([self.features, np.full(len(self), wanted_pt, np.float32)])


@dataclass(frozen=True)
class LabelledSeeds:
    """One event's seeds with their truth, for training and evaluation.

    A track is "real" if enough of its hits are one particle's. ACTS labels the best of a particle's
    real tracks "good", and the others duplicates; see `Label`. A particle is "findable" if the CKF
    made a good track of it. `particles` and `pure` come from the seed file. The other truth also
    needs the tracks that grew from the seeds.

    Attributes:
        features: float32 (seeds, 14), as in `Seeds`.
        edge: As in `Seeds`.
        labels: (seeds,), each seed's `Label`, as ACTS's matching script gives it. A seed is good if
            a good track grew from it. All seeds of a particle without a good seed are fakes.
        particles: (seeds,), the particle with the most hits on each seed, numbered from 0.
        pure: (seeds,), whether all of a seed's hits are that particle's.
        leads: (pairs, 2), a seed's index and a findable particle's index, for each seed that grew
            into a real track of that particle. The second indexes the three `findable_` arrays, and
            is not the number in `particles`.
        lead_pt: (pairs,), the highest pT among each pair's tracks, in GeV.
        findable_eta: (findable particles,), the eta of each one's good track.
        findable_pt: (findable particles,), the pT of that track, in GeV.
        findable_names: (findable particles,), each one's `particleId` in the files.
    """

    features: np.ndarray
    edge: PtEdge
    labels: np.ndarray
    particles: np.ndarray
    pure: np.ndarray
    leads: np.ndarray
    lead_pt: np.ndarray
    findable_eta: np.ndarray
    findable_pt: np.ndarray
    findable_names: np.ndarray

    @property
    def seeds(self) -> Seeds:
        """The seeds without their truth."""
        return Seeds(self.features, self.edge)

    @property
    def candidates(self) -> Seeds:
        """The same as `seeds`. `LabelledTracks` has this property too, for code that takes both."""
        return self.seeds

    def best_by_particle(self, values: np.ndarray) -> np.ndarray:
        """Find, for each findable particle, the largest value among the seeds that lead to it.

        Args:
            values: (seeds,), such as scores.

        Returns:
            (findable particles,), with -inf for a particle to which no seed leads.
        """
        best = np.full(len(self.findable_pt), -np.inf)
        seeds, particles = self.leads.T
        np.maximum.at(best, particles, values[seeds])
        return best


def transverse_points(features: np.ndarray) -> np.ndarray:
    """Give the seeds' bottom, middle and top points as x + iy in mm, with the shape (3, seeds)."""
    points = features[:, POINTS].astype(np.float64)
    return (points[:, 0::3] + 1j * points[:, 1::3]).T
