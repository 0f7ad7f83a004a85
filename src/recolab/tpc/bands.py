"""Estimating a run's gain and pedestal from its own bands.

A stopping track's length tells its energy, once the particle is known, so a band's charge tells the
gain. One band alone could be protons, or alphas at a quarter of the gain. The skew of the charge
along the tracks, which no gain changes, tells which.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from recolab.tpc.calibration import Calibration, Stretch
from recolab.tpc.detector import Band
from recolab.tpc.events import Events
from recolab.tpc.range_energy import main_clusters, moments, sum_by_event

FEWEST_TRACKS = 10  # in the bands; it takes more than that many in all
FEWEST_HITS = 8  # of a track
GAIN_STEP, MOST_GAINS = 0.06, 200  # of a scan, whose step is in the logarithm
USUAL_GAINS = (0.4, 2.5)  # over the detector's typical one
TWO_ENDED = 1.6  # Pearson's kurtosis less the squared skew; a uniform rod has 1.8
STRAY_DENSITY = 0.25  # of events in no band, by log energy and skew
LEAST_IN_BANDS = 0.5, 0.8  # the share of the tracks, at a usual gain and at another
MOST_SCATTER = 0.25  # of the charge, beyond the bands' own spread; with more, a run has no one gain
CLEAR_LEAD = 0.25  # in log likelihood a track, by which one reading must beat the other
STRAY_SHARE, STEADY_SCATTER = 0.1, 0.05  # that are assumed where no fit is made
HEAVY_SATURATION = 0.25  # the share of a typical track's charge, beyond which its skew fades
TOO_FEW = "it has too few long tracks"


class Shapes(NamedTuple):
    charge: np.ndarray  # above the pedestal
    length: np.ndarray  # mm
    skew: np.ndarray
    saturated: np.ndarray  # share of the charge
    is_single: np.ndarray  # false where charge gathers at both ends, as two particles make it


class _Fit(NamedTuple):
    likelihood: float  # its logarithm
    members: np.ndarray  # (bands,): the tracks in each
    gain: float
    pedestal: float
    scatter: float


def tracks_of(events: Events, known: Calibration) -> Events:
    """Each event's main cluster, with z in true mm; no hits where it is too small or too faint."""
    scale = np.array([1, 1, known.z_scale or 1, 1])
    tracks = main_clusters(replace(events, points=events.points / scale))
    usable = (tracks.lengths >= FEWEST_HITS) & (sum_by_event(tracks, tracks.points[:, 3]) > 0)
    points = tracks.points[usable.repeat(tracks.lengths)]
    return replace(tracks, points=points, lengths=tracks.lengths * usable)


def shapes_of(tracks: Events, pedestal: float | np.ndarray, saturation: float) -> Shapes:
    """What a `Band` tabulates. Weighed by charge, the length hardly depends on the threshold."""
    charges = (tracks.points[:, 3] - pedestal).clip(1e-6 * abs(tracks.points[:, 3]).max() + 1e-30)
    total = sum_by_event(tracks, charges)
    centred, covariances = moments(tracks, charges)
    variances, axes = np.linalg.eigh(covariances)
    along = np.einsum("hi,hi->h", centred, axes[:, :, 2].repeat(tracks.lengths, axis=0))
    # That of a uniform rod, less what diffusion adds along it as it does across.
    length = np.sqrt(12 * (variances[:, 2] - variances[:, :2].mean(axis=1)).clip(1e-6))
    along /= np.sqrt(variances[:, 2] + 1e-6).repeat(tracks.lengths)
    cubes = charges * along * along * along
    skew, kurtosis = (sum_by_event(tracks, powers) / total for powers in (cubes, cubes * along))
    saturated = sum_by_event(tracks, charges * (tracks.points[:, 3] >= 0.99 * saturation))
    return Shapes(total, length, abs(skew), saturated / total, kurtosis - skew**2 > TWO_ENDED)


