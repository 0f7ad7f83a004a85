"""Reading seeds, and labelling them by the tracks that they led to."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.tables import Column
from recolab.tracking.data.seeds import INPUTS, PHI, LabelledSeeds, Seeds, transverse_points
from recolab.tracking.data.tracks import Label, LabelledTracks
from recolab.tracking.readers import files
from recolab.tracking.readers.tracks import read_edge, read_labelled_tracks

# A track that was free to leave its seed may share no hit with it. Wrong ids give about 0.001.
LEAST_SHARE_ON_SEED = 0.5
_SHIFTS = 8  # failed estimates in an event up to which even the last row's mismatch shows

# The hits are the last column, so reading them shows a file that is cut off.
_HITS = Column("Hits_ID", numeric=False)
_COLUMNS = [*map(Column, INPUTS), _HITS]

_REWRITE = 'Write the seeds that the CKF reads: CsvSeedWriter(inputSeeds="estimatedseeds").'
_RERUN = f"Run ACTS again with CkfConfig(seedDeduplication=False). {_REWRITE}"


def read_seeds(source: files.Rows | np.ndarray) -> Seeds:
    """Read one event's seeds. No truth is needed.

    Args:
        source: The event's file from ACTS's CsvSeedWriter, whose seeds are then sorted by
            `seed_id`; a DataFrame with that file's columns; or an array (seeds, 14). If the event's
            track file lies beside the seed file, its lowest pT is read into `Seeds.edge`.

    Raises:
        InputError: If the input is damaged or lacks a column, or if a failed estimate has shifted
            the file's rows against one another.
    """
    if isinstance(source, np.ndarray):
        return Seeds.from_array(source)
    seeds, _ = read_seed_rows(source)
    return seeds


def read_seed_rows(
    source: files.Rows, track_stems: Sequence[str] = files.TRACK_STEMS
) -> tuple[Seeds, pd.DataFrame]:
    """Read one event's seeds as `read_seeds` does, and return the table's rows too.

    Args:
        source: The event's seed file, or a DataFrame with its columns.
        track_stems: The names under which to look for the event's track file.

    Returns:
        The seeds, and their rows in the same order, as `files.read_rows` gives them.
    """
    if isinstance(source, pd.DataFrame):
        rows = files.read_rows(source, "seed_id", _COLUMNS[:-1])
        return Seeds(files.as_features(rows, INPUTS)), rows
    file = Path(source).expanduser()
    rows = files.read_rows(file, "seed_id", _COLUMNS)
    files.parse_hits(rows, _HITS)  # only to refuse a file that is cut off
    features, edge = _features(rows, file), None
    if (track_file := files.partner(file, track_stems)) is not None:
        with suppress(InputError):  # the seeds are sound, and without an edge more of them stay
            edge = read_edge(track_file)
    return Seeds(features, edge), rows


def read_labelled_seeds(file: Path, track_stems: Sequence[str]) -> LabelledSeeds:
    """Read one event's seeds with their truth, which comes in part from the track file beside them.

    Args:
        file: The event's seed file.
        track_stems: The names under which to look for the track file.

    Raises:
        InputError: If either file is missing or damaged, or if the tracks' `seed_id`s do not point
            at these seeds, as after ACTS's seed de-duplication.
    """
    rows = files.read_rows(file, "seed_id", [*_COLUMNS, files.PARTICLE, files.LABEL])
    features, track_file = _features(rows, file), find_tracks(file, track_stems)
    event = read_labelled_tracks(track_file)
    origins = _origins(rows, event, file, track_file)

    findable = event.findable
    # For each track, its particle's position among the findable ones, or -1.
    owners = pd.Index(event.particles[findable]).get_indexer(pd.Index(event.particles))
    real = (event.labels != Label.FAKE) & (owners >= 0)
    particles = pd.factorize(rows[files.PARTICLE.name])[0]
    written = files.parse_labels(rows)
    leads = pd.Series(event.pt[real]).groupby([origins[real], owners[real]]).max()
    return LabelledSeeds(
        features=features,
        edge=event.edge,
        labels=match_labels(written, particles, origins[findable]),
        particles=particles,
        pure=written != Label.FAKE,
        leads=leads.index.to_frame().to_numpy(np.int64),
        lead_pt=leads.to_numpy(),
        findable_eta=event.findable_eta,
        findable_pt=event.pt[findable],
        findable_names=event.names[event.particles[findable]],
    )


def find_tracks(seed_file: Path, stems: Sequence[str]) -> Path:
    """Find the track file beside a seed file, or raise an `InputError` that names it."""
    found = files.partner(seed_file, stems)
    if found is None:
        missing = seed_file.with_name(f"{files.event_name(seed_file)}-{stems[0]}.csv")
        raise InputError(f"{missing} is missing. Seeds get their labels from the CKF's tracks.")
    return found


def match_labels(written: np.ndarray, particles: np.ndarray, good: np.ndarray) -> np.ndarray:
    """Label seeds as ACTS's matching script does: the seeds that good tracks grew from are good.

    Other real seeds are duplicates, and all seeds of a particle without a good seed are fakes.

    Args:
        written: Each seed's `Label` in the seed file.
        particles: Each seed's particle.
        good: The indices of the seeds that good tracks grew from.

    Returns:
        Each seed's new `Label`, (seeds,). `written` is not changed.
    """
    labels = np.minimum(written, np.int8(Label.DUPLICATE))
    labels[good] = Label.GOOD
    labels[~np.isin(particles, particles[good])] = Label.FAKE
    return labels


def _features(rows: pd.DataFrame, file: Path) -> np.ndarray:
    """Take the features from the rows, and refuse a file whose estimates are shifted.

    After a failed estimate, the writer of `addSeeding` gives each seed the next seed's estimate.
    That shows in phi, which is the tangent at the bottom point to the circle through all three.
    """
    features = files.as_features(rows, INPUTS)
    if len(features) <= 4 * _SHIFTS:  # too few to learn how closely the two agree
        return features
    bottom, middle, top = transverse_points(features)
    tangents = (middle - bottom) * (top - bottom) * (top - middle).conj()
    estimates = np.exp(-1j * features[:, PHI].astype(np.float64))
    misses = np.abs(np.angle([estimates * np.roll(tangents, -n) for n in range(_SHIFTS + 1)]))
    # How closely depends on the field, so it is taken from the points that fit each estimate best.
    best = misses.min(axis=0)[:-_SHIFTS]
    wrong = misses[0] > min(3 * best.max() + 1e-4, np.clip(30 * np.median(best), 0.1, 0.3))
    # A shift lasts to the file's end. In a field map, single forward seeds miss without one.
    to_the_end = misses[:, ::-1].cumsum(axis=1)[:, ::-1]
    rest_fits = to_the_end[0] < to_the_end[1:].min(axis=0) / 2
    rest_fits[-4 * _SHIFTS :] = False
    wrong &= ~rest_fits
    if wrong.any():
        raise InputError(
            f"{file}: from seed_id {rows['seed_id'].iloc[wrong.argmax()]} on, the estimates do not "
            f"fit the space points, as when one failed and shifted the rows. {_REWRITE}"
        )
    return features


def _origins(rows: pd.DataFrame, event: LabelledTracks, file: Path, track_file: Path) -> np.ndarray:
    """Find the index of each track's seed, and check by the hits that the ids are right."""
    hits, lengths = files.parse_hits(rows, _HITS)
    origins = pd.Index(rows["seed_id"]).get_indexer(pd.Index(event.seed_ids))
    on_seeds = pd.MultiIndex.from_arrays([np.repeat(np.arange(len(rows)), lengths), hits])
    tracks = np.repeat(np.arange(len(origins)), event.raw_lengths)

    def shared(step: int) -> np.ndarray:
        """Count the hits that each track shares with the seed `step` rows after its own."""
        on_tracks = pd.MultiIndex.from_arrays([origins[tracks] + step, event.raw_hits])
        return np.bincount(tracks[on_tracks.isin(on_seeds)], minlength=len(origins))

    own, known = shared(0), np.count_nonzero(origins >= 0)
    wrong = f"seed_id in {track_file} does not point at {file.name}"
    touching = np.count_nonzero(own)
    if touching < LEAST_SHARE_ON_SEED * known:
        raise InputError(
            f"{wrong}: only {touching} of {known} tracks share a hit with their seed. Seed "
            f"de-duplication or a failed estimate causes this. {_RERUN}"
        )
    if known < len(origins):
        raise InputError(
            f"{track_file} names the seed {event.seed_ids[origins < 0][0]}, which {file.name} "
            f"lacks. That file may be cut off or filtered. If not: {_RERUN}"
        )
    # Neighbouring seeds often share hits, so a shift by one row passes the test above.
    overlaps = pd.DataFrame({0: own, 1: shared(1), -1: shared(-1)}).groupby(origins).max()
    for step in (1, -1):
        first = _shifted_from(overlaps[0].to_numpy(), overlaps[step].to_numpy())
        if first is not None:
            raise InputError(
                f"{wrong}: from {rows['seed_id'].iloc[overlaps.index[first]]} on, the tracks have "
                f"the hits of a neighbouring row, as when a failed estimate shifted it. {_REWRITE}"
            )
    return origins


def _shifted_from(own: np.ndarray, neighbours: np.ndarray) -> int | None:
    """Find the seed from which on the tracks fit a neighbouring row better than chance allows.

    Both arrays have a number for each seed that has tracks: the most hits that one of these tracks
    shares with that seed, and with its neighbour.
    """
    if not len(own):
        return None
    gains = np.cumsum((neighbours - own)[::-1])[::-1]
    first = int(gains.argmax())
    # Where no earlier track left its seed, one that does is proof. Else it takes three whole seeds.
    stay_on_seed = first >= 20 and (own[:first] >= 3).all()
    return first if gains[first] >= (1 if stay_on_seed else 9) else None
