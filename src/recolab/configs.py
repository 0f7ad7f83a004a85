"""The YAML files in `conf/`, for library code that builds a part by its name without a command."""

import copy
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from recolab.errors import InputError

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configs inside the package; a checkout has them beside src.
CONFIG_FOLDER = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"


def options(group: str) -> list[str]:
    """List, sorted, recolab's options for `<group>=`. The shared `*_base` files are left out."""
    names = (file.stem for file in (CONFIG_FOLDER / group).glob("*.yaml"))
    return sorted(name for name in names if not name.endswith("_base"))


def lineage(group: str, name: str, folders: list[Path] | None = None) -> list[Path]:
    """List the YAML files that make up one option of a config group, the option's own last.

    The others are the files of the same group that its `defaults` list names, and theirs in turn.

    Args:
        group: The group, such as `data`.
        name: The option, such as `gadget2`.
        folders: Where to look, in order. The default is recolab's `conf`.

    Raises:
        InputError: There is no such option.
    """
    found = (folder / group / f"{name}.yaml" for folder in folders or [CONFIG_FOLDER])
    file = next((file for file in found if file.is_file()), None)
    if file is None:
        raise InputError(f"There is no {group} '{name}'. Choose from {', '.join(options(group))}.")
    defaults = (yaml.safe_load(file.read_text(encoding="utf-8")) or {}).get("defaults", [])
    parents = [entry for entry in defaults if isinstance(entry, str) and entry != "_self_"]
    return [*(base for parent in parents for base in lineage(group, parent, folders)), file]


def read_config(group: str, name: str) -> dict[str, Any]:
    """Return one option of a config group as plain data, with its interpolations unresolved.

    The files of its `lineage` are merged. The result is a copy, which the caller may change.
    """
    return copy.deepcopy(_merged(group, name))


@cache
def _merged(group: str, name: str) -> dict[str, Any]:
    merged: Any = OmegaConf.to_container(
        OmegaConf.merge(*map(OmegaConf.load, lineage(group, name)))
    )
    return {key: value for key, value in merged.items() if key != "defaults"}


def build(node: dict[str, Any]) -> Any:
    """Build the object that a dict describes with `_target_`.

    This runs the code that the dict names, so pass only recolab's own configs.
    """
    from hydra.utils import instantiate

    return instantiate(node, _convert_="all")


def target(group: str, name: str) -> Any:
    """Import the class or function that one option of a config group names."""
    from hydra.utils import get_object

    return get_object(read_config(group, name)["_target_"])
