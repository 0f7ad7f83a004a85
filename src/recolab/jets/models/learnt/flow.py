"""An event's cells as a graph: the flow of pT round each, the seeds, and the edges to those.

A "flow" is a sum of the nearby pT, weighted by `kernel`. A seed's "pull" on a cell is about the
seed's flow, times a weight that falls with their distance.

Every quantity is a sum over cells in proportion to their pT, or belongs to one cell, and a seed
must itself be hard. So no soft particle and no collinear split can change any of them.

One feature comes from a random walk over the cells. With the kernel K of extent `MIDDLE` and the
densities d = K pT, the walk's embedding after two steps has the rows K sqrt(pT / d).
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PHI, PT, Y
from recolab.jets.models.diffuse import diffuse_flow
from recolab.jets.models.kernel import flow_at, kernel, wrap_angle
from recolab.jets.models.learnt.seeds import NEAR, SEED_FLOW, find_seeds

MIDDLE, WIDE = 0.7, 1.1  # further extents of `kernel`, beside NEAR
NEAR_PULL, FAR_PULL = 1.5, 3.0  # the extents over which seeds are felt
REACH = 1.3  # the longest edge
# GeV a unit of area. The flow of an underlying event alone is measured from so few particles that
# soft emissions would shake it, and every feature with it.
QUIET_FLOW = 6.0
DENSEST = 150.0  # GeV a unit of area; the momenta of a denser event are scaled down to it
HARDEST = 300.0  # GeV; a harder flow counts as this much

# The columns of `Graph.features`, in order. Every pT, flow and pull goes through `_squash`.
FEATURES = (
    "role",  # 1 if the cell is another seed, -1 if it is this seed, and else 0
    "diffuse",  # the diffuse flow at the cell
    "cell_pt",
    "cell_near",  # the flow round the cell, over the diffuse flow, within NEAR
    "cell_middle",
    "cell_wide",
    "seed_pt",
    "seed_near",
    "seed_middle",
    "seed_wide",
    "cosine",  # twice that between the cell and the seed in the walk's embedding
    "cell_near_pull",  # the strongest near pull on the cell, of the seeds but this one
    "cell_far_pull",  # the sum of those seeds' far pulls
    "seed_near_pull",
    "seed_far_pull",
    "along_pull",  # the edge's direction, against that of the far pull on the seed
    "along_flow",  # against that of the seed's wide flow
    "along_beam",  # against the beam
)
ROLE, DIFFUSE = 0, 1
CELL_PT, CELL_NEAR, CELL_MIDDLE, CELL_WIDE = range(2, 6)
SEED_PT, SEED_NEAR, SEED_MIDDLE, SEED_WIDE = range(6, 10)
COSINE = 10
CELL_NEAR_PULL, CELL_FAR_PULL, SEED_NEAR_PULL, SEED_FAR_PULL = range(11, 15)
ALONG_PULL, ALONG_FLOW, ALONG_BEAM = range(15, 18)

# The columns of `Graph.edges`.
CELL, SEED = range(2)

# The rows of `flows`, which has a column for each cell.
NEAR_FLOW, MIDDLE_FLOW, WIDE_FLOW = range(3)  # GeV over the diffuse flow, within each extent
WIDE_DY, WIDE_DPHI = 3, 4  # from the cell to the centre of its wide flow
WALK_WEIGHT = 5  # pT / d
WALK_NORM = 6  # the squared length of the cell's row in the walk's embedding
FLOW_ROWS = 7

# The rows of `pulls`, which has a column for each cell. A seed does not pull on itself.
STRONGEST_NEAR, SECOND_NEAR = range(2)  # the two strongest near pulls
FAR_SUM = 2  # the sum of the far pulls
FAR_DY, FAR_DPHI = 3, 4  # the sum of each far pull times the offset from the cell to its seed
PULL_ROWS = 5

# The columns of `own`, the features that belong to a cell alone. The three flows start at the last.
OWN_DIFFUSE, OWN_PT, OWN_FLOWS = range(3)
OWN_COLUMNS = 5


class Graph(NamedTuple):
    """One event's edges, each from a cell to a seed that the cell may join.

    A seed's own edges lead to itself and to harder seeds.

    Attributes:
        seeds: The indices of the cells that are seeds, from the hardest down.
        axes: Each seed's axis, (seeds, 2): rapidity and azimuth.
        edges: The indices, among all cells, of each edge's cell and seed, (edges, 2). The edges are
            grouped by seed, in the order of `seeds`.
        lengths: Each edge's length in rapidity and azimuth, up to the seed's axis.
        features: What the network sees of each edge, (edges, len(FEATURES)).
    """

    seeds: np.ndarray
    axes: np.ndarray
    edges: np.ndarray
    lengths: np.ndarray
    features: np.ndarray


def build_graph(places: np.ndarray, quiet_flow: float = QUIET_FLOW, reach: float = REACH) -> Graph:
    """Find an event's seeds, and describe the edges to them.

    Args:
        places: The event's `Cells.places`, (3, cells): pT in GeV, rising rapidity, and azimuth.
        quiet_flow: A pile-up density (`diffuse_flow`) well under this, in GeV per unit area, is
            smoothly suppressed to 0. With 0, nothing is suppressed.
        reach: The length of the longest edge, in rapidity and azimuth.
    """
    diffuse = diffuse_flow(places)
    if quiet_flow:
        diffuse *= diffuse**4 / (diffuse**4 + quiet_flow**4)
    seeds, spots = find_seeds(places, diffuse)
    flows = _measure_flows(places, spots, diffuse)
    pulls = _sum_pulls(spots, diffuse, flows, seeds)
    edges, lengths, features = _describe_edges(places, spots, diffuse, flows, pulls, seeds, reach)
    return Graph(seeds, spots[Y:, seeds].T, edges, lengths, features)


@cached_njit(fastmath=True, error_model="numpy")
def _pulls(hardness: float, diffuse: float, squared: float) -> tuple[float, float]:
    """Return a seed's near and far pull at a squared distance. Soft seeds hardly pull at all."""
    pt, near = max(hardness - SEED_FLOW, 0.0), kernel(squared, NEAR_PULL)
    sure = pt * pt * pt / (pt * pt + 9 + 2 * diffuse)
    return sure * near * near, sure * kernel(squared, FAR_PULL)


