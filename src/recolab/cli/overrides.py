"""The command line before Hydra composes it: defaults that files supply, and checks of spelling."""

import difflib
import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from omegaconf import DictConfig, OmegaConf

from recolab.cli.usage import flatten, key_of
from recolab.errors import InputError
from recolab.runs.record import RunRecord, check_config_name, find_runs

MAIN_GROUPS = ("experiment", "data", "model", "optimizer", "scheduler", "sampler", "trainer")
# Every config has these, and they take any text. To look them up would only slow the start.
_TEXTS = (
    *("command", "checkpoint", "resume", "runs", "objective", "monitor", "precision"),
    *("start_from_shipped", "data.path", "trainer.accelerator"),
)


def with_stored_choices(overrides: list[str]) -> list[str]:
    """Return the overrides, after the config options that a named run or checkpoint stores.

    The run folder in `resume=` and the file in `checkpoint=` name their experiment, data and model;
    the first run in `runs=` names its experiment. Options that the user typed win. For `resume=`,
    this also sets `hydra.run.dir`, and changes the working directory to the one in which the run
    began.
    """
    given = {item.key_or_group: _values(item)[0] for item in _parse(overrides)}
    choices: Mapping[str, str | list[str]] = {}
    if given.get("resume") is not None:
        origin = Path(str(given["resume"])).expanduser().resolve()
        record = RunRecord.read(origin)
        choices = record.choices
        overrides = [*overrides, f"resume={quoted(origin)}", f"hydra.run.dir={quoted(origin)}"]
        if Path(record.directory).is_dir():
            os.chdir(record.directory)  # its relative paths start there
    elif given.get("runs") is not None:
        origin = find_runs(str(given["runs"]))[0]
        choices = {"experiment": RunRecord.read(origin).choices.get("experiment", "")}
    elif given.get("checkpoint") is not None:
        origin = Path(str(given["checkpoint"]))
        choices = _checkpoint_choices(given["checkpoint"], given.get("experiment"))
    stored = [_choice(*choice, origin) for choice in choices.items()]
    return [text for text in stored if key_of(text) not in given] + overrides


def choices_of(overrides: list[str], chosen: Mapping[str, str | None]) -> dict[str, Any]:
    """Return the config options to store in a run's record, by group.

    These are the options of the main groups, from Hydra's `chosen`, and those of any other group
    that the user typed.
    """
    choices: dict[str, Any] = {group: chosen[group] for group in MAIN_GROUPS if chosen.get(group)}
    for item in _parse(overrides):
        group = item.key_or_group
        if group in {*chosen, "evaluator", "callbacks"} - {"sweep"} and not item.is_delete():
            choices[f"+{group}" if item.is_add() else group] = item.value()
    return choices


def compose_config(overrides: list[str], folders: list[Path]) -> DictConfig:
    """Compose the config, including its `hydra` node, without running a job.

    A setting that is swept over a list takes its first value, and one that is swept over an
    interval keeps its default. `folders` are recolab's folder of configs, then the user's.
    """
    single = [
        f"{item.input_line}".partition("=")[0] + f"={next(item.sweep_string_iterator())}"
        if item.is_discrete_sweep()
        else f"{item.input_line}"
        for item in _parse(overrides)
        if not item.is_interval_sweep()
    ]
    if search_path := ",".join(quoted(f"file://{folder}") for folder in folders[1:]):
        single.append(f"hydra.searchpath=[{search_path}]")
    with initialize_config_dir(str(folders[0]), version_base="1.3"):
        return compose("config", single, return_hydra_config=True)


def has_sweep(overrides: list[str]) -> bool:
    """Return whether any override gives several values, such as `seed=0,1`."""
    return any(item.is_sweep_override() for item in _parse(overrides))


def check_spelling(
    overrides: list[str], folders: list[Path], names_are_known: bool = False
) -> None:
    """Raise an `InputError` for an unknown setting, or for text where a number belongs.

    The message suggests the nearest setting, where Hydra's would advise adding the misspelt one.
    Nothing is checked in a sweep over the options of a config group.

    Args:
        overrides: The command line's settings.
        folders: recolab's folder of configs, then any of the user's.
        names_are_known: Whether Hydra has accepted these overrides already. The defaults, which
            take long to compose, are then needed only if a value is text.
    """
    groups, settings = [], []
    for item in _parse(overrides):
        if item.key_or_group.startswith(("hydra.", "hydra/")) or item.is_delete():
            continue
        if any((folder / item.key_or_group).is_dir() for folder in folders):
            if item.is_sweep_override():
                return  # each option has its own settings
            if item.value() is None:
                raise InputError(f"{item.key_or_group}= takes a name. To choose none, see --help.")
            groups.append(str(item.input_line))
        elif item.key_or_group not in _TEXTS:
            settings.append(item)
    has_text = any(isinstance(value, str) for item in settings for value in _values(item))
    if not settings or (names_are_known and not has_text):
        return
    defaults = dict(flatten(OmegaConf.to_container(compose_config(groups, folders))))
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
    """Resolve `${each_file:PATTERN}` to a sweep over a glob's matches or a folder's entries.

    Returns:
        Hydra's `choice(...)` of the absolute paths, sorted.

    Raises:
        InputError: Nothing matches.
    """
    path = Path(pattern).expanduser()
    # Path.glob takes no absolute patterns.
    found = glob.glob(f"{glob.escape(str(path))}/*" if path.is_dir() else str(path))  # noqa: PTH207
    if not found:
        raise InputError(f"Nothing is found at {path}.")
    return f"choice({','.join(quoted(Path(name).absolute()) for name in sorted(found))})"


def name_or_path(source: object) -> str | Path:
    """Return `checkpoint=` as a Path if it is an existing file or run, and else as a string.

    A local file or run thereby wins over a shipped model of the same name.
    """
    path = Path(str(source))
    return path if path.is_file() or (path / "checkpoints").is_dir() else str(source)


def quoted(value: object) -> str:
    """Quote a value for an override, so that Hydra takes no part of it for an interpolation."""
    return QuotedString(str(value).replace("${", r"\${"), Quote.single).with_quotes()


def _choice(group: str, option: str | list[str], file: Path) -> str:
    names = [check_config_name(n, file) for n in (option if isinstance(option, list) else [option])]
    check_config_name(group.removeprefix("+"), file)
    return f"{group}=[{','.join(names)}]" if isinstance(option, list) else f"{group}={option}"


def _checkpoint_choices(source: object, experiment: Any) -> dict[str, str]:
    from recolab.runs.checkpoints import read_checkpoint
    from recolab.runs.loading import find_checkpoint

    checkpoint = read_checkpoint(find_checkpoint(name_or_path(source)))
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


def _is_inside_a_value(key: str, defaults: Mapping[str, Any]) -> bool:
    """Whether the key names an item of a list, or a part of what the command line adds."""
    parents = (key[:end] for end, letter in enumerate(key) if letter in ".[")
    return any(name in defaults and not isinstance(defaults[name], Mapping) for name in parents)


def _check_values(key: str, default: Any, values: list[Any]) -> None:
    if not isinstance(default, int | float) or key in ("trainer.devices", "trainer.precision"):
        return
    wanted = "true or false" if isinstance(default, bool) else "a number"
    for value in values:
        if isinstance(value, str) and "${" not in value:
            raise InputError(
                f"{key} takes {wanted}, such as {str(default).lower()}, not '{value}'."
            )
