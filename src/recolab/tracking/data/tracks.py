"""An event's track candidates, and their truth."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from recolab.errors import InputError
from recolab.tracking.data.hits import HitLists

# The network's inputs, in the order in which ACTS's C++ passes them.
INPUTS = ("nStates", "nMeasurements", "nOutliers", "nHoles", "ndf", "chi2/ndf", "eta", "phi")
STATES, MEASUREMENTS, OUTLIERS, HOLES, NDF, REDUCED_CHI2, ETA, PHI = range(len(INPUTS))
WRITER_PT_MIN = 1.0  # GeV; by default, CsvTrackWriter leaves out the tracks below it


class Label(IntEnum):
    FAKE = 0
    DUPLICATE = 1
    GOOD = 2


class PtEdge(NamedTuple):
    """Where a file's tracks end, and whether the CKF may have found some that were not written."""

    lowest: float  # GeV; infinite without a track
    is_writers: bool


@dataclass(frozen=True)
class Tracks:
    """All that a solver may see. As in ACTS's CSV, the hits include outliers."""

    features: np.ndarray  # (tracks, 8) float32, as INPUTS
    hits: HitLists

    @classmethod
    def from_arrays(cls, features: np.ndarray, hit_ids: np.ndarray, lengths: np.ndarray) -> Self:
        """`hit_ids` has the first track's `lengths[0]` hits, then the next track's, and so on."""
        shape = (len(lengths), len(INPUTS))
        if np.shape(features) != shape:
            raise InputError(f"The features must have the shape {shape}, not {np.shape(features)}.")
        return cls(np.ascontiguousarray(features, np.float32), HitLists.pack(hit_ids, lengths))

    def __len__(self) -> int:
        return len(self.features)


@dataclass(frozen=True)
class LabelledTracks:
    tracks: Tracks
    pt: np.ndarray  # GeV
    edge: PtEdge
    labels: np.ndarray
    particles: np.ndarray  # the particle with the most hits on each track, numbered from 0
    names: np.ndarray  # each particle's particleId
    seed_ids: np.ndarray
    raw_hits: np.ndarray  # ACTS's own ids, which other files of the event share
    raw_lengths: np.ndarray

    @cached_property
    def best(self) -> np.ndarray:
        """Whether each track has a good track's hits. Its label may differ by rounding alone."""
        content = self.tracks.hits.content_ids()
        return np.isin(content, content[self.labels == Label.GOOD]) & (self.labels != Label.FAKE)

    @cached_property
    def findable(self) -> np.ndarray:
        """The good track of each particle that has one."""
        good = np.flatnonzero(self.labels == Label.GOOD)
        return good[np.unique(self.particles[good], return_index=True)[1]]

    @property
    def findable_eta(self) -> np.ndarray:
        """The eta of each `findable` track."""
        return self.tracks.features[self.findable, ETA]

    @property
    def candidates(self) -> Tracks:
        """The same as `tracks`, under the name that labelled seeds share."""
        return self.tracks
