"""Checkpoints: tensors and plain data, enough alone to evaluate, predict or export."""

import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from recolab.atomic import atomic_path
from recolab.errors import InputError
from recolab.runs.card import ModelCard, check_config_name
from recolab.runs.results import DerivedModel

FORMAT_VERSION = 1
_WEIGHT_PREFIX = "model."  # where a Task keeps its network


@dataclass(frozen=True)
class Checkpoint:
    card: ModelCard
    weights: dict[str, torch.Tensor]


def find_checkpoint(given: str | Path) -> Path:
    """The file itself, or a run folder's best checkpoint or, where it trained none, its probe."""
    path = Path(given).expanduser()
    file = path / "checkpoints" / "best.ckpt" if path.is_dir() else path
    if path.is_dir() and not file.exists() and (probe := file.with_name("probe.ckpt")).exists():
        return probe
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
    try:
        described = dict(content["recolab"])
        version = described.pop("format")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{file} has checkpoint format {version}, and this recolab reads up to "
                f"{FORMAT_VERSION}. Upgrade recolab."
            )
        card = ModelCard(**described)
        weights = {
            key.removeprefix(_WEIGHT_PREFIX): value
            for key, value in content["state_dict"].items()
            if key.startswith(_WEIGHT_PREFIX)
        }
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{file} is damaged: {error!r}") from error
    for name in (card.experiment, card.data, card.model):
        check_config_name(name, file)
    return Checkpoint(card, weights)


def write_checkpoint(content: Mapping[str, Any], card: ModelCard, path: Path) -> None:
    with atomic_path(path) as draft, draft.open("wb") as file:
        torch.save({**content, "recolab": {"format": FORMAT_VERSION, **asdict(card)}}, file)


def save_derived(model: DerivedModel, card: ModelCard, folder: Path) -> None:
    """`card` is that of the model which this one derives from."""
    weights = {_WEIGHT_PREFIX + name: weight for name, weight in model.weights.items()}
    card = replace(card, arguments={**card.arguments, **model.arguments})
    write_checkpoint({"state_dict": weights}, card, folder / "checkpoints" / f"{model.name}.ckpt")


def load_plain(file: Path) -> Mapping[str, Any]:
    """A mapping saved by PyTorch, read without running any code from the file."""
    try:
        zipfile.ZipFile(file).close()  # PyTorch would take any other file for a pickle
        content = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{file} holds more than tensors and plain data, and loading it could run code. "
            "Save its state dict alone."
        ) from error
    except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, LookupError, ValueError) as error:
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
