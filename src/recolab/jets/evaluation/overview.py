"""The events and their jets without the truth: mean values, and pictures of single events."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from typing_extensions import override

from recolab.jets.data.arrays import flatten_momenta
from recolab.jets.data.kinematics import (
    azimuth,
    mass,
    rapidity,
    transverse_momentum,
)
from recolab.jets.evaluation.figures import panels
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.models.clustering import Algorithm, Spectral
from recolab.jets.models.sample import Sample
from recolab.runs.reporting.scoreboard import Measure, with_error
from recolab.runs.results import Headline, Plot

JETS = Measure("jets", "jets an event")
PT = Measure("pt", "pT [GeV]")
MASS = Measure("mass", "mass [GeV]")
SIZE = Measure("constituents", "constituents")
LEAST_PARTICLES = 4  # for three eigenvectors after the first
SHOWN_EIGENVALUES = 30


@dataclass(frozen=True, kw_only=True)
class Overview(Study):
    """Describes each sample, and gives each algorithm's mean jet count, pT and mass.

    The mean number of constituents is given too. Only jets that pass the cuts count.
    """

    title = "Events and jets"

    @override
    def fill(self, section: Section) -> str:
        board, samples = section.board("jets"), section.samples
        lines = [section.source.origin, samples[0].cuts.describe_particles()]
        has_bosons = any("bosons" in sample.truth for sample in samples)
        for sample in samples:
            section.metrics[f"data/{sample.name}/events"] = len(sample)
            size = sample.mean(sample.counts).value
            section.metrics[f"data/{sample.name}/particles"] = size
            lines.append(
                f"{sample.name}: {len(sample):,} events of {size:.0f} particles on "
                f"average, and jets above {sample.cuts.min_jet_pt:g} GeV."
            )
            weights = sample.weights
            if np.ptp(weights):
                effective = weights.sum() ** 2 / (weights**2).sum()
                section.metrics[f"data/{sample.name}/effective_events"] = effective
                lines.append(
                    "Every score and histogram uses the events' weights, with which they are as "
                    f"precise as {effective:,.1f} unweighted events."
                )
            for name, algorithm in section.algorithms.items():
                jets, passing, counts = sample.scored_jets(algorithm)
                scores = {JETS: sample.mean(counts)}
                of_jets = {PT: jets.pt, MASS: mass(jets.momenta), SIZE: jets.sizes}
                for measure, values in of_jets.items():
                    scores[measure] = sample.mean(values[passing], jets.event[passing])
                board.add((sample.name, name), scores)
                if name == section.model_name and not has_bosons:  # whose peaks say more
                    count = with_error(scores[JETS].value, scores[JETS].error)
                    section.headlines.append(Headline(f"Jets an event, {sample.name}", count))
        caption = (
            "Means over the jets that pass the cuts and have two constituents or more. "
            "`tuned_plane` grows jets as the default does, but by distances in the plane."
        )
        section.show(board.table("jets", caption))
        return " ".join(lines)


@dataclass(frozen=True, kw_only=True)
class Display(Study):
    """Draws one event of each sample in rapidity and azimuth, and in a spectral model's eigenspace.

    The event is the one in which the model finds the most jets, among the first `events`.
    """

    title = "Single events"
    events: int | None = 5

    @override
    def fill(self, section: Section) -> str:
        for sample in section.samples:
            _, _, jet_counts = sample.scored_jets(section.model)
            can_be_drawn = sample.counts >= LEAST_PARTICLES
            if can_be_drawn.any():
                event = int(np.where(can_be_drawn, jet_counts, -1).argmax())
                _draw_last(sample.head(event + 1), section)
        if not section.exhibits:
            return f"Not drawn: none of the first events has {LEAST_PARTICLES} particles."
        return "A marker grows with its particle's pT."


def _draw_last(sample: Sample, section: Section) -> None:
    """Add the pictures of the sample's last event to `section`."""
    title, momenta = sample.events.name_event(-1), sample.momenta[-sample.counts[-1] :]
    partons, _ = flatten_momenta(sample.events.partons[-1:])
    colours = {name: _colours(sample, algorithm) for name, algorithm in section.drawn.items()}
    figure, all_axes = panels(len(colours))
    for axes, (name, colour) in zip(all_axes, colours.items(), strict=True):
        _scatter(axes, rapidity(momenta), azimuth(momenta), momenta, colour)
        axes.scatter(rapidity(partons), azimuth(partons), marker="+", s=70, color="black")
        reach = np.abs(rapidity(momenta)).max() + 0.3
        axes.set(title=name, xlabel="rapidity", ylabel="azimuth", xlim=(-reach, reach))
        axes.set_ylim(-np.pi - 0.2, np.pi + 0.2)
    caption = f"{title}. Grey particles are in no jet that passes the cuts; crosses are partons."
    section.show(Plot(f"event_{sample.name}", caption, figure))
    model = section.model
    if isinstance(model, Spectral):
        caption = f"The eigenspace of {title}, coloured by spectral jet."
        figure = _eigenspace(model, momenta, colours[section.model_name])
        section.show(Plot(f"eigenspace_{sample.name}", caption, figure))


def _colours(sample: Sample, algorithm: Algorithm) -> np.ndarray:
    """Colour the last event's particles by jet. C7 is grey, which is kept for those in no jet."""
    jets = sample.jets(algorithm)
    jet = jets.of_particle[-sample.counts[-1] :]
    palette = np.array([f"C{k}" for k in range(10) if k != 7])
    return np.where(sample.passing(jets)[jet], palette[(jet - jet.min()) % len(palette)], "0.75")


def _scatter(
    axes: Axes, x: np.ndarray, y: np.ndarray, momenta: np.ndarray, colours: np.ndarray
) -> None:
    sizes = 14 * np.sqrt(transverse_momentum(momenta))
    axes.scatter(x, y, s=sizes, c=list(colours), alpha=0.8, linewidths=0)


def _eigenspace(model: Spectral, momenta: np.ndarray, colours: np.ndarray) -> Figure:
    figure, (values, *planes) = panels(3)
    eigenvalues = model.spectrum(momenta).eigenvalues[:SHOWN_EIGENVALUES]
    values.plot(eigenvalues, "o", markersize=3)
    values.set(xlabel="mode", ylabel="eigenvalue of the Laplacian")
    points = model.embed(momenta)
    points = np.pad(points, [(0, 0), (0, max(4 - points.shape[1], 0))])
    for axes, first in zip(planes, (0, 2), strict=True):
        _scatter(axes, points[:, first], points[:, first + 1], momenta, colours)
        axes.set(xlabel=f"coordinate {first}", ylabel=f"coordinate {first + 1}")
    return figure
