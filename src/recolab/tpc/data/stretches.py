"""Following the gain along each run, as its events stream by.

A run is cut into stretches, each with one calibration. A stretch lasts while its calibration
explains the tracks about as well as any other gain would, so a steady run is one stretch.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from recolab.compiling import compiled
from recolab.tpc.data.bands import FEWEST_TRACKS, TOO_FEW, BandFit, tracks_of
from recolab.tpc.data.calibration import Calibration, Stretch
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events, RunName

WINDOW = 1000  # tracks, on which an estimate rests at most
AHEAD = 100  # further tracks that are seen first, so that a change at a window's end shows
CHANGE_COST = 12.0  # in log likelihood, which the tracks after a change must repay
STAYING_BONUS = 0.15  # likewise, for each track; it is worth a change of about 5% in the gain
SAME = 0.03  # in the logarithms of gain and of a hit's charge: so near, a stretch goes on
SMALL_RUN = 200  # events; smaller runs that tell no gain alone are fitted together
SHARED_SCATTER = 0.1  # of the charge, beyond which those runs differ in gain
AGREEING = 0.4  # the mean vote of a small run's long tracks for that fit; 0.4 is 70% in the bands
FEWEST_EVENTS, FEWEST_HITS = 2048, 250_000  # small files are gathered up to either
MOST_EVENTS, MOST_HITS = 32_768, 2_000_000  # that wait for tracks to follow them


def calibrated(chunks: Iterable[Events], given: Calibration) -> Iterator[Events]:
    """The same events in the same order, each knowing its stretch.

    Events that were read before keep their stretches, unless a calibration is `given`.
    """
    latest: dict[RunName, Stretch] = {}
    waiting: list[Events] = []  # the end of a run, which the next chunk may go on with
    whole, events_waiting, hits_waiting = None, 0, 0
    for chunk in chunks:
        assert chunk.detector is not None
        if chunk.stretches is not None and given == Calibration():
            yield chunk
        elif given.counts_per_mev is not None or not chunk.detector.bands:
            remark = f"{chunk.detector.title} has no bands to estimate it from"
            whole = whole or Stretch(given, remark=remark * (given.counts_per_mev is None))
            yield replace(chunk, stretches=np.full(len(chunk), whole))
        else:
            waiting.append(chunk)
            events_waiting += len(chunk)
            hits_waiting += len(chunk.points)
            if events_waiting >= FEWEST_EVENTS or hits_waiting >= FEWEST_HITS:
                can_wait = events_waiting < MOST_EVENTS and hits_waiting < MOST_HITS
                done, rest = _followed(Events.concatenate(waiting), given, latest, can_wait)
                waiting, events_waiting, hits_waiting = [rest], len(rest), len(rest.points)
                if len(done):
                    yield done
    if events_waiting:
        yield _followed(Events.concatenate(waiting), given, latest, can_wait=False)[0]


def _followed(
    events: Events, given: Calibration, latest: dict[RunName, Stretch], can_wait: bool
) -> tuple[Events, Events]:
    """The events whose stretches are now known, and those at the end that wait for more tracks.

    `latest` holds each run's last stretch, and is brought up to date.
    """
    tracks, stretches, done = tracks_of(events, given), np.full(len(events), None), len(events)
    too_few, is_small = Stretch(given, remark=TOO_FEW), np.zeros(len(events), bool)
    for name, rows in events.rows_by_run().items():
        is_open = can_wait and rows[0] == len(events) - len(rows)
        if len(rows) < FEWEST_TRACKS and not is_open and name not in latest:
            stretches[rows], is_small[rows] = too_few, True
            continue
        found, last = _follow(tracks[rows], given, latest.get(name), is_open)
        stretches[rows[: len(found)]] = found
        done -= len(rows) - len(found)
        if last is not None:
            latest[name] = last
        if len(rows) == len(found) < SMALL_RUN and not (last and last.readings):
            is_small[rows] = True
    small = np.flatnonzero(is_small)
    if len(tracks[small].rows_by_run()) > 1:
        stretches[small] = _pooled(tracks[small], stretches[small], given)
    return replace(events[:done], stretches=stretches[:done]), events[done:]


def _pooled(tracks: Events, own: np.ndarray, given: Calibration) -> np.ndarray:
    """Stretches for the events of runs that are too small to tell their gains alone.

    Such runs need not share a gain. So a common estimate counts only where it gives narrow bands
    over many of them, and a run takes it only if most of its own long tracks lie in those bands.
    The other runs keep their `own` stretches.
    """
    common, stretches = _follow(tracks, given, None, is_open=False)[0], own.copy()
    runs = np.empty(len(tracks), int)
    for index, rows in enumerate(tracks.rows_by_run().values()):
        runs[rows] = index
    for rows, stretch in replace(tracks, stretches=common).by_stretch():
        is_shared = len(rows) >= min(SMALL_RUN, len(tracks)) and stretch.scatter < SHARED_SCATTER
        if is_shared and len(stretch.readings) == 1:
            found = rows[tracks.lengths[rows] > 0]
            votes = BandFit(tracks[found], given).votes(stretch)
            agrees = np.bincount(runs[found], votes - AGREEING * abs(votes), runs.max() + 1) > 0
            stretches[rows[agrees[runs[rows]]]] = replace(stretch, is_pooled=True)
    return stretches


def _follow(
    tracks: Events, given: Calibration, last: Stretch | None, is_open: bool
) -> tuple[np.ndarray, Stretch | None]:
    """The stretch of each event of one run, and the stretch to go on from.

    `tracks` are as `tracks_of` gives them, and `last` is the stretch that came before. Where the
    run `is_open`, its last events get no stretch yet.
    """
    rows, stretches, done = np.flatnonzero(tracks.lengths), np.full(len(tracks), None), 0
    while done < len(tracks):
        window = rows[rows.searchsorted(done) :][: WINDOW + AHEAD]
        if is_open and len(window) < WINDOW + AHEAD:
            break
        stretch, count = _next_stretch(tracks[window], given, last)
        end = window[count] if count < len(window) else len(tracks)
        stretches[done:end], done = stretch, end
        if stretch.readings or last is None or not last.readings:
            last = stretch
    return stretches[:done], last


def _next_stretch(tracks: Events, given: Calibration, last: Stretch | None) -> tuple[Stretch, int]:
    """The stretch of the first of these tracks, and how many of them it takes."""
    if len(tracks) == 0:
        return last or Stretch(given, remark=TOO_FEW), 0
    held = last or BandFit(tracks[:WINDOW], given).estimate()
    table = BandFit(tracks, given).likelihoods(held)
    table[:, 0] += STAYING_BONUS * bool(held.readings)
    column, count = _first_leg(table)
    if count < len(tracks) or len(tracks) == WINDOW + AHEAD:
        count = min(count, WINDOW)
    if column == 0 or (last is None and count >= min(len(tracks), WINDOW)):
        return held, count
    found = BandFit(tracks[:count], given).estimate(before=last)
    assert tracks.detector is not None
    return last if last and _is_same(found, last, tracks.detector) else found, count


def _is_same(found: Stretch, last: Stretch, detector: Detector) -> bool:
    if len(found.readings) != len(last.readings):
        return False
    pairs = zip(found.readings, last.readings, strict=True)
    return all(ours.is_near(theirs, detector.typical_charge, SAME) for ours, theirs in pairs)


@compiled
def _first_leg(table: np.ndarray) -> tuple[int, int]:
    """Viterbi's likeliest path through the columns of a (tracks, columns) table of log likelihoods.

    It starts from column 0, and each change of column has its cost. The result is the column of the
    first track, and the number of tracks that share it.
    """
    tracks, columns = table.shape
    totals, firsts, ends = (
        np.empty(columns),
        np.empty(columns, np.int64),
        np.empty(columns, np.int64),
    )
    for column in range(columns):
        totals[column], firsts[column], ends[column] = -CHANGE_COST * (column > 0), column, tracks
    best = 0
    for track in range(tracks):
        changed, first, end = totals[best] - CHANGE_COST, firsts[best], min(ends[best], track)
        best = 0
        for column in range(columns):
            if changed > totals[column]:
                totals[column], firsts[column], ends[column] = changed, first, end
            totals[column] += table[track, column]
            if totals[column] > totals[best]:
                best = column
    return firsts[best], ends[best]
