"""An event's cells as a graph: the flow of pT round each, the seeds, and the edges to those.

Every quantity is a sum over cells in proportion to their pT, or belongs to one cell, and a seed
must itself be hard. So no soft particle and no collinear split can change any of them.
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.models.diffuse import diffuse_flow
from recolab.jets.models.kernel import flow_at, kernel, wrap_angle
from recolab.jets.models.learnt.seeds import NEAR, SEED_FLOW, find_seeds

MIDDLE, WIDE = 0.7, 1.1  # further ranges of `kernel`; the walk has the middle one
NEAR_PULL, FAR_PULL = 1.5, 3.0  # ranges over which seeds are felt
REACH = 1.3  # the longest edge
# GeV a unit of area. The flow of an underlying event alone is measured from so few particles that
# soft emissions would shake it, and every feature with it.
QUIET_FLOW = 6.0
DENSEST = 150.0  # GeV a unit of area; the momenta of a denser event are scaled down to it
HARDEST = 300.0  # GeV; a harder flow counts as this much

FEATURES = (
    "role",  # 1 if the cell is another seed, and -1 if it is this one
    "diffuse",
    *(f"{whose}_{flow}" for whose in ("cell", "seed") for flow in ("pt", "near", "middle", "wide")),
    "cosine",  # between the two in the walk's embedding
    *(f"{whose}_{pull}_pull" for whose in ("cell", "seed") for pull in ("near", "far")),
    "along_pull",  # the edge's direction, against that of the far pull on the seed
    "along_flow",  # against that of the seed's wide flow
    "along_beam",
)


class Graph(NamedTuple):
    """Edges lead from a cell to a seed that it may join. A seed's lead to itself or harder ones."""

    seeds: np.ndarray  # cells, from the hardest down
    axes: np.ndarray  # (seeds, 2): rapidity and azimuth
    edges: np.ndarray  # (edges, 2): cell and seed, seed by seed
    lengths: np.ndarray  # (edges,): to the seed's axis
    features: np.ndarray  # (edges, FEATURES)


def build_graph(places: np.ndarray, quiet_flow: float = QUIET_FLOW, reach: float = REACH) -> Graph:
    """Find an event's seeds, and describe the edges to them.

    Args:
        places: The cells' rows of pT, rising rapidity, and azimuth: (3, cells).
        quiet_flow: A diffuse flow well under this, in GeV a unit of area, is taken as 0.
        reach: The longest edge.
    """
    diffuse = diffuse_flow(places)
    if quiet_flow:
        diffuse *= diffuse**4 / (diffuse**4 + quiet_flow**4)
    seeds, spots = find_seeds(places, diffuse)
    flows = _survey(places, spots, diffuse)
    pulls = _sum_pulls(spots, diffuse, flows, seeds)
    described = _describe(places, spots, diffuse, flows, pulls, seeds, reach)
    return Graph(seeds, spots[1:, seeds].T, *described)


@cached_njit(fastmath=True, error_model="numpy")
def _pulls(hardness: float, diffuse: float, squared: float) -> tuple[float, float]:
    """A seed's near and far one. Soft seeds, which come and go, hardly count."""
    pt, near = max(hardness - SEED_FLOW, 0.0), kernel(squared, NEAR_PULL)
    sure = pt * pt * pt / (pt * pt + 9 + 2 * diffuse)
    return sure * near * near, sure * kernel(squared, FAR_PULL)


@cached_njit(fastmath=True, error_model="numpy")
def _squash(pt: float, diffuse: float) -> float:
    """About the logarithm of a flow in GeV; flat near 0, and past what training has seen."""
    pt = min(pt * DENSEST / max(diffuse, DENSEST), HARDEST)
    return np.copysign(np.log(1 + abs(pt) / 3), pt) / 2


@cached_njit(fastmath=True, error_model="numpy")
def _survey(places: np.ndarray, spots: np.ndarray, diffuse: np.ndarray) -> np.ndarray:
    """Rows 0 to 2 of `flows` are the pT over the diffuse flow in the three ranges, and 3 and 4 the
    offset of the widest. With affinities K and densities d = K pT, the walk's embedding after two
    steps has the rows K sqrt(pT / d): row 5 is pT / d, and row 6 their squared length."""
    flows = np.empty((7, len(diffuse)))
    starts, ends = np.empty(len(diffuse), np.int64), np.empty(len(diffuse), np.int64)
    for i in range(len(diffuse)):
        starts[i], ends[i] = (
            _below(places[1], spots[1, i] - WIDE),
            _below(places[1], spots[1, i] + WIDE),
        )
        span, even = slice(starts[i], ends[i]), diffuse[i] * np.pi / 3
        pt, y, phi = places[0][span], places[1][span], places[2][span]
        near = flow_at(pt, y, phi, spots[1, i], spots[2, i], NEAR)[0]
        density = flow_at(pt, y, phi, spots[1, i], spots[2, i], MIDDLE)[0]
        wide, flows[3, i], flows[4, i] = flow_at(pt, y, phi, spots[1, i], spots[2, i], WIDE)
        flows[0, i], flows[1, i] = near - even * NEAR**2, density - even * MIDDLE**2
        # With 1 GeV more in the density, a soft cell has no weight even where it lies alone.
        flows[2, i], flows[5, i] = wide - even * WIDE**2, places[0, i] / (density + 1)
    for i in range(len(diffuse)):
        span = slice(starts[i], ends[i])
        weights, y, phi, length = flows[5][span], places[1][span], places[2][span], 0.01
        for j in range(len(y)):
            dy, dphi = y[j] - spots[1, i], wrap_angle(phi[j] - spots[2, i])
            step = kernel(dy * dy + dphi * dphi, MIDDLE)
            length += weights[j] * step * step
        flows[6, i] = length
    return flows


