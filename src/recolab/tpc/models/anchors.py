"""The hit from which an event's positions are counted, for PyTorch and, beside it, for ONNX.

`strongest` is the hit with the most charge. A stray saturated hit would be that one, so `central`
takes the strongest of those near the event's dense middle, which a few steps of mean shift find.
Saturated hits tie in charge. Position then decides, so the order of hits does not matter.
"""

from typing import Literal

import numpy as np
import torch

from recolab.sparse.onnx.engine import reduce_groups
from recolab.sparse.onnx.graph import Value
from recolab.tpc.data.detector import Detector

Anchor = Literal["strongest", "central"]

NEAR = 4.0  # cells
SHIFTS = 3


def from_anchor(
    points: torch.Tensor, events: torch.Tensor, count: int, anchor: Anchor, detector: Detector
) -> torch.Tensor:
    """Each hit's x, y, z from its event's anchor."""
    leading = torch.ones_like(events, dtype=torch.bool)
    if anchor == "central":
        places = points[:, :3] * points.new_tensor(_per_mm(detector))
        weights = torch.ones_like(places[:, :1])
        for _ in range(1 + SHIFTS):
            weighted = torch.cat([places * weights, weights], dim=1)
            sums = weighted.new_zeros(count, 4).index_add_(0, events, weighted)
            squares = (places - (sums[:, :3] / sums[:, 3:])[events]).square().sum(1, keepdim=True)
            weights = 1 / (1 + squares)
        leading = squares[:, 0] + event_max(-squares[:, 0], events, count) <= 1
    chosen = []
    for column in (3, 0, 1, 2):
        values = points[:, column]
        chosen.append(event_max(torch.where(leading, values, -torch.inf), events, count))
        leading = leading & (values == chosen[-1])
    return points[:, :3] - torch.stack(chosen[1:], dim=1)


def from_anchor_onnx(
    points: Value, events: Value, count: Value, anchor: Anchor, detector: Detector
) -> Value:
    graph = points.graph
    leading: Value | bool = True
    if anchor == "central":
        places = points.columns([0, 1, 2]) * _per_mm(detector)
        weights = graph.full([points.length(), [1]], 1.0)
        for _ in range(1 + SHIFTS):
            weighted = graph.op("Concat", places * weights, weights, axis=1)
            sums = reduce_groups(weighted, events, count, "sum")
            apart = places - (sums.columns([0, 1, 2]) / sums.columns([3]))[events]
            squares = (apart * apart).reduce("Sum", 1).unsqueeze(1)
            weights = graph.op("Reciprocal", squares + 1.0)
        nearest = reduce_groups(squares * -1.0, events, count, "max")[events]
        leading = graph.op("LessOrEqual", squares + nearest, 1.0)
    chosen = []
    for column in (3, 0, 1, 2):
        values = points.columns([column])
        contenders = graph.op("Where", leading, values, -float("inf"))
        chosen.append(reduce_groups(contenders, events, count, "max")[events])
        leading = graph.op("And", leading, graph.op("Equal", values, chosen[-1]))
    return points.columns([0, 1, 2]) - graph.op("Concat", *chosen[1:], axis=1)


def event_max(values: torch.Tensor, events: torch.Tensor, count: int) -> torch.Tensor:
    """For each hit, the largest value in its event."""
    return values.new_full((count,), -torch.inf).scatter_reduce(0, events, values, "amax")[events]


def _per_mm(detector: Detector) -> np.ndarray:
    return (1 / (NEAR * detector.cell * np.array([1, 1, detector.aspect]))).astype(np.float32)
