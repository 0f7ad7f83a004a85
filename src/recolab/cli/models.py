"""The model that a config names: new, or from a checkpoint."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf

from recolab.cli.overrides import name_or_path
from recolab.cli.stored import literal, with_typed
from recolab.cli.usage import flatten
from recolab.configs import options, read_config
from recolab.errors import InputError
from recolab.runs.contracts import Adapter, DataModule
from recolab.runs.record import ModelCard
from recolab.settings import check_choice

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    config: DictConfig
    choices: Mapping[str, str]  # config group to option
    typed: Collection[str]

    def given(self) -> Any:
        """For inference: that of `checkpoint=` or the shipped one; or an algorithm."""
        config = self.config
        if config.task is None:
            if config.checkpoint is not None or config.trainer.accelerator not in ("auto", "cpu"):
                raise InputError(
                    f"The experiment {config.name} has no weights, and runs on the CPU. Leave "
                    "checkpoint= and trainer.accelerator= out."
                )
            check_choice("The precision of an algorithm", config.precision, ("float32",))
            return self._card().build(get_object(config.model._target_))
        if config.checkpoint is None and config.shipped_checkpoint is None:
            raise InputError(f"{config.command} needs checkpoint=, a training's folder or a file.")
        return self.load(self._source())

    def load(self, source: str | Path) -> Any:
        from recolab.runs.loading import load

        config, card, stored = self.config, self._card(), _stored_card(source)
        if stored is not None:
            if (stored.field, stored.model) != (card.field, card.model):
                raise InputError(
                    f"{source} holds the model {stored.model} of the experiment "
                    f"{stored.experiment}, which does not fit experiment={config.name}. Leave "
                    "experiment= and model= out."
                )
            # Else no configured value counts: the config may have changed since the training.
            typed = {*self.typed, *(f"model.{name}" for name in {"engine"} & card.arguments.keys())}
            arguments = with_typed(stored.arguments, card.arguments, "model", typed - {"model"})
            card = replace(card, arguments=arguments)
        model = load(
            source,
            config.trainer.accelerator,
            precision=config.precision,
            model_class=get_object(config.model._target_),
            importer=config.importer and instantiate(config.importer),
            **card.arguments,
        )
        vars(model)["card"] = card  # what derives from it belongs to this experiment and data
        return model

    def to_train(self, data: DataModule, last: Path) -> tuple["torch.nn.Module", bool]:
        """A new model, or one that starts from a checkpoint's weights; and whether it does.

        If `last` exists, the training goes on from it.
        """
        import torch

        config, card, weights = self.config, self._card(), dict[str, Any]()
        if not self._starts_trained():
            arguments = card.arguments | data.model_arguments()
        elif config.adapter is None:
            raise InputError(f"{config.name} trains from new weights. Leave checkpoint= out.")
        else:
            log.info("Starting from the weights of %s", self._source())
            typed = self.typed if last.exists() else self._chosen(card)
            parent = replace(self, typed=typed).load(self._source())
            adapt: Adapter[Any] = instantiate(config.adapter)
            changed, weights = adapt(parent, of_data := data.model_arguments())
            arguments = parent.card.arguments | changed
            if last.exists() and (begun := _stored_card(last)):  # the parent may be another by now
                arguments = begun.arguments | {
                    k: arguments[k] for k in of_data if k in begun.arguments
                }
            arguments = with_typed(arguments, card.arguments, "model", {*typed} - {"model"})
        torch.manual_seed(config.seed)
        model = replace(card, arguments=arguments).build(get_object(config.model._target_))
        model.load_state_dict(model.state_dict() | weights)
        return model, bool(weights)

    def _chosen(self, card: ModelCard) -> set[str]:
        """The model's settings that the user typed, or that an experiment's file changes."""
        if card.model not in options("model"):
            return {*self.typed}
        stock = dict(flatten(read_config("model", card.model), "model."))
        leaves = (
            item for item in flatten(card.arguments, "model.") if not isinstance(item[1], dict)
        )
        return {*self.typed, *(key for key, value in leaves if value != stock.get(key))}

    def _starts_trained(self) -> bool:
        config = self.config
        when = config.start_from_shipped
        check_choice("start_from_shipped", when, ("never", "with_files", "always"))
        if config.checkpoint is not None:
            return True
        wanted = when == "always" or (when == "with_files" and config.data.path is not None)
        stored = _stored_card(self._source()) if wanted and config.shipped_checkpoint else None
        return stored is not None and stored.model == self.choices["model"]

    def _source(self) -> str | Path:
        from recolab.runs.loading import shipped_models

        if self.config.checkpoint is not None:
            return name_or_path(self.config.checkpoint)
        check_choice("shipped_checkpoint", self.config.shipped_checkpoint, shipped_models())
        return shipped_models()[self.config.shipped_checkpoint]

    def _card(self) -> ModelCard:
        config, choices = self.config, self.choices
        arguments: Any = OmegaConf.to_container(config.model, resolve=True)
        del arguments["_target_"]
        return ModelCard(config.field, config.name, choices["data"], choices["model"], arguments)


def adopt_stored_data(config: DictConfig, choices: Mapping[str, str], typed: list[str]) -> None:
    """What a model took from its data's settings, such as the detector, becomes their default."""
    stored = _stored_card(name_or_path(config.checkpoint))
    if stored is None or stored.data != choices["data"]:
        return
    settings: Any = OmegaConf.to_container(config.data, resolve=True)
    for name in stored.arguments.keys() & settings.keys() - config.model.keys():
        then = literal(stored.arguments[name])
        if "_target_" in str(then):
            raise InputError(f"{config.checkpoint} is damaged: its {name} names code.")
        config.data[name] = with_typed(then, settings[name], f"data.{name}", typed)


def _stored_card(source: str | Path) -> ModelCard | None:
    from recolab.runs.checkpoints import read_checkpoint
    from recolab.runs.loading import find_checkpoint

    checkpoint = read_checkpoint(find_checkpoint(source))
    return checkpoint.card if checkpoint else None
