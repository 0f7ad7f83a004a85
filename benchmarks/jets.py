"""Spectral clustering beside FastJet's anti-kT, on simulated H(125) -> h(40) h(40) events.

python benchmarks/jets.py           the ratios, on events of about 100 particles
python benchmarks/jets.py growth    time against particles, and the gain from all cores
"""

import math
import sys
import time
from collections.abc import Callable

import awkward as ak
import fastjet
import joblib
import numpy as np

from recolab.jets import ClusterSequence, SpectralDefinition
from recolab.jets.arrays import as_records, flatten_momenta
from recolab.jets.data.source import JetData
from recolab.jets.models.spectral import Definition

ROUNDS = 7
MIN_PT = 15.0
FASTJET_PARTICLES = 100_000  # a call, so that its fixed cost does not flatter us
ANTI_KT = fastjet.JetDefinition(fastjet.antikt_algorithm, 0.8)
FORMS = {"default": SpectralDefinition(), "published": SpectralDefinition.published()}


def measure() -> dict[str, float]:
    """FastJet's CPU time over ours, on one core: medians of rounds in which the two alternate."""
    particles = _events()
    particles = particles[abs(ak.num(particles) - 100) <= 20]
    ratios = {}
    for name, count in (("default", 300), ("published", 50)):
        events = particles[:count]
        theirs, ours = _race(events, FORMS[name], ROUNDS)
        ratios[f"jets/{name}"] = float(np.median(theirs / ours))
        print(
            f"jets/{name}: {len(events)} events of {ak.mean(ak.num(events)):.0f} particles, "
            f"{1e3 * np.median(ours):.2f} ms an event against {1e3 * np.median(theirs):.4f}: "
            f"{np.median(ours / theirs):.0f} times as long "
            f"({min(ours / theirs):.0f} to {max(ours / theirs):.0f})"
        )
    return ratios


def growth() -> None:
    """Larger events are cut from consecutive ones laid over each other."""
    particles = _events()
    flat = ak.flatten(particles)
    print("particles  form       ms an event  FastJet  times as long")
    for size in (50, 100, 200, 500, 1000, 2000):
        for name, pairs in (("default", 2e6), ("published", 2e5)):
            if name == "published" and size > 500:  # too slow to wait for
                continue
            count = math.ceil(pairs / size**2)
            events = ak.unflatten(flat[: count * size], np.full(count, size))
            slow = name == "published" and size == 500
            theirs, ours = 1e3 * np.median(_race(events, FORMS[name], 1 if slow else 3), axis=1)
            print(f"{size:9}  {name:9}  {ours:11.1f}  {theirs:7.3f}  {ours / theirs:13.0f}")

    many = ak.concatenate([particles] * 5)
    for workers in (1, joblib.cpu_count()):
        ClusterSequence(particles, FORMS["default"], workers).inclusive_jets()  # starts the workers
        start = time.perf_counter()
        ClusterSequence(many, FORMS["default"], workers).inclusive_jets(MIN_PT)
        print(f"{workers} workers: {len(many) / (time.perf_counter() - start):.0f} events a second")


def _events() -> ak.Array:
    (sample,) = JetData(processes=["light_higgs"], events=1000).samples
    return as_records(sample.momenta, sample.counts)


def _race(events: ak.Array, definition: Definition, rounds: int) -> np.ndarray:
    """CPU seconds an event, (FastJet and ours, rounds), from awkward arrays to inclusive jets."""
    copies = math.ceil(FASTJET_PARTICLES / ak.sum(ak.num(events)))
    repeated = as_records(*flatten_momenta(ak.concatenate([events] * copies)))

    def theirs(events: ak.Array) -> ak.Array:
        return fastjet.ClusterSequence(events, ANTI_KT).inclusive_jets(MIN_PT)

    def ours(events: ak.Array) -> ak.Array:
        return ClusterSequence(events, definition, workers=1).inclusive_jets(MIN_PT)

    for warm_up in (theirs, ours):
        warm_up(events[:1, :50])
    return np.transpose(
        [(_seconds(theirs, repeated), _seconds(ours, events)) for _ in range(rounds)]
    )


def _seconds(cluster: Callable[[ak.Array], ak.Array], events: ak.Array) -> float:
    start = time.process_time()
    cluster(events)
    return (time.process_time() - start) / len(events)


if __name__ == "__main__":
    if sys.argv[1:] == ["growth"]:
        growth()
    else:
        measure()
