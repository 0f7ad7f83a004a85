"""The track finder's networks: a U-Net for hits, and a classifier of pairs of hits.

A "hit" here is one of the merged hits that `peaks_of` gives.
"""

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

HIT_FEATURES = 10  # that `HitReader.prepare` computes
ANSWERS = 13  # columns of the head for `on_track`, `centre`, `axis` and `flight`
PAIR_GEOMETRY = 21  # numbers that describe how well one helix passes through a pair
TRAITS = 12  # numbers that a hit hands to the judge of pairs
COMPARED = 8  # traits that are alike along a track; the others carry the hit's confidence


class Hits(NamedTuple):
    """The network's predictions for each hit, as PyTorch tensors or values of an ONNX graph.

    Attributes:
        on_track: (hits, 1) the log-odds that the hit is on a track, and is not noise.
        centre: (hits, 3) the nearest point of the particle's path, in mm.
        axis: (hits, 6) the path's direction d as the products xx, yy, zz, xy, xz and yz of d dᵀ.
            These have no sign, since a piece of track shows its line far more plainly than which
            way the particle flew.
        flight: (hits, 3) the direction d with its sign. Its length, up to about 1, is the
            confidence in that sign.
        traits: (hits, TRAITS) learned numbers, which only `PairJudge` reads.
    """

    on_track: Matrix
    centre: Matrix
    axis: Matrix
    flight: Matrix
    traits: Matrix

    @classmethod
    def of(cls, out: Matrix, points: Matrix, detector: Detector) -> "Hits":
        """Split the output of `HitReader.head` into its parts, and scale each to its unit.

        Args:
            out: (hits, ANSWERS + TRAITS) the head's output.
            points: (hits, 4) the hits that were read, in mm.
            detector: The detector. The head predicts the shift from hit to path in units of its
                cell.
        """
        return cls(
            columns(out, 0, 1) * 3.0,
            columns(points, 0, 3) + columns(out, 1, 4) * (0.3 * detector.cell),
            join(columns(out, 4, 7) * 0.5 + 1 / 3, columns(out, 7, 10) * 0.5),
            columns(out, 10, 13),
            columns(out, ANSWERS, ANSWERS + TRAITS),
        )


def times_axis(axis: Sequence[Matrix], x: Matrix, y: Matrix, z: Matrix) -> list[Matrix]:
    """Multiply each hit's vector by its matrix d dᵀ, which leaves the part along the path.

    Args:
        axis: The six columns of `Hits.axis`.
        x: The vectors' x components, shaped like one of those columns.
        y: Their y components.
        z: Their z components.

    Returns:
        The x, y and z components of the products.
    """
    xx, yy, zz, xy, xz, yz = axis
    return [xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z]


class Step(nn.Module):
    """One level of the U-Net: the layers down to voxels of twice the size, and those back up.

    Args:
        finer: The channels at the finer scale.
        coarser: The channels at the coarser scale.
    """

    def __init__(self, finer: int, coarser: int) -> None:
        super().__init__()
        self.down = Convolution(finer, coarser, 2, stride=2)
        self.below, self.above = Convolution(coarser, coarser, 3), Convolution(finer, finer, 3)
        self.up = TransposedConvolution(coarser, finer, 2, stride=2)
        self.norms = nn.ModuleList(map(BatchNorm, (coarser, coarser, finer, finer)))

    def descend(self, x: SparseTensor) -> SparseTensor:
        """Take features at the finer scale to the coarser one."""
        first, second, *_ = self.norms
        x = self.down(x).normalise(first, None, True)
        return self.below(x).normalise(second, x, True)

    def ascend(self, x: SparseTensor, skipped: SparseTensor) -> SparseTensor:
        """Take the coarser features `x` back up, and add `skipped`, the input of `descend`."""
        *_, first, second = self.norms
        x = self.up(x, skipped).normalise(first, skipped, True)
        return self.above(x).normalise(second, x, True)