@cached_njit(fastmath=True, error_model="numpy")
def _squash(pt: float, diffuse: float) -> float:
    """Return about the logarithm of a flow in GeV: linear near 0, and flat past `HARDEST`."""
    pt = min(pt * DENSEST / max(diffuse, DENSEST), HARDEST)
    return np.copysign(np.log(1 + abs(pt) / 3), pt) / 2


@cached_njit(fastmath=True, error_model="numpy")
def _measure_flows(places: np.ndarray, spots: np.ndarray, diffuse: np.ndarray) -> np.ndarray:
    """Compute `flows`, round each cell's spot."""
    flows = np.empty((FLOW_ROWS, len(diffuse)))
    starts, ends = np.empty(len(diffuse), np.int64), np.empty(len(diffuse), np.int64)
    for i in range(len(diffuse)):
        starts[i], ends[i] = (
            _count_below(places[Y], spots[Y, i] - WIDE),
            _count_below(places[Y], spots[Y, i] + WIDE),
        )
        span = slice(starts[i], ends[i])
        even = diffuse[i] * np.pi / 3  # what the diffuse flow gives a kernel of extent 1
        pt, y, phi = places[PT][span], places[Y][span], places[PHI][span]
        near, _, _ = flow_at(pt, y, phi, spots[Y, i], spots[PHI, i], NEAR)
        density, _, _ = flow_at(pt, y, phi, spots[Y, i], spots[PHI, i], MIDDLE)
        wide, wide_dy, wide_dphi = flow_at(pt, y, phi, spots[Y, i], spots[PHI, i], WIDE)
        flows[WIDE_DY, i], flows[WIDE_DPHI, i] = wide_dy, wide_dphi
        flows[NEAR_FLOW, i] = near - even * NEAR**2
        flows[MIDDLE_FLOW, i] = density - even * MIDDLE**2
        flows[WIDE_FLOW, i] = wide - even * WIDE**2
        # With 1 GeV more in the density, a soft cell has no weight even where it lies alone.
        flows[WALK_WEIGHT, i] = places[PT, i] / (density + 1)
    for i in range(len(diffuse)):
        span = slice(starts[i], ends[i])
        weights, y, phi = flows[WALK_WEIGHT][span], places[Y][span], places[PHI][span]
        norm = 0.01
        for j in range(len(y)):
            dy, dphi = y[j] - spots[Y, i], wrap_angle(phi[j] - spots[PHI, i])
            step = kernel(dy * dy + dphi * dphi, MIDDLE)
            norm += weights[j] * step * step
        flows[WALK_NORM, i] = norm
    return flows


@cached_njit()
def _count_below(rising: np.ndarray, limit: float) -> int:
    """Count the sorted values under `limit`. This compiles far faster than `searchsorted`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < limit else (low, middle)
    return low


@cached_njit(fastmath=True, error_model="numpy")
def _sum_pulls(
    spots: np.ndarray, diffuse: np.ndarray, flows: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Compute `pulls`: how strongly the seeds are felt at each cell."""
    pulls = np.zeros((PULL_ROWS, len(diffuse)))
    for s in seeds:
        y, phi, hardness, even = spots[Y, s], spots[PHI, s], flows[NEAR_FLOW, s], diffuse[s]
        for i in range(len(diffuse)):
            dy, dphi = y - spots[Y, i], wrap_angle(phi - spots[PHI, i])
            near, far = _pulls(hardness * (i != s), even, dy * dy + dphi * dphi)
            pulls[SECOND_NEAR, i] = max(pulls[SECOND_NEAR, i], min(pulls[STRONGEST_NEAR, i], near))
            pulls[STRONGEST_NEAR, i] = max(pulls[STRONGEST_NEAR, i], near)
            pulls[FAR_SUM, i] += far
            pulls[FAR_DY, i] += far * dy
            pulls[FAR_DPHI, i] += far * dphi
    return pulls


