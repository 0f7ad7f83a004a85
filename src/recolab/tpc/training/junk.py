"""Made-up noise and sparks, from which a classifier's abstention learns to recognise junk."""

from itertools import cycle, islice

import numpy as np

from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events

JUNK_EVENTS = 250  # of each kind


def junk_like(events: Events, detector: Detector, rng: np.random.Generator) -> list[Events]:
    """Make three kinds of junk: noise alone, sparks, and wide sparks that may cover an event.

    Args:
        events: Good events. The junk takes its charges, its z and its calibrations from them.
        detector: Gives the size of the pad plane and of its cells.
        rng: The source of random numbers.

    Returns:
        Three `Events`, one for each kind in that order, each of `JUNK_EVENTS` events.
    """
    return [make(events, detector, rng) for make in (_noise, _sparks, _flooded)]


def _noise(events: Events, detector: Detector, rng: np.random.Generator) -> Events:
    """Make events of 1 to 100 scattered hits."""
    clouds = []
    for _ in range(JUNK_EVENTS):
        count = round(10 ** rng.uniform(0, 2))
        columns = [rng.choice(column, count) for column in events.points.T]
        hits = np.column_stack(columns).astype(float)
        if rng.random() < 0.7:  # over all pads, and not only where tracks are
            hits[:, :2] = rng.choice(_pads(detector), count)
        hits[:, 2] += rng.uniform(-1, 1, count) * detector.cell * 10 ** rng.uniform(0, 2.2)
        hits[:, 3] *= 10 ** rng.uniform(-0.8, 0.5)
        hits[:, 3] = hits[:, 3].clip(max=events.points[:, 3].max())
        clouds.append(hits)
    return _in_runs_of(events, clouds)


def _sparks(events: Events, detector: Detector, rng: np.random.Generator) -> Events:
    """Make patches of pads that fire at once, at or near the highest charge."""
    clouds, pads, highest = [], _pads(detector), events.points[:, 3].max()
    for _ in range(JUNK_EVENTS):
        radius = detector.cell * 10 ** rng.uniform(0.3, 1.2)
        patch = pads[np.hypot(*(pads - rng.choice(pads)).T) < radius]
        z = rng.normal(rng.choice(events.points[:, 2]), rng.uniform(0, detector.cell), len(patch))
        charges = highest * rng.lognormal(rng.uniform(-0.5, 1.5), 0.3, len(patch)).clip(max=1)
        clouds.append(np.column_stack([patch, z, charges]))
    return _in_runs_of(events, clouds)


def _flooded(events: Events, detector: Detector, rng: np.random.Generator) -> Events:
    """Make wide sparks that fade from their centre, most with the rest of an event beside them."""
    clouds, pads, highest = [], _pads(detector), events.points[:, 3].max()
    for cloud in islice(cycle(events), JUNK_EVENTS):
        radius = detector.cell * 10 ** rng.uniform(0.6, 1.1)
        offsets = np.hypot(*(pads - rng.choice(pads)).T) / radius
        patch, offsets = pads[offsets < 1], offsets[offsets < 1]
        z = rng.normal(np.median(cloud[:, 2]), rng.uniform(0, detector.cell), len(patch))
        charges = highest * np.exp(rng.uniform(-0.7, 3) - rng.uniform(0, 3) * offsets**2)
        spark = np.column_stack([patch, z, charges.clip(max=highest)])
        beside = np.hypot(*(cloud[:, :2] - patch.mean(axis=0)).T) > radius
        clouds.append(np.vstack([spark, cloud[beside & (rng.random() < 0.7)]]))
    return _in_runs_of(events, clouds)


def _pads(detector: Detector) -> np.ndarray:
    """List the x and y of each cell of the pad plane, in mm."""
    half = np.arange(0.5, detector.radius / detector.cell) * detector.cell
    grid = np.stack(np.meshgrid(*[np.append(-half, half)] * 2), axis=-1).reshape(-1, 2)
    return grid[np.hypot(*grid.T) <= detector.radius]


def _in_runs_of(events: Events, clouds: list[np.ndarray]) -> Events:
    """Wrap hits as events of the runs of `events`, whose calibrations then apply to them."""
    made, rows = Events.from_clouds(clouds), np.resize(np.arange(len(events)), len(clouds))
    return events[rows].with_hits(made.points, made.lengths)