class HitReader(nn.Module):
    """A sparse U-Net that computes features for each hit, and a `head` that predicts from them.

    A hit's features are those of its voxel, followed by the hit's inputs from `prepare`, such as
    where in the voxel it lies. `TrackFinder` describes the arguments.

    Attributes:
        features: The number of features that `forward` gives for each hit.
        head: Layers that turn those features into what `Hits.of` takes.
    """

    def __init__(self, widths: Sequence[int], hidden: int, voxel: float) -> None:
        super().__init__()
        self.voxel = voxel
        self.stem = nn.Sequential(
            Convolution(HIT_FEATURES + 1, widths[0], 3), BatchNorm(widths[0]), ReLU()
        )
        self.steps = nn.ModuleList(itertools.starmap(Step, itertools.pairwise(widths)))
        self.features = widths[0] + HIT_FEATURES
        self.head = _perceptron(self.features, hidden, ANSWERS + TRAITS)

    def prepare(
        self, points: Matrix, events: Matrix, count: Any, detector: Detector
    ) -> tuple[Matrix, Matrix]:
        """Compute the network's inputs, in units that suit every detector.

        Args:
            points: (hits, 4) x, y, z in mm and charge.
            events: (hits,) each hit's event, counted from 0.
            count: The number of events.
            detector: The detector, which gives the units of length and of charge.

        Returns:
            Each hit's position in voxels, (hits, 3); and its inputs, (hits, HIT_FEATURES).
        """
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
        inputs: Matrix,
        events: Matrix,
        count: Any,
        engine: Callable[[Any], SparseTensor] = lambda x: x,
    ) -> Matrix:
        """Run the U-Net, without the head.

        Args:
            positions: (hits, 3) from `prepare`.
            inputs: (hits, HIT_FEATURES) from `prepare`.
            events: (hits,) each hit's event, counted from 0.
            count: The number of events.
            engine: Converts the voxels to the tensor of another engine, such as MinkowskiEngine.

        Returns:
            (hits, self.features) each hit's features.
        """
        summed = algebra.voxels(positions, inputs, events, count, "sum")
        hit_counts = columns(summed.features, HIT_FEATURES - 1, HIT_FEATURES)  # a sum of ones
        means = join(summed.features / hit_counts, algebra.log(hit_counts))
        scales = [self.stem(engine(replace(summed, features=means)))]  # type: ignore[type-var]
        steps: list[Any] = list(self.steps)
        for step in steps:
            scales.append(step.descend(scales[-1]))
        voxels = scales.pop()
        for step in reversed(steps):
            voxels = step.ascend(voxels, scales.pop())
        return join(voxels.at_points(), inputs)


