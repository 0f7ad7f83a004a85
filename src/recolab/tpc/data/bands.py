"""Estimating a run's gain and pedestal from its stopping tracks.

A band is the curve on which the stopping tracks of one kind of particle lie, in the plane of length
and energy. A track's length gives its energy once the particle is known, so its charge gives the
gain. One band alone could be protons, or alphas at a quarter of the gain. The skewness of the
charge along the tracks does not depend on the gain, and separates the two cases.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from recolab.tpc.data.calibration import Calibration, Stretch
from recolab.tpc.data.detector import Band
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import main_clusters, moments, sum_by_event

FEWEST_TRACKS = 10  # that the bands must hold; an estimate needs more long tracks than this
FEWEST_HITS = 8  # of a track
GAIN_STEP = 0.06  # of a scan over gains, in the logarithm
MOST_GAINS = 200  # in such a scan
USUAL_GAINS = (0.4, 2.5)  # as factors on the detector's typical gain
TWO_ENDED = 1.6  # two particles give less than this in Pearson's kurtosis less the squared skew
STRAY_DENSITY = 0.25  # the probability density, in log energy and skew, of tracks in no band
LEAST_IN_BANDS = 0.5  # the share of the long tracks that the bands must hold, at a usual gain
LEAST_IN_BANDS_UNUSUAL = 0.8  # and at any other gain
MOST_SCATTER = 0.25  # of the charge, beyond the bands' own spread; with more, a run has no one gain
CLEAR_LEAD = 0.25  # in log likelihood a track, by which one fit must beat the other
STRAY_SHARE = 0.1  # of the tracks, assumed where no fit is made
STEADY_SCATTER = 0.05  # of the charge, likewise
FIRST_PEDESTAL = 0.7  # the first guess of the pedestal, as a share of the lowest amplitudes
HEAVY_SATURATION = 0.25  # the share of a typical track's charge, beyond which its skew fades
TOO_FEW = "it has too few long tracks"


class Shapes(NamedTuple):
    """The measures of tracks that are compared with a `Band`, each with the shape (tracks,).

    Attributes:
        charge: The summed charge above the pedestal, in counts.
        length: The length in mm, from the spread of the charge along the track's main axis. Being
            weighted by charge, it hardly depends on the threshold.
        skew: The absolute skewness of the charge along that axis.
        saturated: The share of the charge that is in saturated hits.
        is_single: False where the charge gathers at both ends, as it does for two particles.
    """

    charge: np.ndarray
    length: np.ndarray
    skew: np.ndarray
    saturated: np.ndarray
    is_single: np.ndarray


class _Fit(NamedTuple):
    likelihood: float  # its logarithm
    members: np.ndarray  # (bands,): the tracks in each
    gain: float
    pedestal: float
    scatter: float


def tracks_of(events: Events, known: Calibration) -> Events:
    """Reduce each event to its main cluster of hits, with z in true mm.

    Args:
        events: The events, as read.
        known: What is known of their calibration. Only its z scale is used.

    Returns:
        One event for each of `events`, in the same order, with the charges unchanged. It is empty
        if its cluster has under 8 hits, or if the cluster's summed charge is not positive.
    """
    scale = np.array([1, 1, known.z_scale or 1, 1])
    tracks = main_clusters(replace(events, points=events.points / scale))
    usable = (tracks.lengths >= FEWEST_HITS) & (sum_by_event(tracks, tracks.points[:, 3]) > 0)
    points = tracks.points.compress(usable.repeat(tracks.lengths), axis=0)
    return tracks.with_hits(points, tracks.lengths * usable)


def shapes_of(tracks: Events, pedestal: float | np.ndarray, saturation: float) -> Shapes:
    """Measure each track's charge, length and skew.

    Args:
        tracks: Events as `tracks_of` gives them, without the empty ones.
        pedestal: The counts to subtract from each hit: one number, or one for each hit.
        saturation: The amplitude at which hits saturate, in counts.
    """
    charges = (tracks.points[:, 3] - pedestal).clip(1e-6 * abs(tracks.points[:, 3]).max() + 1e-30)
    total = sum_by_event(tracks, charges)
    centred, covariances = moments(tracks, charges)
    variances, axes = np.linalg.eigh(covariances)
    along = np.einsum("hi,hi->h", centred, axes[:, :, 2].repeat(tracks.lengths, axis=0))
    # The length of a uniform rod with this variance, less what diffusion adds in every direction.
    length = np.sqrt(12 * (variances[:, 2] - variances[:, :2].mean(axis=1)).clip(1e-6))
    along /= np.sqrt(variances[:, 2] + 1e-6).repeat(tracks.lengths)
    cubes = charges * along * along * along
    skew, kurtosis = (sum_by_event(tracks, powers) / total for powers in (cubes, cubes * along))
    saturated = sum_by_event(tracks, charges * (tracks.points[:, 3] >= 0.99 * saturation))
    is_single = kurtosis - skew**2 > TWO_ENDED  # a uniform rod has 1.8
    return Shapes(total, length, abs(skew), saturated / total, is_single)


class BandFit:
    """Fits the gain and pedestal of one run to the detector's bands.

    The model is a mixture: each track either lies in one of the bands, or is a stray, which is in
    none. Only tracks that are long enough for every band's table are used.

    Args:
        tracks: Events as `tracks_of` gives them, without the empty ones. They must have a detector.
        known: What is known of the calibration. Its z scale, and any pedestal, are not fitted.
    """

    def __init__(self, tracks: Events, known: Calibration) -> None:
        assert tracks.detector is not None
        self.tracks, self.known, self.detector = tracks, known, tracks.detector
        # The lowest amplitudes are the pedestal plus the threshold.
        self.floor, self.saturation = np.quantile(tracks.points[:, 3], [0.01, 0.998]).clip(1e-9)

    def estimate(self, before: Stretch | None = None) -> Stretch:
        """Estimate the tracks' gain and pedestal.

        Args:
            before: The stretch that came before in the run. If two gains fit about as well, the one
                near that stretch's is taken.

        Returns:
            A stretch with one calibration in `estimates`. If the tracks are too few or form no
            bands it has none, and if two gains fit it has both; its `remark` then says why.
        """
        is_long = self._is_long(self._shapes(self._pedestal(FIRST_PEDESTAL)))
        if is_long.sum() <= max(FEWEST_TRACKS, 0.1 * len(is_long)):
            return Stretch(self.known, remark=TOO_FEW)
        long = BandFit(self.tracks[is_long], self.known)
        best, *others = fits = self._likeliest(long._fits(), before)
        share = LEAST_IN_BANDS if self._is_usual(best) else LEAST_IN_BANDS_UNUSUAL
        least = share * is_long.sum()
        if best.members.sum() < max(least, FEWEST_TRACKS) or best.scatter > MOST_SCATTER:
            return Stretch(self.known, remark="its tracks lie in no narrow bands")
        found = best.members >= max(0.03 * best.members.sum(), 3)
        z_scale = self.known.z_scale or 1
        return Stretch(
            self.known,
            tuple(Calibration(_rounded(fit.gain), _rounded(fit.pedestal), z_scale) for fit in fits),
            tuple(band.name for band in itertools.compress(self.detector.bands, found)),
            round(best.members.sum()),
            "its one band could be of either particle" if others else "",
            best.scatter,
        )

    def likelihoods(self, held: Stretch) -> np.ndarray:
        """Compute each track's log likelihood at the calibration of `held`, and at other gains.

        Args:
            held: The stretch whose first estimate is tested against other gains.

        Returns:
            An array of shape (tracks, 1 + gains). Column 0 is for `held`, under which every track
            is a stray if it has no estimate. The others are a scan over gains. The row of a track
            that is too short to use is zero.
        """
        pedestal = held.estimates[0].pedestal if held.estimates else self._pedestal(FIRST_PEDESTAL)
        shapes = self._shapes(pedestal)
        own = np.full(len(self.tracks), STRAY_DENSITY)
        if held.estimates:
            own = STRAY_SHARE * own + self._in_bands(shapes, held)
        scan = self._densities(shapes, self._gains(shapes), STEADY_SCATTER).mean(axis=0)
        table = np.vstack([own, STRAY_SHARE * STRAY_DENSITY + (1 - STRAY_SHARE) * scan])
        return np.ascontiguousarray((np.log(table) * self._is_long(shapes)).T)

    def votes(self, held: Stretch) -> np.ndarray:
        """Check each track against the bands, at the first estimate of the stretch `held`.

        Returns:
            (tracks,) 1 for a track in a band, -1 for a stray, and 0 for one too short to use.
        """
        shapes = self._shapes(held.estimates[0].pedestal)
        return self._is_long(shapes) * np.sign(self._in_bands(shapes, held) - STRAY_DENSITY)

    def _in_bands(self, shapes: Shapes, held: Stretch) -> np.ndarray:
        """Return each track's density in the bands, at the first estimate of `held`."""
        gain, scatter = held.estimates[0].counts_per_mev, max(held.scatter, STEADY_SCATTER)
        return (1 - STRAY_SHARE) * self._densities(shapes, np.array([gain]), scatter).mean((0, 1))

    def _likeliest(self, fits: list[_Fit], before: Stretch | None) -> list[_Fit]:
        """Return the better of two fits, or both if nothing decides between them."""
        best, second = fits = sorted(fits, key=lambda fit: -fit.likelihood)
        is_clear = best.likelihood - second.likelihood > max(CLEAR_LEAD * best.members.sum(), 5)
        if is_clear or _are_near(best.gain, second.gain):
            return [best]
        if before is not None and len(before.estimates) == 1:
            fits = [fit for fit in fits if _are_near(fit.gain, before.best.counts_per_mev)] or fits
        if np.median(self._shapes(best.pedestal).saturated) > HEAVY_SATURATION:
            return fits  # protons at four times the usual gain then look like alphas at the usual
        return list(filter(self._is_usual, fits)) or fits

    def _fits(self) -> list[_Fit]:
        """Fit from each of the two highest peaks of a scan over gains."""
        shapes = self._shapes(self._pedestal(FIRST_PEDESTAL))
        gains = self._gains(shapes)
        scores, _ = self._explain(shapes, gains, 0.1)
        first = gains[scores.argmax()]
        is_far = abs(np.log(gains / first)) > 0.6
        second = gains[np.where(is_far, scores, -np.inf).argmax()]
        return [self._fit(first), self._fit(second)]

    def _fit(self, gain: float) -> _Fit:
        """Maximise the likelihood over gain, pedestal and scatter, starting from `gain`."""

        def fit_at(at: np.ndarray) -> _Fit:
            _, share_of_floor, scatter = at
            trial = gain * np.exp(at[:1])  # the first parameter is the logarithm of a factor
            pedestal = self._pedestal(share_of_floor)
            (likelihood,), members = self._explain(self._shapes(pedestal), trial, scatter)
            likelihood += -0.5 * ((share_of_floor - 0.6) / 0.3) ** 2  # the pedestal's prior
            return _Fit(likelihood, members[:, 0], trial.item(), pedestal, abs(scatter.item()))

        simplex = [[0, 0.7, 0.05], [0.1, 0.7, 0.05], [0, 0.5, 0.05], [0, 0.7, 0.15]]
        options = {"initial_simplex": simplex, "xatol": 1e-2, "fatol": 0.1}
        least = scipy.optimize.minimize(
            lambda at: -fit_at(at).likelihood, simplex[0], method="Nelder-Mead", options=options
        )
        return fit_at(least.x)

    def _explain(
        self, shapes: Shapes, gains: np.ndarray, scatter: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the log likelihood at each gain, and the (bands, gains) counts of tracks."""
        densities = self._densities(shapes, gains, scatter)
        table = np.concatenate([densities, np.full_like(densities[:1], STRAY_DENSITY)])
        shares = np.full((len(table), 1, 1), 1 / len(table))
        for _ in range(6):  # expectation and maximisation of the bands' shares
            weights = shares * table / (shares * table).sum(axis=0)
            shares = weights.mean(axis=2, keepdims=True).clip(1e-3)
        # By charge and not by its logarithm, so that pedestals compare.
        likelihoods = np.log((shares * table).sum(axis=0) / shapes.charge).sum(axis=1)
        return likelihoods, weights[:-1].sum(axis=2)

    def _densities(self, shapes: Shapes, gains: np.ndarray, scatter: float) -> np.ndarray:
        """Return the (bands, gains, tracks) density of each track in each band."""
        return np.array([_density(band, shapes, gains, scatter) for band in self.detector.bands])

    def _gains(self, shapes: Shapes) -> np.ndarray:
        """Return a scan over all gains that would put some tracks in a band, whatever the unit."""
        implied = [
            shapes.charge / np.interp(shapes.length, band.lengths, band.energies)
            for band in self.detector.bands
        ]
        low, high = np.quantile(implied, [0.005, 0.995]) * (0.7, 2)  # saturation hides charge
        return np.geomspace(low, high, min(round(np.log(high / low) / GAIN_STEP), MOST_GAINS))

    def _shapes(self, pedestal: float) -> Shapes:
        return shapes_of(self.tracks, pedestal, self.saturation)

    def _pedestal(self, share_of_floor: float) -> float:
        known = self.known.pedestal
        return float(self.floor * np.clip(share_of_floor, 0, 1) if known is None else known)

    def _is_long(self, shapes: Shapes) -> np.ndarray:
        """Tell which tracks reach into all bands' tables, since a blob's length tells nothing."""
        return shapes.length > max(band.lengths[0] for band in self.detector.bands)

    def _is_usual(self, fit: _Fit) -> bool:
        return USUAL_GAINS[0] < fit.gain / self.detector.typical_gain < USUAL_GAINS[1]


def _are_near(gain: float, other: float) -> bool:
    return abs(np.log(gain / other)) < 0.3


def _rounded(counts: float) -> float:
    """Round to whole counts or, below 100, to three digits."""
    return round(counts) if counts >= 100 else float(f"{counts:.3g}")


def _density(band: Band, shapes: Shapes, gains: np.ndarray, scatter: float) -> np.ndarray:
    """Return the (gains, tracks) density of each track's log energy and skew, at its length."""

    def at_length(values: object) -> np.ndarray:
        return np.interp(np.log(shapes.length), np.log(band.lengths), np.asarray(values))

    saturated = shapes.saturated
    expected = at_length(np.log(band.energies)) - band.saturation_loss * saturated**2
    spread = np.sqrt(at_length(band.spreads) ** 2 + (0.25 * saturated) ** 2 + scatter**2)
    pull = (np.log(shapes.charge) - expected - np.log(gains)[:, None]) / spread
    skew = at_length(band.skews) * (1 - 0.7 * band.saturation_loss * saturated)  # flat tops
    skew_spread = 0.07 + 0.04 * saturated
    of_shape = shapes.is_single * _student((shapes.skew - skew) / skew_spread) / skew_spread
    return _student(pull) * (of_shape / spread)


def _student(pull: np.ndarray) -> np.ndarray:
    """Return Student's t density with five degrees of freedom."""
    base = 1 + pull * pull / 5
    return 0.3796 / (base * base * base)
