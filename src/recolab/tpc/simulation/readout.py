"""From energy left in the gas to hits: diffusion, pads, peaks, threshold, saturation and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recolab.compiling import cached_njit
from recolab.tpc.simulation import artefacts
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
    junk_hits: Span = 60.0  # of such echoes, or in such a band
    ghost_share: float = 0.0  # of events with clumps of hits beside their strongest stretches
    quiet_share: float = 0.0  # of events whose inner pads have a lower gain
    one_peak_share: float = 0.0  # of events that keep only each pad's strongest hit
    z_wander: Span = 0.0  # the error of a hit's z, over the spread in z of its charge

    def read(self, tracks: Sequence[Track], drift_to: float, rng: np.random.Generator) -> Reading:
        """`drift_to` is the z of the pad plane."""
        gain, threshold, pedestal, z_scale = (
            draw(span, rng) for span in (self.gain, self.threshold, self.pedestal, self.z_scale)
        )
        pads, z, durations, shares = self._peaks(tracks, drift_to, rng)
        smear = rng.lognormal(0, self.resolution / np.sqrt(max(shares.sum(), 0.1)))
        signal = gain * smear * shares.sum(axis=1) * rng.lognormal(0, self.gain_scatter, len(pads))
        if happens(self.quiet_share, rng):
            is_inner = self.pads.radii[pads] < self.pads.radius * rng.uniform(0.07, 0.5)
            signal[is_inner] *= 10 ** rng.uniform(-1, 0)
        if wander := draw(self.z_wander, rng):
            z = rng.normal(z, wander * durations)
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
        least = threshold + pedestal
        if happens(self.hot_share, rng):
            count = round(draw(self.hot_hits, rng))
            hot = artefacts.hot_hits(self.pads, count, middle, self.noise_z, saturation, rng)
            hits = np.vstack([hits, hot])
        if happens(self.echo_share, rng) and len(signal):
            times = rng.choice(z[: len(signal)], 200, p=signal**2 / (signal**2).sum())
            hits = np.vstack([hits, self._band(times, least, rng)])
        if happens(self.burst_share, rng):
            times = rng.normal(draw(self.noise_z, rng), rng.uniform(2, 60), 200)
            hits = np.vstack([hits, self._band(times, least, rng)])
        if happens(self.ghost_share, rng) and len(signal):
            hits = np.vstack([hits, artefacts.ghosts(self.pads, hits[: len(signal)], least, rng)])
        owners = np.pad(owners, (0, len(hits) - len(owners)), constant_values=-1)
        if sparked := happens(self.spark_share, rng):
            spark = artefacts.spark(
                self.pads, draw(self.spark_radius, rng), middle, saturation, rng
            )
            spared = ~np.isin(hits[:, 0], spark[:, 0])
            hits = np.vstack([hits[spared], spark])
            owners = np.pad(owners[spared], (0, len(spark)), constant_values=-1)
        if happens(self.one_peak_share, rng):
            falling = np.argsort(-hits[:, 2])
            strongest = falling[np.unique(hits[falling, 0], return_index=True)[1]]
            hits, owners = hits[strongest], owners[strongest]
            pads_fired = np.bincount(owners[owners >= 0], minlength=len(tracks))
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

    def _band(self, times: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
        return artefacts.band(self.pads, round(draw(self.junk_hits, rng)), times, least, rng)

    def _peaks(
        self, tracks: Sequence[Track], drift_to: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each peak's pad, z and spread in z; and its energy from each track and from the halo."""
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
        alive = self.pads.radii >= draw(self.blind_radius, rng)
        alive[rng.integers(len(alive), size=round(draw(self.dead_share, rng) * len(alive)))] = False
        return alive


@cached_njit(nogil=True)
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
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most = len(steps) * packets
    pads, moments = np.empty(most, np.int64), np.empty((most, 2))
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
            moments[open_peak[pad], 0] += z * energy / packets
            moments[open_peak[pad], 1] += z * z * energy / packets
    totals = shares[:count].sum(axis=1)
    means, squares = moments[:count, 0] / totals, moments[:count, 1] / totals
    return pads[:count], means, np.sqrt(np.abs(squares - means**2)), shares[:count]
