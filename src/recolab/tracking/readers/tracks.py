"""Reading the tracks of ACTS's track finder, the combinatorial Kalman filter (CKF)."""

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
    """Read one event's track candidates. No truth is needed.

    Args:
        source: The event's file from ACTS's CsvTrackWriter, whose tracks are then sorted by
            `track_id`; or a DataFrame with that file's columns.

    Raises:
        InputError: If the input is damaged or lacks a column.
    """
    return read_track_rows(source)[0]


def read_track_rows(source: files.Rows) -> tuple[Tracks, pd.DataFrame]:
    """Read one event's tracks as `read_tracks` does, and their rows, in the same order."""
    rows = files.read_rows(source, "track_id", _COLUMNS)
    hits, lengths = files.parse_hits(rows, _HITS)
    return Tracks.from_arrays(files.as_features(rows, INPUTS), hits, lengths), rows


def read_labelled_tracks(file: Path) -> LabelledTracks:
    """Read one event's track file with its truth. The tracks are sorted by `track_id`.

    Raises:
        InputError: If the file is damaged or lacks a column.
    """
    rows = files.read_rows(file, "track_id", _COLUMNS + _LABELLING_COLUMNS)
    hits, lengths = files.parse_hits(rows, _HITS)
    particles, names = pd.factorize(rows[files.PARTICLE.name].to_numpy(object))
    return LabelledTracks(
        tracks=Tracks.from_arrays(files.as_features(rows, INPUTS), hits, lengths),
        pt=files.as_features(rows, ["pT"])[:, 0],
        edge=_edge(rows, file),
        labels=files.parse_labels(rows),
        particles=particles,
        names=names,
        seed_ids=rows["seed_id"].to_numpy(np.int64),
        raw_hits=hits,
        raw_lengths=lengths,
    )


def read_edge(file: Path) -> PtEdge:
    """Read a track file's lowest pT, and whether ACTS's writer may have cut the file there."""
    return _edge(files.read_rows(file, "track_id", _EDGE_COLUMNS), file)


def locate_survivors(file: Path, event: LabelledTracks) -> np.ndarray:
    """Find which of an event's candidates are in the output file of a solver.

    A solver renumbers and relabels its tracks, so they are recognised by seed, chi2 and hits.

    Returns:
        For each track of `file`, its index in `event`.

    Raises:
        InputError: If the file is damaged, or has a track that `event` lacks.
    """
    position = {key: index for index, key in enumerate(_identities(event))}
    try:
        return np.array([position[key] for key in _identities(read_labelled_tracks(file))], int)
    except KeyError:
        raise InputError(
            f"{file} has a track that is not among this event's candidates, so the two files come "
            "from different runs. Move it away, or write both again."
        ) from None


def _edge(rows: pd.DataFrame, file: Path) -> PtEdge:
    """Find where the tracks end in pT, and whether the writer may have cut them there.

    From ACTS v43, `track_id` counts all the CKF's tracks, so those left out show as gaps. Older
    files show nothing, so any whose tracks end at the writer's default cut are suspect.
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
