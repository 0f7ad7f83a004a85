"""Checkpoints: tensors and plain data, enough alone to evaluate, predict or export."""

import pickle
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from recolab.errors import InputError

FORMAT_VERSION = 1
_WEIGHT_PREFIX = "model."  # where a Task keeps its network


@dataclass(frozen=True)
class ModelCard:
    """What rebuilds a model: names of config files, and the constructor's plain arguments."""

    field: str  # experiments of one field can open each other's checkpoints
    experiment: str
    data: str
    model: str
    arguments: dict[str, Any]

    def to_plain(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **asdict(self)}


@dataclass(frozen=True)
class Checkpoint:
    card: ModelCard
    weights: dict[str, torch.Tensor]


def find_checkpoint(given: str | Path) -> Path:
    """The file itself, or a run folder's best checkpoint."""
    path = Path(given).expanduser()
    file = path / "checkpoints" / "best.ckpt" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"There is no checkpoint at {file}. Give a training's folder or a file.")
    return file


def read_checkpoint(file: Path) -> Checkpoint | None:
    """None if the file is another program's, such as an ONNX model or a bare state dict."""
    if file.suffix.lower() == ".onnx":
        return None
    content = load_plain(file)
    if "recolab" not in content:
        return None
    described = dict(content["recolab"])
    version = described.pop("format")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has checkpoint format {version}, and this recolab reads up to "
            f"{FORMAT_VERSION}. Upgrade recolab."
        )
    card = ModelCard(**described)
    for name in (card.experiment, card.data, card.model):
        # The names go to Hydra, which must never see a path or an interpolation from a file.
        if not re.fullmatch(r"[\w-]+(/[\w-]+)*", name):
            raise InputError(f"{file} is damaged: '{name}' is not the name of a config.")
    weights = {
        key.removeprefix(_WEIGHT_PREFIX): value
        for key, value in content["state_dict"].items()
        if key.startswith(_WEIGHT_PREFIX)
    }
    return Checkpoint(card, weights)


def load_plain(file: Path) -> Mapping[str, Any]:
    """A mapping saved by PyTorch, read without running any code from the file."""
    try:
        content = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{file} holds more than tensors and plain data, and loading it could run code. "
            "Save its state dict alone."
        ) from error
    except (RuntimeError, OSError, EOFError, LookupError, ValueError) as error:
        raise InputError(f"{file} is cut off, or is not a PyTorch checkpoint.") from error
    if not isinstance(content, Mapping):
        raise InputError(f"{file} holds a {type(content).__name__}, not a checkpoint.")
    return content


def load_weights(model: torch.nn.Module, weights: Mapping[str, torch.Tensor], file: Path) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        first_mismatch = str(error).splitlines()[1].strip()[:300]
        raise InputError(f"The weights in {file} do not fit the model. {first_mismatch}") from error
