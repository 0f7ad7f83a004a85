"""An event's seeds, and their truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recolab.errors import InputError
from recolab.tracking.data.tracks import PtEdge

# The network's inputs, in the order in which ACTS's C++ passes them. b, m and t are the bottom,
# middle and top space points, in mm.
INPUTS = ("pT", "eta", "phi", *(p + axis for p in "bmt" for axis in "XYZ"), "vertexZ", "quality")
PT, ETA, PHI, VERTEX_Z, QUALITY = 0, 1, 2, 12, 13
POINTS = slice(3, 12)


@dataclass(frozen=True)
class Seeds:
    features: np.ndarray  # (seeds, 14) float32, as INPUTS
    edge: PtEdge | None = None  # of the tracks that the CKF made of them, where those are at hand

    @classmethod
    def from_array(cls, features: np.ndarray) -> Self:
        if np.shape(features)[1:] != (len(INPUTS),):
            raise InputError(
                f"Seeds have the shape (seeds, {len(INPUTS)}), with the columns "
                f"{', '.join(INPUTS)}; not {np.shape(features)}."
            )
        return cls(np.ascontiguousarray(features, np.float32))

    def __len__(self) -> int:
        return len(self.features)

    def with_threshold(self, wanted_pt: float | np.ndarray) -> np.ndarray:
        """(seeds, 15): the features, and the lowest wanted track pT in GeV."""
        return np.column_stack([self.features, np.full(len(self), wanted_pt, np.float32)])


@dataclass(frozen=True)
class LabelledSeeds:
    """`labels` and `particles` are those of ACTS's matching script; `leads` needs no seed truth."""

    features: np.ndarray
    edge: PtEdge
    labels: np.ndarray
    particles: np.ndarray  # the particle with the most hits on each seed, numbered from 0
    pure: np.ndarray  # whether all of a seed's hits are that particle's
    # (pairs, 2): a seed, and a findable particle to one of whose real tracks it led
    leads: np.ndarray
    lead_pt: np.ndarray  # GeV, of each pair's fastest track
    findable_eta: np.ndarray
    findable_pt: np.ndarray
    findable_names: np.ndarray  # their particleId

    @property
    def seeds(self) -> Seeds:
        return Seeds(self.features, self.edge)

    @property
    def candidates(self) -> Seeds:
        """The same as `seeds`, under the name that labelled tracks share."""
        return self.seeds

    def best_by_particle(self, values: np.ndarray) -> np.ndarray:
        """For each findable particle, the largest of `values` among the seeds that lead to it."""
        best = np.full(len(self.findable_pt), -np.inf)
        np.maximum.at(best, self.leads[:, 1], values[self.leads[:, 0]])
        return best


def transverse_points(features: np.ndarray) -> np.ndarray:
    """(3, seeds): the bottom, middle and top points as x + iy."""
    points = features[:, POINTS].astype(np.float64)
    return (points[:, 0::3] + 1j * points[:, 1::3]).T
