"""What a seed filter's `model.onnx` holds: its network, and its check of the event."""

import torch
from torch import Tensor, nn

from recolab.sparse.onnx.graph import Value
from recolab.tracking.data.seed_coverage import SeedCoverage
from recolab.tracking.models.networks import RowNetwork, bounded

MIN_SEED_SCORE = 0.1  # ACTS's default, onto which training moves the cut that it chooses


class SeedGraph(RowNetwork):
    """Scores one event's seeds for ACTS. Those unlike the training get enough to be kept."""

    near_cells: Tensor

    def __init__(self, network: RowNetwork, known: SeedCoverage, min_pt: float | None) -> None:
        super().__init__(network.width, 0, nn.Identity())
        self.network, self.known, self.min_pt = network, known, min_pt
        self.register_buffer("near_cells", known.near_cells())
        self.to(network.mean.device)

    def forward(self, rows: Tensor) -> Tensor:
        if not rows.shape[0]:
            return rows[:, :1]
        rows = bounded(rows[:, : self.width])
        if self.min_pt is None:
            wanted = self.known.wanted_pt(rows, own_chain=True)
        else:
            wanted = rows.new_tensor(self.min_pt)
        thresholds = wanted.expand_as(rows[:, 0])[:, None]
        scores = self.network.for_acts(torch.cat([rows, thresholds], dim=1))
        field, detector, low_pt = self.known.doubts(rows, wanted, self.near_cells).values()
        kept = scores.clamp(min=1.01 * MIN_SEED_SCORE)
        return torch.where((field | detector | low_pt)[:, None], kept, scores)

    def write_onnx(self, rows: Value) -> Value:
        # A network that looks at the whole event needs a row, and an event may be empty.
        op, count = rows.graph.op, rows.length()
        padded = op("Slice", op("Pad", rows, [0, 0, 1, 0]), [0], op("Max", count, [1]))
        return op("Slice", super().write_onnx(padded), [0], count)
