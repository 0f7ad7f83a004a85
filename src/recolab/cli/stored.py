"""Settings that come from a file: a resumed run's config.yaml, or a checkpoint's arguments.

A file cannot name code: every `_target_` is the composed one, and `${` is refused.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from recolab.cli.usage import is_within, key_of
from recolab.configs import options, read_config
from recolab.errors import InputError
from recolab.runs.record import EARLIER_ARGUMENTS, RunRecord

# `last.ckpt` holds their effect so far, so that a new value would be lost or would mix with it.
FIXED_ONCE_STARTED = (
    "optimizer",
    "scheduler",
    "sampler",
    "seed",
    "monitor",
    "monitor_mode",
    "checkpoint",
    "data.batch_size",
)
_FORMAT_1_SHIPPED = {
    "tpc/models/encoder.ckpt": "tpc_encoder",
    **{
        f"tracking/models/{name}.ckpt": name
        for name in ("seeds", "seeds_acts", "tracks", "tracks_acts")
    },
}


def restore_model(folder: Path, config: DictConfig, chosen: dict[str, str]) -> None:
    """Give `config` the model class of a run that began when its experiment had another default.

    Args:
        folder: The run folder.
        config: The config of the same command today. It is changed in place.
        chosen: Its option in each group, which is also changed.
    """
    earlier = str(RunRecord.read(folder).choices.get("model"))
    if earlier != chosen["model"] and earlier in options("model"):
        config.model._target_, chosen["model"] = read_config("model", earlier)["_target_"], earlier


def resumed_config(folder: Path, composed: DictConfig, overrides: list[str]) -> DictConfig:
    """Return the config with which a stopped training goes on.

    Its values are those of the run's `config.yaml`, but for those that `overrides` set. Its classes
    are those of `composed`, so a run resumes after recolab's classes have moved.

    Args:
        folder: The run folder.
        composed: The config that Hydra composed from the run's options and the overrides.
        overrides: What the user typed beside `resume=`.

    Raises:
        InputError: The file cannot be read or names code, or an override changes a setting that is
            fixed once a training has started.
    """
    file, record = folder / "config.yaml", RunRecord.read(folder)
    try:
        stored = yaml.safe_load(file.read_text(encoding="utf-8"))
        command, shipped = stored["command"], stored["shipped_checkpoint"]
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"{file} cannot be read, so start the run again: {error}") from error
    if command != "train" or composed.command != "train":
        raise InputError(f"{folder} is a run of `{command}`, and only train takes resume=.")
    if "rough_runs" in composed.data:  # format 1 trained without them
        stored["data"].setdefault("rough_runs", None)
        _drop_training_from_nested_sources(stored)
    stored |= {"resume": None, "shipped_checkpoint": _FORMAT_1_SHIPPED.get(shipped, shipped)}
    started = (folder / "checkpoints" / "last.ckpt").exists()
    # The seed filter's task once loaded the shipped weights itself.
    was_warm = record.choices.get("model") == "seeds" and stored["task"].pop("warm_start", False)
    if was_warm and not started:
        stored["start_from_shipped"] = "if_same_size"
        stored.pop("adapter", None)  # which was null, so that the composed one is taken
    if earlier := EARLIER_ARGUMENTS.get(str(record.choices.get("model"))):
        stored["model"] = earlier | stored["model"]
    # An option that the run had anyway leaves its group's stored values alone.
    repeated = {
        f"{group}={option}".replace("'", "").replace(" ", "")
        for group, option in record.choices.items()
    }
    given = {key_of(text) for text in overrides if text not in repeated} - {"resume"}
    typed_then = set(map(key_of, record.overrides))

    def merged(old: Any, new: Any, key: str) -> Any:
        if key in given:
            if started and old != new and any(is_within(key, k) for k in FIXED_ONCE_STARTED):
                raise InputError(
                    f"{key} cannot change once a training has started. Leave it out beside "
                    "resume=, or start a new run from this one with checkpoint=."
                )
            return literal(new)
        if isinstance(old, list):
            items = new if isinstance(new, list) and len(new) == len(old) else [None] * len(old)
            pairs = enumerate(zip(old, items, strict=True))
            return [merged(*pair, f"{key}.{index}") for index, pair in pairs]
        if not isinstance(old, dict):
            return literal(old)
        new = new if isinstance(new, dict) else {}
        if f"{key}._target_" not in given and _is_other_code(old, new, key, typed_then):
            raise InputError(
                f"{file} names code under {key}, which is never taken from a file. Give that "
                "setting again beside resume=, with any --config-dir."
            )
        kept = {
            name: merged(value, new.get(name), f"{key}.{name}".lstrip("."))
            for name, value in old.items()
            if name not in ("_target_", "_partial_", "_convert_")
        }
        return {name: literal(value) for name, value in new.items() if is_added(key, name)} | kept

    def is_added(parent: str, name: str) -> bool:
        """A setting that is newer than the run must not change what it trains."""
        key = f"{parent}.{name}".lstrip(".")
        is_recipe = any(is_within(parent, group) for group in ("model", "task", "data"))
        is_typed = any(is_within(other, key) for other in given)
        return is_typed or name.startswith("_") or not (is_recipe or f"~{key}" in record.overrides)

    return OmegaConf.create(merged(stored, OmegaConf.to_container(composed, resolve=True), ""))


def _drop_training_from_nested_sources(stored: dict[str, Any]) -> None:
    """Earlier runs stored unused settings of training in a corpus and in the tasks of probes."""
    corpus = stored["data"].get("corpus") or {}
    tasks = [entry.get("task") for entry in (stored.get("evaluator") or {}).values() if entry]
    for source in [*corpus.values(), *tasks]:
        if isinstance(source, dict) and "detector" in source:
            for name in ("validation_share", "test_share", "batch_size", "sampler", "seed"):
                source.pop(name, None)


def _is_other_code(old: dict[str, Any], new: dict[str, Any], key: str, typed: set[str]) -> bool:
    """recolab's own classes may have moved since. One that the user chose must be the same."""
    target = old.get("_target_")
    if "_args_" in old or target is None or target == new.get("_target_"):
        return "_args_" in old
    is_stock = str(target).startswith("recolab.") and f"{key}._target_" not in typed
    return not (is_stock and "_target_" in new)


