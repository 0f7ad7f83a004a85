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
    """ACTS's truth label of a track or a seed.

    A particle's best candidate is good, and its other real ones are duplicates. A fake candidate
    has too few hits of any one particle. "Real" means good or duplicate.
    """

    FAKE = 0
    DUPLICATE = 1
    GOOD = 2


class PtEdge(NamedTuple):
    """The lowest pT of the tracks in one file, and whether the file may lack tracks below it.

    Attributes:
        lowest: The lowest track pT in GeV; infinite for a file without a track.
        is_writers: Whether this edge may be the cut of ACTS's CsvTrackWriter, so that the CKF may
            have found slower tracks that were not written.
    """

    lowest: float
    is_writers: bool


@dataclass(frozen=True)
class Tracks:
    """One event's track candidates without their truth, which is all that a solver may see.

    Attributes:
        features: float32 (tracks, 8), with the columns nStates, nMeasurements, nOutliers, nHoles,
            ndf, chi2/ndf, eta and phi.
        hits: Each track's hits. As in ACTS's CSV files, they include outliers.
    """

    features: np.ndarray
    hits: HitLists

    @classmethod
    def from_arrays(cls, features: np.ndarray, hit_ids: np.ndarray, lengths: np.ndarray) -> Self:
        """Make one event's tracks from plain arrays.

        Args:
            features: (tracks, 8), with the columns of the attribute `features`.
            hit_ids: Any integer ids: the first track's hits from the innermost on, then the next
                track's, and so on.
            lengths: (tracks,), how many of the `hit_ids` each track has.

        Raises:
            InputError: If the shapes do not fit one another.
        """
        shape = (len(lengths), len(INPUTS))
        if np.shape(features) != shape:
            raise InputError(f"The features must have the shape {shape}, not {np.shape(features)}.")
        if any(np.ma.is_masked(array) for array in (features, hit_ids, lengths)):
            raise InputError("Some of the tracks' numbers are masked. Leave those tracks out.")
        return cls(np.ascontiguousarray(features, np.float32), HitLists.pack(hit_ids, lengths))

    def __len__(self) -> int:
        return len(self.features)


@dataclass(frozen=True)
class LabelledTracks:
    """One event's track candidates with their truth, for training and evaluation.

    Attributes:
        tracks: The candidates.
        pt: (tracks,), each track's pT in GeV.
        edge: The lowest pT of the file's tracks.
        labels: (tracks,), each track's `Label`.
        particles: (tracks,), the particle with the most hits on each track, numbered from 0.
        names: (particles,), each particle's `particleId` in the file.
        seed_ids: (tracks,), the `seed_id` of the seed that each track grew from.
        raw_hits: The hits of one track after another, with ACTS's own ids, which the event's other
            files share.
        raw_lengths: (tracks,), how many of the `raw_hits` each track has.
    """

    tracks: Tracks
    pt: np.ndarray
    edge: PtEdge
    labels: np.ndarray
    particles: np.ndarray
    names: np.ndarray
    seed_ids: np.ndarray
    raw_hits: np.ndarray
    raw_lengths: np.ndarray

    @cached_property
    def best(self) -> np.ndarray:
        """A boolean mask, (tracks,), of the real tracks with exactly the hits of a good track.

        It includes the good tracks. Which of several such copies ACTS labels good depends on
        rounding alone.
        """
        content = self.tracks.hits.content_ids()
        return np.isin(content, content[self.labels == Label.GOOD]) & (self.labels != Label.FAKE)

    @cached_property
    def findable(self) -> np.ndarray:
        """The index of one good track for each particle that has one, in order of `particles`."""
        good = np.flatnonzero(self.labels == Label.GOOD)
        return good[np.unique(self.particles[good], return_index=True)[1]]

    @property
    def findable_eta(self) -> np.ndarray:
        """The eta of each `findable` track."""
        return self.tracks.features[self.findable, ETA]

    @property
    def candidates(self) -> Tracks:
        """The same as `tracks`. `LabelledSeeds` has this property too, for code that takes both."""
        return self.tracks
