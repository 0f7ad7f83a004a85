"""A seed's geometry as a network works it out, and the network that scores each seed alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from typing_extensions import override

from recolab.tracking.data.seeds import ETA, INPUTS, POINTS, PT, QUALITY, VERTEX_Z
from recolab.tracking.models.networks import RowNetwork, perceptron

_FEATURES = 22
_TINY = 1e-2  # mm; keeps coincident points finite
# A curvature in 1/mm times this is 1/pT in 1/GeV at 2 T. It only sets where asinh turns
# logarithmic, so other fields need no change.
_PER_GEV = 1667.0
_TYPICAL_KINK = 3e-3  # rad


class SeedRanker(RowNetwork):
    """Scores each seed alone, from the 22 features of `measure`.

    These do not change under a rotation about the beam or a reflection along it.

    Args:
        hidden: The widths of the hidden layers.
    """

    def __init__(self, hidden: Sequence[int]) -> None:
        super().__init__(len(INPUTS), _FEATURES, perceptron([_FEATURES, *hidden], nn.SiLU))

    @override
    def derive(self, rows: Tensor) -> Tensor:
        return measure(rows)[0].t()


class Paths(NamedTuple):
    """The estimated trajectories of one event's seeds.

    Attributes:
        field: The magnetic field in tesla, one number for all the seeds.
        curvatures: (3, seeds), signed, as 1/pT in 1/GeV at 2 T. They are those of three circles
            through the beam line and two of the seed's points: bottom and top, bottom and middle,
            and middle and top.
        eta: (seeds,).
        z0: (seeds,), where each seed's path meets the beam line, in mm.
    """

    field: Tensor
    curvatures: Tensor
    eta: Tensor
    z0: Tensor


def measure(rows: Tensor) -> tuple[Tensor, Paths]:
    """Work out the radii, lengths, curvatures and kinks of seeds, from rows (seeds, 14 or more).

    Returns:
        The features that a network sees, (22, seeds), and where each seed points. The seeds run
        along the last axis, where each step works on whole vectors.
    """
    columns = rows.t().contiguous()
    points = columns[POINTS].reshape(3, 3, -1)
    eta = columns[ETA].abs().clamp(max=10.0)
    side = torch.where(columns[ETA] < 0, -1.0, 1.0)
    z = points[:, 2] * side
    bottom, middle, top = points[:, :2].unbind()
    radii = [_length(point) for point in (bottom, middle, top)]
    inner, outer, span = _length(middle - bottom), _length(top - middle), _length(top - bottom)

    # Through the beam line, the lever arm is longer than the seed's own and the pT sharper.
    own = _curvature(middle - bottom, top - middle, inner * outer * span)
    beam_outer = _curvature(middle, top, radii[1] * outer * radii[2])
    beam_span = _curvature(bottom, top, radii[0] * span * radii[2])
    beam_inner = _curvature(bottom, middle, radii[0] * inner * radii[1])
    charge = torch.where(beam_span < 0, -1.0, 1.0)

    # Scattering bends a real track in r-z by an angle that falls with its momentum.
    # A difference of arctangents would be mostly rounding, which differs between runtimes.
    first, second = torch.stack([inner, z[1] - z[0]]), torch.stack([outer, z[2] - z[1]])
    sine = _cross(first, second).abs() / (_length(first) * _length(second))
    kink = sine / _TYPICAL_KINK
    momentum = 0.5 * (eta.exp() + (-eta).exp()) / (beam_span.abs() + 0.05)
    z0 = z[0] - radii[0] * (z[2] - z[0]) / (inner + outer)

    pt = columns[PT].clamp(min=1e-2)
    positive = [pt, *radii, inner, outer]
    wide_ranging = [
        *(z / 100).unbind(),
        *(charge * curvature for curvature in (own, beam_outer, beam_span, beam_inner)),
        10 * (beam_outer - beam_inner).abs(),
        10 * (own - beam_span).abs(),
        kink,
        kink * momentum,
        columns[QUALITY],
    ]
    plain = [eta, columns[VERTEX_Z].abs(), z0, columns[QUALITY]]
    features = torch.cat(
        [
            torch.stack(positive).log(),
            _asinh(torch.stack(wide_ranging)),
            torch.stack(plain).clamp(-1e3, 1e3),
        ]
    )
    # ACTS's pT is the field over this curvature. The sums give the surest, slow seeds most weight.
    bends, slowness = own.abs().clamp(max=20.0).sum(), (1 / pt).sum()
    field = (2 * bends / (slowness + 1e-9)).clamp(min=1e-3)
    curvatures = torch.stack([beam_span, beam_inner, beam_outer])
    return features, Paths(field, curvatures, columns[ETA], z0 * side)


def _asinh(values: Tensor) -> Tensor:
    """Compute asinh several times as fast as PyTorch's and ONNX Runtime's own."""
    sizes = values.abs().clamp(max=1e18)
    return values.sign() * (sizes + (sizes * sizes + 1).sqrt()).log()


def _length(vectors: Tensor) -> Tensor:
    x, y = vectors[0], vectors[1]
    return (x * x + y * y).sqrt() + _TINY


def _curvature(side: Tensor, next_side: Tensor, product_of_sides: Tensor) -> Tensor:
    """Compute the signed curvature of the circle round a triangle, in the units of `Paths`."""
    return 2 * _PER_GEV * _cross(side, next_side) / product_of_sides


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[0] * second[1] - first[1] * second[0]
