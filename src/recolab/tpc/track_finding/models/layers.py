"""The learned parts of the track finder: a U-Net that reads hits, and a judge of pairs of them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from recolab.sparse import (
    BatchNorm,
    Convolution,
    Linear,
    ReLU,
    SparseTensor,
    TransposedConvolution,
    algebra,
)
from recolab.sparse.algebra import (
    Matrix,
    columns,
    each_column,
    join,
    root,
    rows,
    squash,
    through,
)
from recolab.tpc.data.detector import Detector

HIT_FEATURES = 10
TRAITS = 12  # numbers that a hit hands to the judge of pairs
COMPARED = 8  # of them, which are alike along a track; the others tell how sure the hit is


class Hits(NamedTuple):
    """A row a hit."""

    on_track: Matrix  # (hits, 1): log-odds against noise
    centre: Matrix  # (hits, 3): the nearest point of the particle's path, mm
    # The path's direction d as d dᵀ, which has no sign: a stretch shows its line far more plainly
    # than which way the particle flew.
    axis: Matrix  # (hits, 6): xx, yy, zz, xy, xz, yz
    flight: Matrix  # (hits, 3): d with its sign; the shorter, the less sure
    traits: Matrix  # (hits, TRAITS)

    @classmethod
    def of(cls, out: Matrix, points: Matrix, detector: Detector) -> "Hits":
        return cls(
            columns(out, 0, 1) * 3.0,
            columns(points, 0, 3) + columns(out, 1, 4) * (0.3 * detector.cell),
            join(columns(out, 4, 7) * 0.5 + 1 / 3, columns(out, 7, 10) * 0.5),
            columns(out, 10, 13),
            columns(out, 13, 13 + TRAITS),
        )


def times_axis(axis: Sequence[Matrix], x: Matrix, y: Matrix, z: Matrix) -> list[Matrix]:
    """The part of a vector that lies along the path, by columns."""
    xx, yy, zz, xy, xz, yz = axis
    return [xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z]


class Step(nn.Module):
    """Down to the next scale, and back."""

    def __init__(self, finer: int, coarser: int) -> None:
        super().__init__()
        self.down = Convolution(finer, coarser, 2, stride=2)
        self.below, self.above = Convolution(coarser, coarser, 3), Convolution(finer, finer, 3)
        self.up = TransposedConvolution(coarser, finer, 2, stride=2)
        self.norms = nn.ModuleList(map(BatchNorm, (coarser, coarser, finer, finer)))

    def descend(self, x: SparseTensor) -> SparseTensor:
        first, second, *_ = self.norms
        x = self.down(x).normalise(first, None, True)
        return self.below(x).normalise(second, x, True)

    def ascend(self, x: SparseTensor, skipped: SparseTensor) -> SparseTensor:
        *_, first, second = self.norms
        x = self.up(x, skipped).normalise(first, skipped, True)
        return self.above(x).normalise(second, x, True)


class HitReader(nn.Module):
    """A hit's answer comes from its voxel's features and from where in that voxel it lies."""

    def __init__(self, widths: Sequence[int], hidden: int, voxel: float) -> None:
        super().__init__()
        self.voxel = voxel
        self.stem = nn.Sequential(
            Convolution(HIT_FEATURES + 1, widths[0], 3), BatchNorm(widths[0]), ReLU()
        )
        self.steps = nn.ModuleList(itertools.starmap(Step, itertools.pairwise(widths)))
        self.features = widths[0] + HIT_FEATURES
        self.head = _perceptron(self.features, hidden, 13 + TRAITS)

    def prepare(
        self, points: Matrix, events: Matrix, count: Any, detector: Detector
    ) -> tuple[Matrix, Matrix]:
        """Each hit's place in voxels and its features, in units that suit every detector."""
        per_mm = 1 / (self.voxel * detector.cell * np.array([1, 1, detector.aspect]))
        positions, within = algebra.on_grid(columns(points, 0, 3), per_mm)
        x, y, _, charge = each_column(points, 4)
        radius = root(x * x + y * y + 1.0)
        charge = algebra.log(algebra.positive(charge) * (1 / detector.typical_charge) + 0.03)
        one = charge * 0.0 + 1.0
        return positions, join(
            within,
            x / radius,
            y / radius,
            algebra.log(radius * (1 / detector.cell) + 0.5) - 1.5,
            charge,
            charge - algebra.event_mean(charge, events, count),  # which no gain changes
            one * float(detector.beam_width is None),
            one,
        )

    def forward(
        self,
        positions: Matrix,
        own: Matrix,
        events: Matrix,
        count: Any,
        engine: Callable[[Any], SparseTensor] = lambda x: x,
    ) -> Matrix:
        """Each hit's features, which `head` turns into what `Hits.of` takes."""
        summed = algebra.summed_voxels(positions, own, events, count)
        hits = columns(summed.features, HIT_FEATURES - 1, HIT_FEATURES)
        means = join(summed.features / hits, algebra.log(hits))
        scales = [self.stem(engine(replace(summed, features=means)))]  # type: ignore[type-var]
        steps: list[Any] = list(self.steps)
        for step in steps:
            scales.append(step.descend(scales[-1]))
        voxels = scales.pop()
        for step in reversed(steps):
            voxels = step.ascend(voxels, scales.pop())
        return join(voxels.at_points(), own)


