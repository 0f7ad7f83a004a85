"""Checkpoint files: tensors and plain data, enough alone to evaluate, predict or export."""

import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from recolab.atomic import atomic_path
from recolab.errors import InputError
from recolab.runs.record import (
    EARLIER_ARGUMENTS,
    FORMAT_VERSION,
    RENAMED_ARGUMENTS,
    ModelCard,
    check_config_name,
)

_WEIGHT_PREFIX = "model."  # where a Task keeps its network


@dataclass(frozen=True)
class Checkpoint:
    """The content of one of recolab's checkpoint files.

    Attributes:
        card: The names of the model's configs, and its constructor's arguments.
        weights: The model's state dict.
    """

    card: ModelCard
    weights: dict[str, torch.Tensor]


def save(model: torch.nn.Module, path: str | Path, replace: bool = False) -> None:
    """Write a model as a checkpoint, which `recolab.load` and the commands' `checkpoint=` open.

    Args:
        model: One of recolab's networks, or your own subclass of one.
        path: The file to write. Its folder is made if need be.
        replace: Whether an existing file may be replaced.

    Raises:
        InputError: The file exists, and `replace` is false.
    """
    write_plain(content_of(model), Path(path).expanduser(), replace)


def content_of(model: torch.nn.Module) -> dict[str, Any]:
    """Return the dict that `save` writes: `state_dict`, on the CPU, and the `description`.

    Each weight's name starts with `model.`, as in a checkpoint that Lightning saves of a `Task`.
    """
    weights = {_WEIGHT_PREFIX + name: w.cpu() for name, w in model.state_dict().items()}
    return {"state_dict": weights, **description(model)}


def description(model: torch.nn.Module) -> dict[str, Any]:
    """Return a checkpoint's entry `{"recolab": ...}`, with the format version and model card."""
    return {"recolab": {"format": FORMAT_VERSION, **vars(model.card)}}


def read_checkpoint(file: Path) -> Checkpoint | None:
    """Read a checkpoint of any released format.

    Arguments that have been renamed or added since the file was written are brought up to date. No
    model is built.

    Returns:
        Its content, or None if the file is another program's, such as an ONNX model or a bare state
        dict.

    Raises:
        InputError: The file is damaged, or comes from a newer recolab.
    """
    if file.suffix.lower() == ".onnx":
        return None
    content = load_plain(file)
    if "recolab" not in content:
        return None
    try:
        described = dict(content["recolab"])
        if (version := described.pop("format")) > FORMAT_VERSION:
            raise InputError(
                f"{file} was written by a newer recolab: it has format {version}, and this one "
                f"reads up to {FORMAT_VERSION}. Upgrade recolab."
            )
        earlier = EARLIER_ARGUMENTS.get(described["model"], {})
        renamed = RENAMED_ARGUMENTS.get(described["field"], {})
        stored = {renamed.get(name, name): value for name, value in described["arguments"].items()}
        described["arguments"] = earlier | stored
        card = ModelCard(**described)
        weights = {
            key.removeprefix(_WEIGHT_PREFIX): value
            for key, value in content["state_dict"].items()
            if key.startswith(_WEIGHT_PREFIX)
        }
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{file} is damaged: {error!r}") from error
    for name in (card.experiment, card.data, card.model):
        check_config_name(name, file)
    return Checkpoint(card, weights)


def write_plain(content: Mapping[str, Any], path: Path, replace: bool) -> None:
    """Save a mapping with `torch.save`, so that the file appears whole or not at all.

    Raises:
        InputError: The file exists, and `replace` is false.
    """
    with atomic_path(path, replace) as draft, draft.open("wb") as file:
        torch.save(content, file)


def load_plain(file: Path, mapped: bool = True) -> Mapping[str, Any]:
    """Read a mapping that PyTorch saved, onto the CPU, without running any code from the file.

    With `mapped`, the file is memory-mapped, so that tensors are read only when they are used.

    Raises:
        InputError: The file is damaged, is no PyTorch checkpoint, or holds objects other than
            tensors and plain data.
    """
    try:
        zipfile.ZipFile(file).close()  # PyTorch would take any other file for a pickle
        content = torch.load(file, map_location="cpu", weights_only=True, mmap=mapped)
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
    """Load a state dict into the model, in place. `file` only names its origin in an error.

    Raises:
        InputError: A weight is missing, is unexpected, or has another shape.
    """
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        first_mismatch = str(error).splitlines()[1].strip()[:300]
        raise InputError(f"The weights in {file} do not fit the model. {first_mismatch}") from error
