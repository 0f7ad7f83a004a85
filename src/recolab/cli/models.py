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
    """Makes the model that a config names, either new or from a checkpoint.

    Attributes:
        config: The composed config of one job.
        choices: The option that was chosen in each config group.
        typed: The dotted keys on the command line. Only these replace a checkpoint's stored
            arguments.
    """

    config: DictConfig
    choices: Mapping[str, str]
    typed: Collection[str]

    def for_inference(self) -> Any:
        """Load the model of `checkpoint=`, or else the experiment's shipped model.

        An experiment with nothing to train, such as a jet algorithm, gets its model built from the
        config instead.

        Raises:
            InputError: A checkpoint is needed and there is none, or an algorithm is given a
                checkpoint, a GPU or another precision.
        """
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
        return self.load(self._checkpoint())

    def load(self, source: str | Path) -> Any:
        """Open a checkpoint, a run folder or a shipped model, with the typed `model.*` settings.

        All other arguments but `engine` are the checkpoint's, whatever the config says.

        Raises:
            InputError: The file holds another model than the one that the experiment names.
        """
        from recolab.runs.loading import load

        config, card, stored = self.config, self._card(), _stored_card(source)
        if stored is not None:
            if (stored.field, stored.model) != (card.field, card.model):
                raise InputError(
                    f"{source} holds the model {stored.model} of the experiment "
                    f"{stored.experiment}, which does not fit experiment={config.name}. Leave "
                    "experiment= and model= out."
                )
            # Only typed settings count, since the config may have changed after the training.
            typed = set(self.typed)
            if "engine" in card.arguments:  # a checkpoint must open where its engine is missing
                typed.add("model.engine")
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
        model.card = card  # what derives from it belongs to this experiment and data
        return model

    def for_training(self, data: DataModule, last: Path) -> tuple["torch.nn.Module", bool]:
        """Make the model that a training starts with.

        It starts from `checkpoint=` if that is given, from the shipped model if
        `start_from_shipped` says so, and otherwise from random weights. PyTorch's global generator
        is seeded with `seed`.

        Args:
            data: The DataModule, whose `model_arguments()`, such as class names, go to the model.
            last: The run's `last.ckpt`, which need not exist. Its weights are loaded later, by
                Lightning.

        Returns:
            The model, and whether it starts from a checkpoint's weights.
        """
        import torch

        config, card = self.config, self._card()
        weights: dict[str, torch.Tensor] = {}
        if self._starts_trained(card):
            arguments, weights = self._from_parent(card, data, last)
        else:
            arguments = card.arguments | data.model_arguments()
        torch.manual_seed(config.seed)
        model = replace(card, arguments=arguments).build(get_object(config.model._target_))
        model.load_state_dict(model.state_dict() | weights)
        return model, bool(weights)

    def _from_parent(
        self, card: ModelCard, data: DataModule, last: Path
    ) -> tuple[dict[str, Any], dict[str, "torch.Tensor"]]:
        """The arguments and first weights of a model that starts from a trained one."""
        if self.config.adapter is None:
            raise InputError(f"{self.config.name} trains from new weights. Leave checkpoint= out.")
        log.info("Starting from the weights of %s", self._checkpoint())
        typed = self.typed if last.exists() else self._changed_settings(card)
        parent = replace(self, typed=typed).load(self._checkpoint())
        adapt: Adapter[Any] = instantiate(self.config.adapter)
        of_data = data.model_arguments()
        changed, weights = adapt(parent, of_data)
        arguments = parent.card.arguments | changed
        if last.exists() and (begun := _stored_card(last)):  # the parent may be another by now
            from_data = {name: arguments[name] for name in of_data if name in begun.arguments}
            arguments = begun.arguments | from_data
        return with_typed(arguments, card.arguments, "model", {*typed} - {"model"}), weights

    def _changed_settings(self, card: ModelCard) -> set[str]:
        """The model's settings that the user typed, or that an experiment's file changes."""
        if card.model not in options("model"):
            return {*self.typed}
        stock = dict(flatten(read_config("model", card.model), "model."))
        leaves = (
            item for item in flatten(card.arguments, "model.") if not isinstance(item[1], dict)
        )
        return {*self.typed, *(key for key, value in leaves if value != stock.get(key))}

    def _starts_trained(self, card: ModelCard) -> bool:
        config = self.config
        when = config.start_from_shipped
        check_choice("start_from_shipped", when, ("never", "with_files", "if_same_size", "always"))
        if config.checkpoint is not None:
            return True
        if when == "never" or (when == "with_files" and config.data.path is None):
            return False
        shipped = _stored_card(self._checkpoint()) if config.shipped_checkpoint else None
        if shipped is None or shipped.model != card.model:
            return False
        if when != "if_same_size":
            return True
        changed = self._changed_settings(card) - {"model"}
        arguments = with_typed(shipped.arguments, card.arguments, "model", changed)
        return self._shapes(shipped) == self._shapes(replace(shipped, arguments=arguments))

    def _shapes(self, card: ModelCard) -> dict[str, "torch.Size"]:
        """The shape of each weight of the network that a card describes."""
        network = card.build(get_object(self.config.model._target_))
        return {name: weight.shape for name, weight in network.state_dict().items()}

    def _checkpoint(self) -> str | Path:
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
    """Change `config.data` in place to the values that the checkpoint's model was trained with.

    This concerns the settings of the data that the model stores too, such as the detector. Those in
    `typed` stay as the user gave them. Nothing changes if the checkpoint is another program's, or
    was trained on another option of the group `data`.
    """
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
