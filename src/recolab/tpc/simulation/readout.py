"""From energy left in the gas to hits: diffusion, pads, peaks, threshold, saturation and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np

from recolab.tpc.simulation.pads import PadPlane
from recolab.tpc.simulation.transport import Track

Span = float | Sequence[float]  # a value, or the ends of a range that each event draws from


def draw(span: Span, rng: np.random.Generator) -> float:
    return rng.uniform(span[0], span[1]) if isinstance(span, Sequence) else float(span)


def happens(share: float, rng: np.random.Generator) -> bool:
    """What is switched off draws no number, and so leaves all other events as they are."""
    return share > 0 and rng.random() < share


@dataclass(frozen=True, eq=False)
class Reading:
    hits: np.ndarray  # (hits, 4): x, y, z, amplitude
    pads_fired: np.ndarray  # (tracks,): the hits in which each track has the most charge
    calibration: dict[str, float]  # what a physicist would know of the run
    sparked: bool
    owners: np.ndarray  # (hits,): the track that gave each most of its charge, or -1
    z_map: tuple[float, float]  # z as read is the first times true z, plus the second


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
    pedestal_scatter: Span
    saturation: Span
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
    hot_share: float = 0.0  # of events that have stray hits near saturation
    hot_hits: Span = 2.0
    spark_share: float = 0.0  # of events in which a discharge floods a patch of pads
    spark_radius: Span = 10.0
    patch_share: float = 0.0  # of events with dead patches of pads, which break their tracks
    patch_radius: Span = 15.0
    echo_share: float = 0.0  # of events whose strong hits make other pads fire at the same time
    burst_share: float = 0.0  # of events with a band of noise at one time
    ghost_share: float = 0.0  # of events with ragged, faint copies of their strongest stretches
    junk_hits: Span = 60.0  # of such echoes or copies, or in such a band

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
        if happens(self.patch_share, rng) and fired.any():
            places = self.pads.centres[pads]
            for centre in rng.choice(places[fired], rng.integers(1, 4)):
                fired &= np.hypot(*(places - centre).T) > draw(self.patch_radius, rng)
        pads, z, signal, shares = pads[fired], z[fired], signal[fired], shares[fired]
        owners = shares.argmax(axis=1)
        pads_fired = np.bincount(owners, minlength=len(tracks))[: len(tracks)]
        owners[owners == len(tracks)] = -1  # the halo

        z = z + rng.normal(0, draw(self.z_noise, rng) * np.sqrt(threshold / signal))
        sign, shift = 1, 0.0
        if self.triggered and len(z):
            shift = -np.average(z, weights=signal)
        elif rng.random() < self.flipped_share:
            sign, shift = -1, drift_to
        offset = draw(self.z_offset, rng)
        z = (sign * z + shift) * z_scale + offset

        count = round(draw(self.noise_hits, rng)) if rng.random() < self.noisy_share else 0
        pads = np.append(pads, rng.choice(np.flatnonzero(alive), count))
        z = np.append(z, rng.uniform(self.noise_z[0], self.noise_z[1], count))
        noise = threshold + rng.exponential(draw(self.noise_amplitude, rng), count)
        scatter, saturation = draw(self.pedestal_scatter, rng), draw(self.saturation, rng)
        amplitude = np.append(signal, noise) + rng.normal(pedestal, scatter, len(z))
        hits = np.column_stack([pads, z, amplitude])

        middle = float(np.median(z if len(z) else self.noise_z))
        if happens(self.hot_share, rng):
            hits = np.vstack([hits, self._hot_hits(middle, saturation, rng)])
        if happens(self.echo_share, rng) and len(signal):
            times = rng.choice(z[: len(signal)], 200, p=signal**2 / (signal**2).sum())
            hits = np.vstack([hits, self._junk(times, threshold + pedestal, rng)])
        if happens(self.burst_share, rng):
            times = rng.normal(draw(self.noise_z, rng), rng.uniform(2, 60), 200)
            hits = np.vstack([hits, self._junk(times, threshold + pedestal, rng)])
        if happens(self.ghost_share, rng) and len(signal):
            hits = np.vstack([hits, self._ghosts(hits[: len(signal)], threshold + pedestal, rng)])
        owners = np.pad(owners, (0, len(hits) - len(owners)), constant_values=-1)
        if sparked := happens(self.spark_share, rng):
            spark = self._spark(middle, saturation, rng)
            spared = ~np.isin(hits[:, 0], spark[:, 0])
            hits = np.vstack([hits[spared], spark])
            owners = np.pad(owners[spared], (0, len(spark)), constant_values=-1)
        pads = hits[:, 0].astype(int)
        hits = np.column_stack(
            [self.pads.centres[pads], hits[:, 1], hits[:, 2].clip(1, saturation)]
        )
        calibration = {"counts_per_mev": gain, "pedestal": pedestal, "z_scale": z_scale}
        # In pad order, as electronics give them: nothing tells a track's hits from noise.
        order, z_map = np.argsort(pads, kind="stable"), (sign * z_scale, shift * z_scale + offset)
        return Reading(hits[order], pads_fired, calibration, sparked, owners[order], z_map)

    def firing_by_itself(self, rng: np.random.Generator) -> "Readout":
        """With a spark, or with up to 60 hits of noise, faint or strong."""
        if rng.random() < 0.4:
            return replace(self, spark_share=1)
        hits, amplitude = 60 ** rng.random(), draw(self.saturation, rng) / 100 ** rng.random()
        return replace(self, noisy_share=1, noise_hits=hits, noise_amplitude=amplitude / 2)

    def _hot_hits(self, middle: float, saturation: float, rng: np.random.Generator) -> np.ndarray:
        """Rows of pad, z and amplitude. Half of them fire with the trigger."""
        count = round(draw(self.hot_hits, rng))
        anywhere = rng.uniform(self.noise_z[0], self.noise_z[1], count)
        z = np.where(rng.random(count) < 0.5, rng.normal(middle, 8, count), anywhere)
        pads = rng.integers(len(self.pads.centres), size=count)
        return np.column_stack([pads, z, saturation * rng.uniform(0.8, 1.1, count)])

    def _junk(self, times: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
        """Likewise: faint hits at some of these z, on pads that crowd towards the axis."""
        count = round(draw(self.junk_hits, rng))
        width = self.pads.radius * rng.uniform(0.15, 0.8)
        chances = np.exp(-0.5 * (np.hypot(*self.pads.centres.T) / width) ** 2)
        pads = rng.choice(len(chances), count, p=chances / chances.sum())
        z = rng.choice(times, count) + rng.normal(0, rng.uniform(2, 25), count)
        return np.column_stack([pads, z, least * (1 + rng.exponential(0.5, count))])

    def _ghosts(self, hits: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
        """Likewise: clumps beside the strongest `hits`, on pads that have not fired."""
        pads, z, amplitudes = hits[:, 0].astype(int), hits[:, 1], hits[:, 2]
        chances, pitch, clumps = amplitudes**2 + 1e-9, self.pads.pitch, []
        for middle in rng.choice(z, rng.integers(1, 7), p=chances / chances.sum()):
            near = chances * (abs(z - middle) <= pitch * rng.uniform(4, 40))
            rows = rng.choice(len(z), round(draw(self.junk_hits, rng) / 2), p=near / near.sum())
            scatter = rng.normal(0, pitch * rng.uniform(0.8, 3), (len(rows), 2))
            places = self.pads.centres[pads[rows]] + rng.normal(0, 6 * pitch, 2) + scatter
            cells = np.floor(places / self.pads.raster_step) + len(self.pads.raster) // 2
            own = self.pads.raster[*cells.clip(0, len(self.pads.raster) - 1).astype(int).T]
            times = rng.normal(z[rows], pitch * rng.uniform(0.5, 5))
            strength = rng.exponential(rng.uniform(0.3, 3), len(rows))
            clumps.append(np.column_stack([own, times, least * (1 + strength)]))
        ghosts = np.vstack(clumps)
        ghosts = ghosts[np.unique(ghosts[:, 0], return_index=True)[1]]
        return ghosts[(ghosts[:, 0] >= 0) & ~np.isin(ghosts[:, 0], pads)]

    def _spark(self, middle: float, saturation: float, rng: np.random.Generator) -> np.ndarray:
        """Likewise: all pads round a point fire at once, most strongly at its centre."""
        centres, radius = self.pads.centres, draw(self.spark_radius, rng)
        distances = np.hypot(*(centres - rng.choice(centres)).T) / radius
        pads = np.flatnonzero(distances < 1)
        z = rng.normal(middle, rng.uniform(0.1, 2), len(pads))
        peak = saturation * np.exp(rng.uniform(-0.5, 4))
        return np.column_stack([pads, z, peak * np.exp(-2 * distances[pads] ** 2)])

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
