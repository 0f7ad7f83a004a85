"""The default algorithm written to be read, with none of the fast one's code or short cuts."""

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
