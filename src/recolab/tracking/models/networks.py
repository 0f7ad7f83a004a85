"""Networks from an event's rows to their scores, as ACTS's C++ calls them."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from recolab.errors import InputError
from recolab.sparse.onnx.graph import Value
from recolab.sparse.onnx.recording import record

# ACTS starts its search for a cluster's best at 0, and keeps the wrong track if none beats that.
LOWEST_SCORE = 1e-6
# Standardising a nearly constant feature, such as a layer's radius, would magnify its rounding.
LEAST_SPREAD = 0.02
INPUT_LIMIT = 1e5  # beyond any real input, and small enough that products stay finite


def perceptron(widths: Sequence[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """From `widths[0]` inputs through the other widths to one output."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1))


class RowNetwork(nn.Module):
    """Raw rows (batch, `width`) to scores (batch, 1) in (0, 1], with all scaling inside.

    A subclass may `derive` other features, and may add to the `bounded_logits` of its `layers`.
    Columns beyond `width` are for the subclasses that want them.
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
        return rows

    def standardised(self, rows: Tensor) -> Tensor:
        return (self.derive(rows) - self.mean) / self.spread

    def bounded_logits(self, rows: Tensor) -> Tensor:
        return self.layers(self.standardised(rows))

    def logits(self, rows: Tensor) -> Tensor:
        """(batch, 1), before calibration: what the losses see."""
        return self.bounded_logits(bounded(rows[:, : self.width]))

    def stages(self, rows: Tensor) -> list[Tensor]:
        """The logits of each step of a network that has several. The last are `logits`."""
        return [self.logits(rows)]

    def forward(self, rows: Tensor) -> Tensor:
        return self.scores_of(self.logits(rows))

    def scores_for_acts(self, rows: Tensor) -> Tensor:
        """The scores for ACTS's selection, which may need another cut than ours."""
        return self(rows)

    def scores_of(self, logits: Tensor) -> Tensor:
        return torch.sigmoid(logits / self.temperature + self.shift).clamp(LOWEST_SCORE, 1.0)

    @torch.inference_mode()
    def score(self, rows: np.ndarray) -> np.ndarray:
        return self(self.tensor(rows))[:, 0].cpu().numpy()

    @torch.inference_mode()
    def raw_logits(self, rows: np.ndarray) -> np.ndarray:
        return self.logits(self.tensor(rows))[:, 0].cpu().numpy()

    def write_onnx(self, rows: Value) -> Value:
        """Write `forward` into the ONNX graph of `rows`, and return the scores there."""
        return record(self, (rows, self.mean.new_ones(2, self.width)))

    def tensor(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(rows, dtype=torch.float32, device=self.mean.device)

    def fit_scaling(self, rows: np.ndarray) -> None:
        """Standardise by these rows. The network reads their first `width` columns."""
        features = self.derive(bounded(self.tensor(rows[:, : self.width])))
        # A few straight seeds with a huge pT would otherwise squeeze all others into one value.
        low, high = features.quantile(features.new_tensor([0.01, 0.99]), dim=0)
        features = features.clamp(low, torch.where(high > low, high, torch.inf))
        spread = features.std(dim=0, correction=0)
        self.mean.copy_(features.mean(dim=0))
        self.spread.copy_(torch.where(spread > LEAST_SPREAD, spread, 1.0))

    def calibrate(self, logit: float, score: float) -> None:
        """From now on, a row with this `logit` gets this `score`."""
        self.shift.fill_(math.log(score / (1 - score)) - logit / self.temperature)


def bounded(rows: Tensor) -> Tensor:
    return rows.nan_to_num().clamp(-INPUT_LIMIT, INPUT_LIMIT)


def acts_network(width: int, hidden: Sequence[int]) -> RowNetwork:
    """ACTS's own architecture: the raw inputs, standardised, and ReLU layers."""
    return RowNetwork(width, width, perceptron([width, *hidden], nn.ReLU))


class OnnxNetwork:
    """Any ONNX file with ACTS's interface, such as the two that ACTS ships."""

    def __init__(self, file: Path, width: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise InputError(f"{file} is cut off, or is not an ONNX model: {error}") from error
        self.file = file
        inputs, output = self.session.get_inputs(), self.session.get_outputs()[0]
        shapes = [
            [size if isinstance(size, int) else "batch" for size in node.shape]
            for node in (*inputs, output)
        ]
        if shapes != [["batch", width], ["batch", 1]] or inputs[0].type != "tensor(float)":
            raise InputError(
                f"{file} maps {inputs[0].type} {shapes[:-1]} to {shapes[-1]}, and this experiment "
                f"needs float32 [batch, {width}] to [batch, 1]. Tracks have 8 inputs, seeds 14."
            )
        self.input_name, self.width = inputs[0].name, width

    def score(self, rows: np.ndarray) -> np.ndarray:
        inputs = {self.input_name: np.ascontiguousarray(rows[:, : self.width])}
        return self.session.run(None, inputs)[0][:, 0]


Ranker = RowNetwork | OnnxNetwork
