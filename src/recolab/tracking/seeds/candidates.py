"""An event's seeds from ACTS's CSV, and their labels from the tracks that they led to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.tables import Column
from recolab.tracking import files
from recolab.tracking.files import Label
from recolab.tracking.tracks import candidates as track_columns
from recolab.tracking.tracks.candidates import LabelledTracks, read_labelled_tracks

# The network's inputs, in the order in which ACTS's C++ passes them. b, m and t are the bottom,
# middle and top space points, in mm.
INPUTS = ("pT", "eta", "phi", *(p + axis for p in "bmt" for axis in "XYZ"), "vertexZ", "quality")
PT, ETA, PHI, VERTEX_Z, QUALITY = 0, 1, 2, 12, 13
POINTS = slice(3, 12)

# A track that was free to leave its seed may share no hit with it. Wrong ids give about 0.001.
LEAST_SHARE_ON_SEED = 0.5

# The hits are the last column, so reading them shows a file that is cut off.
_HITS = Column("Hits_ID", numeric=False)
_COLUMNS = [*map(Column, INPUTS), _HITS]

_RERUN = (
    "Run ACTS again with CkfConfig(seedDeduplication=False), and write the seeds that the CKF "
    'reads: CsvSeedWriter(inputSeeds="estimatedseeds").'
)


@dataclass(frozen=True)
class LabelledSeeds:
    """`labels` and `particles` are those of ACTS's matching script; `leads` needs no seed truth."""

    features: np.ndarray  # (seeds, 14) float32, as INPUTS
    labels: np.ndarray
    particles: np.ndarray  # the particle with the most hits on each seed, numbered from 0
    # (pairs, 2): a seed, and a findable particle to one of whose real tracks it led
    leads: np.ndarray
    findable_eta: np.ndarray
    findable_pt: np.ndarray

    def best_by_particle(self, values: np.ndarray) -> np.ndarray:
        """For each findable particle, the largest of `values` among the seeds that lead to it."""
        best = np.full(len(self.findable_pt), -np.inf)
        np.maximum.at(best, self.leads[:, 1], values[self.leads[:, 0]])
        return best


def read_seeds(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """The seeds' features, and the line that each stands on. No truth column is read or needed."""
    rows = files.read_rows(file, "seed_id", _COLUMNS)
    files.parse_hits(rows[_HITS.name], file)
    return files.as_features(rows, INPUTS), rows.index.to_numpy()


def read_labelled_seeds(file: Path, track_stems: Sequence[str]) -> LabelledSeeds:
    track_file = find_tracks(file, track_stems)
    event = read_labelled_tracks(track_file)
    rows = files.read_rows(file, "seed_id", [*_COLUMNS, files.PARTICLE, files.LABEL])
    origins = _origins(rows, event, file, track_file)

    findable = event.findable
    number = pd.Index(event.particles[findable]).get_indexer(pd.Index(event.particles))
    real = (event.labels != Label.FAKE) & (number >= 0)
    particles = pd.factorize(rows[files.PARTICLE.name])[0]
    return LabelledSeeds(
        files.as_features(rows, INPUTS),
        match_labels(files.parse_labels(rows, file), particles, origins[findable]),
        particles,
        np.unique(np.column_stack([origins[real], number[real]]), axis=0),
        event.tracks.features[findable, track_columns.ETA],
        event.pt[findable],
    )


def find_tracks(seed_file: Path, stems: Sequence[str]) -> Path:
    found = files.partner(seed_file, stems)
    if found is None:
        missing = seed_file.with_name(f"{files.event_name(seed_file)}-{stems[0]}.csv")
        raise InputError(f"{missing} is missing. Seeds get their labels from the CKF's tracks.")
    return found


def match_labels(written: np.ndarray, particles: np.ndarray, good: np.ndarray) -> np.ndarray:
    """The seeds that good tracks came from are good; a particle without one has only fakes."""
    labels = np.minimum(written, np.int8(Label.DUPLICATE))
    labels[good] = Label.GOOD
    labels[~np.isin(particles, particles[good])] = Label.FAKE
    return labels


def _origins(rows: pd.DataFrame, event: LabelledTracks, file: Path, track_file: Path) -> np.ndarray:
    """The position of each track's seed, once the hits have shown that the ids are right."""
    hits, lengths = files.parse_hits(rows[_HITS.name], file)
    origins = pd.Index(rows["seed_id"]).get_indexer(pd.Index(event.seed_ids))
    on_seeds = pd.MultiIndex.from_arrays([np.repeat(np.arange(len(rows)), lengths), hits])
    tracks = np.repeat(np.arange(len(origins)), event.raw_lengths)
    on_tracks = pd.MultiIndex.from_arrays([origins[tracks], event.raw_hits])
    touching = len(np.unique(tracks[on_tracks.isin(on_seeds)]))
    known = np.count_nonzero(origins >= 0)
    if touching < LEAST_SHARE_ON_SEED * known:
        raise InputError(
            f"seed_id in {track_file} does not point at {file.name}: only {touching} of {known} "
            f"tracks share a hit with their seed. Seed de-duplication causes this. {_RERUN}"
        )
    if known < len(origins):
        raise InputError(
            f"{track_file} names the seed {event.seed_ids[origins < 0][0]}, which {file.name} "
            f"lacks. That file may be cut off or filtered. If not: {_RERUN}"
        )
    return origins
