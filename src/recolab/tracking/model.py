"""What track solvers and seed filters have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.tracking.networks import OnnxNetwork, Ranker, RowNetwork
from recolab.tracking.stopwatch import Stopwatch

Candidates = TypeVar("Candidates")
SeenEvents = Mapping[str, Sequence[str]]


class Selector(Model, ABC, Generic[Candidates]):
    """A `ranker` that ACTS's C++ can run, and the steps that turn its scores into a selection.

    `seen_events` has the fingerprints of the `training` and `validation` events, so that an
    evaluation can tell them from new ones.
    """

    INPUTS: ClassVar[Sequence[str]]
    ACTS_FILE_NAME: ClassVar[str]

    def __init__(self, ranker: RowNetwork, seen_events: SeenEvents | None) -> None:
        super().__init__()
        self.ranker: Ranker = ranker
        self.seen_events = seen_events or {"training": [], "validation": []}

    def config_names(self, model: str) -> tuple[str, str, str]:
        field = model.partition("_")[0]
        return field, model, field

    @abstractmethod
    def select(self, candidates: Candidates, stopwatch: Stopwatch | None = None) -> np.ndarray:
        """The positions of the kept candidates, ascending."""

    @classmethod
    def around(cls, ranker: Ranker, **arguments: Any) -> Self:
        """This selection with another's ranker. Its further networks, being untrained, are None."""
        selector = cls(**arguments)
        for name, _ in list(selector.named_children()):
            setattr(selector, name, None)
        del selector.ranker  # PyTorch would accept only a module in its place
        selector.ranker = ranker
        return selector

    @classmethod
    def from_onnx(cls, file: Path, arguments: Mapping[str, Any]) -> Self:
        return cls.around(OnnxNetwork(file, len(cls.INPUTS)), **arguments)

    @property
    def network(self) -> RowNetwork:
        """The ranker, for what only PyTorch can do with it."""
        if isinstance(self.ranker, OnnxNetwork):
            raise InputError(f"{self.ranker.file} is ONNX already. Give a training's folder.")
        return self.ranker
