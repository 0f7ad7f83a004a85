"""Networks that map an event's rows to their scores, which is how ACTS's C++ calls them."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from typing_extensions import override

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.threads import one_thread
from recolab.sparse.onnx.graph import Value
from recolab.sparse.onnx.recording import record

# ACTS starts its search for a cluster's best at 0, and keeps the wrong track if none beats that.
LOWEST_SCORE = 1e-6
# Standardising a nearly constant feature, such as a layer's radius, would magnify its rounding.
LEAST_SPREAD = 0.02
INPUT_LIMIT = 1e5  # beyond any real input, and small enough that products stay finite
FEW_ROWS = 10_000  # which one thread scores faster than several


def threads_for(rows: int) -> AbstractContextManager[None]:
    """Return the block in which PyTorch should work on this many rows of an event."""
    return one_thread() if rows < FEW_ROWS else sharing_cores()


def perceptron(widths: Sequence[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """Build linear layers from `widths[0]` inputs through the other widths to one output.

    Every layer but the last is followed by a new `activation()`.
    """
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1))


class RowNetwork(nn.Module):
    """A network from raw rows (batch, `width`) to scores (batch, 1), with all scaling inside.

    A row is bounded, turned into features by `derive`, standardised, and passed through `layers`,
    which give a logit. The score is the sigmoid of that logit, after a shift that `calibrate` sets.
    Columns beyond `width` are ignored, unless a subclass reads them.

    Args:
        width: The number of input columns.
        derived_width: The number of features that `derive` makes of them.
        layers: From the standardised features to one logit.

    Attributes:
        temperature: The logits are divided by this before the sigmoid.
    """

    mean: Tensor
    spread: Tensor
    shift: Tensor
    temperature = 1.0

    def __init__(self, width: int, derived_width: int, layers: nn.Module) -> None:
        super().__init__()
        self.width = width
        self.layers = layers
        self.register_buffer("mean", torch.zeros(derived_width))
        self.register_buffer("spread", torch.ones(derived_width))
        self.register_buffer("shift", torch.zeros(()))

    def derive(self, rows: Tensor) -> Tensor:
        """Compute the features (batch, `derived_width`) from rows. By default they are the rows."""
        return rows

    def standardised(self, rows: Tensor) -> Tensor:
        """Compute the features of `derive`, minus their training mean, over their spread."""
        return (self.derive(rows) - self.mean) / self.spread

    def bounded_logits(self, rows: Tensor) -> Tensor:
        """Compute the logits (batch, 1) of rows that the caller has already prepared.

        The rows must have `width` columns and have passed through `bounded`; `logits` does both.
        """
        return self.layers(self.standardised(rows))

    def logits(self, rows: Tensor) -> Tensor:
        """Compute the logits (batch, 1) of raw rows, before calibration, as the losses see them."""
        return self.bounded_logits(bounded(rows[:, : self.width]))

    def stages(self, rows: Tensor) -> list[Tensor]:
        """Compute the logits after each stage of the network. The last are those of `logits`."""
        return [self.logits(rows)]

    @override
    def forward(self, rows: Tensor) -> Tensor:
        """Compute the calibrated scores (batch, 1) of raw rows."""
        return self.scores_of(self.logits(rows))

    def scores_for_acts(self, rows: Tensor) -> Tensor:
        """Compute the scores (batch, 1) that the exported graph of a seed filter gives to ACTS.

        They are those of `forward`, unless a subclass shifts them to suit ACTS's clustering.
        """
        return self(rows)

    def scores_of(self, logits: Tensor) -> Tensor:
        """Turn logits into calibrated scores, from 1e-6 to 1."""
        return torch.sigmoid(logits / self.temperature + self.shift).clamp(LOWEST_SCORE, 1.0)

    @torch.inference_mode()
    def score(self, rows: np.ndarray) -> np.ndarray:
        """Compute the scores (batch,) of a NumPy array of rows, without gradients."""
        with threads_for(len(rows)):
            return self(self.tensor(rows))[:, 0].cpu().numpy()

    @torch.inference_mode()
    def raw_logits(self, rows: np.ndarray) -> np.ndarray:
        """Compute the `logits` (batch,) of a NumPy array of rows, without gradients."""
        with threads_for(len(rows)):
            return self.logits(self.tensor(rows))[:, 0].cpu().numpy()

    def write_onnx(self, rows: Value) -> Value:
        """Add the steps of `forward` to the ONNX graph that `rows` is in, and return the scores."""
        return record(self, (rows, self.mean.new_ones(2, self.width)))

    def tensor(self, rows: np.ndarray) -> Tensor:
        """Copy an array to a float32 tensor on the network's device."""
        return torch.tensor(rows, dtype=torch.float32, device=self.mean.device)

    @property
    def has_scaling(self) -> bool:
        """Whether the input scaling has been fitted, as it has in any trained network."""
        return bool(self.mean.any())

    def fit_scaling(self, rows: np.ndarray) -> None:
        """Set the mean and the spread that standardise the features, from a sample of raw rows.

        Each feature is first clipped to its 1st and 99th percentiles. One with a standard deviation
        of 0.02 or less is centred, but not scaled.
        """
        features = self.derive(bounded(self.tensor(rows[:, : self.width])))
        # A few straight seeds with a huge pT would otherwise squeeze all others into one value.
        low, high = features.quantile(features.new_tensor([0.01, 0.99]), dim=0)
        features = features.clamp(low, torch.where(high > low, high, torch.inf))
        spread = features.std(dim=0, correction=0)
        self.mean.copy_(features.mean(dim=0))
        self.spread.copy_(torch.where(spread > LEAST_SPREAD, spread, 1.0))

    def calibrate(self, logit: float, score: float) -> None:
        """Set `shift`, so that from now on a row with this `logit` gets this `score`.

        The shift is added inside the sigmoid, so the order of the scores stays the same.
        """
        self.shift.fill_(math.log(score / (1 - score)) - logit / self.temperature)