@cached_njit(fastmath=True, error_model="numpy")
def _describe_edges(
    places: np.ndarray,
    spots: np.ndarray,
    diffuse: np.ndarray,
    flows: np.ndarray,
    pulls: np.ndarray,
    seeds: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `edges`, `lengths` and `features` of a `Graph`."""
    cells = len(diffuse)
    ranks = np.zeros(cells, np.int64)  # a seed's is below 0, and the hardest seed's is the lowest
    most_edges = 0
    for rank in range(len(seeds)):
        ranks[seeds[rank]] = rank - len(seeds)
        y = spots[Y, seeds[rank]]
        most_edges += _count_below(places[Y], y + 1.01 * reach)
        most_edges -= _count_below(places[Y], y - 1.01 * reach)
        most_edges += len(seeds) - rank  # a seed's axis may lie in reach where its cell does not
    edges, lengths = np.empty((most_edges, 2), np.int64), np.empty(most_edges)
    features = np.empty((most_edges, len(FEATURES)))

    own = np.empty((cells, OWN_COLUMNS))
    for i in range(cells):
        for k in range(OWN_COLUMNS):
            if k > OWN_PT:
                value = flows[k - OWN_FLOWS, i]
            elif k > OWN_DIFFUSE:
                value = spots[PT, i]
            else:
                value = diffuse[i]
            own[i, k] = _squash(value, diffuse[i])

    # The walk's steps from one seed, laid out as `places`: each one's weight, and its offsets.
    walked = np.empty((3, cells))
    count = 0
    for rank in range(len(seeds)):
        s, steps = seeds[rank], 0
        for i in range(cells):
            dy, dphi = places[Y, i] - spots[Y, s], wrap_angle(places[PHI, i] - spots[PHI, s])
            walked[PT, steps] = flows[WALK_WEIGHT, i] * kernel(dy * dy + dphi * dphi, MIDDLE)
            walked[Y, steps], walked[PHI, steps] = dy, dphi
            steps += dy * dy + dphi * dphi < MIDDLE**2  # else the next cell overwrites this one
        weights, y, phi = walked[PT][:steps], walked[Y][:steps], walked[PHI][:steps]
        seed_near_pull = _squash(pulls[STRONGEST_NEAR, s], diffuse[s])
        seed_far_pull = _squash(pulls[FAR_SUM, s], diffuse[s])

        for i in range(cells):
            dy, dphi = spots[Y, i] - spots[Y, s], wrap_angle(spots[PHI, i] - spots[PHI, s])
            squared = dy * dy + dphi * dphi
            if ranks[i] < ranks[s] or squared > reach * reach:
                continue
            edges[count, CELL], edges[count, SEED], lengths[count] = i, s, np.sqrt(squared)
            features[count, ROLE] = (ranks[i] < 0) - 2 * (i == s)
            for k in range(OWN_COLUMNS):  # from DIFFUSE to CELL_WIDE
                features[count, DIFFUSE + k] = own[i, k]
            for k in range(OWN_COLUMNS - OWN_PT):  # from SEED_PT to SEED_WIDE
                features[count, SEED_PT + k] = own[s, OWN_PT + k]

            overlap, _, _ = flow_at(weights, y, phi, dy, dphi, MIDDLE)
            norms = flows[WALK_NORM, i] * flows[WALK_NORM, s]
            features[count, COSINE] = 2 * overlap / np.sqrt(norms)

            near, far = _pulls(flows[NEAR_FLOW, s] * (i != s), diffuse[s], squared)
            # The strongest near pull, or the second if this seed's own is the strongest.
            strongest, second = pulls[STRONGEST_NEAR, i], pulls[SECOND_NEAR, i]
            of_others = strongest + second - max(near, second)
            features[count, CELL_NEAR_PULL] = _squash(of_others, diffuse[i])
            features[count, CELL_FAR_PULL] = _squash(pulls[FAR_SUM, i] - far, diffuse[i])
            features[count, SEED_NEAR_PULL] = seed_near_pull
            features[count, SEED_FAR_PULL] = seed_far_pull

            # The edge's direction, which fades to nothing for a very short edge.
            dy, dphi = dy / (lengths[count] + 0.1), dphi / (lengths[count] + 0.1)
            along_pull = dy * pulls[FAR_DY, s] + dphi * pulls[FAR_DPHI, s]
            features[count, ALONG_PULL] = along_pull / (pulls[FAR_SUM, s] + 5)
            features[count, ALONG_FLOW] = 8 * (dy * flows[WIDE_DY, s] + dphi * flows[WIDE_DPHI, s])
            features[count, ALONG_BEAM] = 2 * abs(dy)
            count += 1
    return edges[:count], lengths[:count], features[:count]
