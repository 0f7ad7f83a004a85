"""Hits that no particle made.

Each function returns an array of shape (hits, 3): the pad's number, z in mm as the electronics
report it, and the amplitude in counts including the pedestal. Amplitudes are not yet clipped at
saturation, and dead pads can fire. `rng` is the event's random generator.
"""

from collections.abc import Sequence

import numpy as np

from recolab.tpc.simulation.pads import PadPlane

PAD, Z, AMPLITUDE = range(3)  # the columns of hits, until their pads are turned into x and y


def hot_hits(
    pads: PadPlane,
    count: int,
    trigger_z: float,
    z_range: Sequence[float],
    saturation: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Make `count` hits of 0.8 to 1.1 times `saturation`, on random pads.

    About half fire with the trigger, near `trigger_z`, and the others anywhere in `z_range`.
    """
    anywhere = rng.uniform(z_range[0], z_range[1], count)
    z = np.where(rng.random(count) < 0.5, rng.normal(trigger_z, 8, count), anywhere)
    fired = rng.integers(len(pads.centres), size=count)
    return np.column_stack([fired, z, saturation * rng.uniform(0.8, 1.1, count)])


def ringing_pads(
    pads: PadPlane, z_range: Sequence[float], least: float, rng: np.random.Generator
) -> np.ndarray:
    """Make the hits of one to eight hot pads, each of which fires again and again.

    The pads are neighbours or lie anywhere, mostly near the axis. They fire over a common stretch
    of `z_range`, and their amplitudes are at least `least`.
    """
    count, first = rng.integers(1, 9), rng.uniform(z_range[0], z_range[1])
    centre, reach = pads.radius * rng.random() ** 2 * np.exp(2j * np.pi * rng.random()), pads.pitch
    reach *= rng.choice([1, 3, 12])
    hot = np.unique(pads.pad_at(centre + reach * (rng.normal(size=(count, 2)) @ [1, 1j])))
    gap, times = pads.pitch * np.exp(rng.uniform(0.5, 2.5)), rng.integers(5, 30)
    fired = hot[hot >= 0].repeat(times)
    steps = np.arange(len(fired)) % times + rng.normal(0, rng.uniform(0.05, 0.6), len(fired))
    strength = np.exp(rng.uniform(-1, 3)) * rng.lognormal(0, 0.4, len(fired))
    return np.column_stack([fired, first + gap * (steps - times / 2), least * (1 + strength)])


def streaks(
    pads: PadPlane, z_range: Sequence[float], least: float, rng: np.random.Generator
) -> np.ndarray:
    """Make one to four rows of pads that fire at one time, as those of a faulty chip do.

    The rows lie far from the axis, and their amplitudes are at least `least`.
    """
    rows = []
    for _ in range(rng.integers(1, 5)):
        count, (place, along) = rng.integers(5, 25), np.exp(2j * np.pi * rng.random(2))
        steps = rng.uniform(-1, 1, count) * rng.uniform(4, 14)
        steps = steps + 1j * rng.normal(0, rng.uniform(0, 1.2), count)
        places = pads.radius * rng.uniform(0.4, 1) * place + pads.pitch * along * steps
        fired = np.unique(pads.pad_at(places))
        z = rng.normal(rng.uniform(z_range[0], z_range[1]), rng.uniform(0.2, 6), len(fired))
        strength = np.exp(rng.uniform(-1, 3)) * rng.lognormal(0, 0.5, len(fired))
        rows.append(np.column_stack([fired, z, least * (1 + strength)])[fired >= 0])
    return np.concatenate(rows)


def band(
    pads: PadPlane, count: int, times: np.ndarray, least: float, rng: np.random.Generator
) -> np.ndarray:
    """Make `count` faint hits on random pads, mostly near the axis.

    These are the echoes of a track's strong hits on other pads, or a burst of noise at one time.
    Each hit lies near one of `times`, which are z values in mm. Its amplitude is at least `least`,
    which is the threshold plus the pedestal, and 1.5 times that on average.
    """
    width = pads.radius * rng.uniform(0.15, 0.8)
    chances = np.exp(-0.5 * (pads.radii / width) ** 2)
    fired = rng.choice(len(chances), count, p=chances / chances.sum())
    z = rng.choice(times, count) + rng.normal(0, rng.uniform(2, 25), count)
    return np.column_stack([fired, z, least * (1 + rng.exponential(0.5, count))])


def spark(
    pads: PadPlane, radius: float, trigger_z: float, saturation: float, rng: np.random.Generator
) -> np.ndarray:
    """Make a discharge: all pads within `radius` mm of a random pad fire, near `trigger_z`.

    The amplitude is highest at the centre, where it is 0.6 to 55 times `saturation`.
    """
    distances = np.hypot(*(pads.centres - rng.choice(pads.centres)).T) / radius
    fired = np.flatnonzero(distances < 1)
    z = rng.normal(trigger_z, rng.uniform(0.1, 2), len(fired))
    peak = saturation * np.exp(rng.uniform(-0.5, 4))
    return np.column_stack([fired, z, peak * np.exp(-2 * distances[fired] ** 2)])


def ghosts(pads: PadPlane, hits: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
    """Make clumps, streaks and ragged copies beside the strongest hits, on pads that did not fire.

    In real AT-TPC events such hits come with a heavy ion's track, and mostly lie further from the
    axis. At most one hit is made on each pad.

    Args:
        pads: The pad plane.
        hits: (hits, 3) the pad, z and amplitude of the tracks' hits; at least one.
        least: The lowest amplitude of a hit, which is the threshold plus the pedestal.
        rng: The event's random numbers.
    """
    fired, z, amplitudes = hits[:, PAD].astype(int), hits[:, Z], hits[:, AMPLITUDE]
    places = pads.centres[fired] @ [1, 1j]  # x + iy
    chances = amplitudes.clip(1) ** 2
    angle_scatter = rng.choice([0.4, 1, 3])  # radians, about the way outwards
    clumps = []
    for source in rng.choice(len(z), rng.integers(1, 16), p=chances / chances.sum()):
        # `reach`, `scatter` and `lag` are in pitches, and `peak` is a factor on `least`.
        lowest, highest = np.log([2, 6, 0.5, 0.4, 1]), np.log([50, 120, 2.5, 7, 30])
        reach, count, scatter, lag, peak = np.exp(rng.uniform(lowest, highest))
        distances = np.hypot(4 * abs(places - places[source]), z - z[source])
        near = chances * (distances <= pads.pitch * reach)
        copied = rng.choice(len(z), round(count), p=near / near.sum())

        # The copies are drawn towards the source hit, then moved aside together and scattered.
        along, across, late = rng.normal(size=(3, len(copied)))
        direction = np.exp(1j * rng.normal(np.angle(places[source]), angle_scatter))
        steps = rng.uniform(2, 22) + scatter * (rng.uniform(1, 2.5) * along + 1j * across)
        shrunk = places[source] + rng.uniform(0, 1) * (places[copied] - places[source])
        strength = min(least * peak, amplitudes[source]) * np.exp(-(along**2 + across**2) / 3)
        clumps.append(
            [
                pads.pad_at(shrunk + direction * pads.pitch * steps),
                z[copied] + pads.pitch * lag * late,
                least + strength * rng.lognormal(0, 0.4, len(copied)),
            ]
        )
    made = np.hstack(clumps).T
    _, first_of_each_pad = np.unique(made[:, PAD], return_index=True)
    made = made[first_of_each_pad]
    return made[(made[:, PAD] >= 0) & ~np.isin(made[:, PAD], fired)]
