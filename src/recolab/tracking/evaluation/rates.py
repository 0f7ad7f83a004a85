"""The rates by which a selection is measured, such as the share of particles that keep a track.

Errors come from the spread between events, which are independent where their particles are not.
"""

from collections import defaultdict
from typing import TypeAlias

import numpy as np

from recolab.runs.reporting.estimates import Estimate
from recolab.tracking.data import seeds, tracks
from recolab.tracking.data.seeds import LabelledSeeds
from recolab.tracking.data.tracks import Label, LabelledTracks

BIN_EDGES = {
    "eta": np.linspace(-4, 4, 17),
    "pT": np.array([0.1, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5, 10, 20, 100]),  # GeV
}


class Rate:
    """The share of particles or candidates that pass: overall, and in bins of eta and pT."""

    def __init__(self) -> None:
        self._by_event: list[tuple[int, int]] = []  # how many passed, and of how many
        self._by_bin = {axis: np.zeros((2, len(edges) - 1)) for axis, edges in BIN_EDGES.items()}

    def add_event(self, passed: np.ndarray, eta: np.ndarray, pt: np.ndarray) -> None:
        """Count one event's particles or candidates.

        Args:
            passed: A boolean mask of those that passed.
            eta: The pseudorapidity of each.
            pt: The pT of each, in GeV. Values beyond `BIN_EDGES` go into the outermost bins.
        """
        self._by_event.append((int(passed.sum()), len(passed)))
        for (axis, edges), values in zip(BIN_EDGES.items(), (eta, pt), strict=True):
            bins = np.searchsorted(edges[1:-1], values, side="right")
            passing, total = self._by_bin[axis]
            passing += np.bincount(bins[passed], minlength=len(total))
            total += np.bincount(bins, minlength=len(total))

    @property
    def estimate(self) -> Estimate:
        """The share over all events so far, as a fraction with its error."""
        passed, totals = np.array(self._by_event, float).T
        return Estimate.ratio(passed, totals)

    def binned(self, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the share in each bin of "eta" or "pT", and its binomial error; NaN if empty."""
        passed, total = self._by_bin[axis]
        total = np.where(total > 0, total, np.nan)
        rate = passed / total
        return rate, np.sqrt(rate * (1 - rate) / total)


Rates: TypeAlias = defaultdict[str, Rate]  # of one method, by name


def count_tracks(rates: Rates, event: LabelledTracks, kept: np.ndarray) -> np.ndarray:
    """Add one event to the four rates of a track solver.

    `found` and `best` are shares of the particles that have a good track: those that keep any real
    track, and those that keep one with the good track's hits. Such a particle is binned by its good
    track's eta and pT.

    `duplicates` and `fakes` are shares of the kept tracks. Here a duplicate is each kept real track
    of a particle beyond the first, whatever its label.

    Args:
        rates: The solver's rates so far, which are updated.
        event: The event's tracks with their truth.
        kept: The indices of the tracks that the solver kept.

    Returns:
        The `particleId` of each kept track that is real.
    """
    eta, pt, good = event.tracks.features[:, tracks.ETA], event.pt, event.findable
    is_fake = event.labels[kept] == Label.FAKE
    real = kept[~is_fake]
    for name, serving in [("found", real), ("best", kept[event.best[kept]])]:
        passed = np.isin(event.particles[good], event.particles[serving])
        rates[name].add_event(passed, eta[good], pt[good])
    first_of_particle = np.unique(event.particles[real], return_index=True)[1]
    is_duplicate = ~is_fake
    is_duplicate[np.flatnonzero(~is_fake)[first_of_particle]] = False
    rates["duplicates"].add_event(is_duplicate, eta[kept], pt[kept])
    rates["fakes"].add_event(is_fake, eta[kept], pt[kept])
    return event.names[event.particles[real]]


def count_seeds(rates: Rates, event: LabelledSeeds, kept: np.ndarray) -> np.ndarray:
    """Add one event to the two rates of a seed filter.

    `kept` is a share of all seeds, each binned by its own eta and pT. `surviving` is the share of
    the particles with a good track for which a kept seed led to a real track. Such a particle is
    binned by its good track's eta and pT.

    Args:
        rates: The filter's rates so far, which are updated.
        event: The event's seeds with their truth.
        kept: The indices of the seeds that the filter kept.

    Returns:
        The `particleId` of each surviving particle.
    """
    is_kept = np.zeros(len(event.features), bool)
    is_kept[kept] = True
    rates["kept"].add_event(is_kept, event.features[:, seeds.ETA], event.features[:, seeds.PT])
    surviving = event.best_by_particle(is_kept.astype(float)) > 0
    rates["surviving"].add_event(surviving, event.findable_eta, event.findable_pt)
    return event.findable_names[surviving]
