"""What a seed filter's `model.onnx` holds: its network, and its check of the event."""

import torch
from torch import Tensor, nn
from typing_extensions import override

from recolab.sparse.onnx.graph import Value
from recolab.tracking.data.seed_coverage import SeedCoverage
from recolab.tracking.models.networks import RowNetwork, bounded

MIN_SEED_SCORE = 0.1  # ACTS's default, onto which training moves the cut that it chooses


class SeedGraph(RowNetwork):
    """Scores one whole event's seeds for ACTS's C++, from (seeds, 14) to (seeds, 1).

    Seeds that are out of the training's domain get a score above ACTS's cut, so that the cut does
    not drop them. ACTS's clustering still may.

    Args:
        network: The filter's ranker.
        coverage: What the ranker was trained on.
        min_pt: The CKF's pT cut in GeV. With None, the graph assumes the cut of the training,
            unless the event has seeds of lower pT than the training had.
    """

    near_cells: Tensor

    def __init__(self, network: RowNetwork, coverage: SeedCoverage, min_pt: float | None) -> None:
        super().__init__(network.width, 0, nn.Identity())
        self.network, self.coverage, self.min_pt = network, coverage, min_pt
        self.register_buffer("near_cells", coverage.near_cells())
        self.to(network.mean.device)

    @override
    def forward(self, rows: Tensor) -> Tensor:
        if not rows.shape[0]:
            return rows[:, :1]
        rows = bounded(rows[:, : self.width])
        if self.min_pt is None:
            wanted = self.coverage.wanted_pt(rows, own_chain=True)
        else:
            wanted = rows.new_tensor(self.min_pt)
        thresholds = wanted.expand_as(rows[:, 0])[:, None]
        scores = self.network.scores_for_acts(torch.cat([rows, thresholds], dim=1))
        causes = self.coverage.out_of_domain(rows, wanted, self.near_cells)
        out_of_domain = causes["field"] | causes["detector"] | causes["low_pt"]
        return torch.where(out_of_domain[:, None], scores.clamp(min=1.01 * MIN_SEED_SCORE), scores)

    @override
    def write_onnx(self, rows: Value) -> Value:
        # A network that looks at the whole event needs a row, and an event may be empty.
        op, count = rows.graph.op, rows.length()
        padded = op("Slice", op("Pad", rows, [0, 0, 1, 0]), [0], op("Max", count, [1]))
        return op("Slice", super().write_onnx(padded), [0], count)
