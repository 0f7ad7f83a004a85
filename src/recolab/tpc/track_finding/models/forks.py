"""Two tracks that leave the beam back to back, and were linked into one across the vertex.

A particle always turns the same way about the field. Two nuclei from one vertex do so on their ways
out, so a path that comes in along one and goes out along the other turns first one way and then the
other. Lengths are in the detector's cells.
"""

import numpy as np

FEWEST_HITS = 10  # of each arm
NEAR_BEAM = 5.0  # within which the arms meet, and beyond which each must reach
LEAST_TURN = 0.3  # radians in each arm, well above the errors of the hits' directions


def second_arm(centres: np.ndarray, way: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """Find the hits of one track that are really another track's.

    Args:
        centres: (hits, 3) as for `follow_tracks`.
        way: (hits,) as it gives them.
        turned: (hits,) likewise.

    Returns:
        The positions of those hits, or none if this is a single track.
    """
    order, none = way.argsort(), np.empty(0, np.int64)
    radii = np.hypot(*centres[order, :2].T)
    steps = np.diff(way[order]) * (np.maximum(radii[1:], radii[:-1]) < NEAR_BEAM)
    inner_steps = steps[FEWEST_HITS - 1 : 1 - FEWEST_HITS]
    if not inner_steps.any():
        return none
    cut = FEWEST_HITS + inner_steps.argmax()  # the beam's hole makes the widest gap
    if min(radii[:cut].max(), radii[cut:].max()) < NEAR_BEAM:
        return none
    first, second = (_turn(way[arm], turned[arm]) for arm in (order[:cut], order[cut:]))
    return order[cut:] if first * second < 0 and min(abs(first), abs(second)) > LEAST_TURN else none


def _turn(way: np.ndarray, turned: np.ndarray) -> float:
    """Return the angle through which an arm turns, from a straight line through its hits."""
    return (way - way.mean()) @ turned / (len(way) * way.var() + 1e-9) * np.ptp(way)
