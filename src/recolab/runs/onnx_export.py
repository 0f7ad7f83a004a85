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
    model: onnx.ModelProto
    cases: Sequence[Case]
    metadata: Mapping[str, str] = field(default_factory=dict)
    file_names: Sequence[str] = ("model.onnx",)


def is_rounded(model: torch.nn.Module) -> bool:
    """Whether it was loaded with `precision="int8"`."""
    return any(getattr(layer, "rounded", None) for layer in model.modules())


def write_exports(exports: Sequence[OnnxExport], folder: Path, rounded: bool = False) -> Results:
    """A file that is in `folder` already is never replaced."""
    rows, tolerance = [], ROUNDED_TOLERANCE if rounded else TOLERANCE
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
        f"Checked in ONNX Runtime on two threads, in {about['precision']}.",
        {"onnx/difference": table["difference"].max()},
        [Table("onnx", caption, table)],
    )


def largest_difference(content: bytes, cases: Sequence[Case], rounded: bool = False) -> float:
    """NaN if any output is, and infinite if a shape is wrong."""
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
