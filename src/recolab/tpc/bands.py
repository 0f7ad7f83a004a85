"""Estimating a run's gain and pedestal from its own bands.

A stopping track's length tells its energy, once the particle is known, so a band's charge tells the
gain. One band alone could be protons, or alphas at a quarter of the gain. The skew of the charge
along the tracks, which no gain changes, tells which.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from recolab.tpc.calibration import Calibration, RunCalibration
from recolab.tpc.detector import Band, Detector
from recolab.tpc.events import Events, RunName
from recolab.tpc.range_energy import main_clusters, moments, sum_by_event

EVENTS = 1000  # the first of a run, on which the estimate rests
FEWEST_TRACKS = 10
FEWEST_HITS = 8  # of a track
GAINS = np.geomspace(0.1, 20, 80)  # that are scanned, over the detector's typical one
USUAL_GAINS = (0.4, 2.5)
TWO_ENDED = 1.6  # Pearson's kurtosis less the squared skew; a uniform rod has 1.8
STRAY_DENSITY = 0.25  # of events in no band, by log energy and skew
LEAST_IN_BANDS = 0.5, 0.8  # the share of the tracks, at a usual gain and at another
MOST_SCATTER = 0.25  # of the charge, beyond the bands' own spread; with more, a run has no one gain
CLEAR_LEAD = 0.25  # in log likelihood a track, by which one reading must beat the other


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


def calibrated(
    chunks: Iterable[Events], given: Calibration, runs: dict[RunName, RunCalibration]
) -> Iterator[Events]:
    """The same events, knowing their runs' calibrations. `runs` keeps those for a second pass."""

    def with_runs(events: Events) -> Events:
        groups = events.rows_by_run()
        for name, rows in groups.items():
            if name not in runs:
                assert events.detector is not None
                runs[name] = estimate_calibration(events[rows[:EVENTS]], events.detector, given)
        return replace(events, calibrations={name: runs[name] for name in groups})

    waiting: list[Events] = []  # the start of a run that the next chunk may go on with
    for chunk in chunks:
        if waiting and waiting[0].files[0] != chunk.files[0]:
            yield with_runs(waiting.pop())
        events, waiting = Events.concatenate([*waiting, chunk]), []
        name, rows = max(events.rows_by_run().items(), key=lambda run: run[1][-1])
        if name not in runs and len(rows) < EVENTS and rows[0] == len(events) - len(rows):
            events, waiting = events[: rows[0]], [events[rows[0] :]]
        if len(events):
            yield with_runs(events)
    yield from map(with_runs, waiting)


def estimate_calibration(events: Events, detector: Detector, known: Calibration) -> RunCalibration:
    """Of the events of one run. The z scale is the `known` one, as is the pedestal if any is."""
    if known.counts_per_mev is not None:
        return RunCalibration(known)
    if not detector.bands:
        return RunCalibration(known, remark=f"{detector.title} has no bands to estimate it from")
    tracks = main_clusters(replace(events, points=events.points / (1, 1, known.z_scale or 1, 1)))
    tracks = tracks[tracks.lengths >= FEWEST_HITS]
    if (count := len(tracks)) >= FEWEST_TRACKS:  # the length of a blob tells nothing
        shortest = max(band.lengths[0] for band in detector.bands)
        tracks = tracks[_Run(tracks, detector, known).first_shapes.length > shortest]
    if len(tracks) < max(FEWEST_TRACKS, 0.1 * count):
        return RunCalibration(known, remark="it has too few long tracks")

    run = _Run(tracks, detector, known)
    best, rival = sorted(map(run.fit, run.likely_gains()), key=lambda fit: -fit.likelihood)
    is_clear = best.likelihood - rival.likelihood > max(CLEAR_LEAD * best.members.sum(), 5)
    fits = [best] if is_clear or abs(np.log(best.gain / rival.gain)) < 0.3 else [best, rival]
    low, high = np.multiply(USUAL_GAINS, detector.typical_gain)
    best, *others = fits = [fit for fit in fits if low < fit.gain < high] or fits
    least = LEAST_IN_BANDS[not low < best.gain < high]
    if best.members.sum() < max(least * len(tracks), FEWEST_TRACKS) or best.scatter > MOST_SCATTER:
        return RunCalibration(known, remark="its tracks lie in no narrow bands")
    found = best.members >= max(0.03 * best.members.sum(), 3)
    return RunCalibration(
        known,
        tuple(
            Calibration(round(fit.gain), round(fit.pedestal), known.z_scale or 1) for fit in fits
        ),
        tuple(band.name for band, is_found in zip(detector.bands, found, strict=True) if is_found),
        round(best.members.sum()),
        "its one band could be of either particle" if others else "",
        best.scatter,
    )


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


