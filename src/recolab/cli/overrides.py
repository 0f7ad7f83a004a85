"""The command line before Hydra composes it: defaults that files supply, and checks of spelling."""

import difflib
import glob
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from omegaconf import OmegaConf

from recolab.errors import InputError
from recolab.runs.card import check_config_name
from recolab.runs.record import GROUPS, RunRecord, find_runs


def with_stored_choices(overrides: list[str]) -> list[str]:
    """Add the configs that a checkpoint or a run folder names, unless the user chose others."""
    given = {item.key_or_group: _values(item)[0] for item in _parse(overrides)}
    choices: dict[str, str] = {}
    if given.get("resume") is not None:
        folder = Path(str(given["resume"])).expanduser().resolve()
        record = RunRecord.read(folder)
        choices = {group: check_config_name(record.choices.get(group), folder) for group in GROUPS}
        overrides = [*overrides, f"resume={quoted(folder)}", f"hydra.run.dir={quoted(folder)}"]
        if Path(record.directory).is_dir():
            os.chdir(record.directory)  # its relative paths start there
    elif given.get("runs") is not None:
        folder = find_runs(str(given["runs"]))[0]
        name = RunRecord.read(folder).choices.get("experiment")
        choices = {"experiment": check_config_name(name, folder)}
    elif given.get("checkpoint") is not None:
        choices = _checkpoint_choices(str(given["checkpoint"]), given.get("experiment"))
    return [f"{key}={name}" for key, name in choices.items() if key not in given] + overrides


def check_settings(overrides: list[str], folders: list[Path]) -> None:
    """Refuse a misspelt setting, or a word for a number. Hydra would advise adding the setting."""
    groups, settings = [], []
    for item in _parse(overrides):
        if item.key_or_group.startswith(("hydra.", "hydra/")) or item.is_delete():
            continue
        if any((folder / item.key_or_group).is_dir() for folder in folders):
            if item.is_sweep_override():
                return  # each option has its own settings
            groups.append(str(item.input_line))
        else:
            settings.append(item)
    search_path = ",".join(quoted(f"file://{folder}") for folder in folders[1:])
    with initialize_config_dir(str(folders[0]), version_base="1.3"):
        config = compose("config", [*groups, f"hydra.searchpath=[{search_path}]"])
    defaults = dict(_flatten(OmegaConf.to_container(config)))
    for item in settings:
        key = item.key_or_group
        if item.is_add() or item.is_force_add():
            defaults[key] = None
        elif key in defaults:
            _check_values(key, defaults[key], _values(item))
        elif not _is_inside_a_value(key, defaults):
            near = difflib.get_close_matches(key, [*defaults, "experiment"], n=1, cutoff=0.7)
            remedy = f"Did you mean {near[0]}?" if near else "--help lists the settings."
            raise InputError(
                f"There is no setting {key}. {remedy} To add a new one, write +{key}=."
            )


def each_file(pattern: str) -> str:
    """A sweep over what a glob matches, or over a folder's entries."""
    path = Path(pattern).expanduser()
    # Path.glob takes no absolute patterns.
    found = glob.glob(f"{glob.escape(str(path))}/*" if path.is_dir() else str(path))  # noqa: PTH207
    if not found:
        raise InputError(f"Nothing is found at {path}.")
    return f"choice({','.join(quoted(Path(name).absolute()) for name in sorted(found))})"


def quoted(value: object) -> str:
    """As a value in an override, with no part of it taken for an interpolation."""
    return QuotedString(str(value).replace("${", r"\${"), Quote.single).with_quotes()


def _checkpoint_choices(path: str, experiment: Any) -> dict[str, str]:
    from recolab.runs.checkpoints import find_checkpoint, read_checkpoint

    checkpoint = read_checkpoint(find_checkpoint(path))
    if checkpoint is None:
        return {}
    card = checkpoint.card
    if experiment in (None, card.experiment):
        return {"experiment": card.experiment, "data": card.data, "model": card.model}
    return {"model": card.model}


def _parse(overrides: list[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(overrides)


def _values(item: Override) -> list[Any]:
    """One value, or those of a sweep. An interval's are not known yet."""
    if item.is_discrete_sweep():
        values = list(item.sweep_iterator())
        return [value.text if isinstance(value, QuotedString) else value for value in values]
    return [None] if item.is_sweep_override() else [item.value()]


def _flatten(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        yield f"{prefix}{name}", value
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")


def _is_inside_a_value(key: str, defaults: Mapping[str, Any]) -> bool:
    """As an item of a list is, or a part of something that the command line adds."""
    parents = (key[:end] for end, letter in enumerate(key) if letter in ".[")
    return any(name in defaults and not isinstance(defaults[name], Mapping) for name in parents)


def _check_values(key: str, default: Any, values: list[Any]) -> None:
    if not isinstance(default, int | float) or key == "trainer.devices":  # or "auto"
        return
    wanted = "true or false" if isinstance(default, bool) else "a number"
    for value in values:
        if isinstance(value, str) and "${" not in value:
            raise InputError(
                f"{key} takes {wanted}, such as {str(default).lower()}, not '{value}'."
            )
