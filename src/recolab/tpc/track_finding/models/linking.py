"""Choosing the pairs of hits that `PairJudge` scores, and linking scored pairs into tracks."""

import numpy as np

from recolab.compiling import cached_njit

NEAREST = 2  # neighbours that each hit is paired with
SHELLS = 7  # ranges of distance, in each of which a hit gets one more partner
FIRST_SHELL = 0.7  # the distance at the middle of the first, in cells; each next is 1.7 times that
_EDGES = (FIRST_SHELL * 1.7 ** np.arange(SHELLS + 1) / 1.7**0.5) ** 2
_REACH, _BINS = float(_EDGES[-1]), 16384  # squared, like the edges
# The shell, or -1, for each bin of squared distance: a look-up is faster than a logarithm.
_SHELL_OF = _EDGES[:-1].searchsorted((np.arange(_BINS + 1) + 0.5) * _REACH / _BINS).astype("i1") - 1


@cached_njit(nogil=True)
def choose_pairs(
    places: np.ndarray, starts: np.ndarray, salt: int = 0, every: int = 1
) -> np.ndarray:
    """Choose the pairs of hits that the network judges.

    Each hit is paired with its two nearest neighbours, and with one hit in each of seven shells of
    distance, as far as there are such hits within 22 cells. The choice is deterministic. Near pairs
    hold a track together. Far ones bridge its gaps, and keep tracks that touch apart.

    Args:
        places: (hits, 3) in cells, event after event and by rising z within each.
        starts: (events + 1,) the first row of each event, and the number of rows.
        salt: A seed, which changes the hit that is taken from each shell, and the hits that `every`
            selects.
        every: With n, only every nth hit chooses partners. Any hit can be chosen as a partner.

    Returns:
        (2, pairs) row numbers in `places`, the smaller first, event after event. No pair comes
        twice.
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
            partners, best, second = chosen[i], _REACH, _REACH
            turn = (i * 7919 + salt) % size  # of a shell's hits, the last before this row stays
            for k in range(size):
                j = k + turn - (size if k + turn >= size else 0)
                square = squares[j]
                if square >= _REACH:
                    continue
                if square < best:
                    partners[1], second = partners[0], best
                    partners[0], best = j, square
                elif square < second:
                    partners[1], second = j, square
                shell = _SHELL_OF[int(square * (_BINS / _REACH))]
                if shell >= 0:
                    partners[NEAREST + shell] = j
        for i in range(size):  # list each pair once, whichever hit chose it and however often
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
    """Assign each noise hit to the nearest track of its event, by the distance to a track's hit.

    Args:
        places: (hits, 3) event after event.
        starts: (events + 1,) the first row of each event, and the number of rows.
        tracks: (hits,) each hit's track, or -1 for noise.
        reach: Noise that is no nearer to a track than this, in the unit of `places`, stays -1.

    Returns:
        A changed copy of `tracks`.
    """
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
    """Join hits into groups, by average linkage over the judged pairs.

    Two groups join while the mean verdict between them is positive, the highest mean first. One
    wrong verdict can thus be outvoted, whereas in a search for connected components it would merge
    two tracks.

    Args:
        pairs: (2, pairs) as `choose_pairs` gives them.
        verdicts: (pairs,) positive for two hits on one track, and negative for others.
        starts: (events + 1,) the first row of each event, and the number of rows.

    Returns:
        (hits,) each hit's group, numbered by the group's lowest row. A hit that joins nothing is a
        group of one.
    """
    parent = np.arange(starts[-1])
    # For each group: its highest mean verdict with another group, and the pair that has it.
    best, partner = np.zeros(len(parent)), np.zeros(len(parent), np.int64)
    # For each pair of groups: the two groups, and the sum and the number of their verdicts.
    low, high, totals = pairs[0].copy(), pairs[1].copy(), verdicts.astype(np.float64)
    counts = np.ones(len(totals))
    # The pairs of one lower group are a linked list, from its `head` through `following`. Of these,
    # `slot` holds the one in which the verdicts with each higher group are added up.
    head, slot = np.full(len(parent), -1), np.full(len(parent), -1)
    following = np.empty(len(totals), np.int64)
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
