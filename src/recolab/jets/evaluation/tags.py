"""Which jet each parton of the hard process tags, and the resonances that those jets rebuild."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recolab.jets.data.arrays import column, event_of_each, flatten_momenta, sum_by
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import mass, squared_separation
from recolab.jets.data.record import NONE
from recolab.jets.models.sample import Sample
from recolab.runs.reporting.estimates import Estimate, Measurement, median_and_width

TAG_RADIUS = 0.8  # in rapidity and azimuth
WINDOW = 0.15  # either side of a resonance's true mass, as a share of it
FOLDS = 5  # of the events; each is scored with the mass scale that was fitted on the others
LOG_RATIOS = np.linspace(-1, 1, 401)  # of a mass to the true one: the bins of that fit
BLUR = 0.03  # of the window's edges in that fit, so that it does not follow single events


def nearest_jets(
    targets: np.ndarray,
    event: np.ndarray,
    jets: Jets,
    allowed: np.ndarray,
    within: float = TAG_RADIUS,
) -> np.ndarray:
    """Find the jet that is nearest to each target in rapidity and azimuth, in the target's event.

    Args:
        targets: Four-momenta, (targets, 4).
        event: Each target's event.
        jets: The jets of all events.
        allowed: A mask of the jets that may be chosen.
        within: The distance under which a jet must lie.

    Returns:
        For each target, the row of its jet, or `NONE`.
    """
    rows = np.flatnonzero(allowed)
    first, last = (np.searchsorted(jets.event[rows], event, side) for side in ("left", "right"))
    nearest, least = np.full(len(targets), NONE), np.full(len(targets), within**2)
    for rank in range((last - first).max(initial=0)):
        target = np.flatnonzero(first + rank < last)
        jet = rows[first[target] + rank]
        squared = squared_separation(targets[target], jets.momenta[jet])
        closer = squared < least[target]
        nearest[target[closer]], least[target[closer]] = jet[closer], squared[closer]
    return nearest


@dataclass(frozen=True)
class Resonances:
    """The generated resonances of one kind in a sample, with the masses that their jets give.

    Attributes:
        sample: The events.
        event: Each resonance's event.
        id: Each resonance's id within its event.
        true_mass: The generated mass in GeV.
        mass: The invariant mass of the sum of the jets that the resonance's partons tag, in GeV.
            NaN unless those partons all tag different jets. Another resonance may share those jets.
        of_parton: For each parton of the sample, the row of its resonance, or `NONE`.
    """

    sample: Sample
    event: np.ndarray
    id: np.ndarray
    true_mass: np.ndarray
    mass: np.ndarray
    of_parton: np.ndarray

    @property
    def found(self) -> np.ndarray:
        """A mask of the resonances whose partons each tag a separate jet."""
        return ~np.isnan(self.mass)

    @property
    def in_window(self) -> np.ndarray:
        """A mask of the resonances whose jets' mass is within 15% (`WINDOW`) of the true one."""
        return np.abs(self.mass - self.true_mass) < WINDOW * self.true_mass

    @property
    def weights(self) -> np.ndarray:
        """The weight of each resonance's event."""
        return self.sample.weights[self.event]

    def share(self) -> Estimate:
        """Return the weighted share of all generated resonances that are in the window."""
        return self.sample.mean(self.in_window, self.event)

    def scaled_share(self) -> Estimate:
        """Return the share in the window after the masses are divided by the fitted `scale`.

        The events are split into `FOLDS`, and each fold gets the scale that was fitted on the
        others.
        """
        fold = self.event % FOLDS
        scales = np.array([self.scale(fold != k) for k in range(FOLDS)])
        return replace(self, mass=self.mass / scales[fold]).share()

    def scale(self, among: np.ndarray | bool = True) -> float:
        """Fit the mass scale: the factor on the true mass at which the window holds the most.

        The factor lies from 1/2 to 2, and is under 1 if the jets' masses are too low.

        Args:
            among: A mask of the resonances to fit on. If none of them is found, the factor is 1.
        """
        used = among & (self.mass > 0)
        if not used.any():
            return 1.0
        ratios, weights = np.log(self.mass[used] / self.true_mass[used]), self.weights[used]
        contents, _ = np.histogram(ratios, LOG_RATIOS, weights=weights / self.weights.sum())
        shifts = LOG_RATIOS[np.abs(LOG_RATIOS) <= np.log(2)]
        offsets = (LOG_RATIOS[1:] + LOG_RATIOS[:-1]) / 2 - shifts[:, None]
        below, above = (np.tanh((offsets - np.log1p(edge)) / BLUR) for edge in (-WINDOW, WINDOW))
        held = (below - above) @ contents  # by the window with blurred edges, at each shift
        return float(np.exp(shifts[held.argmax()]))

    def median_and_width(self) -> tuple[Measurement, Measurement]:
        """Return the median and the interquartile range of the found masses, in GeV."""
        return median_and_width(self.mass, self.weights)


