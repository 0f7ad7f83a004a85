"""Writing ONNX files, each only after ONNX Runtime has reproduced PyTorch on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import torch

from recolab.atomic import atomic_path
from recolab.runs.results import Results, Table

TOLERANCE = 1e-4
# In 8 bits, a feature near the middle of two steps may be rounded either way.
ROUNDED_TOLERANCE = 0.1


class ExportMismatchError(RuntimeError):
    """The ONNX graph and the PyTorch model disagree."""


@dataclass(frozen=True)
class Case:
    """Inputs, and the outputs that PyTorch gives for them, by their names in the graph."""

    inputs: Mapping[str, np.ndarray]
    expected: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class OnnxExport:
    """An ONNX model that an exporter hands to `write_exports`, with the cases that check it.

    Attributes:
        model: The finished graph.
        cases: Inputs with PyTorch's outputs, which ONNX Runtime must reproduce.
        metadata: Text that is stored in the file, beside recolab's version and the precision.
        file_names: The names under which the file is written, each as a full copy.
    """

    model: onnx.ModelProto
    cases: Sequence[Case]
    metadata: Mapping[str, str] = field(default_factory=dict)
    file_names: Sequence[str] = ("model.onnx",)


def is_rounded(model: torch.nn.Module) -> bool:
    """Return whether the model is quantised, as by loading it with `precision="int8"`."""
    return any(getattr(layer, "rounded", None) for layer in model.modules())


def write_exports(exports: Sequence[OnnxExport], folder: Path, rounded: bool = False) -> Results:
    """Check each model in ONNX Runtime, and write it into `folder` if it agrees with PyTorch.

    Args:
        exports: The models with their cases.
        folder: Where the files go.
        rounded: Whether the models compute in int8, which raises the tolerance from 1e-4 to 0.1.

    Returns:
        A section of the report, with each file's size and its largest difference from PyTorch.

    Raises:
        ExportMismatchError: If a difference exceeds the tolerance. That model is not written.
        InputError: If a file exists already. It is not replaced.
    """
    tolerance = ROUNDED_TOLERANCE if rounded else TOLERANCE
    rows = []
    about = {"recolab": version("recolab"), "precision": "int8" if rounded else "float32"}
    for export in exports:
        onnx.helper.set_model_props(export.model, {**about, **export.metadata})
        content = export.model.SerializeToString()
        difference = largest_difference(content, export.cases, rounded)
        if not difference <= tolerance:
            raise ExportMismatchError(
                f"{export.file_names[0]} was not written: ONNX Runtime differs from PyTorch by "
                f"{difference:.2g}, and the limit is {tolerance:g}."
            )
        for name in export.file_names:
            with atomic_path(folder / name) as draft:
                draft.write_bytes(content)
            rows.append({"file": name, "MB": len(content) / 1e6, "difference": difference})
    table = pd.DataFrame(rows)
    caption = "Largest difference from PyTorch; relative where an output row exceeds 1."
    return Results(
        "ONNX export",
        f"Wrote {', '.join(table['file'])}. Checked in ONNX Runtime on two threads, in "
        f"{about['precision']}.",
        {"onnx/difference": table["difference"].max()},
        [Table("onnx", caption, table)],
    )


def largest_difference(content: bytes, cases: Sequence[Case], rounded: bool = False) -> float:
    """Run a model in ONNX Runtime, and measure how far its outputs are from the expected ones.

    Args:
        content: The serialised model.
        cases: The inputs, and the expected outputs.
        rounded: Whether to ignore the integer and boolean outputs, which int8 may flip.

    Returns:
        The largest absolute difference. Where a row of an expected output (its last axis) has
        absolute values above 1, the row's differences are first divided by the largest. The result
        is NaN if a compared output is NaN, and infinite if a shape is wrong.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2  # one thread would hide a race in a scatter
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    differences = []
    for case in cases:
        outputs = session.run(list(case.expected), dict(case.inputs))
        for actual, expected in zip(outputs, case.expected.values(), strict=True):
            if actual.shape != expected.shape:
                return float("inf")
            if rounded and expected.dtype.kind != "f":
                continue  # a verdict on its threshold may go either way
            scale = np.abs(expected).max(axis=-1, keepdims=True, initial=1)
            differences.append((np.abs(actual - expected) / scale).max(initial=0))
    return float(np.max(differences))
