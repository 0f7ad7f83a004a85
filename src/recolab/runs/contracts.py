"""The interfaces of the objects that an experiment's config names. `make lint` checks ours.

A setting is "idle" if it has no effect in the command at hand. A command stops with an `InputError`
if the user gives an idle setting on the command line.
"""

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
        """The path or glob of the user's files, or None if the events are simulated."""


class DataModule(Protocol):
    """A `LightningDataModule` over a source, which is the first argument of its constructor."""

    def model_arguments(self) -> dict[str, Any]:
        """Return the model's constructor arguments that depend on the data, such as class names."""


@runtime_checkable
class MaySkip(Protocol):
    """An evaluator that applies only to some data. Otherwise the commands skip it.

    The settings of a skipped evaluator are idle.
    """

    def skip_reason(self, source: Any, /) -> str:
        """Return "" if the evaluator applies to this source, and otherwise the reason.

        The reason completes the sentence "<setting> has no effect ...".
        """


@runtime_checkable
class LogsReading(Protocol):
    """A source that logs the input that it skips or changes. Each report shows that log."""

    @property
    def read_log(self) -> "ReadLog":
        """What has been skipped or changed in reading so far."""


@runtime_checkable
class HasIdleSettings(Protocol):
    """An object that alone can tell whether its settings act, as from the files that it opens.

    Where the command and the other settings tell, write a rule under `idle` in the experiment.
    """

    def idle_settings(self, command: str, data: Any) -> Mapping[str, str]:
        """List the settings that have no effect in this command. `data` is usually the source.

        Returns:
            For each such setting, a reason that completes "<setting> has no effect ...". The key ""
            stands for all of the object's settings.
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
        """Return the graphs with their test cases, for `write_exports` to check and write."""


class Simulator(Protocol[AnySource]):
    """Writes simulated events in the field's own format, for `recolab simulate`."""

    def __call__(self, source: AnySource, folder: Path, /) -> "Results":
        """Write the source's events into `folder`, and return a report's section on them."""


class Importer(Protocol[Imported]):
    """Opens a `checkpoint=` that another program wrote, such as an ONNX file."""

    def __call__(self, file: Path, arguments: dict[str, Any], /) -> Imported:
        """Return the model in the file, built with these constructor arguments."""


class Adapter(Protocol[AnyModel]):
    """Lets a training start from a trained model, even on data with other class labels."""

    def __call__(
        self, trained: AnyModel, of_data: dict[str, Any], /
    ) -> tuple[dict[str, Any], dict[str, "torch.Tensor"]]:
        """Work out how a new model starts from the `trained` one. No training happens here.

        Args:
            trained: The model to start from.
            of_data: The `model_arguments()` of the new DataModule.

        Returns:
            The constructor arguments that change, and the weights that the new model starts with.
            Weights that are left out keep their random start.
        """
