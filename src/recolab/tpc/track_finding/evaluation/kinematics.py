"""The figures of tracks that were fitted with a set-up: particles, kinematics and spectra."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.runs.colours import class_colours
from recolab.runs.reporting.figures import new_figure
from recolab.runs.results import Plot, Table, literal
from recolab.tpc.data.events import UNKNOWN
from recolab.tpc.evaluation.spectra import find_peaks
from recolab.tpc.track_finding.data.setup import Setup

MOST_DOTS = 20_000  # of each particle, in a scatter plot
WIDEST_PEAK = 0.6  # its sigma in MeV; anything wider is a continuum


def physics_exhibits(tracks: pd.DataFrame, depth: float, setup: Setup) -> list[Plot | Table]:
    """Make the report's figures and table for a table like `FoundTracks.tracks`.

    Args:
        tracks: With the columns of a set-up.
        depth: The usual distance in mm from the beam's entrance to a vertex, for which the
            kinematic lines are drawn.
        setup: The set-up of the fits.
    """
    caption = "Rigidity against charge for each mm, and energy against the angle to the beam."
    if not setup.reactions:
        return [Plot("particles", caption, _identification(tracks, pd.DataFrame(), depth, setup))]
    peaks = excitation_peaks(tracks)
    return [
        Plot(
            "excitation",
            "The excitation energy of the residual nucleus, for each ejectile.",
            _spectra(tracks, peaks, setup),
        ),
        Table(
            "excitation_peaks",
            "The peaks of those spectra, each fitted as a Gaussian on a straight background. "
            "Excitation and sigma are in MeV.",
            peaks,
            headline=True,
        ),
        Plot(
            "particles",
            f"{caption} The lines are those of the ground state and of each peak, "
            f"at the beam's energy after {depth:.0f} mm.",
            _identification(tracks, peaks, depth, setup),
        ),
    ]


def excitation_peaks(tracks: pd.DataFrame) -> pd.DataFrame:
    """Find the peaks of each particle's excitation spectrum.

    Args:
        tracks: A table like `FoundTracks.tracks`, with the column `excitation`.

    Returns:
        A row for each peak: its `particle`, its `excitation` and `sigma` in MeV, and its
        count of `tracks`.
    """
    rows = []
    for particle, values in tracks.dropna(subset="excitation").groupby("particle")["excitation"]:
        low, high = values.quantile([0.02, 0.98])
        peaks = find_peaks(values.to_numpy(), low - 2, high + 2)
        rows += [
            (particle, *peak) for peak in peaks[peaks["sigma"] < WIDEST_PEAK].itertuples(False)
        ]
    return pd.DataFrame(rows, columns=["particle", "excitation", "sigma", "tracks"]).round(3)


def _identification(
    tracks: pd.DataFrame, peaks: pd.DataFrame, depth: float, setup: Setup
) -> Figure:
    figure = new_figure(11, 4.2)
    bands, kinematics = figure.subplots(1, 2)
    for name in (UNKNOWN, *setup.particles):
        colour, own = class_colours(setup.particles)[name], tracks[tracks["particle"] == name]
        label, own = literal(f"{name} ({len(own):,})"), own[:MOST_DOTS]
        rigidity = abs(setup.field) * own["radius"] / np.sin(np.radians(own["beam_angle"])) / 1000
        dots = {"s": 8 if len(tracks) < 3000 else 2, "color": colour, "linewidths": 0}
        is_shown = (own["dedx"] > 0) & rigidity.between(1e-3, 10)
        bands.scatter(own["dedx"][is_shown], rigidity[is_shown], label=label, **dots)
        kinematics.scatter(own["beam_angle"], own["energy"], **dots)
        if reaction := setup.reactions.get(name):
            states = peaks["excitation"][peaks["particle"] == name] if len(peaks) else []
            for state in [0.0, *(state for state in states if abs(state) > 0.25)]:
                angles = np.linspace(0, np.pi, 400)
                energy, polar = reaction.ejected(setup.beam_energy_at(depth), state, angles)
                kinematics.plot(np.degrees(polar), energy, color=colour, linewidth=0.7)
    bands.set(xlabel="dedx (counts / mm)", ylabel="rigidity (T m)")
    if any(len(dots.get_offsets()) for dots in bands.collections):
        bands.set(xscale="log", yscale="log")
    bands.legend(markerscale=2)
    highest = np.nan_to_num(tracks["energy"].quantile(0.99), nan=1.0)
    kinematics.set(xlim=(0, 180), ylim=(0, 1.3 * highest + 1e-3))
    kinematics.set(xlabel="angle to the beam (degrees)", ylabel="energy (MeV)")
    return figure


def _spectra(tracks: pd.DataFrame, peaks: pd.DataFrame, setup: Setup) -> Figure:
    figure = new_figure(11, 0.4 + 2.4 * len(setup.particles))
    panels = figure.subplots(len(setup.particles), squeeze=False)[:, 0]
    for name, axes in zip(setup.particles, panels, strict=True):
        values = tracks["excitation"][tracks["particle"] == name].dropna()
        own = peaks[peaks["particle"] == name]
        ends = [0, *own["excitation"], *values.quantile([0.03, 0.97]).dropna()]
        low, high = min(ends) - 1, max(ends) + 1
        width = max(own["sigma"].min() / 1.5 if len(own) else 0.1, (high - low) / 300)
        axes.hist(values, np.arange(low, high, width), color=class_colours(setup.particles)[name])
        for peak in own.itertuples():
            words = f" {peak.excitation:z.2f} MeV\n $\\sigma$ {1000 * peak.sigma:.0f} keV"
            place = peak.excitation + 2 * peak.sigma
            axes.text(place, 0.95, words, transform=axes.get_xaxis_transform(), va="top")
        title = f"{setup.beam}({setup.target},{name}): {len(values):,} tracks"
        axes.set(title=literal(title), xlabel="excitation energy (MeV)")
        axes.set_ylabel(f"tracks in {1000 * width:.0f} keV")
    return figure
