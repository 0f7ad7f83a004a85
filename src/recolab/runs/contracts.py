"""What the parts that an experiment names must offer. `make lint` holds every shipped one to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

if TYPE_CHECKING:
    import torch

    from recolab.runs.onnx_export import OnnxExport
    from recolab.runs.results import Results
    from recolab.sources.reading import ReadLog

AnyModel = TypeVar("AnyModel", contravariant=True)
AnyData = TypeVar("AnyData", contravariant=True)
Imported = TypeVar("Imported", covariant=True)


class Source(Protocol):
    """Reads or simulates events, without Lightning. It reads nothing until it is asked to."""

    @property
    def path(self) -> object:
        """Where the user's events are. With None, they are simulated."""


class DataModule(Protocol):
    """A `LightningDataModule` over a source, which is the first argument of its constructor."""

    def model_arguments(self) -> dict[str, Any]:
        """What the model must know of the data, such as class names."""


@runtime_checkable
class MaySkip(Protocol):
    """An evaluator that applies only to some events. To type its settings for others is refused."""

    def skip_reason(self, source: Any, /) -> str:
        """Why it does not apply, in words that follow "has no effect"; or "" if it does."""


@runtime_checkable
class LogsReading(Protocol):
    """Data that account for what they leave out. Every report then shows it."""

    @property
    def read_log(self) -> "ReadLog": ...


@runtime_checkable
class HasIdleSettings(Protocol):
    """A part with settings that act only in some commands. To type one elsewhere is refused."""

    def idle_settings(self, command: str, data: Any) -> Mapping[str, str]:
        """From a setting's name, or "" for all, to words that follow "has no effect"."""


class Evaluator(Protocol[AnyModel, AnyData]):
    def __call__(self, model: AnyModel, data: AnyData, /) -> "Results | None":
        """A section of the report, or None where it does not apply to the data."""


class Predictor(Protocol[AnyModel, AnyData]):
    def __call__(self, model: AnyModel, data: AnyData, folder: Path, /) -> "Results":
        """What it writes into `folder` reaches the run folder only if the command succeeds."""


class Exporter(Protocol[AnyModel, AnyData]):
    def __call__(self, model: AnyModel, data: AnyData, /) -> "Sequence[OnnxExport]":
        """Graphs with their test cases. `runs` verifies and writes them."""


class Simulator(Protocol[AnyData]):
    def __call__(self, data: AnyData, folder: Path, /) -> "Results": ...


class Importer(Protocol[Imported]):
    def __call__(self, file: Path, arguments: dict[str, Any], /) -> Imported:
        """The model in a file that another program wrote."""


class Adapter(Protocol[AnyModel]):
    def __call__(
        self, trained: AnyModel, of_data: dict[str, Any], /
    ) -> tuple[dict[str, Any], dict[str, "torch.Tensor"]]:
        """For a training that starts from a checkpoint: its new arguments and its first weights."""
