"""The settings of a run that goes on, from its own config.yaml."""

from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from recolab.errors import InputError


def stored_config(folder: Path, composed: DictConfig, overrides: list[str]) -> DictConfig:
    """The stored values, but for those that `overrides` set and those that are new since.

    The file cannot name code: every `_target_` is the composed one, and `${` is refused.
    """
    file = folder / "config.yaml"
    try:
        stored = yaml.safe_load(file.read_text(encoding="utf-8"))
        if stored["command"] != composed.command:
            raise InputError(f"{folder} is a run of `{stored['command']}`. Only train can resume.")
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"{file} cannot be read, so start the run again: {error}") from error
    given = {text.lstrip("+").partition("=")[0] for text in overrides}

    def merged(old: Any, new: Any, key: str) -> Any:
        if key in given:
            return _literal(new)
        if isinstance(old, list):
            items = new if isinstance(new, list) and len(new) == len(old) else [None] * len(old)
            return [
                merged(*pair, f"{key}.{i}") for i, pair in enumerate(zip(old, items, strict=True))
            ]
        if not isinstance(old, dict):
            return _literal(old)
        new = new if isinstance(new, dict) else {}
        if "_args_" in old or ("_target_" in old and "_target_" not in new):
            raise InputError(
                f"{file} names code under {key}, which is never taken from a file. Give that "
                "setting again beside resume=."
            )
        kept = {
            name: merged(value, new.get(name), f"{key}.{name}".lstrip("."))
            for name, value in old.items()
            if name not in ("_target_", "_partial_")
        }
        return _literal(new) | kept

    return OmegaConf.create(merged(stored, OmegaConf.to_container(composed, resolve=True), ""))


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _literal(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if isinstance(value, str) and "${" in value:
        raise InputError(f"A stored setting holds an interpolation, which is never run: {value}")
    return value
