"""How well the tracks that a method finds agree with the true ones."""

from typing import NamedTuple

import numpy as np

from recolab.tpc.data.events import Events

TRACK_HITS = 8  # the fewest hits of a track that is counted


class EventScores(NamedTuple):
    """The scores of one method, each with the shape (events,).

    `true`, `found` and `matched` count only tracks of at least `TRACK_HITS` hits. `ari` uses all
    hits.

    Attributes:
        ari: The adjusted Rand index of the hits' labels, with noise as one class. 1 is perfect.
        true: The number of true tracks.
        found: The number of found tracks.
        matched: The number of pairs of a true and a found track in which each holds over half of
            the other's hits.
    """

    ari: np.ndarray
    true: np.ndarray
    found: np.ndarray
    matched: np.ndarray


def score(events: Events, truth: np.ndarray, found: np.ndarray) -> EventScores:
    """Compare the found tracks with the true ones, event by event.

    Args:
        events: The events. Only the number of hits in each is used.
        truth: (hits,) each hit's true track, counted from 0 in its event, or -1 for noise.
        found: (hits,) each hit's found track, numbered likewise.
    """
    scores = EventScores(*np.zeros((4, len(events))))
    for event in range(len(events)):
        hits = slice(events.starts[event], events.starts[event + 1])
        true_labels, found_labels = truth[hits].astype(int) + 1, found[hits] + 1
        # The hits that each true track shares with each found one. Row and column 0 are noise.
        shared = np.zeros((true_labels.max(initial=0) + 1, found_labels.max(initial=0) + 1))
        np.add.at(shared, (true_labels, found_labels), 1)
        true_sizes = shared.sum(axis=1, keepdims=True)
        found_sizes = shared.sum(axis=0, keepdims=True)
        true_counts, found_counts = true_sizes >= TRACK_HITS, found_sizes >= TRACK_HITS
        holds_most = (2 * shared > true_sizes) & (2 * shared > found_sizes)
        scores.ari[event] = _adjusted_rand_index(shared)
        scores.true[event] = true_counts[1:].sum()
        scores.found[event] = found_counts[:, 1:].sum()
        scores.matched[event] = (true_counts & found_counts & holds_most)[1:, 1:].sum()
    return scores


def summary(scores: EventScores) -> dict[str, float]:
    """Reduce the scores of all events to four numbers.

    Returns:
        `ari`, the mean adjusted Rand index; `efficiency`, the share of true tracks that are
        matched; `purity`, the share of found tracks that are matched; and `counted`, the share of
        events with the right number of tracks. `efficiency` is NaN if there is no true track, and
        `purity` if none was found.
    """
    ari, true, found, matched = scores
    return {
        "ari": ari.mean(),
        "efficiency": matched.sum() / true.sum() if true.any() else np.nan,
        "purity": matched.sum() / found.sum() if found.any() else np.nan,
        "counted": (true == found).mean(),
    }


def _adjusted_rand_index(shared: np.ndarray) -> float:
    def pairs(sizes: np.ndarray) -> float:
        return (sizes * (sizes - 1)).sum()

    in_both, in_true, in_found = pairs(shared), pairs(shared.sum(axis=1)), pairs(shared.sum(axis=0))
    if in_both == in_true == in_found:
        return 1.0
    by_chance = in_true * in_found / max(pairs(shared.sum()), 1)
    return (in_both - by_chance) / ((in_true + in_found) / 2 - by_chance)
