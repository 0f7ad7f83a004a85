"""Event shapes of partons, particles and jets, in the frame in which they are given."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from typing_extensions import override

from recolab.jets.data.arrays import flatten_momenta, split_events
from recolab.jets.data.events import PARTIAL
from recolab.jets.evaluation.figures import add_legend, histograms, panels
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.reporting.scoreboard import Measure
from recolab.runs.results import Plot

SHAPES = ("thrust", "transverse_thrust", "sphericity", "spherocity", "aplanarity", "C", "D")
SEEDING_MOMENTA = 8
SIGNS = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=SEEDING_MOMENTA - 1)])
MEASURES = [Measure(name, name.replace("_", " ")) for name in SHAPES]
RANGES = {"thrust": (0.5, 1), "transverse_thrust": (2 / np.pi, 1), "aplanarity": (0, 0.25)}


@dataclass(frozen=True, kw_only=True)
class Shapes(Study):
    """Compares the event shapes that are computed from jets with those of particles and partons."""

    title = "Event shapes"
    events: int | None = 500

    @override
    def skip_reason(self, source: JetSource) -> str:
        """Return a reason to skip if the events hold only their jets' constituents, else ""."""
        return "" if source.whole else f"here: shapes are of whole events, and {PARTIAL}"

    @override
    def fill(self, section: Section) -> str:
        keys, plots = ("sample", "made of"), []
        means, gaps = section.board("shapes", keys), section.board("shape_gaps", keys)
        for sample in section.samples:
            values = {}
            for name, algorithm in section.drawn.items():
                jets, passing, counts = sample.scored_jets(algorithm)
                values[f"{name} jets"] = _shapes(jets.momenta[passing], counts)
            values |= _before_clustering(sample)
            reference = "partons" if "partons" in sample.truth else "particles"
            for name, frame in values.items():
                means.add((sample.name, name), _means(sample, frame))
                if name != reference:
                    gaps.add((sample.name, name), _means(sample, (frame - values[reference]).abs()))
            figure = _draw(sample, values)
            plots.append(Plot(f"shapes_{sample.name}", f"Event shapes: {sample.name}.", figure))

        caption = "The mean distance from the event's partons, or without partons its particles."
        section.show(
            means.table("shapes", "Mean values."), gaps.table("shape_gaps", caption), *plots
        )
        return (
            f"In the laboratory frame, on the first {len(section.samples[0]):,} events of each "
            "sample. Partons pass the particles' cuts. An event counts if it has two objects or "
            "more."
        )


def event_shapes(momenta: np.ndarray) -> dict[str, float]:
    """Compute each of `SHAPES` for one event.

    Args:
        momenta: A row for each particle or jet, which starts with px, py and pz.

    Returns:
        The values by name. All are NaN if fewer than two rows have any pT.
    """
    vectors = momenta[momenta[:, :3].any(axis=1), :3]
    transverse = vectors[vectors[:, :2].any(axis=1), :2]
    if len(transverse) < 2:
        return dict.fromkeys(SHAPES, np.nan)
    small, middle, _ = _tensor_eigenvalues(vectors, power=2)
    a, b, c = _tensor_eigenvalues(vectors, power=1)
    return {
        "thrust": thrust(vectors),
        "transverse_thrust": thrust(transverse),
        "sphericity": 1.5 * (small + middle),
        "spherocity": spherocity(transverse),
        "aplanarity": 1.5 * small,
        "C": 3 * (a * b + b * c + c * a),
        "D": 27 * a * b * c,
    }


def thrust(vectors: np.ndarray) -> float:
    """Compute the thrust of momenta, (rows, 3), or the transverse thrust of (rows, 2).

    That is the greatest sum of |p . n| over unit vectors n, as a share of the sum of |p|. The
    search climbs from every way to divide the eight hardest into hemispheres. It is exact for up to
    eight vectors, and with more it can end on a slightly lower maximum.
    """
    lengths = np.linalg.norm(vectors, axis=1)
    hardest = vectors[np.argsort(-lengths)[:SEEDING_MOMENTA]]
    axes = SIGNS[:, -len(hardest) :][: 2 ** len(hardest)] @ hardest
    reached = np.zeros(len(axes))
    while True:
        axes = np.copysign(1, axes @ vectors.T) @ vectors
        before, reached = reached, np.linalg.norm(axes, axis=1)
        if (reached <= before * (1 + 1e-12)).all():
            return float(reached.max() / lengths.sum())


def spherocity(transverse: np.ndarray) -> float:
    """Compute the transverse spherocity, from 0 to 1, of rows of px and py that are not zero.

    That is (pi / 2 * min(sum |pT x n|) / sum |pT|)^2, with the minimum over unit vectors n.
    """
    lengths = np.linalg.norm(transverse, axis=1)
    # The sum is concave between the vectors' own directions, so its least lies along one of them.
    normals = transverse[:, ::-1] * [1, -1] / lengths[:, None]
    least = np.abs(normals @ transverse.T).sum(axis=1).min()
    return float((np.pi / 2 * least / lengths.sum()) ** 2)


def _tensor_eigenvalues(vectors: np.ndarray, power: int) -> np.ndarray:
    """Return the eigenvalues of the sum of |p|^(power - 2) p p^T, rising and scaled to add to 1."""
    tensor = (vectors.T * np.linalg.norm(vectors, axis=1) ** (power - 2.0)) @ vectors
    return np.maximum(np.linalg.eigvalsh(tensor / tensor.trace()), 0)


def _before_clustering(sample: Sample) -> dict[str, pd.DataFrame]:
    values = {"particles": _shapes(sample.momenta, sample.counts)}
    if "partons" in sample.truth:
        values["partons"] = _shapes(*flatten_momenta(sample.cuts.accepted(sample.events.partons)))
    return values


def _shapes(momenta: np.ndarray, counts: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame([event_shapes(event) for event in split_events(momenta, counts)])


def _means(sample: Sample, frame: pd.DataFrame) -> dict[Measure, Estimate]:
    return {measure: sample.mean(frame[measure.name].to_numpy()) for measure in MEASURES}


def _draw(sample: Sample, values: dict[str, pd.DataFrame]) -> Figure:
    figure, all_axes = panels(len(MEASURES), columns=4)
    for axes, measure in zip(all_axes, MEASURES, strict=True):
        least, most = RANGES.get(measure.name, (0, 1))
        series = {
            name: (frame[measure.name].to_numpy().clip(least, most), sample.weights)
            for name, frame in values.items()
        }
        histograms(axes, series, np.linspace(least, most, 16))
        axes.set(xlabel=measure.heading, ylabel="events")
    return add_legend(figure)