class _Run:
    """The likelihood of a run's tracks: each is in one of the bands, or is a stray."""

    def __init__(self, tracks: Events, detector: Detector, known: Calibration) -> None:
        self.tracks, self.detector, self.known = tracks, detector, known
        # The lowest amplitudes are the pedestal plus the threshold.
        self.floor, self.saturation = np.quantile(tracks.points[:, 3], [0.01, 0.998]).clip(1e-9)
        self.first_shapes = shapes_of(tracks, self._pedestal(0.7), self.saturation)

    def likely_gains(self) -> list[float]:
        """The two highest peaks of a scan."""
        gains = GAINS * self.detector.typical_gain
        scores = np.array([self._explain(self.first_shapes, gain, 0.1)[0] for gain in gains])
        first = gains[scores.argmax()]
        return [first, gains[np.where(abs(np.log(gains / first)) > 0.6, scores, -np.inf).argmax()]]

    def fit(self, gain: float) -> _Fit:
        def fit_at(at: np.ndarray) -> _Fit:
            trial, pedestal = gain * np.exp(at[0]), self._pedestal(at[1])
            shapes = shapes_of(self.tracks, pedestal, self.saturation)
            likelihood, members = self._explain(shapes, trial, at[2])
            prior = -0.5 * ((at[1] - 0.6) / 0.3) ** 2
            return _Fit(likelihood + prior, members, float(trial), pedestal, float(abs(at[2])))

        simplex = [[0, 0.7, 0.05], [0.1, 0.7, 0.05], [0, 0.5, 0.05], [0, 0.7, 0.15]]
        options = {"initial_simplex": simplex, "xatol": 1e-2, "fatol": 0.1}
        least = scipy.optimize.minimize(
            lambda at: -fit_at(at).likelihood, simplex[0], method="Nelder-Mead", options=options
        )
        return fit_at(least.x)

    def _pedestal(self, share_of_floor: float) -> float:
        known = self.known.pedestal
        return float(self.floor * np.clip(share_of_floor, 0, 1) if known is None else known)

    def _explain(self, shapes: Shapes, gain: float, scatter: float) -> tuple[float, np.ndarray]:
        """The log likelihood, and the tracks in each band."""
        densities = [_density(band, shapes, gain, scatter) for band in self.detector.bands]
        table = np.array([*densities, np.full(len(shapes.charge), STRAY_DENSITY)])
        shares = np.full((len(table), 1), 1 / len(table))
        for _ in range(6):  # expectation and maximisation of the bands' shares
            weights = shares * table / (shares * table).sum(axis=0)
            shares = weights.mean(axis=1, keepdims=True).clip(1e-3)
        # By charge and not by its logarithm, so that pedestals compare.
        likelihood = np.log((shares * table).sum(axis=0) / shapes.charge).sum()
        return likelihood, weights[:-1].sum(axis=1)


def _density(band: Band, shapes: Shapes, gain: float, scatter: float) -> np.ndarray:
    """Of each track's log energy and skew, at its length."""

    def at_length(values: object) -> np.ndarray:
        return np.interp(np.log(shapes.length), np.log(band.lengths), np.asarray(values))

    saturated = shapes.saturated
    expected = at_length(np.log(band.energies)) - band.saturation_loss * saturated**2
    spread = np.sqrt(at_length(band.spreads) ** 2 + (0.25 * saturated) ** 2 + scatter**2)
    pull = (np.log(shapes.charge / gain) - expected) / spread
    skew = at_length(band.skews) * (1 - 0.7 * band.saturation_loss * saturated)  # flat tops
    skew_spread = 0.07 + 0.04 * saturated
    return (
        shapes.is_single
        * _student(pull)
        / spread
        * _student((shapes.skew - skew) / skew_spread)
        / skew_spread
    )


def _student(pull: np.ndarray) -> np.ndarray:
    """With five degrees of freedom."""
    base = 1 + pull * pull / 5
    return 0.3796 / (base * base * base)
