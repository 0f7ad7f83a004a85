"""An event's track candidates, and their truth, from ACTS's CSV."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.tables import Column
from recolab.tracking import files
from recolab.tracking.files import Label
from recolab.tracking.hits import HitLists

# The network's inputs, in the order in which ACTS's C++ passes them.
INPUTS = ("nStates", "nMeasurements", "nOutliers", "nHoles", "ndf", "chi2/ndf", "eta", "phi")
STATES, MEASUREMENTS, OUTLIERS, HOLES, NDF, REDUCED_CHI2, ETA, PHI = range(len(INPUTS))

_HITS = Column("Measurements_ID", numeric=False, aliases=("Hits_ID",))  # renamed in v43
_COLUMNS = [*map(Column, INPUTS), _HITS]
_LABELLING_COLUMNS = [Column("pT"), Column("seed_id"), files.PARTICLE, files.LABEL]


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
    labels: np.ndarray
    particles: np.ndarray  # the particle with the most hits on each track, numbered from 0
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


def read_tracks(file: Path) -> tuple[Tracks, np.ndarray]:
    """The tracks, and the line that each stands on. No truth column is read or needed."""
    rows = files.read_rows(file, "track_id", _COLUMNS)
    return _tracks(rows, *files.parse_hits(rows[_HITS.name], file)), rows.index.to_numpy()


def read_labelled_tracks(file: Path) -> LabelledTracks:
    rows = files.read_rows(file, "track_id", _COLUMNS + _LABELLING_COLUMNS)
    hits, lengths = files.parse_hits(rows[_HITS.name], file)
    return LabelledTracks(
        _tracks(rows, hits, lengths),
        files.as_features(rows, ["pT"])[:, 0],
        files.parse_labels(rows, file),
        pd.factorize(rows[files.PARTICLE.name])[0],
        rows["seed_id"].to_numpy(np.int64),
        hits,
        lengths,
    )


def locate_survivors(file: Path, event: LabelledTracks) -> np.ndarray:
    """Where in `event` the tracks of a solver's output stand. A solver renumbers and relabels."""
    position = {key: index for index, key in enumerate(_identities(event))}
    try:
        return np.array([position[key] for key in _identities(read_labelled_tracks(file))], int)
    except KeyError:
        raise InputError(
            f"{file} has a track that is not among this event's candidates, so the two files come "
            "from different runs. Move it away, or write both again."
        ) from None


def _tracks(rows: pd.DataFrame, hits: np.ndarray, lengths: np.ndarray) -> Tracks:
    return Tracks.from_arrays(files.as_features(rows, INPUTS), hits, lengths)


def _identities(event: LabelledTracks) -> list[tuple[int, float, bytes]]:
    hit_lists = np.split(event.raw_hits, np.cumsum(event.raw_lengths))[:-1]
    chi2 = event.tracks.features[:, REDUCED_CHI2].tolist()
    return list(zip(event.seed_ids.tolist(), chi2, map(bytes, hit_lists), strict=True))
