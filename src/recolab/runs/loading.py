"""The one way from a name, a run folder or a file to a trained model."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import torch

from recolab.configs import PACKAGE, options, target
from recolab.errors import InputError
from recolab.runs.checkpoints import load_weights, read_checkpoint
from recolab.runs.contracts import Importer
from recolab.runs.devices import choose_device
from recolab.runs.record import RunRecord
from recolab.settings import check_choice

log = logging.getLogger(__name__)

Precision = Literal["float32", "int8"]


@torch.random.fork_rng(devices=[])  # a constructor draws the weights that the file then replaces
def load(
    source: str | Path,
    device: str | torch.device = "auto",
    *,
    precision: Precision = "float32",
    model_class: Callable[..., Any] | None = None,
    importer: Importer[Any] | None = None,
    **settings: Any,
) -> Any:
    """Open a trained model of any field, ready for inference.

    Args:
        source: The name of a shipped model, such as "tpc_encoder"; a run folder; or a checkpoint.
        device: "auto" takes a CUDA GPU if there is one. Or "cpu", "cuda" or "cuda:1".
        precision: "float32", or "int8" to quantise the sparse convolutions, which is faster. "int8"
            needs an x86 CPU with AVX2, and is refused for a model that has none to quantise.
        model_class: The class to build, for a network of your own. A checkpoint stores no class and
            no import path.
        importer: Is called as `importer(file, settings)` if the file is not recolab's checkpoint,
            such as an ONNX file.
        **settings: Replace the constructor's stored arguments, as `model.*` does in a command.

    Returns:
        The model in evaluation mode, on that device.

    Raises:
        InputError: There is no such model, its file is damaged, or a setting does not fit it.
    """
    chosen, file = choose_device(device), find_checkpoint(source)
    if remark := _unfinished(file.absolute().parent.parent):
        log.warning("%s Its best epoch so far is used.", remark)
    if (checkpoint := read_checkpoint(file)) is None:
        if importer is None:
            raise InputError(
                f"{file} is not a recolab checkpoint. If another program wrote it, say which "
                "experiment it belongs to with experiment= (in Python, give its importer=)."
            )
        return _ready(importer(file, settings), chosen, precision)
    card = checkpoint.card
    if model_class is None and card.model not in options("model"):
        raise InputError(
            f"{file} holds the model {card.model}, which is not one of recolab's. Give its class "
            "as model_class=."
        )
    # The engine is a choice of each run: a machine without MinkowskiEngine must open any file.
    stored = {name: value for name, value in card.arguments.items() if name != "engine"}
    card = replace(card, arguments=stored | settings)
    model = card.build(model_class or target("model", card.model))
    load_weights(model, checkpoint.weights, file)
    return _ready(model, chosen, precision)


def _ready(model: torch.nn.Module, device: torch.device, precision: Precision) -> Any:
    check_choice("precision", precision, get_args(Precision))
    if precision == "int8":
        from recolab.sparse import round_to_int8
        from recolab.sparse.builtin.cpu_tile import MULTIPLIES_BYTES

        if device.type != "cpu":
            raise InputError(
                "precision=int8 is for a CPU. Leave it out, or add trainer.accelerator=cpu (in "
                'Python, device="cpu").'
            )
        if not MULTIPLIES_BYTES:
            raise InputError("precision=int8 needs an x86 processor with AVX2. Leave it out.")
        engines = {getattr(part, "engine", "builtin") for part in model.modules()}
        if engines != {"builtin"} or not round_to_int8(model):
            raise InputError(
                "precision=int8 has no effect here: it rounds sparse convolutions of 32 channels "
                "or more, on the built-in engine. Leave it out."
            )
    return model.to(device).eval()


def shipped_models() -> dict[str, Path]:
    """Return the checkpoint file of each trained model that comes with recolab, by name."""
    return {file.stem: file for file in sorted(PACKAGE.glob("*/weights/*.ckpt"))}


def find_checkpoint(source: str | Path) -> Path:
    """Return the checkpoint file that a shipped model's name, a run folder or a file stands for.

    For a run folder it is `checkpoints/best.ckpt`, or else the `checkpoints/probe.ckpt` that an
    evaluation may have saved. A `Path` is never taken for a shipped model's name.

    Raises:
        InputError: There is no such checkpoint, or the name is both a shipped model's and that of a
            local file or run.
    """
    path, shipped = Path(source).expanduser(), shipped_models()
    if isinstance(source, str) and source in shipped:
        if path.is_file() or (path / "checkpoints").is_dir():
            raise InputError(
                f"'{source}' is a shipped model, and also a run of yours. Write './{source}' for "
                f"yours, or '{shipped[source]}'."
            )
        return shipped[source]
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(
            f"There is no checkpoint at {path}. Give a training's folder, a file, or one of the "
            f"shipped models: {', '.join(shipped)}."
        )
    for name in ("best", "probe"):
        if (file := path / "checkpoints" / f"{name}.ckpt").is_file():
            return file
    raise InputError(
        f"There is no checkpoint at {path}. "
        f"{_unfinished(path) or 'Give the folder of a training, or a file.'}"
    )


def _unfinished(folder: Path) -> str:
    if not (folder / "run.json").is_file():
        return ""
    record = RunRecord.read(folder)
    if record.command != "train" or record.trained or record.status == "finished":
        return ""
    state = "has failed" if record.status == "failed" else "has not finished"
    return f"The training in {folder} {state}; `recolab train resume={folder}` goes on with it."
