"""Pictures of single events: their jets in rapidity and azimuth, and their eigenspace."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recolab.jets.arrays import flatten_momenta
from recolab.jets.baselines import SPECTRAL, Algorithm, Rivals
from recolab.jets.data.sample import Sample
from recolab.jets.data.source import JetData
from recolab.jets.evaluators.panels import panels
from recolab.jets.kinematics import azimuth, rapidity, transverse_momentum
from recolab.jets.spectral import Definition
from recolab.runs.results import Plot, Results, Table

CANDIDATES = 5
LEAST_PARTICLES = 4  # for three eigenvectors after the first
SHOWN_EIGENVALUES = 30


def display(model: Definition, data: JetData, rivals: Rivals) -> Results | None:
    """Of the event with the most spectral jets among each sample's first few."""
    algorithms = rivals.with_model(model)
    exhibits: list[Table | Plot] = []
    for whole in data.samples:
        event = _busiest(whole.head(CANDIDATES), model)
        if whole.counts[event] < LEAST_PARTICLES:
            continue
        sample, title = whole.head(event + 1), whole.events.name_event(event)
        momenta = sample.momenta[-sample.counts[event] :]
        partons, _ = flatten_momenta(sample.events.partons[event:])
        colours = {name: _colours(sample, algorithms[name]) for name in rivals.drawn()}

        figure, all_axes = panels(len(colours))
        for axes, (name, colour) in zip(all_axes, colours.items(), strict=True):
            _scatter(axes, rapidity(momenta), azimuth(momenta), momenta, colour)
            axes.scatter(rapidity(partons), azimuth(partons), marker="+", s=70, color="black")
            reach = np.abs(rapidity(momenta)).max() + 0.3
            axes.set(title=name, xlabel="rapidity", ylabel="azimuth", xlim=(-reach, reach))
            axes.set_ylim(-np.pi - 0.2, np.pi + 0.2)
        caption = (
            f"{title}. Grey particles are in no jet that passes the cuts; crosses are partons."
        )
        exhibits.append(Plot(f"event_{sample.name}", caption, figure))
        caption = f"The eigenspace of {title}, coloured by spectral jet."
        figure = _eigenspace(model, momenta, colours[SPECTRAL])
        exhibits.append(Plot(f"eigenspace_{sample.name}", caption, figure))
    summary = "A marker grows with its particle's pT."
    return Results("Single events", summary, exhibits=exhibits) if exhibits else None


def _busiest(sample: Sample, model: Definition) -> int:
    jets = sample.jets(model)
    found = np.bincount(jets.event[sample.cuts.passing(jets)], minlength=len(sample))
    return int(np.where(sample.counts >= LEAST_PARTICLES, found, -1).argmax())


def _colours(sample: Sample, algorithm: Algorithm) -> np.ndarray:
    """Of the last event's particles. C7 is left out, being grey."""
    jets = sample.jets(algorithm)
    jet = jets.of_particle[-sample.counts[-1] :]
    palette = np.array([f"C{k}" for k in range(10) if k != 7])
    return np.where(
        sample.cuts.passing(jets)[jet], palette[(jet - jet.min()) % len(palette)], "0.75"
    )


def _scatter(
    axes: Axes, x: np.ndarray, y: np.ndarray, momenta: np.ndarray, colours: np.ndarray
) -> None:
    sizes = 14 * np.sqrt(transverse_momentum(momenta))
    axes.scatter(x, y, s=sizes, c=list(colours), alpha=0.8, linewidths=0)


def _eigenspace(model: Definition, momenta: np.ndarray, colours: np.ndarray) -> Figure:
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