def bounded(rows: Tensor) -> Tensor:
    """Replace NaN by 0, and clip all values to within ±100,000."""
    return rows.nan_to_num().clamp(-INPUT_LIMIT, INPUT_LIMIT)


def acts_network(width: int, hidden: Sequence[int]) -> RowNetwork:
    """Build ACTS's own architecture: `width` standardised inputs, and `hidden` layers with ReLU."""
    return RowNetwork(width, width, perceptron([width, *hidden], nn.ReLU))


class OnnxNetwork:
    """A ranker that is an ONNX file with ACTS's interface, such as the two that ACTS ships.

    It runs in ONNX Runtime, on one thread of the CPU.

    Args:
        file: The file, which must map float32 (batch, `width`) to (batch, 1).
        width: 8 for tracks, and 14 for seeds.

    Raises:
        InputError: If the file is damaged, or has another interface.
    """

    def __init__(self, file: Path, width: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise InputError(f"{file} is cut off, or is not an ONNX model: {error}") from error
        self.file = file
        inputs, output = self.session.get_inputs(), self.session.get_outputs()[0]
        shapes = [_named_shape(node.shape) for node in (*inputs, output)]
        if shapes != [["batch", width], ["batch", 1]] or inputs[0].type != "tensor(float)":
            raise InputError(
                f"{file} maps {inputs[0].type} {shapes[:-1]} to {shapes[-1]}, and this experiment "
                f"needs float32 [batch, {width}] to [batch, 1]. Tracks have 8 inputs, seeds 14."
            )
        self.input_name, self.width = inputs[0].name, width

    def score(self, rows: np.ndarray) -> np.ndarray:
        """Compute the scores (batch,) of float32 rows. Columns beyond `width` are ignored."""
        inputs = {self.input_name: np.ascontiguousarray(rows[:, : self.width])}
        return self.session.run(None, inputs)[0][:, 0]


def _named_shape(shape: Sequence[int | str | None]) -> list[int | str]:
    return [size if isinstance(size, int) else "batch" for size in shape]


Ranker = RowNetwork | OnnxNetwork
