"""Building the model that a config names: new, or from a checkpoint."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf

import recolab
from recolab.errors import InputError
from recolab.runs.card import ModelCard

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


def model_arguments(config: DictConfig) -> dict[str, Any]:
    arguments = OmegaConf.to_container(config.model, resolve=True)
    assert isinstance(arguments, dict)
    return {str(name): value for name, value in arguments.items() if name != "_target_"}


def build_model(config: DictConfig, arguments: dict[str, Any]) -> Any:
    """The class comes from the config. Arguments, which a file may supply, bypass Hydra."""
    try:
        return get_object(config.model._target_)(**arguments)
    except TypeError as error:
        raise InputError(f"The model's settings do not fit it: {error}") from error


def given_checkpoint(config: DictConfig) -> str | Path | None:
    return _shipped(config) if config.checkpoint is None else str(config.checkpoint)


def load_model(config: DictConfig, source: str | Path | None) -> tuple[Any, ModelCard]:
    """The trained model at `source`, ready for inference; or an algorithm, which needs none."""
    card = _card(config, model_arguments(config))
    if config.task is None:
        if source is not None:
            raise InputError(f"The experiment {config.name} has no weights. Leave checkpoint= out.")
        return build_model(config, card.arguments), card
    if source is None:
        raise InputError(f"{config.command} needs checkpoint=, a training's folder or a file.")

    from recolab.runs.checkpoints import find_checkpoint, load_weights, read_checkpoint

    file = find_checkpoint(source)
    checkpoint = read_checkpoint(file)
    if checkpoint is None:
        if config.importer is None:
            raise InputError(
                f"{file} is not a recolab checkpoint, and the experiment {config.name} reads no "
                "other kind. Say which experiment it belongs to with experiment=."
            )
        return instantiate(config.importer)(file, card.arguments), card

    stored = checkpoint.card
    if (stored.field, stored.model) != (card.field, card.model):
        raise InputError(
            f"{file} holds the model {stored.model} of the experiment {stored.experiment}, which "
            f"does not fit experiment={config.name}. Leave experiment= and model= out."
        )
    card = replace(card, arguments=_with_overrides(stored.arguments, card.arguments))
    model = build_model(config, card.arguments)
    load_weights(model, checkpoint.weights, file)
    return model.eval(), card


def model_to_train(config: DictConfig, data: Any) -> tuple["torch.nn.Module", ModelCard, bool]:
    """A new model, or one that starts from a checkpoint's weights; and whether it does."""
    import torch

    source = _starting_point(config)
    if source is None:
        card = _card(config, model_arguments(config) | data.model_arguments())
        torch.manual_seed(config.seed)
        return build_model(config, card.arguments), card, False
    if config.adapter is None:
        raise InputError(f"{config.name} trains from new weights. Leave checkpoint= out.")

    log.info("Starting from the weights of %s", source)
    parent, card = load_model(config, source)
    arguments, weights = instantiate(config.adapter)(parent, data.model_arguments())
    card = replace(card, arguments=card.arguments | arguments)
    torch.manual_seed(config.seed)
    model = build_model(config, card.arguments)
    model.load_state_dict(model.state_dict() | weights)
    return model, card, True


def _starting_point(config: DictConfig) -> str | Path | None:
    if config.checkpoint is not None:
        return str(config.checkpoint)
    wanted = ("always", "with_files") if config.data.path is not None else ("always",)
    shipped = _shipped(config)
    if shipped is None or config.start_from_shipped not in wanted:
        return None

    from recolab.runs.checkpoints import read_checkpoint

    checkpoint = read_checkpoint(shipped)
    fits = checkpoint is not None and checkpoint.card.model == _choices()["model"]
    return shipped if fits else None


def _shipped(config: DictConfig) -> Path | None:
    name = config.shipped_checkpoint
    return None if name is None else Path(recolab.__file__).parent / name


def _choices() -> dict[str, str]:
    return HydraConfig.get().runtime.choices


def _card(config: DictConfig, arguments: dict[str, Any]) -> ModelCard:
    return ModelCard(config.field, config.name, _choices()["data"], _choices()["model"], arguments)


def _with_overrides(stored: dict[str, Any], configured: dict[str, Any]) -> dict[str, Any]:
    """The stored arguments, but for those set on the command line, such as `model.engine`.

    The engine is a choice of each run: a machine without MinkowskiEngine must open any checkpoint.
    """
    stored |= {"engine": configured["engine"]} if "engine" in configured else {}
    for override in HydraConfig.get().overrides.task:
        group, *path = override.lstrip("+").partition("=")[0].split(".")
        if group == "model" and path:
            target, source = stored, configured
            for key in path[:-1]:
                target, source = target[key], source[key]
            target[path[-1]] = source[path[-1]]
    return stored
