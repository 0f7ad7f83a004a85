"""What rebuilds a model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recolab.errors import InputError


@dataclass(frozen=True)
class ModelCard:
    """Names of config files, and the constructor's plain arguments."""

    field: str  # experiments of one field can open each other's checkpoints
    experiment: str
    data: str
    model: str
    arguments: dict[str, Any]


def check_config_name(name: object, file: Path) -> str:
    """Such a name goes to Hydra, which must never see a path or an interpolation from a file."""
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+(/[\w-]+)*", name)):
        raise InputError(f"{file} is damaged: '{name}' is not the name of a config.")
    return name
