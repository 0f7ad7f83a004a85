"""Which pairs of hits are judged, and how their verdicts become tracks."""

import numpy as np

from recolab.compiling import cached_njit

NEAREST = 2  # hits that each is paired with
SHELLS = 7  # of distance, in each of which it is paired with one more; each is 1.7 times the last
FIRST_SHELL = 0.7  # cells
_EDGES = (FIRST_SHELL * 1.7 ** np.arange(SHELLS + 1) / 1.7**0.5) ** 2
_REACH, _BINS = float(_EDGES[-1]), 16384  # squared, like the edges
_SHELL_OF = _EDGES[:-1].searchsorted((np.arange(_BINS + 1) + 0.5) * _REACH / _BINS).astype("i1") - 1


@cached_njit(nogil=True)
def choose_pairs(
    places: np.ndarray, starts: np.ndarray, salt: int = 0, every: int = 1
) -> np.ndarray:
    """(2, pairs): rows of one event, the lower first, event after event.

    `places` is in cells, by rising z within each event. Near pairs hold a track together; far ones
    bridge its gaps and keep tracks that touch apart. `salt` changes which far ones are taken, and
    only one hit in `every` takes any.
    """
    pairs, count = np.empty((2, len(places) * (NEAREST + SHELLS)), np.int64), 0
    for event in range(len(starts) - 1):
        first, size = starts[event], starts[event + 1] - starts[event]
        across = places[first : first + size].T.copy()
        x, y, z = across[0], across[1], across[2]
        squares = np.empty(size, np.float32)
        chosen = np.full((size, NEAREST + SHELLS), -1)
        for i in range(salt % every, size, every):
            for j in range(size):
                squares[j] = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2
            squares[i] = np.inf
            own, best, second = chosen[i], _REACH, _REACH
            turn = (i * 7919 + salt) % size  # of a shell's hits, the last before this row stays
            for k in range(size):
                j = k + turn - (size if k + turn >= size else 0)
                square = squares[j]
                if square >= _REACH:
                    continue
                if square < best:
                    own[1], second, own[0], best = own[0], best, j, square
                elif square < second:
                    own[1], second = j, square
                shell = _SHELL_OF[int(square * (_BINS / _REACH))]
                if shell >= 0:
                    own[NEAREST + shell] = j
        for i in range(size):
            for slot in range(NEAREST + SHELLS):
                j = chosen[i, slot]
                is_new = j >= 0
                for other in range(NEAREST + SHELLS):
                    is_new &= not (other < slot and chosen[i, other] == j)
                    is_new &= not (j < i and chosen[j, other] == i)
                if is_new:
                    pairs[0, count], pairs[1, count] = first + min(i, j), first + max(i, j)
                    count += 1
    return pairs[:, :count].copy()


@cached_njit(nogil=True)
def nearest_track(
    places: np.ndarray, starts: np.ndarray, tracks: np.ndarray, reach: float
) -> np.ndarray:
    """`tracks`, with each -1 replaced by the track of the event's nearest hit within `reach`."""
    result = tracks.copy()
    for event in range(len(starts) - 1):
        for i in range(starts[event], starts[event + 1]):
            if tracks[i] >= 0:
                continue
            best = reach**2
            for j in range(starts[event], starts[event + 1]):
                square = 0.0
                for axis in range(3):
                    square += (places[i, axis] - places[j, axis]) ** 2
                if tracks[j] >= 0 and square < best:
                    best, result[i] = square, tracks[j]
    return result


@cached_njit(nogil=True)
def link(pairs: np.ndarray, verdicts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each hit's group, named by one of its rows: average linkage over the judged pairs.

    Two groups join while the mean verdict between them is positive, the surest first. One wrong
    verdict therefore joins no two tracks, as it would in a search for connected hits.
    """
    parent = np.arange(starts[-1])
    best, partner = np.zeros(len(parent)), np.zeros(len(parent), np.int64)
    head, slot = np.full(len(parent), -1), np.full(len(parent), -1)
    low, high, totals = pairs[0].copy(), pairs[1].copy(), verdicts.astype(np.float64)
    counts, following = np.ones(len(totals)), np.empty(len(totals), np.int64)
    first = 0
    for event in range(len(starts) - 1):
        end = first
        while end < len(low) and low[end] < starts[event + 1]:
            end += 1
        next_first, joined = end, True
        while joined:  # groups that are each other's best can join all at once
            for pair in range(first, end):
                best[low[pair]] = best[high[pair]] = 0
                partner[low[pair]] = partner[high[pair]] = -1
            for pair in range(first, end):
                mean = totals[pair] / counts[pair]
                if mean > best[low[pair]]:
                    best[low[pair]], partner[low[pair]] = mean, pair
                if mean > best[high[pair]]:
                    best[high[pair]], partner[high[pair]] = mean, pair
            joined = False
            for pair in range(first, end):
                if partner[low[pair]] == pair and partner[high[pair]] == pair:
                    parent[high[pair]], joined = low[pair], True

            for pair in range(first, end):  # list each group's pairs
                a, b = parent[low[pair]], parent[high[pair]]
                low[pair], high[pair] = min(a, b), max(a, b)
                following[pair], head[min(a, b)] = head[min(a, b)], pair
            kept = first
            for pair in range(first, end):  # add up those between the same groups, in the first
                other, head[low[pair]] = head[low[pair]], -1
                last = other
                while other >= 0:
                    slot[high[other]], other = other, following[other]
                other = last
                while other >= 0:
                    into = slot[high[other]]
                    if into != other:
                        totals[into] += totals[other]
                        counts[into] += counts[other]
                        counts[other] = 0
                    other = following[other]
                if counts[pair] > 0 and low[pair] != high[pair]:
                    low[kept], high[kept] = low[pair], high[pair]
                    totals[kept], counts[kept] = totals[pair], counts[pair]
                    kept += 1
            end = kept
        first = next_first
    for row in range(len(parent)):  # a parent is always a lower row
        parent[row] = parent[parent[row]]
    return parent
