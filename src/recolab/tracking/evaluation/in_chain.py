"""What a seed filter saves and costs inside ACTS: track finding with it and without."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Results, Table
from recolab.tracking.data.seeds import INPUTS, Seeds
from recolab.tracking.data.tracks import Label
from recolab.tracking.evaluation import figures as exhibits
from recolab.tracking.evaluation.rates import Rate, Scoreboard
from recolab.tracking.models.seeds.filters import SeedFilter
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.readers import files
from recolab.tracking.readers.particles import SELECTED, read_particles
from recolab.tracking.simulation.settings import Simulation

DEFINITIONS = (
    "Efficiency is the share of charged particles above the pT cut, within |η| < 3 and with "
    "two hits more than a track needs, for which the CKF finds a real track."
)
_BRANCHES = {"model": "with this filter", "unfiltered": "without a filter"}


class ChainEvaluator:
    """Simulates new events, whatever the data, and runs the CKF twice on each."""

    reads_data = False

    def __init__(self, simulation: Mapping[str, Any] | None = None) -> None:
        usual = {"events": 10, "seed": 5000, "track_finding": "odd"}
        self.simulation = Simulation(**{**usual, **(simulation or {})})

    def __call__(self, model: SeedFilter, data: object = None) -> Results:
        board = Scoreboard(_BRANCHES)
        with TemporaryDirectory() as workspace:
            by_event = time_track_finding(model, self.simulation, Path(workspace))
            for file in files.find_events(workspace, [SELECTED]):
                for branch, rates in board.rates.items():
                    tracks = file.with_name(f"{files.event_name(file)}-{branch}.csv")
                    _count_found(rates["efficiency"], file, tracks)

        seconds = {step: float(values.mean()) for step, values in by_event.items()}
        speed_up = seconds["finding_alone"] / (seconds["filter"] + seconds["finding_filtered"])
        metrics = {f"chain/seconds/{step}": value for step, value in seconds.items()}
        times = pd.DataFrame([{**seconds, "speed-up": speed_up}])
        settings = self.simulation
        return Results(
            "The filter inside ACTS",
            f"Events: {settings.events}, simulated with {settings.pileup} pile-up collisions. "
            f"Filter plus track finding is {speed_up:.2f} times as fast as track finding alone.",
            board.metrics("chain", "model") | metrics | {"chain/speed_up": speed_up},
            [
                *exhibits.comparison_tables("chain", board, DEFINITIONS),
                Table("chain_time", "Seconds of CPU an event.", times, headline=True),
                exhibits.binned_plot("chain", board),
            ],
            [
                board.headline("Efficiency inside ACTS", "efficiency", ["unfiltered"]),
                Headline("Speed-up of track finding", f"{speed_up:.2f} times"),
            ],
        )


def time_track_finding(
    model: SeedFilter, simulation: Simulation, folder: Path
) -> dict[str, np.ndarray]:
    """Each step's CPU seconds for each event. The particles and both branches go into `folder`."""
    chain = simulation.chain(folder)  # first, as it names the extra if that is missing
    from recolab.tracking.chain.algorithms import add_seed_filter
    from recolab.tracking.chain.timing import Laps

    # Compiling is not the filter's time.
    model.choose(Seeds.from_array(np.ones((2, len(INPUTS)))), Stopwatch())
    min_pt = chain.min_pt if model.min_pt is None else model.min_pt
    laps = Laps(chain.sequencer)
    with laps("finding_alone"):
        chain.add_track_finding(simulation.track_finding)
    with laps("filter"):
        detector = chain.sequencer, chain.geometry, chain.field
        prefix = add_seed_filter(*detector, model, min_pt=min_pt, **chain.estimation)
    with laps("finding_filtered"):
        chain.add_track_finding(simulation.track_finding, prefix)
    chain.write_particles(folder)
    chain.write_tracks("ckf_tracks", folder, "unfiltered")
    chain.write_tracks(f"{prefix}ckf_tracks", folder, "model")
    chain.sequencer.run()
    return laps.seconds()


def _count_found(rate: Rate, particle_file: Path, track_file: Path) -> None:
    tracks = files.read_rows(track_file, "track_id", [files.PARTICLE, files.LABEL])
    real = tracks[files.PARTICLE.name][files.parse_labels(tracks) != Label.FAKE]
    particles = read_particles(particle_file)
    rate.add_event(particles.among(real), particles.eta, particles.pt)
