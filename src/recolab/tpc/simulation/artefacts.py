"""Hits that no particle made. Each function gives rows of pad, z and amplitude."""

from collections.abc import Sequence

import numpy as np

from recolab.tpc.simulation.pads import PadPlane


def hot_hits(
    pads: PadPlane,
    count: int,
    middle: float,
    ends: Sequence[float],
    saturation: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Near saturation. Half fire with the trigger, at z = `middle`, and half between the `ends`."""
    anywhere = rng.uniform(ends[0], ends[1], count)
    z = np.where(rng.random(count) < 0.5, rng.normal(middle, 8, count), anywhere)
    fired = rng.integers(len(pads.centres), size=count)
    return np.column_stack([fired, z, saturation * rng.uniform(0.8, 1.1, count)])


def band(
    pads: PadPlane, count: int, times: np.ndarray, least: float, rng: np.random.Generator
) -> np.ndarray:
    """Faint hits at some of these z, on pads that crowd towards the axis."""
    chances = np.exp(-0.5 * (pads.radii / (pads.radius * rng.uniform(0.15, 0.8))) ** 2)
    fired = rng.choice(len(chances), count, p=chances / chances.sum())
    z = rng.choice(times, count) + rng.normal(0, rng.uniform(2, 25), count)
    return np.column_stack([fired, z, least * (1 + rng.exponential(0.5, count))])


def spark(
    pads: PadPlane, radius: float, middle: float, saturation: float, rng: np.random.Generator
) -> np.ndarray:
    """All pads round a point fire at once, most strongly at its centre."""
    distances = np.hypot(*(pads.centres - rng.choice(pads.centres)).T) / radius
    fired = np.flatnonzero(distances < 1)
    z = rng.normal(middle, rng.uniform(0.1, 2), len(fired))
    peak = saturation * np.exp(rng.uniform(-0.5, 4))
    return np.column_stack([fired, z, peak * np.exp(-2 * distances[fired] ** 2)])


def ghosts(pads: PadPlane, hits: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
    """Clumps, streaks and ragged copies beside the strongest `hits`, on pads that have not fired.

    In real AT-TPC events they fire with a heavy ion's track, and mostly lie further out than it.
    """
    fired, z, amplitudes = hits[:, 0].astype(int), hits[:, 1], hits[:, 2]
    places, pitch = pads.centres[fired] @ [1, 1j], pads.pitch
    chances, aside, clumps = amplitudes.clip(1) ** 2, rng.choice([0.4, 1, 3]), []
    for source in rng.choice(len(z), rng.integers(1, 16), p=chances / chances.sum()):
        reach, count, scatter, lag, peak = np.exp(
            rng.uniform(np.log([2, 6, 0.5, 0.4, 1]), np.log([50, 120, 2.5, 7, 30]))
        )
        apart = np.hypot(4 * abs(places - places[source]), z - z[source])
        near = chances * (apart <= pitch * reach)
        rows = rng.choice(len(z), round(count), p=near / near.sum())
        along, across, late = rng.normal(size=(3, len(rows)))
        way = np.exp(1j * rng.normal(np.angle(places[source]), aside))
        steps = rng.uniform(2, 22) + scatter * (rng.uniform(1, 2.5) * along + 1j * across)
        copied = places[source] + rng.uniform(0, 1) * (places[rows] - places[source])
        strength = min(least * peak, amplitudes[source]) * np.exp(-(along**2 + across**2) / 3)
        clumps.append(
            [
                pads.under(copied + way * pitch * steps),
                z[rows] + pitch * lag * late,
                least + strength * rng.lognormal(0, 0.4, len(rows)),
            ]
        )
    made = np.hstack(clumps).T
    made = made[np.unique(made[:, 0], return_index=True)[1]]
    return made[(made[:, 0] >= 0) & ~np.isin(made[:, 0], fired)]