class Tags:
    """Matches each hard parton of a sample to the nearest jet that passes the cuts.

    The jet must lie within `TAG_RADIUS`. Several partons may "tag" the same jet.

    Args:
        sample: The events, with their partons and cuts.
        jets: One algorithm's jets in those events.

    Attributes:
        momenta: The partons of all events end to end, (partons, 4) in GeV.
        event: Each parton's event.
        jet: The row of the jet that each parton tags, or `NONE`.
    """

    def __init__(self, sample: Sample, jets: Jets) -> None:
        self.sample, self.jets = sample, jets
        self.momenta, counts = flatten_momenta(sample.events.partons)
        self.event = event_of_each(counts)
        self.jet = nearest_jets(self.momenta, self.event, jets, sample.passing(jets))

    def b_jets(self) -> np.ndarray:
        """Count the distinct jets that b quarks or antiquarks tag in each event, (events,)."""
        tagged = self.jet[(np.abs(self._column("pdg_id")) == 5) & (self.jet != NONE)]
        return np.bincount(self.jets.event[np.unique(tagged)], minlength=len(self.sample))

    @cached_property
    def bosons(self) -> Resonances:
        """The bosons that decay to quarks."""
        return self._resonances("boson", self._column("boson") != NONE)

    @cached_property
    def cascades(self) -> Resonances:
        """The tops and heavy Higgs bosons whose decay passes through one of `bosons`."""
        cascade = self._column("cascade")
        key = _keys(self.event, cascade)
        hadronic = np.isin(key, key[self._column("boson") != NONE])
        return self._resonances("cascade", hadronic & (cascade != NONE))

    def loss_and_background(self) -> tuple[np.ndarray, np.ndarray]:
        """Measure what each boson's jets miss of the boson, and what else they hold.

        Returns:
            Two arrays in GeV, with a value for each of `bosons` and NaN where that is not found.
            The loss is the mass of the boson's descendants that pass the cuts, less the mass of
            those in its jets. The background is the mass of the jets' other constituents.
        """
        bosons, momenta = self.bosons, self.sample.momenta
        count, keys = len(bosons.event), _keys(bosons.event, bosons.id)
        origin = _keys(
            event_of_each(self.sample.counts), column(self.sample.events.particles.boson)
        )
        descends = np.isin(origin, keys)
        ancestor = np.where(descends, np.searchsorted(keys, origin), NONE)
        visible = sum_by(ancestor[descends], momenta[descends], count)

        tagging = (bosons.of_parton != NONE) & (self.jet != NONE)
        boson, jet = bosons.of_parton[tagging], self.jet[tagging]
        caught = descends & np.isin(_keys(self.jets.of_particle, ancestor), _keys(jet, boson))
        signal = sum_by(ancestor[caught], momenta[caught], count)
        others = sum_by(boson, self.jets.momenta[jet], count) - signal
        loss, background = mass(visible) - mass(signal), mass(others)
        return np.where(bosons.found, loss, np.nan), np.where(bosons.found, background, np.nan)

    def _resonances(self, kind: str, members: np.ndarray) -> Resonances:
        ids, event, jet = self._column(kind)[members], self.event[members], self.jet[members]
        _, first, row, sizes = np.unique(
            _keys(event, ids), return_index=True, return_inverse=True, return_counts=True
        )
        row_of_tag, jet = np.unique([row[jet != NONE], jet[jet != NONE]], axis=1)
        separate = np.bincount(row_of_tag, minlength=len(first)) == sizes
        masses = mass(sum_by(row_of_tag, self.jets.momenta[jet], len(first)))
        of_parton = np.full(len(members), NONE)
        of_parton[members] = row
        true_mass = self._column(f"{kind}_mass")[members][first]
        masses = np.where(separate, masses, np.nan)
        return Resonances(self.sample, event[first], ids[first], true_mass, masses, of_parton)

    def _column(self, field: str) -> np.ndarray:
        return column(self.sample.events.partons[field])


def _keys(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Combine each pair of integers into one, keeping their order. `minor` may be `NONE`."""
    return (major.astype(np.int64) << 32) + minor
