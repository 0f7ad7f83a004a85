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
STAYING_BONUS = 0.15  # in log likelihood a track, for keeping the gain; worth about 5% of the gain
SAME = 0.03  # the tolerance of `Calibration.is_near` within which a stretch goes on
SMALL_RUN = 200  # events; smaller runs with no estimate alone are fitted together
SHARED_SCATTER = 0.1  # of the charge, beyond which those runs differ in gain
AGREEING = 0.4  # the mean vote of a small run's long tracks for that fit; 0.4 is 70% in the bands
UNANIMOUS = 0.7  # the mean vote of all their long tracks, above which they surely share a gain
FEWEST_EVENTS, FEWEST_HITS = 2048, 250_000  # small files are gathered up to either
MOST_EVENTS, MOST_HITS = 32_768, 2_000_000  # that wait for tracks to follow them


def calibrated(chunks: Iterable[Events], given: Calibration) -> Iterator[Events]:
    """Attach to each event of a stream the `Stretch` that holds its calibration.

    The hits are not changed. The gain and any missing pedestal are estimated from the detector's
    bands, unless the gain is given or the detector has no bands.

    Args:
        chunks: Events with their detector, in the order of their runs.
        given: What the user knows of the calibration. If that is nothing, events that already have
            stretches keep them.

    Yields:
        The same events in the same order, with `stretches` set. The chunks may be cut differently,
        since an estimate waits for enough tracks.
    """
    latest: dict[RunName, Stretch] = {}
    waiting: list[Events] = []  # the end of a run, which the next chunk may go on with
    whole = None  # the one stretch of all events, where nothing is estimated
    events_waiting, hits_waiting = 0, 0
    for chunk in chunks:
        assert chunk.detector is not None
        if chunk.stretches is not None and given == Calibration():
            yield chunk
        elif given.counts_per_mev is not None or not chunk.detector.bands:
            remark = f"{chunk.detector.title} has no bands to estimate it from"
            whole = whole or Stretch(given, remark=remark if given.counts_per_mev is None else "")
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
    """Return the events whose stretches are now known, and those at the end that wait for more."""
    tracks = tracks_of(events, given)
    stretches, done = np.full(len(events), None), len(events)
    too_few = Stretch(given, remark=TOO_FEW)
    is_small = np.zeros(len(events), bool)  # of a run too small for an estimate alone
    for name, rows in events.rows_by_run().items():
        # The run at the end may go on in the next chunk.
        is_open = can_wait and rows[0] == len(events) - len(rows)
        if len(rows) < FEWEST_TRACKS and not is_open and name not in latest:
            stretches[rows], is_small[rows] = too_few, True
            continue
        found, last = _follow(tracks[rows], given, latest.get(name), is_open)
        stretches[rows[: len(found)]] = found
        done -= len(rows) - len(found)
        if last is not None:
            latest[name] = last  # for the run's next chunk
        if len(rows) == len(found) < SMALL_RUN and not (last and last.estimates):
            is_small[rows] = True
    small = np.flatnonzero(is_small)
    if len(tracks[small].rows_by_run()) > 1:
        stretches[small] = _pooled(tracks[small], stretches[small], given)
    return replace(events[:done], stretches=stretches[:done]), events[done:]


def _pooled(tracks: Events, own: np.ndarray, given: Calibration) -> np.ndarray:
    """Replace the `own` stretches of small runs by a common estimate, where they agree with it."""
    # Such runs need not share a gain. So a common estimate counts only where it gives narrow bands
    # over many of them, and a run takes it only if most of its own long tracks lie in those bands.
    common, _ = _follow(tracks, given, None, is_open=False)
    stretches = own.copy()
    runs = np.empty(len(tracks), int)
    for index, rows in enumerate(tracks.rows_by_run().values()):
        runs[rows] = index
    for rows, stretch in replace(tracks, stretches=common).by_stretch():
        is_shared = len(rows) >= min(SMALL_RUN, len(tracks)) and stretch.scatter < SHARED_SCATTER
        if is_shared and len(stretch.estimates) == 1:
            found = rows[tracks.lengths[rows] > 0]
            votes = BandFit(tracks[found], given).votes(stretch)
            support = np.bincount(runs[found], votes - AGREEING * abs(votes), runs.max() + 1)
            # A run of a few events may have no long track. It follows where nearly all agree.
            is_unanimous = votes.sum() > UNANIMOUS * abs(votes).sum()
            follows = is_unanimous & (support == 0) & (np.bincount(runs) < FEWEST_TRACKS)
            agrees = (support > 0) | follows
            stretches[rows[agrees[runs[rows]]]] = replace(stretch, is_pooled=True)
    return stretches


def _follow(
    tracks: Events, given: Calibration, last: Stretch | None, is_open: bool
) -> tuple[np.ndarray, Stretch | None]:
    """Return the stretches of one run's events after `last`, and the stretch to go on from."""
    rows = np.flatnonzero(tracks.lengths)  # the events that have a usable track
    stretches, done = np.full(len(tracks), None), 0
    while done < len(tracks):
        window = rows[rows.searchsorted(done) :][: WINDOW + AHEAD]
        if is_open and len(window) < WINDOW + AHEAD:  # these wait for more of their run
            break
        stretch, count = _next_stretch(tracks[window], given, last)
        end = window[count] if count < len(window) else len(tracks)
        stretches[done:end], done = stretch, end
        if stretch.estimates or last is None or not last.estimates:
            last = stretch
    return stretches[:done], last


def _next_stretch(tracks: Events, given: Calibration, last: Stretch | None) -> tuple[Stretch, int]:
    """Return the stretch of the first of these tracks, and how many of the tracks it takes."""
    if len(tracks) == 0:
        return last or Stretch(given, remark=TOO_FEW), 0
    held = last or BandFit(tracks[:WINDOW], given).estimate()
    table = BandFit(tracks, given).likelihoods(held)
    if held.estimates:
        table[:, 0] += STAYING_BONUS
    column, count = _first_leg(table)
    if count < len(tracks) or len(tracks) == WINDOW + AHEAD:
        count = min(count, WINDOW)
    if column == 0 or (last is None and count >= min(len(tracks), WINDOW)):
        return held, count
    found = BandFit(tracks[:count], given).estimate(before=last)
    assert tracks.detector is not None
    if last and _is_same(found, last, tracks.detector):
        return last, count
    return found, count


def _is_same(found: Stretch, last: Stretch, detector: Detector) -> bool:
    if len(found.estimates) != len(last.estimates):
        return False
    pairs = zip(found.estimates, last.estimates, strict=True)
    return all(ours.is_near(theirs, detector.typical_charge, SAME) for ours, theirs in pairs)


@compiled
def _first_leg(table: np.ndarray) -> tuple[int, int]:
    """Return the first column of the likeliest path through `table`, and its number of tracks."""
    tracks, columns = table.shape
    # Viterbi's algorithm, from column 0 and with a cost for each change of column. Of the best path
    # into each column it keeps the total, the first column, and the track at which that one ends.
    totals = np.empty(columns)
    firsts, ends = np.empty(columns, np.int64), np.empty(columns, np.int64)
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
