"""The events and their jets, as far as they can be judged without knowing the truth."""

import numpy as np

from recolab.jets.baselines import Rivals
from recolab.jets.data.source import JetData
from recolab.jets.evaluators.scoreboard import Measure, Scoreboard
from recolab.jets.kinematics import mass
from recolab.jets.spectral import Definition
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.results import Results

JETS = Measure("jets", "jets an event")
PT = Measure("pt", "pT [GeV]")
MASS = Measure("mass", "mass [GeV]")
SIZE = Measure("constituents", "constituents")


def overview(model: Definition, data: JetData, rivals: Rivals) -> Results:
    board, lines = Scoreboard("jets"), [data.origin, data.samples[0].cuts.describe_particles()]
    for sample in data.samples:
        board.metrics[f"data/{sample.name}/events"] = len(sample)
        board.metrics[f"data/{sample.name}/particles"] = sample.counts.mean()
        lines.append(
            f"{sample.name}: {len(sample):,} events of {sample.counts.mean():.0f} particles on "
            f"average, and jets above {sample.cuts.min_jet_pt:g} GeV."
        )
        for name, algorithm in rivals.with_model(model).items():
            jets = sample.jets(algorithm)
            passing = sample.cuts.passing(jets)
            event = jets.event[passing]
            scores = {JETS: Estimate.over_events(np.bincount(event, minlength=len(sample)))}
            for measure, values in {
                PT: jets.pt,
                MASS: mass(jets.momenta),
                SIZE: jets.sizes,
            }.items():
                scores[measure] = Estimate.mean(values[passing], event, len(sample))
            board.add((sample.name, name), scores)
    caption = (
        "Means over the jets that pass the cuts and have two constituents or more. `plane` is the "
        "spectral algorithm's merging with rapidity-azimuth distances in place of the eigenspace."
    )
    headline = not any(sample.has_bosons for sample in data.samples)
    table = board.table("jets", caption, headline)
    return Results("Events and jets", " ".join(lines), board.metrics, [table])
