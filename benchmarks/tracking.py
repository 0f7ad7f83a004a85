"""The shipped solver and seed filter against ACTS's C++, inside one ACTS job on one thread.

Needs the `acts` extra. Times are CPU time, on new simulated events with 200 pile-up collisions.
`seeds/chain_odd` also needs the reference data, in RECOLAB_REFERENCE_DATA or in ../shared/data.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import acts
import numpy as np
import torch
from acts import examples
from typing_extensions import override

from recolab.tracking.chain.algorithms import track_arrays
from recolab.tracking.chain.timing import Laps
from recolab.tracking.data.tracks import Tracks
from recolab.tracking.evaluation.in_chain import time_track_finding
from recolab.tracking.loading import load_filter, load_solver
from recolab.tracking.simulation.settings import Simulation

SOLVER_EVENTS = Simulation(events=5, seed=7001, track_finding="all")
CHAIN_EVENTS = Simulation(events=7, seed=7002, track_finding="odd")
ODD = Path(os.environ.get("RECOLAB_REFERENCE_DATA", "../shared/data"), "odd")
ODD_FILES = {
    "geometry": ODD / "odd.json.xz",
    "digitisation": ODD / "odd-digi-smearing-config.json",
    "seeding": ODD / "odd-seeding-config.json",
}
ROUNDS = 5  # of the two solvers in turn, on each event


class Unpack(examples.IAlgorithm):
    """Copies the CKF's tracks into arrays. Each solver is timed from its own form of input."""

    def __init__(self) -> None:
        super().__init__("Unpack", acts.logging.WARNING)
        self.tracks = examples.ReadDataHandle(self, examples.ConstTrackContainer, "tracks")
        self.tracks.initialize("ckf_tracks")

    @override
    def execute(self, context: Any) -> Any:
        self.arrays = track_arrays(self.tracks(context.eventStore))
        return examples.ProcessCode.SUCCESS


class Solve(examples.IAlgorithm):
    """Runs the shipped solver on the arrays that an `Unpack` made."""

    def __init__(self, source: Unpack) -> None:
        super().__init__("Solve", acts.logging.WARNING)
        self.source = source
        self.solver = load_solver()

    @override
    def execute(self, context: Any) -> Any:
        self.solver.select(Tracks.from_arrays(*self.source.arrays))
        return examples.ProcessCode.SUCCESS


def time_solvers(workspace: Path) -> tuple[np.ndarray, np.ndarray]:
    """Time ACTS's greedy solver and ours, and return each one's seconds by event and round."""
    chain = SOLVER_EVENTS.chain(workspace)
    chain.add_track_finding(SOLVER_EVENTS.track_finding)
    source, laps = Unpack(), Laps(chain.sequencer)
    chain.sequencer.addAlgorithm(source)
    for turn in range(ROUNDS):
        with laps(f"greedy{turn}"):
            chain.add_greedy_solver(output=f"greedy{turn}")
        with laps(f"ours{turn}"):
            chain.sequencer.addAlgorithm(Solve(source))
    chain.sequencer.run()
    seconds = laps.seconds()
    greedy, ours = (
        np.concatenate([seconds[f"{name}{turn}"] for turn in range(ROUNDS)])
        for name in ("greedy", "ours")
    )
    return greedy, ours


def time_chains(simulation: Simulation, workspace: Path) -> tuple[np.ndarray, np.ndarray]:
    """Time track finding alone and the filter plus track finding, in seconds for each event."""
    seconds = time_track_finding(load_filter(), simulation, workspace)
    return seconds["finding_alone"], seconds["filter"] + seconds["finding_filtered"]


def measure() -> dict[str, float]:
    """Return ACTS's time over ours, as the median of the pairs, which leaves compiling out."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    ratios = {}
    runs = {"tracks/solver": time_solvers, "seeds/chain": partial(time_chains, CHAIN_EVENTS)}
    if ODD.is_dir():
        runs["seeds/chain_odd"] = partial(time_chains, replace(CHAIN_EVENTS, **ODD_FILES))
    else:
        print(f"seeds/chain_odd is left out, since {ODD} is missing.")
    try:
        for name, run in runs.items():
            with TemporaryDirectory() as workspace:
                theirs, ours = run(Path(workspace))
            low, ratios[name], high = np.quantile(theirs / ours, [0.25, 0.5, 0.75]).tolist()
            print(
                f"{name}: {ratios[name]:.2f} (quartiles {low:.2f} to {high:.2f}, {len(ours)} pairs)"
                f"; ACTS {1e3 * np.median(theirs):.1f} ms, ours {1e3 * np.median(ours):.1f} ms"
            )
    finally:
        torch.set_num_threads(threads)
    return ratios


if __name__ == "__main__":
    measure()
