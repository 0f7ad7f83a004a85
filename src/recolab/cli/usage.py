"""Which settings a command uses. Any other on the command line is an error."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf

from recolab.errors import InputError


class Command(NamedTuple):
    """What a command is for, as `--help` says it, and which settings it reads."""

    purpose: str
    settings: str  # the keys that it reads, besides those of every command


_INTERPOLATION = re.compile(r"\$\{(?:oc\.select:)?([\w.]+)[,}]")  # finds the key that it refers to
_EVERY = "command name experiment sweep logger objective trainer.enable_progress_bar"
_A_MODEL = "data model checkpoint shipped_checkpoint importer field trainer.accelerator"
COMMANDS = {
    "train": Command(
        "fit a model, evaluate its best checkpoint and export it; or go on with resume=",
        f"{_A_MODEL} seed resume datamodule task trainer optimizer scheduler callbacks "
        "monitor monitor_mode checkpoint_minutes start_from_shipped adapter evaluator exporter",
    ),
    "evaluate": Command("write metrics, figures and a report", f"{_A_MODEL} precision evaluator"),
    "predict": Command(
        "apply a model or an algorithm to data.path", f"{_A_MODEL} precision predictor"
    ),
    "export": Command(
        "write a checkpoint as model.onnx, and verify it", f"{_A_MODEL} precision exporter"
    ),
    "simulate": Command("write sample data in the field's own format", "data simulator"),
    "compare": Command(
        "make one table and plots for the sweep in runs=", "runs metrics dashboard.scores"
    ),
    "dashboard": Command("define the W&B dashboard of an experiment's field", "dashboard"),
}


@dataclass
class Usage:
    """Knows which settings have an effect in one command, and refuses typed ones that do not.

    A setting has an effect ("acts") if the command reads it, or if one that acts refers to it with
    `${}`.

    Attributes:
        command: The command's name.
        written: The config's values by dotted key, with interpolations as they are written.
        typed: The dotted keys on the command line.
        idle: The keys that a rule or a built object has declared to have no effect, each with a
            reason that completes "<setting> has no effect ...".
    """

    command: str
    written: dict[str, Any]
    typed: list[str]
    idle: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, config: DictConfig, overrides: Iterable[str], hydra: Any = None) -> "Usage":
        """Make the `Usage` of a composed config and the command line's `overrides`.

        `hydra` is Hydra's own config. A setting that it refers to, as a sweeper may, also acts.
        """
        written = dict(flatten(OmegaConf.to_container(config)))
        leaves = {key: v for key, v in written.items() if not (isinstance(v, Mapping) and v)}
        leaves["sweep.hydra"] = "" if hydra is None else OmegaConf.to_yaml(hydra)
        return cls(config.command, leaves, [key_of(text) for text in overrides])

    def check(self, part: str = "", idle: Mapping[str, str] | None = None) -> None:
        """Raise `InputError` for the first typed setting that would not act.

        Args:
            part: The key of an object that has just been built, such as `data`.
            idle: Its settings that have no effect, relative to `part`, each with the reason. They
                are added to the attribute `idle`, and so count in later checks too.
        """
        self.idle |= {f"{part}.{key}".strip("."): why for key, why in (idle or {}).items()}
        unread = [key for key in self.typed if not self.reads(key)]
        acting = self.acting() if unread else set()
        for key in unread:
            if not any(_overlap(key, other) for other in acting):
                raise InputError(f"{key} has no effect {self._why_idle(key)}. Leave it out.")

    def acting(self) -> set[str]:
        """Return the dotted keys that the command reads, and all those that they refer to."""
        found = set(filter(self.reads, self.written))
        unfollowed = list(found)
        while unfollowed:
            value = str(self.written[unfollowed.pop()])
            for source in _INTERPOLATION.findall(value):
                more = {key for key in self.written if _overlap(key, source)} - found
                found |= more
                unfollowed += more
        return found

    def reads(self, key: str, command: str | None = None) -> bool:
        """Return whether this command reads the dotted key directly, and the key is not `idle`.

        With a `command`, return whether that one reads the key; `idle` is then ignored.
        """
        read = f"{_EVERY} {COMMANDS[command or self.command].settings}".split()
        idle = () if command else self.idle
        return any(is_within(key, k) for k in read) and not any(is_within(key, k) for k in idle)

    def _why_idle(self, key: str) -> str:
        if reasons := [why for other, why in self.idle.items() if is_within(key, other)]:
            return reasons[-1]
        if users := [command for command in COMMANDS if self.reads(key, command)]:
            return f"in `{self.command}`: it is a setting of {' and '.join(users)}"
        return f"in `{self.command}`: nothing reads it"


def key_of(override: str) -> str:
    """Return the dotted key that an override sets.

    `+a.b=1` gives "a.b", `a[0]=1` gives "a.0", and `group@a.b=option` gives "a.b".
    """
    key = override.lstrip("+~").partition("=")[0].rpartition("@")[2]
    return re.sub(r"\[(\w+)\]", r".\1", key)


def is_within(key: str, parent: str) -> bool:
    """Return whether a dotted key is `parent` itself or lies below it."""
    return f"{key}.".startswith(f"{parent}.")


def flatten(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every dotted key of a nested mapping with its value, parents included."""
    for name, value in node.items():
        yield f"{prefix}{name}", value
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")


def _overlap(key: str, other: str) -> bool:
    return is_within(key, other) or is_within(other, key)
