"""The algorithms written to be read, with none of the fast ones' code or short cuts."""

from itertools import combinations

import numpy as np
import scipy.linalg


def coordinates(momenta):
    """pT, and the places as rapidity + i azimuth."""
    px, py, pz, energy = momenta.T
    return np.hypot(px, py), np.arctanh(pz / energy) + 1j * np.arctan2(py, px)


def spectral_embedding(cells, rule):
    """Each cell's unit vector in the Laplacian's eigenspace, its mass, and the diffuse flow."""
    pt, places = coordinates(cells)
    offset, rho = offsets(places, places), diffuse_flow(pt, places.real, places.imag)
    core = kernel(offset, 0.18) @ pt
    masses = pt * (1 - (4.9 + rho * np.pi * 0.18**2 / 3) / core).clip(1e-9)
    affinity = (1 - abs(offset) / rule.width).clip(0) ** 4
    weights = masses / (affinity @ masses + 105)
    laplacian = np.eye(len(pt)) - np.sqrt(np.outer(weights, weights)) * affinity

    # Of L - 1, which has the same eigenvectors, and keeps the digits of eigenvalues near 1.
    np.fill_diagonal(laplacian, -weights)
    shifted, eigenvectors = scipy.linalg.eigh(laplacian)
    points = eigenvectors * np.sqrt((-shifted + rule.second_step * shifted**2).clip(0))
    return points / np.linalg.norm(points, axis=1, keepdims=True), masses, rho


def spectral_jets(cells, rule):
    """The cells of each jet. `rule` has the attributes of a `SpectralDefinition`."""
    (pt, places), (points, masses, rho) = coordinates(cells), spectral_embedding(cells, rule)
    free, jets = np.ones(len(pt), bool), []
    while free.any():
        first = (pt * free).argmax()
        busy = rho[first] ** 3 / (rho[first] ** 3 + 6**3)
        further = 0.1 * busy / (1 + rho[first] / 42) * (pt - masses) / (pt + 1)
        near = free & (abs(offsets(places[first], places)[0]) < 1.2)
        jet = np.arange(len(pt)) == first
        for share in (0.2, 0.4, 0.6, 0.8, 1, 1):
            point = pt[jet] @ points[jet]
            cosines = (points @ point / np.linalg.norm(point)).clip(0)
            soft = (
                rule.soft_radius * (1 - 0.25 * busy) / (1 + (pt[jet].sum() / rule.soft_pt) ** 5.5)
            )
            bonus = further / (1 + (masses[jet].sum() / 35) ** 2)
            jet |= near & (rule.width * (1 - cosines**0.25) < share * (rule.cutoff + soft + bonus))
        jets.append(np.flatnonzero(jet))
        free &= ~jet
    return jets


def talk_jets(momenta, rule):
    """The particles of each jet. `rule` is a `TalkDefinition` with its usual graph."""
    pt, places = coordinates(momenta)
    affinity = np.exp(-(abs(offsets(places, places)) ** 2) / (2 * rule.width**2))
    _, eigenvectors = np.linalg.eigh(np.diag(affinity.sum(axis=1)) - affinity)
    points = eigenvectors[:, : rule.eigenvectors + 1]

    def beam_distance(rows):
        return coordinates(momenta[rows].sum(axis=0))[0] ** (2 * rule.pt_power)

    def distance(pair):
        first, second = (np.average(points[rows], 0, pt[rows]) for rows in pair)
        return min(map(beam_distance, pair)) * ((first - second) ** 2).sum() / rule.cutoff**2

    left, jets = [[i] for i in range(len(pt))], []
    while left:
        pair = min(combinations(left, 2), key=distance, default=None)
        single = min(left, key=beam_distance)
        if pair is None or beam_distance(single) <= distance(pair):
            left.remove(single)
            jets.append(single)
        else:
            left = [*(rows for rows in left if rows not in pair), pair[0] + pair[1]]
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
    """From the four-momenta of cells: the seed at which each ends, or -1 if none takes it."""
    pt, places = coordinates(cells)
    rho, spots, seeds = diffuse_flow(pt, places.real, places.imag), places.copy(), []
    rho *= rho**4 / (rho**4 + 6**4)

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
        """The edge's log-affinity, and its seed."""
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
        size, weight = values.clip(-4, 4)
        least = 0.3 * np.clip(features[7] ** 2, 0.1, 1)
        reach = least + (1.3 - least) / (1 + np.exp(-3 * size))
        strength = (1 - abs(offset[s, i]) / reach) * 3 ** weight.clip(-1.5, 1)
        return 0 if i == s else strength, s

    steps = []
    for i in range(len(pt)):
        allowed = seeds[: seeds.index(i) + 1] if i in seeds else seeds
        options = [judge(i, s) for s in allowed if abs(offset[s, i]) <= 1.3]
        steps.append(max(options if i in seeds else [*options, (0, -1)]))
    targets = np.array([target for _, target in steps] + [-1])
    for _ in seeds:
        targets = targets[targets]
    return targets[:-1]
