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
AnySource = TypeVar("AnySource", contravariant=True)
Imported = TypeVar("Imported", covariant=True)


class Source(Protocol):
    """Reads or simulates events, without Lightning. It reads nothing until it is asked to."""

    @property
    def path(self) -> object:
        """Where the user's events are. With None, they are simulated."""


class DataModule(Protocol):
    """A `LightningDataModule` over a source, which is the first argument of its constructor."""

    def model_arguments(self) -> dict[str, Any]:
        """Return the model's constructor arguments that depend on the data, such as class names."""


@runtime_checkable
class MaySkip(Protocol):
    """An evaluator that applies only to some events. To type its settings for others is refused."""

    def skip_reason(self, source: Any, /) -> str:
        """Why it does not apply, in words that follow "has no effect"; or "" if it does."""


@runtime_checkable
class LogsReading(Protocol):
    """A source that accounts for the input that it leaves out. Every report then shows that."""

    @property
    def read_log(self) -> "ReadLog":
        """What has been skipped or changed in reading so far."""


@runtime_checkable
class HasIdleSettings(Protocol):
    """A part with settings that act only in some commands. To type one elsewhere is refused."""

    def idle_settings(self, command: str, data: Any) -> Mapping[str, str]:
        """Name the settings that would not act in this command, on this data.

        Returns:
            For each such setting, or for "" if it is all of them, words that follow "has no
                effect".
        """


class Evaluator(Protocol[AnyModel, AnySource]):
    """Measures a model on a source's events. Each entry under `evaluator` is one."""

    def __call__(self, model: AnyModel, source: AnySource, /) -> "Results | None":
        """Return a section of the report, or None if there is nothing to show."""


class Predictor(Protocol[AnyModel, AnySource]):
    """Applies a model to a source's events, for `recolab predict`."""

    def __call__(self, model: AnyModel, source: AnySource, folder: Path, /) -> "Results":
        """Write the outputs into `folder`, whose files are kept only if the command succeeds."""


class Exporter(Protocol[AnyModel, AnySource]):
    """Turns a model into ONNX graphs, for `recolab export` and the end of a training."""

    def __call__(self, model: AnyModel, source: AnySource, /) -> "Sequence[OnnxExport]":
        """Return the graphs with their test cases. `runs` verifies and writes them."""


class Simulator(Protocol[AnySource]):
    """Writes simulated events in the field's own format, for `recolab simulate`."""

    def __call__(self, source: AnySource, folder: Path, /) -> "Results":
        """Write the source's events into `folder`, and say what was written."""


class Importer(Protocol[Imported]):
    """Opens a `checkpoint=` that another program wrote, such as an ONNX file."""

    def __call__(self, file: Path, arguments: dict[str, Any], /) -> Imported:
        """Return the model in the file, built with these constructor arguments."""


class Adapter(Protocol[AnyModel]):
    """Lets a training start from a trained model, whose classes may be others."""

    def __call__(
        self, trained: AnyModel, of_data: dict[str, Any], /
    ) -> tuple[dict[str, Any], dict[str, "torch.Tensor"]]:
        """Fit the `trained` model to new data, of which `of_data` are the `model_arguments()`.

        Returns:
            The constructor arguments that change, and the weights that the new model starts with.
        """
