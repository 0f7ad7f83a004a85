"""What each way of removing pile-up recovers."""

from dataclasses import replace

import numpy as np

from recolab.jets.baselines import Algorithm, Rivals
from recolab.jets.clustering import MAX_PARTICLES, TooManyParticles
from recolab.jets.data.events import Events
from recolab.jets.data.pileup import can_mitigate
from recolab.jets.data.record import NONE
from recolab.jets.data.sample import Sample
from recolab.jets.data.source import JetData
from recolab.jets.evaluators.peaks import IN_WINDOW, MEDIAN, window_share
from recolab.jets.evaluators.scoreboard import Measure, Scoreboard
from recolab.jets.scoring.tagging import Tags, nearest_jets
from recolab.jets.spectral import Definition
from recolab.runs.reporting.estimates import Estimate, Measurement, median_and_width
from recolab.runs.results import Results
from recolab.settings import check_count, check_number

TREATMENTS = ((), ("chs",), ("softkiller",), ("chs", "softkiller"), ("puppi",))
PARTICLES = Measure("particles", "particles")
JETS = Measure("jets", "jets an event")
RESPONSE = Measure("response", "pT / true pT")
SPREAD = Measure("spread", "its IQR")


def pileup(
    model: Definition, data: JetData, rivals: Rivals, events: int, collisions: float
) -> Results | None:
    """On the first sample. Simulated events with no pile-up are given `collisions` of it."""
    check_count("evaluator.pileup.events", events)
    check_number("evaluator.pileup.collisions", collisions, 0, 1000)
    name, whole = next(iter(data.raw.items()))
    crowded, origin = whole.head(events), "as they are"
    if data.path is None and not data.pileup:
        crowded = data.add_pileup(name, crowded, collisions)
        origin = f"with {collisions:g} simulated collisions added on average"
    if crowded.without_pileup is None:
        return None

    truth = data.prepare(name, replace(crowded, particles=crowded.without_pileup), mitigation=())
    samples, notes = _treated(data, name, crowded)
    board = Scoreboard("pileup", keys=("algorithm", "treatment"))
    algorithms = rivals.with_model(model)
    for label in rivals.drawn():
        for treatment, sample in ({"truth": truth} | samples).items():
            board.add((label, treatment), _scores(sample, truth, algorithms[label]))
    summary = (
        f"On {len(crowded):,} {name} events, {origin}. The truth is the hard collision's own "
        "particles, and each of its jets is compared with the nearest jet of the full event."
    )
    table = board.table("pileup", "pT / true pT is a median, and the mass is that of the bosons.")
    return Results("Pile-up", " ".join([summary, *notes]), board.metrics, [table])


def _treated(data: JetData, name: str, events: Events) -> tuple[dict[str, Sample], list[str]]:
    """A sample for each treatment that the events allow, and a note for any that stay too large."""
    samples, notes = {}, []
    for methods in TREATMENTS:
        label = " + ".join(methods) or "none"
        if all(can_mitigate(events.particles, method) for method in methods):
            try:
                samples[label] = data.prepare(name, events, methods)
            except TooManyParticles:
                notes.append(f"The treatment '{label}' leaves over {MAX_PARTICLES:,} particles.")
    return samples, notes


def _scores(
    sample: Sample, truth: Sample, algorithm: Algorithm
) -> dict[Measure, Estimate | Measurement]:
    jets, true_jets = sample.jets(algorithm), truth.jets(algorithm)
    passing, wanted = sample.cuts.passing(jets), truth.cuts.passing(true_jets)
    scores: dict[Measure, Estimate | Measurement] = {
        PARTICLES: Estimate.over_events(sample.counts),
        JETS: Estimate.over_events(np.bincount(jets.event[passing], minlength=len(sample))),
    }
    if sample.has_bosons:
        bosons = Tags(sample, jets).bosons
        scores[IN_WINDOW] = window_share(bosons, len(sample))
        scores[MEDIAN], _ = median_and_width(bosons.mass)
    if sample is not truth:
        # Half the cut, so that a jet which lost pT is still matched and the median is not biased.
        candidates = jets.pt > sample.cuts.min_jet_pt / 2
        match = nearest_jets(true_jets.momenta[wanted], true_jets.event[wanted], jets, candidates)
        ratios = jets.pt[match[match != NONE]] / true_jets.pt[wanted][match != NONE]
        scores[RESPONSE], scores[SPREAD] = median_and_width(ratios)
    return scores
