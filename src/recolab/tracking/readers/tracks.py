"""Reading the CKF's tracks."""

from pathlib import Path

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.tables import Column
from recolab.tracking.data.tracks import (
    INPUTS,
    REDUCED_CHI2,
    WRITER_PT_MIN,
    LabelledTracks,
    PtEdge,
    Tracks,
)
from recolab.tracking.readers import files

_HITS = Column("Measurements_ID", numeric=False, aliases=("Hits_ID",))  # renamed in v43
_COLUMNS = [*map(Column, INPUTS), _HITS]
_EDGE_COLUMNS = [Column("pT")]
_LABELLING_COLUMNS = [*_EDGE_COLUMNS, Column("seed_id"), files.PARTICLE, files.LABEL]
_FEW_GAPS = 0.005  # of the ids: rounding at a cut that the CKF and the writer share


def read_tracks(source: files.Rows) -> Tracks:
    """One event, from its file (by rising `track_id`) or a DataFrame. No truth is needed."""
    return read_track_rows(source)[0]


def read_track_rows(source: files.Rows) -> tuple[Tracks, pd.DataFrame]:
    rows = files.read_rows(source, "track_id", _COLUMNS)
    return Tracks.from_arrays(files.as_features(rows, INPUTS), *files.parse_hits(rows, _HITS)), rows


def read_labelled_tracks(file: Path) -> LabelledTracks:
    rows = files.read_rows(file, "track_id", _COLUMNS + _LABELLING_COLUMNS)
    hits, lengths = files.parse_hits(rows, _HITS)
    particles, names = pd.factorize(rows[files.PARTICLE.name].to_numpy(object))
    return LabelledTracks(
        Tracks.from_arrays(files.as_features(rows, INPUTS), hits, lengths),
        files.as_features(rows, ["pT"])[:, 0],
        _edge(rows, file),
        files.parse_labels(rows),
        particles,
        names,
        rows["seed_id"].to_numpy(np.int64),
        hits,
        lengths,
    )


def read_edge(file: Path) -> PtEdge:
    return _edge(files.read_rows(file, "track_id", _EDGE_COLUMNS), file)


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


def _edge(rows: pd.DataFrame, file: Path) -> PtEdge:
    """From v43, `track_id` counts all the CKF's tracks, so what the writer left out shows as gaps.

    Before, nothing shows it, and tracks that end at the writer's default may end there for it.
    """
    if rows.empty:
        return PtEdge(np.inf, False)
    lowest = float(rows["pT"].min())
    has_gaps = len(rows) < (1 - _FEW_GAPS) * (rows["track_id"].max() + 1)
    is_old = b"measurements_id" not in files.head(file).lower()
    return PtEdge(lowest, bool(has_gaps or (is_old and lowest >= WRITER_PT_MIN)))


def _identities(event: LabelledTracks) -> list[tuple[int, float, bytes]]:
    hit_lists = np.split(event.raw_hits, np.cumsum(event.raw_lengths))[:-1]
    chi2 = event.tracks.features[:, REDUCED_CHI2].tolist()
    return list(zip(event.seed_ids.tolist(), chi2, map(bytes, hit_lists), strict=True))
