"""Trained models from Python, without Hydra: for a user's own Sequencer."""

from pathlib import Path
from typing import Any, TypeVar

from recolab.errors import InputError
from recolab.runs.loading import load, shipped_models
from recolab.settings import check_choice
from recolab.tracking.models.seeds.filters import ActsFilter, BestFirstFilter, SeedFilter
from recolab.tracking.models.selector import Selector
from recolab.tracking.models.tracks.solvers import ActsSolver, BestFirstSolver, TrackSolver

_SOLVERS: dict[str, type[TrackSolver]] = {"tracks": BestFirstSolver, "tracks_acts": ActsSolver}
_FILTERS: dict[str, type[SeedFilter]] = {"seeds": BestFirstFilter, "seeds_acts": ActsFilter}

Model = TypeVar("Model", bound=Selector)


def load_solver(
    source: str | Path | None = None, kind: str = "tracks", **settings: Any
) -> TrackSolver:
    """A training's folder, a checkpoint or an ONNX ranker; by default the shipped model.

    `kind` chooses which shipped model, and which selection goes round an ONNX file. `settings`
    are those of `model.*`. It runs on the CPU, as ACTS does.
    """
    return _load(source, kind, _SOLVERS, settings)


def load_filter(
    source: str | Path | None = None, kind: str = "seeds", **settings: Any
) -> SeedFilter:
    """As `load_solver`, for seeds."""
    return _load(source, kind, _FILTERS, settings)


def _load(
    source: str | Path | None, kind: str, classes: dict[str, type[Model]], settings: dict[str, Any]
) -> Model:
    check_choice("kind", kind, classes)
    chosen = shipped_models()[kind] if source is None else Path(source)
    model = load(chosen, "cpu", importer=classes[kind].from_onnx, **settings)
    if model.card.model not in classes:
        raise InputError(
            f"{chosen} holds the model {model.card.model}, not {' or '.join(classes)}."
        )
    return model