def with_typed(stored: Any, configured: Any, key: str, typed: Collection[str]) -> Any:
    """Return a checkpoint's stored value, updated with the settings from the command line.

    Only the nested entries that `typed` names are taken from `configured`. Neither input is
    changed.

    Args:
        stored: The value in the checkpoint: plain data, which may be nested.
        configured: The value at the same place in the composed config.
        key: The dotted key of that place.
        typed: The dotted keys that the user typed.

    Raises:
        InputError: A typed key names an item beyond the end of a stored list.
    """
    if key in typed:
        return configured
    if not any(is_within(other, key) for other in typed):
        return stored
    if isinstance(stored, dict) and isinstance(configured, dict):
        added = {name for name in configured if f"{key}.{name}" in typed}
        return {
            name: with_typed(stored.get(name), configured.get(name), f"{key}.{name}", typed)
            for name in [*stored, *added]
        }
    if isinstance(stored, list) and isinstance(configured, list):
        if any(f"{key}.{index}" in typed for index in range(len(stored), len(configured))):
            raise InputError(f"The checkpoint's {key} has only {len(stored)} items: {stored}.")
        padded = enumerate(zip(stored, [*configured, *stored], strict=False))
        return [with_typed(*pair, f"{key}.{index}", typed) for index, pair in padded]
    return configured


def literal(value: Any) -> Any:
    """Return plain data from a file, or raise an `InputError` if any text in it holds `${`."""
    if isinstance(value, dict):
        return {name: literal(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    if isinstance(value, str) and "${" in value:
        raise InputError(f"A stored setting holds an interpolation, which is never run: {value}")
    return value
