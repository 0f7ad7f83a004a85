"""Spectral jets beside FastJet's anti-kT and Variable-R, on simulated events.

python benchmarks/jets.py           time at 130 and 2,000 particles, and the lead in bosons
python benchmarks/jets.py growth    time against particles, and the gain from all cores
python benchmarks/jets.py areas     time with area subtraction
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial

import awkward as ak
import fastjet
import joblib
import numpy as np

from recolab.jets import (
    Baseline,
    ClusterSequence,
    LearntDefinition,
    SpectralDefinition,
    VariableR,
    predict,
)
from recolab.jets.data.arrays import as_records, flatten_momenta, split_events
from recolab.jets.evaluation.tags import Tags
from recolab.jets.models.clustering import Algorithm, Definition
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate

ROUNDS = 5
MIN_PT = 15.0
PARTICLES = 100_000  # a call, so that fixed costs flatter neither
ANTI_KT = fastjet.JetDefinition(fastjet.antikt_algorithm, 0.8)
DEFAULT = SpectralDefinition()
MODELS: dict[str, Definition] = {"default": DEFAULT, "learnt": LearntDefinition()}
DATA = JetSource(processes=["light_higgs", "heavy_higgs", "top"], events=1000)
PILEUP_EVENTS = 300


def measure() -> dict[str, float]:
    """Print the speeds and the leads in bosons, and return FastJet's CPU time over ours.

    Each ratio is the median of rounds on one core in which the two alternate.
    """
    light, _, top = (as_records(sample.momenta, sample.counts) for sample in DATA.samples)
    usual, crowded = top[abs(ak.num(top) - 130) <= 40], _crowded(2000, 50)
    races = {
        **{name: (usual, model) for name, model in MODELS.items()},
        **{f"{name}_2000": (crowded, model) for name, model in MODELS.items()},
        "published": (light[abs(ak.num(light) - 100) <= 20][:20], SpectralDefinition.published()),
    }
    ratios = {}
    for name, (events, definition) in races.items():
        theirs, ours = _race(events, definition, ROUNDS)
        ratios[f"jets/{name}"] = float(np.median(theirs / ours))
        print(
            f"jets/{name}: {len(events)} events of {ak.mean(ak.num(events)):.0f} particles, "
            f"{1e3 * np.median(ours):.2f} ms an event against {1e3 * np.median(theirs):.3f}: "
            f"{np.median(ours / theirs):.1f} times as long "
            f"({min(ours / theirs):.1f} to {max(ours / theirs):.1f})"
        )
    for name, model in MODELS.items():
        leads(name, model)
    return ratios


def leads(name: str, model: Definition) -> None:
    """Print a quick form of docs/jets-results.md, which has more events and more baselines."""
    print(
        f"Bosons in the mass window, in percent, and the {name} jets' lead with its paired error:"
    )
    found = [_lead(sample.name, sample, model, VariableR()) for sample in DATA.samples]
    mean, error = np.mean([each.value for each in found]), math.hypot(*(x.error for x in found)) / 3
    print(f"  mean lead over Variable-R: {100 * mean:+.1f} ± {100 * error:.1f}")
    crowded = DATA.add_pileup("light_higgs", DATA.raw["light_higgs"][:PILEUP_EVENTS], 50)
    for methods in (["area"], ["chs", "area"]):
        sample = DATA.make_sample("light_higgs", crowded, methods)
        for baseline in (
            Baseline("anti-kT", 0.4),
            VariableR(rho=17, min_radius=0.4, max_radius=0.6),
        ):
            _lead(f"50 collisions, {' + '.join(methods)}", sample, model, baseline)


def growth() -> None:
    """Print the time for an event against its particles, and the gain from all cores."""
    print("model    particles  ms an event  FastJet  times as long")
    for size in (200, 500, 2000, 10_000, 50_000):
        events = _crowded(size, math.ceil(PARTICLES / size))
        for name, model in MODELS.items():
            theirs, ours = 1e3 * np.median(_race(events, model, 3), axis=1)
            print(f"{name:7}  {size:9}  {ours:11.1f}  {theirs:7.2f}  {ours / theirs:13.1f}")

    many = ak.concatenate([as_records(each.momenta, each.counts) for each in DATA.samples] * 5)
    for workers in (1, joblib.cpu_count()):
        ClusterSequence(many, DEFAULT, workers).inclusive_jets()  # starts the workers
        start = time.perf_counter()
        ClusterSequence(many, DEFAULT, workers).inclusive_jets(MIN_PT)
        print(f"{workers} workers: {len(many) / (time.perf_counter() - start):.0f} events a second")


def areas() -> None:
    """Print the time of area subtraction, beside that of FastJet's own classes on anti-kT."""
    print("model    particles  ms an event  FastJet  times as long")
    for size in (130, 2000):
        events = _crowded(size, 100)
        theirs = 1e3 * _seconds(_subtracted_by_fastjet, events)
        for name, model in MODELS.items():
            ours = partial(predict, definition=model, mitigation="area", workers=1)
            ours(events[:1])
            taken = 1e3 * _seconds(ours, events)
            print(f"{name:7}  {size:9}  {taken:11.1f}  {theirs:7.2f}  {taken / theirs:13.1f}")


def _subtracted_by_fastjet(events: ak.Array) -> list[list[fastjet.PseudoJet]]:
    area = fastjet.AreaDefinition(fastjet.active_area, fastjet.GhostedAreaSpec(2.5, 1, 0.01))
    estimator, found = fastjet.GridMedianBackgroundEstimator(2.5, 0.55), []
    subtractor = fastjet.Subtractor(estimator)
    subtractor.set_use_rho_m(True)
    subtractor.set_safe_mass(True)
    for momenta in split_events(*flatten_momenta(events)):
        particles = [fastjet.PseudoJet(*row) for row in momenta.tolist()]
        estimator.set_particles(particles)
        sequence = fastjet.ClusterSequenceArea(particles, ANTI_KT, area)
        found.append(list(map(subtractor, sequence.inclusive_jets(MIN_PT))))
    return found


def _lead(name: str, sample: Sample, model: Definition, baseline: Algorithm) -> Estimate:
    ours, theirs = (Tags(sample, sample.jets(each)).bosons.share() for each in (model, baseline))
    lead = ours - theirs
    print(
        f"  {name}: {100 * ours.value:.1f} against {100 * theirs.value:.1f} of {baseline}: "
        f"{100 * lead.value:+.1f} ± {100 * lead.error:.1f}"
    )
    return lead


def _crowded(size: int, count: int) -> ak.Array:
    """Light-Higgs events, filled up to `size` particles with pile-up."""
    events = DATA.add_pileup("light_higgs", DATA.raw["light_higgs"][:count], size / 12)
    particles = DATA.make_sample("light_higgs", events, []).events.particles
    return as_records(*flatten_momenta(particles[:, :size]))


def _race(events: ak.Array, definition: Definition, rounds: int) -> np.ndarray:
    """CPU seconds an event, (FastJet and ours, rounds), from awkward arrays to inclusive jets."""
    copies = math.ceil(PARTICLES / ak.sum(ak.num(events)))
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
    {"growth": growth, "areas": areas, "": measure}["".join(sys.argv[1:])]()
