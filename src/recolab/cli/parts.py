"""From a config to the objects that it names: the source, the model, the evaluators and so on."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from recolab.cli.models import Models
from recolab.cli.usage import Usage
from recolab.errors import InputError
from recolab.runs import contracts
from recolab.runs.training.plan import Launch
from recolab.settings import argument_names


@dataclass(frozen=True)
class Parts:
    """Builds the objects that a config names, such as the source and the evaluators.

    Building one raises an `InputError` if the command line has a setting for it that would have no
    effect.

    Attributes:
        config: The composed config of one job.
        usage: Which settings were given on the command line, and which have an effect.
        choices: The option that was chosen in each config group.
        folder: The run folder.
        launch: This process's rank, and the numbers of nodes and devices.
    """

    config: DictConfig
    usage: Usage
    choices: Mapping[str, str]
    folder: Path
    launch: Launch

    @cached_property
    def source(self) -> Any:
        """The source of events. It gets those settings under `data` that its constructor names."""
        make, of_training = self._data_settings
        if self.config.command != "train":
            self.usage.check("data", dict.fromkeys(of_training, "outside `train`"))
        source = make()
        return self.checked("data", source, source)

    @property
    def has_source(self) -> bool:
        """Whether `source` has been built yet."""
        return "source" in self.__dict__

    @cached_property
    def datamodule(self) -> Any:
        """The `LightningDataModule` over the source. It gets the other settings under `data`."""
        from pytorch_lightning import LightningDataModule

        if self.config.datamodule is None and isinstance(self.source, LightningDataModule):
            return self.source  # the user's own class is both
        make = partial(self._instantiate("datamodule"), **self._data_settings[1])
        _check_keywords("data", make)
        return self.checked("data", make(self.source), self.source)

    @property
    def models(self) -> Models:
        """The `Models` that loads or makes the model of this config."""
        return Models(self.config, self.choices, self.usage.typed)

    def model(self) -> Any:
        """Load the model for `evaluate`, `predict` or `export`."""
        return self.checked("model", self.models.for_inference(), self.source)

    def build(self, key: str, **options: Any) -> Any:
        """Build the object under a dotted `key` anew. `options` go to Hydra's `instantiate`."""
        return self.checked(key, self._instantiate(key, **options), self.source)

    def build_group(self, group: str) -> dict[str, Any]:
        """Build the entries of a group such as `evaluator`, by name. Null entries are left out."""
        named = self.config.get(group) or {}
        return {name: self.build(f"{group}.{name}") for name in named if named[name] is not None}

    def evaluators(self) -> dict[str, contracts.Evaluator[Any, Any]]:
        """Build the chosen evaluators, by name.

        An entry that holds only settings, with no `_target_`, is for an evaluator that was not
        chosen, and is left out.
        """
        built = self.build_group("evaluator")
        for name in [name for name, part in built.items() if isinstance(part, Mapping)]:
            self.usage.check(f"evaluator.{name}", {"": "here: that evaluator is not chosen"})
            del built[name]
        return built

    def checked(self, key: str, part: Any, data: Any) -> Any:
        """Return `part` unchanged, after checking that its typed settings have an effect.

        Args:
            key: The part's dotted key in the config.
            part: The built object, whose `skip_reason` or `idle_settings` is asked if it has one.
            data: The source or the DataModule, which is passed to that method.

        Raises:
            InputError: A typed setting would have no effect.
        """
        if isinstance(part, contracts.MaySkip) and (reason := part.skip_reason(data)):
            self.usage.check(key, {"": reason})
        elif isinstance(part, contracts.HasIdleSettings):
            self.usage.check(key, part.idle_settings(self.config.command, data))
        return part

    @cached_property
    def _data_settings(self) -> tuple["partial[Any]", dict[str, Any]]:
        """The source's constructor with its own settings, and the settings of training."""
        make = instantiate(self.config.data, _partial_=True)
        of_source = make.keywords
        if self.config.datamodule is not None:
            named = argument_names(make.func)
            of_source = {name: value for name, value in of_source.items() if name in named}
        of_training = {name: v for name, v in make.keywords.items() if name not in of_source}
        make_source = partial(make.func, **of_source)
        _check_keywords("data", make_source)
        return make_source, of_training

    def _instantiate(self, key: str, **options: Any) -> Any:
        node = OmegaConf.select(self.config, key)
        if node is None:
            raise InputError(f"The experiment {self.config.name} has no {key}.")
        part = instantiate(node, **options)
        if isinstance(part, partial):
            _check_keywords(key, part)
        return part


def _check_keywords(key: str, part: "partial[Any]") -> None:
    """Hydra leaves the settings of a partial unchecked until it is called, after the long work."""
    try:
        inspect.signature(part.func).bind_partial(**part.keywords)
    except TypeError as error:
        raise InputError(f"{key} {error}. Check the spelling of its settings.") from error
