"""The algorithms written to be read, with none of the fast ones' code or short cuts."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np


@dataclass(eq=False)
class Cluster:
    members: list[int]
    momentum: np.ndarray
    point: np.ndarray  # the sum of its particles' unit vectors in the eigenspace, each times pT

    @property
    def pt(self):
        return np.hypot(*self.momentum[:2])


def embed(momenta, width, steps):
    px, py, pz, energy = momenta.T
    pt, y, phi = np.hypot(px, py), np.arctanh(pz / energy), np.arctan2(py, px)
    across = (phi[:, None] - phi + np.pi) % (2 * np.pi) - np.pi
    affinity = np.exp(-((y[:, None] - y) ** 2 + across**2) / (2 * width**2))

    edges = np.outer(pt, pt) * affinity
    degree = edges.sum(axis=1)
    laplacian = np.eye(len(pt)) - edges / np.sqrt(np.outer(degree, degree))
    eigenvalues, eigenvectors = np.linalg.eigh(laplacian)
    points = eigenvectors * np.maximum(1 - eigenvalues, 0) ** (steps / 2)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def cluster(momenta, rule):
    """The particles of each jet. `rule` has the attributes of a `SpectralDefinition`."""

    def distance(pair):
        first, second = (each.point / np.linalg.norm(each.point) for each in pair)
        squared = -2 * rule.steps * rule.width**2 * np.log(max(first @ second, 1e-300))
        harder = max(each.pt for each in pair)
        reach = rule.cutoff**2 * (1 + rule.soft_gain / (1 + (harder / rule.soft_pt) ** 3))
        return min(beam_distance(each) for each in pair) * squared / reach

    def beam_distance(each):
        return each.pt ** (2 * rule.pt_power)

    points = embed(momenta, rule.width, rule.steps)
    left = [Cluster([i], p, points[i] * np.hypot(*p[:2])) for i, p in enumerate(momenta)]
    jets = []
    while left:
        pair = min(combinations(left, 2), key=distance, default=None)
        single = min(left, key=beam_distance)
        if pair is None or beam_distance(single) <= distance(pair):
            left.remove(single)
            jets.append(single.members)
        else:
            a, b = pair
            left = [each for each in left if each not in pair]
            left.append(Cluster(a.members + b.members, a.momentum + b.momentum, a.point + b.point))
    return jets


def diffuse_flow(pt, y, phi):
    side, hardest = np.pi / 8, pt.argmax()
    rings = (y - y[hardest]) / side - np.arange(-40, 41)[:, None]
    turns = ((phi - phi[hardest]) / side - np.arange(16)[:, None] + 8) % 16 - 8
    patches = (1 - abs(rings)).clip(0) * pt @ (1 - abs(turns)).clip(0).T / side**2
    levels = np.sort(patches)[:, 3:9].mean(axis=1)
    weights = (1 - abs(rings.T) / 5).clip(0) * levels / (levels + 0.5)
    return weights @ levels / (weights.sum(axis=1) + 0.1)


def offsets(starts, ends):
    """Places are rapidity + i azimuth. Rows are `starts`."""
    offset = ends - np.atleast_1d(starts)[:, None]
    return offset.real + 1j * ((offset.imag + np.pi) % (2 * np.pi) - np.pi)


def kernel(offset, extent):
    return (1 - (abs(offset) / extent) ** 2).clip(0) ** 2


def walk(cells, layers):
    """From the four-momenta of cells: the cell at which each ends, and the share that is kept."""
    px, py, pz, energy = cells.T
    pt, places = np.hypot(px, py), np.arctanh(pz / energy) + 1j * np.arctan2(py, px)
    rho, spots, seeds = diffuse_flow(pt, places.real, places.imag), places.copy(), []

    def excess(extent):
        return kernel(offsets(spots, places), extent) @ pt - rho * np.pi * extent**2 / 3

    def mean_offset(i, extent):
        (offset,) = offsets(spots[i], places)
        return np.average(offset, weights=pt * kernel(offset, extent))

    own, surplus = pt - rho * np.pi * 0.08**2 / 2, excess(0.32) - np.sqrt(9 + 0.4 * rho)
    for i in np.argsort(-pt):
        if own[i] > 1 and surplus[i] > 0 and (abs(offsets(places[i], places[seeds])) > 0.29).all():
            seeds.append(i)
    for _ in range(2):
        offset, extent = offsets(spots[seeds], places), 0.4 + 0.55 / (1 + (rho[seeds] / 15) ** 2)
        nearness = kernel(offset, extent[:, None])
        bids = (surplus[seeds, None] ** 1.5 + 1e-3) * nearness / (abs(offset) ** 2 + 0.02) ** 2
        parts = pt * nearness * bids / (bids.sum(axis=0) + 1e-200)
        spots[seeds] += (parts * offset).sum(axis=1) / parts.sum(axis=1)
        own[seeds] = parts.sum(axis=1) * (1 - rho[seeds] * np.pi * extent**2 / 3 / (nearness @ pt))

    flows = np.array([excess(extent) for extent in (0.32, 0.7, 1.1)])
    affinity, offset = kernel(offsets(spots, places), 0.7), offsets(spots, spots)
    points = affinity * np.sqrt(pt / (affinity @ pt + 1))
    points /= np.sqrt((points**2).sum(axis=1, keepdims=True) + 0.01)
    hardness = np.isin(range(len(pt)), seeds) * (flows[0] - 3).clip(0) * (1 - np.eye(len(pt)))
    sure = hardness**3 / (hardness**2 + 9 + 2 * rho)
    near, far = sure * kernel(offset, 1.5) ** 2, sure * kernel(offset, 3)

    def squash(value, i):
        return np.sign(value) * np.log1p(abs(min(value * 150 / max(rho[i], 150), 300)) / 3) / 2

    def judge(i, s):
        """The edge's log-affinity, its seed, and its doubt."""
        role, heading = -1 if i == s else i in seeds, offset[s, i] / (abs(offset[s, i]) + 0.1)
        features = [
            role,
            *(squash(value, i) for value in (rho[i], own[i], *flows[:, i])),
            *(squash(value, s) for value in (own[s], *flows[:, s])),
            2 * points[i] @ points[s],
            squash(np.delete(near[i], s).max(initial=0), i),
            squash(np.delete(far[i], s).sum(), i),
            squash(near[s].max(), s),
            squash(far[s].sum(), s),
            (heading.conjugate() * (offset[s] @ far[s])).real / (far[s].sum() + 5),
            8 * (heading.conjugate() * mean_offset(s, 1.1)).real,
            2 * abs(heading.real),
        ]
        values = np.array(features) - 0.7
        for depth, (weights, biases) in enumerate(layers):
            values = (np.maximum(values, 0) if depth else values) @ weights + biases
        size, doubt, weight = values.clip(-4, 4)
        least = 0.3 * np.clip(features[7] ** 2, 0.1, 1)
        reach = least + (1.3 - least) / (1 + np.exp(-3 * size))
        strength = (1 - abs(offset[s, i]) / reach) * 3 ** weight.clip(-1.5, 1)
        return 0 if i == s else strength, s, 2 * doubt + 0.5

    steps = []
    for i in range(len(pt)):
        allowed = seeds[: seeds.index(i) + 1] if i in seeds else seeds
        options = [judge(i, s) for s in allowed if abs(offset[s, i]) <= 1.3]
        steps.append(max(options if i in seeds else [*options, (0, i, 2.0)]))
    _, targets, doubts = map(np.array, zip(*steps, strict=True))
    for _ in seeds:
        targets = targets[targets]
    level = (rho * np.pi * 0.08**2 * np.exp(doubts)) ** 2
    return targets, 1 - np.clip((rho - 8) / 4, 0, 0.999) * level / (level + pt**2)