class PairJudge(nn.Module):
    """The log-odds that two hits are on one track, from how well one helix passes through both."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.layers = _perceptron(21 + TRAITS, hidden, 1)

    def forward(self, hits: Hits, first: Matrix, second: Matrix, detector: Detector) -> Matrix:
        """(pairs, 1). The `first` of a pair is the one at lower z."""
        states = join(hits.centre * (1 / detector.cell), hits.flight, hits.axis)
        ends = [each_column(rows(states, which), 12) for which in (first, second)]
        (x, y, z, *_), (x2, y2, z2, *_) = ends
        dx, dy, dz = x2 - x, y2 - y, z2 - z  # the chord
        length = root(dx * dx + dy * dy + dz * dz + 0.1)
        chord, headings, geometry = [d / length for d in (dx, dy, dz)], [], []
        for px, py, _, fx, fy, fz, *axis in ends:
            u, v, w = times_axis(axis, *chord)
            norm, radius = root(u * u + v * v + w * w + 0.02), root(px * px + py * py + 0.1)
            headings.append([u / norm, v / norm, w / norm])  # along the chord, not against it
            outward, flight = (
                (px * u + py * v) / radius,
                fx * chord[0] + fy * chord[1] + fz * chord[2],
            )
            geometry += [algebra.log(radius), outward * 2.0, flight, norm * 3.0 - 2.0]
        (u, v, w), (u2, v2, w2) = headings
        mx, my, mz = u + u2, v + v2, w + w2  # on a helix, the mean direction is along the chord
        tx, ty, tz = u2 - u, v2 - v, w2 - w  # and the turn is across it
        across, level = root(dx * dx + dy * dy), root(mx * mx + my * my + 0.003)
        ahead, aside = (dx * mx + dy * my) / level, (dx * my - dy * mx) / level
        rise, bend = dz * level - mz * ahead, dx * tx + dy * ty + dz * tz
        geometry += [
            algebra.log(length),
            across,
            (dx * mx + dy * my + dz * mz) / length,
            root(aside * aside) * 4.0,
            root(aside * aside) / length * 8.0,
            root(rise * rise) * 2.0,
            root(rise * rise) / length * 4.0,
            bend * 2.0,
            bend / length * 8.0,
            root(tx * tx + ty * ty) * 4.0,
            root(tz * tz) * 8.0,
            mz,
            (u * v2 - v * u2) * (x * v - y * u + x2 * v2 - y2 * u2),  # tracks curl back to the axis
        ]
        one, other = rows(hits.traits, first), rows(hits.traits, second)
        unlike, both = columns(one - other, 0, COMPARED), columns(one + other, COMPARED, TRAITS)
        return through(self.layers, squash(join(*geometry, unlike * unlike, both))) * 3.0


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        Linear(inputs, hidden), ReLU(), Linear(hidden, hidden), ReLU(), Linear(hidden, outputs)
    )
