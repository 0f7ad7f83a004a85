"""`--help`: the settings that a command uses, each with the comment in its config file."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml
from omegaconf import open_dict

from recolab.cli.overrides import compose_config
from recolab.cli.usage import COMMANDS, Usage, key_of
from recolab.configs import lineage, options

LISTED_GROUPS = ("evaluator", "callbacks")  # several of their files can be chosen at once


def overview() -> str:
    """Return the text of `recolab --help`: the commands, experiments and ready sweeps."""
    commands = "\n".join(f"  {name:<11}{command.purpose}" for name, command in COMMANDS.items())
    return (
        "usage: recolab COMMAND [experiment=E] [checkpoint=C] [data.path=P] [setting=value ...]\n\n"
        f"commands:\n{commands}\n\n"
        f"experiments: {', '.join(options('experiment'))}\n"
        f"ready sweeps, for +sweep=: {', '.join(options('sweep'))}\n\n"
        "`recolab COMMAND --help experiment=E` explains the settings."
    )


def command_help(command: str, overrides: list[str], folders: list[Path]) -> str:
    """Return the text of `recolab COMMAND --help`: the config groups and settings that it uses.

    Args:
        command: The command's name.
        overrides: The rest of the command line, which may choose another experiment.
        folders: recolab's folder of configs, then any of the user's.
    """
    config = compose_config(overrides, folders)
    choices = {key: name for key, name in config.hydra.runtime.choices.items() if name}
    with open_dict(config):
        del config.hydra
    usage = Usage.of(config, [])
    acting = usage.acting()
    lines = [
        f"usage: recolab {command} [group=option ...] [setting=value ...] [-m] [--config-dir DIR]",
        f"\n{COMMANDS[command].purpose.capitalize()}. -m sweeps over values such as seed=0,1.",
        "\ngroups, with * at the option in use:",
    ]
    for group in sorted(entry.name for entry in folders[0].iterdir() if entry.is_dir()):
        if usage.reads(group) or f"{group}._target_" in acting:
            chosen = None if group in LISTED_GROUPS else choices.get(group)
            names = [f"{name}*" if name == chosen else name for name in options(group)]
            lines.append(_entry("+sweep=" if group == "sweep" else f"{group}=", ", ".join(names)))
    return "\n".join([*lines, "\nsettings:", *_setting_lines(usage, choices, folders)])


def _setting_lines(usage: Usage, choices: dict[str, str], folders: list[Path]) -> list[str]:
    """An entry for each setting that acts: its key, its value and its comment."""
    acting, comments = usage.acting(), dict(_comments_of(choices, folders))
    lines: list[str] = []
    # A config that is placed inside another, such as a probe's own data, would repeat its group.
    copies = tuple(f"{key_of(key)}." for key in choices if "@" in key)
    for key, value in usage.written.items():
        is_wiring = re.search(r"(^|\.)_\w+_$", key) or key.startswith(
            (*copies, "sweep.", "command")
        )
        if key in acting and not is_wiring and (key in comments or "${" not in str(value)):
            shown = textwrap.shorten(json.dumps(value, ensure_ascii=False).strip('"'), 40)
            block = max((k for k in comments if key.startswith(f"{k}.")), key=len, default=None)
            if key in comments or block is None:
                lines.append(_entry(f"{key}={shown}", comments.get(key, "")))
            elif (entry := _entry(f"{block}.*", comments[block])) not in lines:
                lines.append(entry)  # settings that are explained together are listed once
    return [*lines, _entry("hydra.run.dir=outputs/...", "the run folder")]


def _entry(name: str, explanation: str) -> str:
    indent = 42 * " "
    text = textwrap.fill(explanation, 110, initial_indent=indent, subsequent_indent=indent)
    return (f"  {name}\n{text}" if len(name) > 38 else f"  {name:<40}{text.lstrip()}").rstrip()


def _comments_of(choices: dict[str, str], folders: list[Path]) -> Iterator[tuple[str, str]]:
    """Yield each key of the chosen files with its comment, the most particular file's last."""
    yield from _comments(folders[0] / "config.yaml", "")
    for group in LISTED_GROUPS:
        for file in (file for folder in folders for file in folder.glob(f"{group}/*.yaml")):
            yield from _comments(file, f"{group}.")
    for group in sorted(choices, key="experiment".__eq__):
        if group.isidentifier() and group not in LISTED_GROUPS:
            for file in lineage(group, choices[group], folders):
                yield from _comments(file, "" if group in ("experiment", "sweep") else f"{group}.")


def _comments(file: Path, prefix: str) -> Iterator[tuple[str, str]]:
    """The comment at the end of each key's line."""
    text = file.read_text(encoding="utf-8")
    lines = text.splitlines()

    def walk(node: yaml.Node | None, prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if comment := lines[key.start_mark.line].partition(" # ")[2]:
                yield prefix + key.value, comment
            yield from walk(value, f"{prefix}{key.value}.")

    return walk(yaml.compose(text), prefix)