class BandFit:
    """The likelihood of some tracks of one run: each is in one of the bands, or is a stray.

    `tracks` are from `tracks_of`, less the empty ones. The z scale is the `known` one, as is the
    pedestal if any is.
    """

    def __init__(self, tracks: Events, known: Calibration) -> None:
        assert tracks.detector is not None
        self.tracks, self.known, self.detector = tracks, known, tracks.detector
        # The lowest amplitudes are the pedestal plus the threshold.
        self.floor, self.saturation = np.quantile(tracks.points[:, 3], [0.01, 0.998]).clip(1e-9)

    def estimate(self, before: Stretch | None = None) -> Stretch:
        """Their calibration. Of two readings, that is taken which the stretch `before` had."""
        is_long = self._is_long(self._shapes(self._pedestal(0.7)))
        if is_long.sum() <= max(FEWEST_TRACKS, 0.1 * len(is_long)):
            return Stretch(self.known, remark=TOO_FEW)
        long = BandFit(self.tracks[is_long], self.known)
        best, *others = fits = self._likeliest(long._fits(), before)
        least = LEAST_IN_BANDS[not self._is_usual(best)] * is_long.sum()
        if best.members.sum() < max(least, FEWEST_TRACKS) or best.scatter > MOST_SCATTER:
            return Stretch(self.known, remark="its tracks lie in no narrow bands")
        found = best.members >= max(0.03 * best.members.sum(), 3)
        z_scale = self.known.z_scale or 1
        return Stretch(
            self.known,
            tuple(Calibration(_rounded(fit.gain), _rounded(fit.pedestal), z_scale) for fit in fits),
            tuple(self.detector.bands[index].name for index in np.flatnonzero(found).tolist()),
            round(best.members.sum()),
            "its one band could be of either particle" if others else "",
            best.scatter,
        )

    def likelihoods(self, held: Stretch) -> np.ndarray:
        """(tracks, 1 + gains): each one's log likelihood in the stretch `held`, and at each gain
        of a scan. In a stretch with no reading, every track is a stray."""
        shapes = self._shapes(held.readings[0].pedestal if held.readings else self._pedestal(0.7))
        own = np.full(len(self.tracks), STRAY_DENSITY)
        if held.readings:
            own = STRAY_SHARE * own + self._in_bands(shapes, held)
        scan = self._densities(shapes, self._gains(shapes), STEADY_SCATTER).mean(axis=0)
        table = np.vstack([own, STRAY_SHARE * STRAY_DENSITY + (1 - STRAY_SHARE) * scan])
        return np.ascontiguousarray((np.log(table) * self._is_long(shapes)).T)

    def votes(self, held: Stretch) -> np.ndarray:
        """(tracks,): 1 for a track in a band at the calibration of the stretch `held`, -1 for one
        outside them, and 0 for one that is too short to tell."""
        shapes = self._shapes(held.readings[0].pedestal)
        return self._is_long(shapes) * np.sign(self._in_bands(shapes, held) - STRAY_DENSITY)

    def _in_bands(self, shapes: Shapes, held: Stretch) -> np.ndarray:
        gain, scatter = held.readings[0].counts_per_mev, max(held.scatter, STEADY_SCATTER)
        return (1 - STRAY_SHARE) * self._densities(shapes, np.array([gain]), scatter).mean((0, 1))

    def _likeliest(self, fits: list[_Fit], before: Stretch | None) -> list[_Fit]:
        """Of two fits the better one, or both if nothing decides between them."""
        best, rival = fits = sorted(fits, key=lambda fit: -fit.likelihood)
        is_clear = best.likelihood - rival.likelihood > max(CLEAR_LEAD * best.members.sum(), 5)
        if is_clear or _are_near(best.gain, rival.gain):
            return [best]
        if before is not None and len(before.readings) == 1:
            fits = [fit for fit in fits if _are_near(fit.gain, before.best.counts_per_mev)] or fits
        if np.median(self._shapes(best.pedestal).saturated) > HEAVY_SATURATION:
            return fits  # protons at four times the usual gain then look like alphas at the usual
        return list(filter(self._is_usual, fits)) or fits

    def _fits(self) -> list[_Fit]:
        """One from each of the two highest peaks of a scan."""
        shapes = self._shapes(self._pedestal(0.7))
        gains = self._gains(shapes)
        scores, _ = self._explain(shapes, gains, 0.1)
        first = gains[scores.argmax()]
        second = gains[np.where(abs(np.log(gains / first)) > 0.6, scores, -np.inf).argmax()]
        return [self._fit(first), self._fit(second)]

    def _fit(self, gain: float) -> _Fit:
        def fit_at(at: np.ndarray) -> _Fit:
            trial, pedestal = gain * np.exp(at[:1]), self._pedestal(at[1])
            (likelihood,), members = self._explain(self._shapes(pedestal), trial, at[2])
            prior = -0.5 * ((at[1] - 0.6) / 0.3) ** 2
            return _Fit(
                likelihood + prior, members[:, 0], trial.item(), pedestal, abs(at[2].item())
            )

        simplex = [[0, 0.7, 0.05], [0.1, 0.7, 0.05], [0, 0.5, 0.05], [0, 0.7, 0.15]]
        options = {"initial_simplex": simplex, "xatol": 1e-2, "fatol": 0.1}
        least = scipy.optimize.minimize(
            lambda at: -fit_at(at).likelihood, simplex[0], method="Nelder-Mead", options=options
        )
        return fit_at(least.x)

    def _explain(
        self, shapes: Shapes, gains: np.ndarray, scatter: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood at each gain, and the (bands, gains) tracks in each band."""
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
        """(bands, gains, tracks)."""
        return np.array([_density(band, shapes, gains, scatter) for band in self.detector.bands])

    def _gains(self, shapes: Shapes) -> np.ndarray:
        """A scan over all that would put some of the tracks in a band, whatever their unit."""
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
        """The length of a blob tells nothing."""
        return shapes.length > max(band.lengths[0] for band in self.detector.bands)

    def _is_usual(self, fit: _Fit) -> bool:
        return USUAL_GAINS[0] < fit.gain / self.detector.typical_gain < USUAL_GAINS[1]


def _are_near(gain: float, other: float) -> bool:
    return abs(np.log(gain / other)) < 0.3


def _rounded(counts: float) -> float:
    """To whole counts, or to three digits in a unit as large as the charges themselves."""
    return round(counts) if counts >= 100 else float(f"{counts:.3g}")


def _density(band: Band, shapes: Shapes, gains: np.ndarray, scatter: float) -> np.ndarray:
    """(gains, tracks): of each track's log energy and skew, at its length."""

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
    """With five degrees of freedom."""
    base = 1 + pull * pull / 5
    return 0.3796 / (base * base * base)
