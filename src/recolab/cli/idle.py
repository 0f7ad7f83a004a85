"""The rules under `idle` in an experiment's file, which say when a setting has no effect.

A rule lists `settings`, in which `*` stands for any name. They have no effect if all of the rule's
conditions hold, and so always if it has none:

- `in`: this is the command;
- `with`: the settings in this list are neither null, zero nor empty;
- `without`: each of the settings in this list is one of those.

`why` may add an explanation to the message. A rule that is null is switched off.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from recolab.cli.usage import flatten
from recolab.settings import check_choice

Rule = Mapping[str, Any]


def take_rules(config: DictConfig) -> list[Rule]:
    """Remove the rules from the config and return them. They are not settings of the run."""
    with open_dict(config):
        rules: Any = OmegaConf.to_container(config.pop("idle"))
    return [rule for rule in rules.values() if rule is not None]


def idle_by_rules(rules: list[Rule], config: DictConfig) -> dict[str, str]:
    """Map each dotted key that the rules make idle to words that follow "has no effect".

    Raises:
        InputError: A rule has an unknown entry.
    """
    keys = [key for key, _ in flatten(OmegaConf.to_container(config))]
    idle: dict[str, str] = {}
    for rule in rules:
        for entry in rule:
            check_choice("An entry of a rule", entry, ("settings", "in", "with", "without", "why"))
        if _holds(rule, config):
            for pattern in rule["settings"]:
                idle |= {key: _reason(rule) for key in keys if fnmatchcase(key, pattern)}
    return idle


def _holds(rule: Rule, config: DictConfig) -> bool:
    return (
        config.command == rule.get("in", config.command)
        and all(OmegaConf.select(config, key) for key in rule.get("with", []))
        and not any(OmegaConf.select(config, key) for key in rule.get("without", []))
    )


def _reason(rule: Rule) -> str:
    conditions = [f"in `{rule['in']}`"] if "in" in rule else []
    conditions += [f"{word} {key}" for word in ("with", "without") for key in rule.get(word, [])]
    when = " and ".join(conditions) or "here"
    return f"{when}: {rule['why']}" if "why" in rule else when