class PairJudge(nn.Module):
    """Judges whether two hits are on one track, from how well one helix passes through both.

    Args:
        hidden: The units in each of its two hidden layers.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.layers = _perceptron(PAIR_GEOMETRY + TRAITS, hidden, 1)

    def forward(self, hits: Hits, first: Matrix, second: Matrix, detector: Detector) -> Matrix:
        """Compute the log-odds, of shape (pairs, 1), that the hits of each pair share a track.

        Args:
            hits: The network's predictions for each hit.
            first: (pairs,) the row in `hits` of each pair's hit at lower z.
            second: (pairs,) the row of the other hit.
            detector: The detector, whose cell is the unit of length.
        """
        states = join(hits.centre * (1 / detector.cell), hits.flight, hits.axis)
        one, other = (_End.of(rows(states, which)) for which in (first, second))
        dx, dy, dz = (to - start for start, to in zip(one.place, other.place, strict=True))
        length = root(dx * dx + dy * dy + dz * dz + 0.1)
        chord = _Chord(dx, dy, dz, length)
        direction = dx / length, dy / length, dz / length

        heading, of_one = _describe_end(one, direction)
        other_heading, of_other = _describe_end(other, direction)
        of_both = _misfit_to_helix(chord, heading, other_heading)
        curl = _curl(one.place, heading, other.place, other_heading)

        traits, other_traits = rows(hits.traits, first), rows(hits.traits, second)
        differences = columns(traits - other_traits, 0, COMPARED)
        sums = columns(traits + other_traits, COMPARED, TRAITS)
        features = join(*of_one, *of_other, *of_both, curl, differences * differences, sums)
        return through(self.layers, squash(features)) * 3.0


_Vector = Sequence[Matrix]  # x, y and z, each of shape (pairs, 1)


class _End(NamedTuple):
    """One hit of each pair, with its `centre` in cells as `place`. The rest is as in `Hits`."""

    place: _Vector
    flight: _Vector
    axis: Sequence[Matrix]

    @classmethod
    def of(cls, states: Matrix) -> "_End":
        """Split a (pairs, 12) matrix into its columns."""
        each = each_column(states, 12)
        return cls(each[:3], each[3:6], each[6:])


class _Chord(NamedTuple):
    """The step from the first hit of each pair to the second, in cells."""

    dx: Matrix
    dy: Matrix
    dz: Matrix
    length: Matrix


def _describe_end(end: _End, direction: _Vector) -> tuple[_Vector, list[Matrix]]:
    """Return the path's heading at one end, in the sense of the chord's `direction`, and features.

    Here and below, the factors bring every feature to a size of about 1.
    """
    x, y, _ = end.place
    u, v, w = times_axis(end.axis, *direction)  # the part of `direction` that is along the path
    alignment = root(u * u + v * v + w * w + 0.02)
    radius = root(x * x + y * y + 0.1)
    outward = (x * u + y * v) / radius
    flight_x, flight_y, flight_z = end.flight
    forward = flight_x * direction[0] + flight_y * direction[1] + flight_z * direction[2]
    heading = u / alignment, v / alignment, w / alignment
    return heading, [algebra.log(radius), outward * 2.0, forward, alignment * 3.0 - 2.0]


def _misfit_to_helix(chord: _Chord, heading: _Vector, other_heading: _Vector) -> list[Matrix]:
    """Return features that say how far two ends are from lying on one helix along z.

    On a helix, the sum of the two headings points along the chord, and their difference across it.
    """
    dx, dy, dz, length = chord
    pairs = list(zip(heading, other_heading, strict=True))
    sum_x, sum_y, sum_z = (before + after for before, after in pairs)
    turn_x, turn_y, turn_z = (after - before for before, after in pairs)
    sum_across = root(sum_x * sum_x + sum_y * sum_y + 0.003)
    ahead = (dx * sum_x + dy * sum_y) / sum_across  # the chord's part across z, along the sum

    # Each of these three is near 0 on a helix.
    sideways = (dx * sum_y - dy * sum_x) / sum_across
    too_high = dz * sum_across - sum_z * ahead
    turn_along_chord = dx * turn_x + dy * turn_y + dz * turn_z
    return [
        algebra.log(length),
        root(dx * dx + dy * dy),
        (dx * sum_x + dy * sum_y + dz * sum_z) / length,
        root(sideways * sideways) * 4.0,
        root(sideways * sideways) / length * 8.0,
        root(too_high * too_high) * 2.0,
        root(too_high * too_high) / length * 4.0,
        turn_along_chord * 2.0,
        turn_along_chord / length * 8.0,
        root(turn_x * turn_x + turn_y * turn_y) * 4.0,
        root(turn_z * turn_z) * 8.0,
        sum_z,
    ]


def _curl(place: _Vector, heading: _Vector, other_place: _Vector, other_heading: _Vector) -> Matrix:
    """Return a feature that is positive if the path curls back to the z axis, as tracks do.

    It is the turn about z between the two ends, times their angular momentum about that axis.
    """
    (x, y, _), (x2, y2, _) = place, other_place
    (u, v, _), (u2, v2, _) = heading, other_heading
    return (u * v2 - v * u2) * (x * v - y * u + x2 * v2 - y2 * u2)


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        Linear(inputs, hidden), ReLU(), Linear(hidden, hidden), ReLU(), Linear(hidden, outputs)
    )
