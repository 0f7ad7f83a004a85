"""Seed filters and track solvers, which cut down the seeds and the track candidates of ACTS.

A seed filter runs before ACTS's track finder, the combinatorial Kalman filter (CKF), and drops the
seeds that it does not need. A track solver (ambiguity solver) runs after the CKF, and keeps one
track for each particle. Both score their candidates, seeds or tracks, with a network that is called
the ranker, and then select by those scores.

`recolab.load("seeds")` and `recolab.load("tracks")` give the shipped models, whose `predict` takes
ACTS's CSV files. To train one, give a Lightning `Trainer` a task, such as `UsefulSeedTask`, and a
`SeedData` or a `TrackData`. `recolab.tracking.chain.algorithms` puts a model into a Sequencer.
"""

from typing import TYPE_CHECKING

from recolab.lazy import lazy_names

if TYPE_CHECKING:
    from recolab.tracking.data.seeds import Seeds
    from recolab.tracking.data.tracks import Tracks
    from recolab.tracking.evaluation.in_chain import ChainEvaluator
    from recolab.tracking.evaluation.seeds import SeedEvaluator
    from recolab.tracking.evaluation.tracks import TrackEvaluator
    from recolab.tracking.loading import load_filter, load_solver
    from recolab.tracking.models.seeds.filters import ActsFilter, BestFirstFilter
    from recolab.tracking.models.tracks.competitors import describe_competitors
    from recolab.tracking.models.tracks.solvers import ActsSolver, BestFirstSolver
    from recolab.tracking.readers.seeds import read_seeds
    from recolab.tracking.readers.tracks import read_tracks
    from recolab.tracking.simulation.settings import Simulation
    from recolab.tracking.source import CkfTrackSource, SeedSource
    from recolab.tracking.training.datamodule import SeedData, TrackData
    from recolab.tracking.training.seeds import ActsSeedTask, UsefulSeedTask
    from recolab.tracking.training.tracks import ActsTrackTask, BestFirstTrackTask

__all__ = [
    "ActsFilter",
    "ActsSeedTask",
    "ActsSolver",
    "ActsTrackTask",
    "BestFirstFilter",
    "BestFirstSolver",
    "BestFirstTrackTask",
    "ChainEvaluator",
    "CkfTrackSource",
    "SeedData",
    "SeedEvaluator",
    "SeedSource",
    "Seeds",
    "Simulation",
    "TrackData",
    "TrackEvaluator",
    "Tracks",
    "UsefulSeedTask",
    "describe_competitors",
    "load_filter",
    "load_solver",
    "read_seeds",
    "read_tracks",
]
__getattr__, __dir__ = lazy_names(__name__)