@cached_njit()
def _below(rising: np.ndarray, limit: float) -> int:
    """How many are under `limit`. It compiles far faster than `searchsorted`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < limit else (low, middle)
    return low


@cached_njit(fastmath=True, error_model="numpy")
def _sum_pulls(
    spots: np.ndarray, diffuse: np.ndarray, flows: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Rows: the two strongest near pulls of other seeds; the sum of far ones, and its direction."""
    pulls = np.zeros((5, len(diffuse)))
    for s in seeds:
        y, phi, hardness, even = spots[1, s], spots[2, s], flows[0, s], diffuse[s]
        for i in range(len(diffuse)):
            dy, dphi = y - spots[1, i], wrap_angle(phi - spots[2, i])
            near, far = _pulls(hardness * (i != s), even, dy * dy + dphi * dphi)
            pulls[1, i] = max(pulls[1, i], min(pulls[0, i], near))
            pulls[0, i] = max(pulls[0, i], near)
            pulls[2, i] += far
            pulls[3, i] += far * dy
            pulls[4, i] += far * dphi
    return pulls


@cached_njit(fastmath=True, error_model="numpy")
def _describe(
    places: np.ndarray,
    spots: np.ndarray,
    diffuse: np.ndarray,
    flows: np.ndarray,
    pulls: np.ndarray,
    seeds: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The graph's edges, their lengths and their features."""
    cells, count = len(diffuse), 0
    ranks, most = np.zeros(cells, np.int64), 0  # a seed's rank is below 0, and the hardest's lowest
    for rank in range(len(seeds)):
        ranks[seeds[rank]], y = rank - len(seeds), spots[1, seeds[rank]]
        most += (
            _below(places[1], y + 1.01 * reach)
            - _below(places[1], y - 1.01 * reach)
            + len(seeds)
            - rank
        )
    edges, lengths = np.empty((most, 2), np.int64), np.empty(most)
    features = np.empty((most, len(FEATURES)))
    own = np.empty((cells, 5))
    for i in range(cells):
        for k in range(5):
            own[i, k] = _squash(
                flows[k - 2, i] if k > 1 else spots[0, i] if k else diffuse[i], diffuse[i]
            )
    walked = np.empty((3, cells))  # the weight of each step from a seed, and where it leads
    for rank in range(len(seeds)):
        s, steps = seeds[rank], 0
        for i in range(cells):
            dy, dphi = places[1, i] - spots[1, s], wrap_angle(places[2, i] - spots[2, s])
            walked[0, steps] = flows[5, i] * kernel(dy * dy + dphi * dphi, MIDDLE)
            walked[1, steps], walked[2, steps] = dy, dphi
            steps += dy * dy + dphi * dphi < MIDDLE**2
        weights, y, phi = walked[0][:steps], walked[1][:steps], walked[2][:steps]
        near_seed, far_seed = _squash(pulls[0, s], diffuse[s]), _squash(pulls[2, s], diffuse[s])
        for i in range(cells):
            dy, dphi = spots[1, i] - spots[1, s], wrap_angle(spots[2, i] - spots[2, s])
            squared = dy * dy + dphi * dphi
            if ranks[i] < ranks[s] or squared > reach * reach:
                continue
            edges[count, 0], edges[count, 1], lengths[count] = i, s, np.sqrt(squared)
            features[count, 0] = (ranks[i] < 0) - 2 * (i == s)
            for k in range(5):
                features[count, 1 + k] = own[i, k]
            for k in range(4):
                features[count, 6 + k] = own[s, 1 + k]
            overlap = flow_at(weights, y, phi, dy, dphi, MIDDLE)[0]
            features[count, 10] = 2 * overlap / np.sqrt(flows[6, i] * flows[6, s])
            near, far = _pulls(flows[0, s] * (i != s), diffuse[s], squared)
            # The two strongest, less this seed's own if it is the first of them.
            rival = pulls[0, i] + pulls[1, i] - max(near, pulls[1, i])
            features[count, 11] = _squash(rival, diffuse[i])
            features[count, 12] = _squash(pulls[2, i] - far, diffuse[i])
            features[count, 13], features[count, 14] = near_seed, far_seed
            dy, dphi = dy / (lengths[count] + 0.1), dphi / (lengths[count] + 0.1)
            features[count, 15] = (dy * pulls[3, s] + dphi * pulls[4, s]) / (pulls[2, s] + 5)
            features[count, 16] = 8 * (dy * flows[3, s] + dphi * flows[4, s])
            features[count, 17] = 2 * abs(dy)
            count += 1
    return edges[:count], lengths[:count], features[:count]
