"""What a seed filter saves and costs inside ACTS: track finding with it and without."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Results, Table
from recolab.tracking.data.seeds import INPUTS, Seeds
from recolab.tracking.data.tracks import Label
from recolab.tracking.evaluation.figures import binned_plot
from recolab.tracking.evaluation.rates import Rate
from recolab.tracking.evaluation.tables import MODEL, Tally, rate_headline, rate_tables
from recolab.tracking.models.seeds.filters import SeedFilter
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.readers import files
from recolab.tracking.readers.particles import SELECTED, read_particles
from recolab.tracking.simulation.settings import Simulation

_DEFINITIONS = (
    "Efficiency is the share of charged particles above the pT cut, within |η| < 3 and with "
    "two hits more than a track needs, for which the CKF finds a real track."
)
_UNFILTERED = "unfiltered"


@dataclass(frozen=True)
class ChainEvaluator:
    """Runs ACTS's track finding with a seed filter and without, on events that it simulates.

    It needs the `acts` extra.

    Attributes:
        simulation: The arguments of `Simulation`. Unless they say otherwise, there are 10 events
            with the seed 5000, and the CKF skips duplicate seeds (`track_finding="odd"`).
    """

    reads_data: ClassVar[bool] = False  # so the commands refuse settings under `data`

    simulation: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        self._settings()  # a wrong setting should show before a training, not after it

    def __call__(self, model: SeedFilter, source: object = None) -> Results:
        """Measure the CKF's efficiency and CPU time, with the filter and without it.

        `source` is not used, since the events are simulated anew on each call.

        Returns:
            The tables `chain`, `chain_differences` and `chain_time`, a figure, and metrics such as
            `chain/model/efficiency` and `chain/speed_up`.
        """
        settings = self._settings()
        tallies = {MODEL: Tally("with this filter"), _UNFILTERED: Tally("without a filter")}
        with TemporaryDirectory() as workspace:
            by_event = time_track_finding(model, settings, Path(workspace))
            for file in files.find_events(workspace, [SELECTED]):
                for branch, tally in tallies.items():
                    tracks = file.with_name(f"{files.event_name(file)}-{branch}.csv")
                    _count_found(tally.rates["efficiency"], file, tracks)

        seconds = {step: float(values.mean()) for step, values in by_event.items()}
        speed_up = seconds["finding_alone"] / (seconds["filter"] + seconds["finding_filtered"])
        tables, metrics = rate_tables("chain", tallies, _DEFINITIONS)
        metrics |= {f"chain/seconds/{step}": value for step, value in seconds.items()}
        times = pd.DataFrame([{**seconds, "speed-up": speed_up}])
        return Results(
            "The filter inside ACTS",
            f"Events: {settings.events}, simulated with {settings.pileup} pile-up collisions. "
            f"Filter plus track finding is {speed_up:.2f} times as fast as track finding alone.",
            metrics | {"chain/speed_up": speed_up},
            [
                *tables,
                Table("chain_time", "Seconds of CPU an event.", times),
                binned_plot("chain", tallies),
            ],
            [
                rate_headline("Efficiency inside ACTS", tallies, "efficiency", [_UNFILTERED]),
                Headline("Speed-up of track finding", f"{speed_up:.2f} times"),
            ],
        )

    def _settings(self) -> Simulation:
        usual = {"events": 10, "seed": 5000, "track_finding": "odd"}
        return Simulation(**{**usual, **(self.simulation or {})})


def time_track_finding(
    model: SeedFilter, simulation: Simulation, folder: Path
) -> dict[str, np.ndarray]:
    """Simulate events, and time the CKF on all seeds, the filter, and the CKF on the kept seeds.

    Args:
        model: The filter. If it has no `min_pt`, the simulation's is used; the model is not
            changed.
        simulation: The events and the track finding.
        folder: Gets three CSV files for each event: `particles_selected`, and the tracks found
            without the filter (`unfiltered`) and with it (`model`).

    Returns:
        For "finding_alone", "filter" and "finding_filtered", the CPU seconds of each event.
    """
    chain = simulation.chain(folder)  # first, as it names the extra if that is missing
    from recolab.tracking.chain.algorithms import add_seed_filter
    from recolab.tracking.chain.timing import Laps

    # Compiling is not the filter's time.
    model.select_unchecked(Seeds.from_array(np.ones((2, len(INPUTS)))), Stopwatch())
    min_pt = chain.min_pt if model.min_pt is None else model.min_pt
    laps = Laps(chain.sequencer)
    with laps("finding_alone"):
        chain.add_track_finding(simulation.track_finding)
    with laps("filter"):
        prefix = add_seed_filter(
            chain.sequencer, chain.geometry, chain.field, model, min_pt=min_pt, **chain.estimation
        )
    with laps("finding_filtered"):
        chain.add_track_finding(simulation.track_finding, prefix)
    chain.write_particles(folder)
    chain.write_tracks("ckf_tracks", folder, _UNFILTERED)
    chain.write_tracks(f"{prefix}ckf_tracks", folder, MODEL)
    chain.sequencer.run()
    return laps.seconds()


def _count_found(rate: Rate, particle_file: Path, track_file: Path) -> None:
    """Add to `rate` which of an event's simulated particles have a real track."""
    tracks = files.read_rows(track_file, "track_id", [files.PARTICLE, files.LABEL])
    real = tracks[files.PARTICLE.name][files.parse_labels(tracks) != Label.FAKE]
    particles = read_particles(particle_file)
    rate.add_event(particles.among(real), particles.eta, particles.pt)
