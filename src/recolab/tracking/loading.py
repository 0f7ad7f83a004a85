"""Loading trained models for a user's own ACTS Sequencer, which is ACTS's event loop."""

from pathlib import Path
from typing import Any

from recolab.errors import InputError
from recolab.runs.loading import load, shipped_models
from recolab.tracking.models.seeds.filters import BestFirstFilter, SeedFilter
from recolab.tracking.models.tracks.solvers import BestFirstSolver, TrackSolver


def load_solver(source: str | Path | None = None, **settings: Any) -> TrackSolver:
    """Load a track solver with `recolab.load`, onto the CPU, where ACTS runs.

    Args:
        source: Whatever `recolab.load` takes: a run folder, a checkpoint or a shipped model's name.
            The default is the shipped `tracks`. Or a ranker's ONNX file, such as `model.onnx` but
            not `solver.onnx`. That ranker goes into a `BestFirstSolver`, or into an `ActsSolver`
            with `importer=ActsSolver.from_onnx`.
        **settings: The keywords of `recolab.load`, such as `min_measurements=6`.

    Raises:
        InputError: If `source` cannot be read, or holds another kind of model.
    """
    chosen = shipped_models()["tracks"] if source is None else source
    model = load(chosen, **{"device": "cpu", "importer": BestFirstSolver.from_onnx, **settings})
    if not isinstance(model, TrackSolver):
        raise InputError(f"{chosen} holds the model {model.card.model}, not tracks or tracks_acts.")
    return model


def load_filter(source: str | Path | None = None, **settings: Any) -> SeedFilter:
    """Load a seed filter with `recolab.load`, onto the CPU, where ACTS runs.

    Args:
        source: Whatever `recolab.load` takes: a run folder, a checkpoint or a shipped model's name.
            The default is the shipped `seeds`. Or a ranker's ONNX file, whose ranker goes into a
            `BestFirstFilter`, or into an `ActsFilter` with `importer=ActsFilter.from_onnx`.
        **settings: The keywords of `recolab.load`, such as `min_pt=1.0`.

    Raises:
        InputError: If `source` cannot be read, or holds another kind of model.
    """
    chosen = shipped_models()["seeds"] if source is None else source
    model = load(chosen, **{"device": "cpu", "importer": BestFirstFilter.from_onnx, **settings})
    if not isinstance(model, SeedFilter):
        raise InputError(f"{chosen} holds the model {model.card.model}, not seeds or seeds_acts.")
    return model
