"""The three kinds of preprocessing, from raw hits to a sparse tensor, in PyTorch and in ONNX.

Voxels are found in float64. Pad centres can lie exactly on a voxel's edge, where the rounding of
float32 would decide.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, get_args

import numpy as np

from recolab.errors import InputError
from recolab.settings import check_choice
from recolab.sparse import SparseTensor, algebra
from recolab.sparse.algebra import Count, Matrix, Vector, asinh, columns, constant, join
from recolab.tpc.data.detector import Detector
from recolab.tpc.models.anchors import Anchor, from_anchor


class Inputs(Protocol):
    """A kind of preprocessing."""

    @property
    def channels(self) -> int:
        """The number of features that it gives each voxel."""

    @property
    def voxel(self) -> float:
        """The size of a voxel: in mm for `PaperInputs`, and otherwise in the detector's cells."""

    def __call__(
        self, points: Matrix, events: Vector, count: Count, detector: Detector, fitting: bool
    ) -> SparseTensor:
        """Put hits into voxels. The hits are PyTorch tensors, or the values of an ONNX graph.

        Args:
            points: (hits, 4): x, y, z in mm and charge.
            events: (hits,): the index of each hit's event in the batch.
            count: The number of events.
            detector: Gives the units of length and charge.
            fitting: True in training and in its validation. Only `PaperInputs` uses it.
        """


@dataclass(frozen=True)
class PaperInputs:
    """The preprocessing of arXiv:2511.11221: each voxel keeps its first hit's x, y, z and charge.

    Events are not centred in x and y. The detector's `paper_scale` brings them into the ranges of
    GADGET II, and the features are not scaled further.

    Attributes:
        voxel: The size of a voxel, in mm after `paper_scale` is applied.
        always_from_lowest_z: With True or None, a voxel's z index is counted from its event's
            lowest z. With False that holds only while `fitting`, as in the paper's code. The z
            among the features is never shifted.
    """

    voxel: float
    always_from_lowest_z: bool | None = None
    channels: ClassVar[int] = 4

    def __call__(
        self, points: Matrix, events: Vector, count: Count, detector: Detector, fitting: bool
    ) -> SparseTensor:
        """Put hits into voxels, as `Inputs` describes."""
        scale = np.array(detector.paper_scale, float)
        precise = algebra.to_float64(points)
        scaled = precise * constant(scale, like=precise)
        positions = columns(scaled, 0, 3)
        if fitting or self.always_from_lowest_z is not False:
            lowest_z = -algebra.event_max(-columns(points, 2, 3), events, count)
            along_z = constant(scale[:3] * [0, 0, 1], like=precise)
            positions = positions - algebra.to_float64(lowest_z) * along_z
        # Not a single number, by whose rounded inverse CUDA would multiply.
        voxel = constant(np.full(3, self.voxel, float), like=precise)
        features = algebra.to_type_of(scaled, points)
        return algebra.voxels(positions / voxel, features, events, count, "first")


@dataclass(frozen=True)
class CentredInputs:
    """Preprocessing that gives each voxel its hits' mean offset from the anchor, and mean charge.

    The anchor is one hit of the event; see `anchors`. Offsets are scaled by `Detector.cell` and
    compressed by asinh, and charge is in units of `Detector.typical_charge`. The anchor is on the
    track, whereas a mean or a minimum would follow stray hits. It also lands in a voxel that the
    last convolution of ResNet14 reads, whose stride of 3 leaves a third of each axis unread.

    Attributes:
        voxel: The size of a voxel, in the detector's cells.
        log_charge: Whether the charge is compressed by asinh.
        anchor: The hit from which positions are counted.
    """

    voxel: float
    log_charge: bool
    anchor: Anchor = "strongest"
    channels: ClassVar[int] = 4
    ORIGIN: ClassVar[float] = 21.5  # voxels; a third of the way across a cell of any stride to 64
    REACH: ClassVar[float] = 8.0  # cells; features saturate beyond, so stray hits cannot dominate

    def __call__(
        self, points: Matrix, events: Vector, count: Count, detector: Detector, fitting: bool
    ) -> SparseTensor:
        """Put hits into voxels, as `Inputs` describes."""
        offsets = from_anchor(points, events, count, self.anchor, detector)
        charge = columns(points, 3, 4) * (1 / detector.typical_charge)
        features = join(
            asinh(offsets * (1 / (detector.cell * self.REACH))),
            asinh(charge) if self.log_charge else charge,
        )
        per_mm = np.float64(1 / (detector.cell * self.voxel))
        positions = algebra.to_float64(offsets) * per_mm + np.float64(self.ORIGIN)
        return algebra.voxels(positions, features, events, count, "mean")


