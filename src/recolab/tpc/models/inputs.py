"""From raw hits to a sparse tensor. Each way is written for PyTorch and, beside it, for ONNX.

Voxels are found in float64 on both sides. Pad centres can lie exactly on a voxel's edge, where
float32 rounding would decide.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np
import torch

from recolab.sparse import TorchTensor, voxelize
from recolab.sparse.onnx import engine as onnx_engine
from recolab.sparse.onnx.engine import OnnxTensor, reduce_groups
from recolab.sparse.onnx.graph import DOUBLE, FLOAT, Value
from recolab.tpc.data.detector import Detector
from recolab.tpc.models.anchors import Anchor, event_max, from_anchor, from_anchor_onnx


class Inputs(Protocol):
    """`points` is (hits, 4) and `events` gives each hit's event, of `count`.

    `fitting` is true in training and in its validation.
    """

    channels: ClassVar[int]

    @property
    def voxel(self) -> float: ...

    def __call__(
        self,
        points: torch.Tensor,
        events: torch.Tensor,
        count: int,
        detector: Detector,
        fitting: bool,
    ) -> TorchTensor: ...

    def write_onnx(
        self, points: Value, events: Value, count: Value, detector: Detector
    ) -> OnnxTensor: ...


@dataclass(frozen=True)
class PaperInputs:
    """The paper's: hits where they lie, in GADGET II's ranges, with unscaled features."""

    voxel: float  # mm
    # Voxels start at each event's lowest z. False does so only while fitting, as the paper's code.
    always_from_lowest_z: bool | None = None
    channels: ClassVar[int] = 4

    def __call__(
        self,
        points: torch.Tensor,
        events: torch.Tensor,
        count: int,
        detector: Detector,
        fitting: bool,
    ) -> TorchTensor:
        scaled = points.double() * torch.tensor(detector.paper_scale, dtype=torch.float64).to(
            points.device
        )
        positions = scaled[:, :3].clone()
        if fitting or self.always_from_lowest_z is not False:
            positions[:, 2] += event_max(-positions[:, 2], events, count)
        voxel = positions.new_full((3,), self.voxel)  # CUDA would multiply by a scalar's inverse
        return voxelize(positions / voxel, scaled.to(points.dtype), events, count)

    def write_onnx(
        self, points: Value, events: Value, count: Value, detector: Detector
    ) -> OnnxTensor:
        scaled = points.to(DOUBLE) * np.array(detector.paper_scale, float)
        positions = scaled.columns([0, 1, 2])
        if self.always_from_lowest_z is not False:
            depth = reduce_groups(points.columns([2]) * -1.0, events, count, "max")[events]
            positions += depth.to(DOUBLE) * np.array([0, 0, detector.paper_scale[2]], float)
        positions /= np.full(3, self.voxel, float)
        return onnx_engine.voxelize(positions, scaled.to(FLOAT), events, count)


@dataclass(frozen=True)
class CentredInputs:
    """Hits about an `anchor` with much charge, in the detector's own units.

    That hit is on the track, where a mean or a minimum follows stray hits. It also lands in a voxel
    that ResNet14's last, stride-3 convolution reads; a third of each axis is not read.
    """

    voxel: float  # in the detector's cells
    log_charge: bool
    anchor: Anchor = "strongest"
    channels: ClassVar[int] = 4
    ORIGIN: ClassVar[float] = 21.5  # voxels; a third of the way across a cell of any stride to 64
    REACH: ClassVar[float] = 8.0  # cells; features saturate beyond, so stray hits cannot dominate

    def __call__(
        self,
        points: torch.Tensor,
        events: torch.Tensor,
        count: int,
        detector: Detector,
        fitting: bool,
    ) -> TorchTensor:
        offsets = from_anchor(points, events, count, self.anchor, detector)
        charge = points[:, 3:] * (1 / detector.typical_charge)
        features = torch.cat(
            [
                torch.asinh(offsets * (1 / (detector.cell * self.REACH))),
                torch.asinh(charge) if self.log_charge else charge,
            ],
            dim=1,
        )
        positions = offsets.double() * (1 / (detector.cell * self.voxel)) + self.ORIGIN
        return voxelize(positions, features, events, count, merge="mean")

    def write_onnx(
        self, points: Value, events: Value, count: Value, detector: Detector
    ) -> OnnxTensor:
        graph = points.graph
        offsets = from_anchor_onnx(points, events, count, self.anchor, detector)
        charge = points.columns([3]) * (1 / detector.typical_charge)
        features = graph.op(
            "Concat",
            graph.op("Asinh", offsets * (1 / (detector.cell * self.REACH))),
            graph.op("Asinh", charge) if self.log_charge else charge,
            axis=1,
        )
        per_mm = np.float64(1 / (detector.cell * self.voxel))
        positions = offsets.to(DOUBLE) * per_mm + np.float64(self.ORIGIN)
        return onnx_engine.voxelize(positions, features, events, count, merge="mean")


@dataclass(frozen=True)
class LocalInputs:
    """For each voxel: how many hits it has, where in it they lie, and their charge.

    Charge is also given against the event's mean, which no gain changes. The place on the pad plane
    tells where the beam is; the distance from the `anchor` hit, where the event is.
    """

    voxel: float  # in the detector's cells
    anchor: Anchor = "strongest"
    channels: ClassVar[int] = 11
    ORIGIN: ClassVar[float] = 5.5  # voxels; mid-voxel, so that square pads never lie on an edge
    REACH: ClassVar[float] = 8.0  # voxels

    def __call__(
        self,
        points: torch.Tensor,
        events: torch.Tensor,
        count: int,
        detector: Detector,
        fitting: bool,
    ) -> TorchTensor:
        per_mm = torch.from_numpy(self._per_mm(detector)).to(points.device)
        offsets = from_anchor(points, events, count, self.anchor, detector).double() * per_mm
        positions = offsets + self.ORIGIN
        charge = torch.asinh(points[:, 3] * (10 / detector.typical_charge))
        mean = charge.new_zeros(count).scatter_reduce(0, events, charge, "mean", include_self=False)
        features = torch.column_stack(
            [
                torch.ones_like(charge),
                (2 * (positions - positions.floor()) - 1).to(points.dtype),
                torch.asinh(offsets.to(points.dtype) * (1 / self.REACH)),
                torch.asinh(points[:, :2] * (3 / detector.radius)),
                charge - 3,
                charge - mean[events],
            ]
        )
        x = voxelize(positions, features, events, count, merge="sum")
        hits, totals = x.features[:, :1], x.features[:, 1:]
        return replace(x, features=torch.cat([hits.log() + 1, totals / hits], dim=1))

    def write_onnx(
        self, points: Value, events: Value, count: Value, detector: Detector
    ) -> OnnxTensor:
        graph = points.graph
        offsets = from_anchor_onnx(points, events, count, self.anchor, detector).to(
            DOUBLE
        ) * self._per_mm(detector)
        positions = offsets + np.float64(self.ORIGIN)
        charge = graph.op("Asinh", points.columns([3]) * (10 / detector.typical_charge))
        features = graph.op(
            "Concat",
            graph.full([points.length(), [1]], 1.0),
            (positions - graph.op("Floor", positions)).to(FLOAT) * 2.0 - 1.0,
            graph.op("Asinh", offsets.to(FLOAT) * (1 / self.REACH)),
            graph.op("Asinh", points.columns([0, 1]) * (3 / detector.radius)),
            charge - 3.0,
            charge - reduce_groups(charge, events, count, "mean")[events],
            axis=1,
        )
        x = onnx_engine.voxelize(positions, features, events, count, merge="sum")
        hits, totals = x.features.columns([0]), x.features.columns(np.arange(1, self.channels))
        joined = graph.op("Concat", graph.op("Log", hits) + 1.0, totals / hits, axis=1)
        return replace(x, features=joined)

    def _per_mm(self, detector: Detector) -> np.ndarray:
        return 1 / (self.voxel * detector.cell * np.array([1, 1, detector.aspect]))


INPUTS: dict[str, type[PaperInputs | CentredInputs | LocalInputs]] = {
    "paper": PaperInputs,
    "centred": CentredInputs,
    "local": LocalInputs,
}
