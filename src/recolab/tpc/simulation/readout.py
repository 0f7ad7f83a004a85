"""From energy left in the gas to hits: diffusion, pads, peaks, threshold, saturation and noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from recolab.tpc.simulation.pads import PadPlane
from recolab.tpc.simulation.transport import Track

Span = float | Sequence[float]  # a value, or the ends of a range that each event draws from


def draw(span: Span, rng: np.random.Generator) -> float:
    return float(span) if isinstance(span, float | int) else rng.uniform(span[0], span[1])


@dataclass(frozen=True, eq=False)
class Reading:
    hits: np.ndarray  # (hits, 4): x, y, z, amplitude
    pads_fired: np.ndarray  # (tracks,): the hits in which each track has the most charge
    calibration: dict[str, float]  # what a physicist would know of the run


@dataclass(frozen=True)
class Readout:
    """Lengths are in mm, and amplitudes in ADC counts. A `Span` varies between runs."""

    pads: PadPlane
    packets: int  # into which each step's charge is split to diffuse
    spread: Span  # of the charge at no drift
    diffusion: Span  # added in quadrature, for each square root of a mm of drift
    peak_gap: Span  # charge on one pad that is further apart in z than this makes two hits
    gain: Span  # counts a MeV
    gain_scatter: float  # relative, from pad to pad
    threshold: Span  # above the pedestal
    pedestal: Span
    pedestal_scatter: float
    saturation: float
    z_scale: Span  # of the reconstruction, against the true one
    z_noise: Span  # for a hit at threshold; it falls with the root of the amplitude
    noisy_share: float  # of events that have noise hits
    noise_hits: Span
    noise_amplitude: Span  # mean, above threshold
    noise_z: Sequence[float]
    resolution: float = 0.0  # relative, of an event's whole charge at 1 MeV
    z_offset: Span = 0.0
    triggered: bool = False  # whether the trigger centres each event in z, at `z_offset`
    flipped_share: float = 0.0  # of events in which z runs against the beam
    blind_radius: Span = 0.0  # of the beam's pads, which are not read
    dead_share: Span = 0.0  # of the pads
    halo_share: Span = 0.0  # of the charge, which lands far from its track
    halo_width: Span = 0.0

    def read(self, tracks: Sequence[Track], drift_to: float, rng: np.random.Generator) -> Reading:
        """`drift_to` is the z of the pad plane."""
        gain, threshold, pedestal, z_scale = (
            draw(span, rng) for span in (self.gain, self.threshold, self.pedestal, self.z_scale)
        )
        pads, z, shares = self._peaks(tracks, drift_to, rng)
        smear = rng.lognormal(0, self.resolution / np.sqrt(max(shares.sum(), 0.1)))
        signal = gain * smear * shares.sum(axis=1) * rng.lognormal(0, self.gain_scatter, len(pads))
        alive = self._live_pads(rng)
        fired = (signal > threshold) & alive[pads]
        pads, z, signal, shares = pads[fired], z[fired], signal[fired], shares[fired]
        pads_fired = np.bincount(shares.argmax(axis=1), minlength=len(tracks))[: len(tracks)]

        z = z + rng.normal(0, draw(self.z_noise, rng) * np.sqrt(threshold / signal))
        if self.triggered and len(z):
            z -= np.average(z, weights=signal)
        elif rng.random() < self.flipped_share:
            z = drift_to - z
        z = z * z_scale + draw(self.z_offset, rng)

        count = round(draw(self.noise_hits, rng)) if rng.random() < self.noisy_share else 0
        pads = np.append(pads, rng.choice(np.flatnonzero(alive), count))
        z = np.append(z, rng.uniform(self.noise_z[0], self.noise_z[1], count))
        noise = threshold + rng.exponential(draw(self.noise_amplitude, rng), count)
        amplitude = np.append(signal, noise) + rng.normal(pedestal, self.pedestal_scatter, len(z))
        hits = np.column_stack([self.pads.centres[pads], z, amplitude.clip(1, self.saturation)])
        calibration = {"counts_per_mev": gain, "pedestal": pedestal, "z_scale": z_scale}
        # In pad order, as electronics give them: nothing tells a track's hits from noise.
        return Reading(hits[np.argsort(pads, kind="stable")], pads_fired, calibration)

    def _peaks(
        self, tracks: Sequence[Track], drift_to: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each peak's pad, its z, and its energy from each track and, last, from the halo."""
        steps = np.concatenate(
            [np.empty((0, 5))]
            + [
                np.column_stack([track.positions, track.deposits, np.full_like(track.deposits, i)])
                for i, track in enumerate(tracks)
            ]
        )
        steps = steps[steps[:, 2].argsort()]
        drifts = drift_to - steps[:, 2]
        widths = np.sqrt(draw(self.spread, rng) ** 2 + draw(self.diffusion, rng) ** 2 * drifts)
        return _collect(
            steps,
            widths,
            len(tracks),
            self.packets,
            draw(self.halo_share, rng),
            draw(self.halo_width, rng),
            draw(self.peak_gap, rng),
            self.pads.raster,
            self.pads.raster_step,
            len(self.pads.centres),
            rng,
        )

    def _live_pads(self, rng: np.random.Generator) -> np.ndarray:
        alive = np.hypot(*self.pads.centres.T) >= draw(self.blind_radius, rng)
        alive[rng.integers(len(alive), size=round(draw(self.dead_share, rng) * len(alive)))] = False
        return alive


@numba.njit(cache=True, nogil=True)
def _collect(
    steps: np.ndarray,  # (steps, 5): x, y, z, energy, track; by rising z
    widths: np.ndarray,
    track_count: int,
    packets: int,
    halo_share: float,
    halo_width: float,
    peak_gap: float,
    raster: np.ndarray,
    raster_step: float,
    pad_count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = len(steps) * packets
    pads, moments = np.empty(most, np.int64), np.empty(most)
    shares = np.empty((most, track_count + 1))
    open_peak, last_z = np.empty(pad_count, np.int64), np.full(pad_count, -np.inf)
    count, half = 0, len(raster) // 2
    for step in range(len(steps)):
        x, y, z, energy, track = steps[step]
        for _ in range(packets):
            in_halo = halo_share > 0 and rng.random() < halo_share
            width = halo_width if in_halo else widths[step]
            i = int(np.floor((x + width * rng.standard_normal()) / raster_step)) + half
            j = int(np.floor((y + width * rng.standard_normal()) / raster_step)) + half
            if not (0 <= i < 2 * half and 0 <= j < 2 * half) or raster[i, j] < 0:
                continue
            pad = raster[i, j]
            if z - last_z[pad] > peak_gap:
                pads[count], moments[count], shares[count] = pad, 0, 0
                open_peak[pad] = count
                count += 1
            last_z[pad] = z
            shares[open_peak[pad], track_count if in_halo else int(track)] += energy / packets
            moments[open_peak[pad]] += z * energy / packets
    return pads[:count], moments[:count] / shares[:count].sum(axis=1), shares[:count]
