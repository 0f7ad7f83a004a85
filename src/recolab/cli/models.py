"""Building the model that a config names: new, or from a checkpoint."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf

from recolab.errors import InputError


def model_arguments(config: DictConfig) -> dict[str, Any]:
    arguments = OmegaConf.to_container(config.model, resolve=True)
    assert isinstance(arguments, dict)
    return {str(name): value for name, value in arguments.items() if name != "_target_"}


def build_model(config: DictConfig, arguments: dict[str, Any]) -> Any:
    """The class comes from the config. Arguments, which a file may supply, bypass Hydra."""
    return get_object(config.model._target_)(**arguments)


def given_checkpoint(config: DictConfig) -> str | None:
    return config.checkpoint or config.shipped_checkpoint


def load_model(config: DictConfig, source: str | Path | None) -> Any:
    """The trained model at `source`, ready for inference; or an algorithm, which needs none."""
    if config.task is None:
        if source is not None:
            raise InputError(f"The experiment {config.name} has no weights. Leave checkpoint= out.")
        return build_model(config, model_arguments(config))
    if source is None:
        raise InputError(f"{config.command} needs checkpoint=, a training's folder or a file.")

    from recolab.runs.checkpoints import find_checkpoint, load_weights, read_checkpoint

    file = find_checkpoint(str(source))
    checkpoint = read_checkpoint(file)
    if checkpoint is None:
        if config.importer is None:
            raise InputError(
                f"{file} is not a recolab checkpoint, and the experiment {config.name} reads no "
                "other kind. Say which experiment it belongs to with experiment=."
            )
        return instantiate(config.importer)(file, model_arguments(config))

    card, chosen = checkpoint.card, HydraConfig.get().runtime.choices["model"]
    if (card.field, card.model) != (config.field, chosen):
        raise InputError(
            f"{file} holds the model {card.model} of the experiment {card.experiment}, which does "
            f"not fit experiment={config.name} model={chosen}. Leave those two settings out."
        )
    model = build_model(config, _with_overrides(card.arguments, model_arguments(config)))
    load_weights(model, checkpoint.weights, file)
    return model.eval()


def _with_overrides(stored: dict[str, Any], configured: dict[str, Any]) -> dict[str, Any]:
    """The stored arguments, but for those set on the command line, such as `model.engine`."""
    for override in HydraConfig.get().overrides.task:
        group, *path = override.lstrip("+").partition("=")[0].split(".")
        if group == "model" and path:
            target, source = stored, configured
            for key in path[:-1]:
                target, source = target[key], source[key]
            target[path[-1]] = source[path[-1]]
    return stored