@dataclass(frozen=True)
class LocalInputs:
    """Preprocessing that gives each voxel 1 + log(number of hits), and some means over those hits.

    The means are of the place within the voxel (3), the offset from the anchor (3), the place on
    the pad plane (2, if wanted), the charge compressed by asinh (1), and that value minus its mean
    over the event, which hardly depends on the gain (1).

    Attributes:
        voxel: The size of a voxel, in the detector's cells. Along z, a cell is longer by the
            detector's `aspect`.
        anchor: The hit from which positions are counted.
        pad_plane: Whether the features hold the place on the pad plane, which locates a hit
            relative to the beam. Without it, they do not depend on where an event lies.
    """

    voxel: float
    anchor: Anchor = "strongest"
    pad_plane: bool = True
    ORIGIN: ClassVar[float] = 5.5  # voxels; mid-voxel, so that square pads never lie on an edge
    REACH: ClassVar[float] = 8.0  # voxels; offsets are compressed beyond

    @property
    def channels(self) -> int:
        """The number of features that it gives each voxel."""
        return 11 if self.pad_plane else 9

    def __call__(
        self, points: Matrix, events: Vector, count: Count, detector: Detector, fitting: bool
    ) -> SparseTensor:
        """Put hits into voxels, as `Inputs` describes."""
        per_mm = 1 / (self.voxel * detector.cell * np.array([1, 1, detector.aspect]))
        in_mm = algebra.to_float64(from_anchor(points, events, count, self.anchor, detector))
        offsets = in_mm * constant(per_mm, like=in_mm)
        positions = offsets + np.float64(self.ORIGIN)
        within_voxel = (positions - algebra.floor(positions)) * np.float64(2) - np.float64(1)
        charge = asinh(columns(points, 3, 4) * (10 / detector.typical_charge))
        on_plane = [asinh(columns(points, 0, 2) * (3 / detector.radius))] if self.pad_plane else []
        features = join(
            algebra.ones_column(points),
            algebra.to_type_of(within_voxel, points),
            asinh(algebra.to_type_of(offsets, points) * (1 / self.REACH)),
            *on_plane,
            charge - 3.0,
            charge - algebra.event_mean(charge, events, count),
        )
        summed: Any = algebra.voxels(positions, features, events, count, "sum")
        hits, totals = columns(summed.features, 0, 1), columns(summed.features, 1, self.channels)
        return replace(summed, features=join(algebra.log(hits) + 1.0, totals / hits))


INPUTS: dict[str, type[PaperInputs | CentredInputs | LocalInputs]] = {
    "paper": PaperInputs,
    "centred": CentredInputs,
    "local": LocalInputs,
}


def build_inputs(kind: str, **settings: Any) -> Inputs:
    """Build the preprocessing that `model.inputs` describes.

    Args:
        kind: "paper", "centred" or "local".
        **settings: The attributes of that kind's class.

    Raises:
        InputError: The kind or the anchor is unknown, or the voxel is not positive.
    """
    if kind not in INPUTS:
        raise InputError(f"model.inputs.kind is one of {', '.join(INPUTS)}, not '{kind}'.")
    if not settings["voxel"] > 0:
        raise InputError(f"model.inputs.voxel must be positive, not {settings['voxel']}.")
    check_choice("model.inputs.anchor", settings.get("anchor", "central"), get_args(Anchor))
    return INPUTS[kind](**settings)
