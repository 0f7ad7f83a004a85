"""From energy left in the gas to hits: diffusion, pads, peaks, threshold, saturation and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recolab.tpc.simulation import artefacts
from recolab.tpc.simulation.artefacts import AMPLITUDE, PAD, Z
from recolab.tpc.simulation.diffusion import Peaks, collect_peaks
from recolab.tpc.simulation.draws import Span, draw, happens
from recolab.tpc.simulation.pads import PadPlane
from recolab.tpc.simulation.transport import Track


@dataclass(frozen=True, eq=False)
class Reading:
    """One event's hits, with the truth that the readout knows about them.

    Attributes:
        hits: (hits, 4) x, y, z in mm and amplitude in counts, in the order of their pads.
        pads_fired: (tracks,) for each track, the number of hits to which it gave the most charge. A
            pad with two hits counts twice.
        calibration: The `counts_per_mev`, `pedestal` and `z_scale` that the event drew.
        sparked: Whether a discharge flooded a patch of pads.
        owners: (hits,) the index of the track that gave each hit the most charge; -1 for halo and
            noise.
        z_map: The slope and the intercept in mm of the line that maps true z to the z of `hits`.
    """

    hits: np.ndarray
    pads_fired: np.ndarray
    calibration: dict[str, float]
    sparked: bool
    owners: np.ndarray
    z_map: tuple[float, float]


class _Signals(NamedTuple):
    """The peaks of the tracks' charge that pass the threshold on a live pad."""

    pads: np.ndarray
    z: np.ndarray  # true, mm
    amplitudes: np.ndarray  # above the pedestal
    owners: np.ndarray  # the track with the most charge, or -1 for the halo


@dataclass(frozen=True)
class Readout:
    """A pad plane with its electronics, which turn tracks into hits and add noise and faults.

    Lengths are in mm, and amplitudes in ADC counts. A `Span` is one value, or `[low, high]`, from
    which each event draws a value uniformly, as if each came from another run. "As read" means in
    the frame of the resulting hits, after `z_scale` and `z_offset`.

    Attributes:
        pads: The pad plane.
        packets: The number of parts into which each step's charge is split to diffuse.
        spread: The standard deviation in x and in y of charge that has not drifted.
        diffusion: The transverse diffusion, in mm per √mm of drift. It adds to `spread` in
            quadrature.
        peak_gap: Charge on one pad that is further apart in z than this makes two hits.
        gain: The counts for each MeV that is left in the gas.
        gain_scatter: The relative scatter of the gain, from hit to hit.
        threshold: The amplitude above the pedestal that a hit needs.
        pedestal: The counts that are added to each hit.
        pedestal_scatter: The standard deviation of the pedestal, from hit to hit.
        saturation: The highest amplitude, pedestal included. Higher ones are clipped to it.
        z_scale: z as read, over true z.
        z_noise: The standard deviation of the error in z of a hit at threshold. It falls as one
            over the square root of the amplitude.
        noisy_share: The share of events that have noise hits.
        noise_hits: The number of noise hits in such an event.
        noise_amplitude: Their mean amplitude above the threshold.
        noise_z: The lowest and highest z, as read, of noise.
        resolution: The relative scatter of an event's whole charge, at 1 MeV. It falls as one over
            the square root of the energy.
        z_offset: The shift that is added to z, after `z_scale`.
        triggered: Whether each event is shifted so that its charge-weighted mean z is `z_offset`,
            as when the event itself triggers the readout.
        flipped_share: The share of events whose z is reversed, to be measured from the pad plane.
            With `triggered`, tracks are never reversed.
        blind_radius: Pads nearer to the axis than this, which lie under the beam, see no tracks.
        dead_share: The share of the pads that are dead.
        halo_share: The share of the charge that lands far from its track.
        halo_width: The standard deviation in x and in y of that charge.
        hot_share: The share of events that have stray hits near saturation.
        hot_hits: The number of those hits in such an event.
        spark_share: The share of events in which a discharge floods a patch of pads.
        spark_radius: The radius of the flooded patch.
        patch_share: The share of events with one to three dead patches, which break their tracks.
        patch_radius: The radius of a dead patch.
        echo_share: The share of events whose strong hits make other pads fire at the same time.
        burst_share: The share of events with a band of noise at one time.
        junk_hits: The number of hits in an event's echoes, or in its burst.
        ghost_share: The share of events with clumps of hits beside their strongest hits.
        ringing_share: The share of events with hot pads, which fire again and again.
        streak_share: The share of events in which rows of outer pads fire at one time.
        quiet_share: The share of events whose inner pads have a lower gain.
        one_peak_share: The share of events that keep only each pad's strongest hit.
        z_wander: A further error of a hit's z, as a factor on the spread in z of its charge.
        shaping: The standard deviation in z of the electronics' response. Charge that arrives over
            a longer time than that gives a lower peak. With 0, a hit has its peak's whole charge.
    """

    pads: PadPlane
    packets: int
    spread: Span
    diffusion: Span
    peak_gap: Span
    gain: Span
    gain_scatter: float
    threshold: Span
    pedestal: Span
    pedestal_scatter: Span
    saturation: Span
    z_scale: Span
    z_noise: Span
    noisy_share: float
    noise_hits: Span
    noise_amplitude: Span
    noise_z: Sequence[float]
    resolution: float = 0.0
    z_offset: Span = 0.0
    triggered: bool = False
    flipped_share: float = 0.0
    blind_radius: Span = 0.0
    dead_share: Span = 0.0
    halo_share: Span = 0.0
    halo_width: Span = 0.0
    hot_share: float = 0.0
    hot_hits: Span = 2.0
    spark_share: float = 0.0
    spark_radius: Span = 10.0
    patch_share: float = 0.0
    patch_radius: Span = 15.0
    echo_share: float = 0.0
    burst_share: float = 0.0
    junk_hits: Span = 60.0
    ghost_share: float = 0.0
    ringing_share: float = 0.0
    streak_share: float = 0.0
    quiet_share: float = 0.0
    one_peak_share: float = 0.0
    z_wander: Span = 0.0
    shaping: Span = 0.0

    def read(self, tracks: Sequence[Track], drift_to: float, rng: np.random.Generator) -> Reading:
        """Turn the energy that the tracks of one event leave in the gas into hits.

        Args:
            tracks: The event's tracks; there may be none.
            drift_to: The z of the pad plane, in mm.
            rng: The event's random numbers.
        """
        # A change to the order of the draws, here or in the helpers, changes every event.
        gain, threshold, pedestal, z_scale = (
            draw(span, rng) for span in (self.gain, self.threshold, self.pedestal, self.z_scale)
        )
        signals, is_alive = self._signals(tracks, drift_to, gain, threshold, rng)
        z, z_map = self._z_as_read(signals, drift_to, threshold, z_scale, rng)

        hits = np.array([signals.pads, z, signals.amplitudes]).T
        hits, owners = _with_strays(hits, signals.owners, self._noise(is_alive, threshold, rng))
        scatter, saturation = draw(self.pedestal_scatter, rng), draw(self.saturation, rng)
        hits[:, AMPLITUDE] += rng.normal(pedestal, scatter, len(hits))

        trigger_z = _median(hits[:, Z] if len(hits) else self.noise_z)
        strays = self._stray_hits(hits, signals, trigger_z, threshold + pedestal, saturation, rng)
        hits, owners = _with_strays(hits, owners, strays)
        sparked = happens(self.spark_share, rng)
        if sparked:
            radius = draw(self.spark_radius, rng)
            spark = artefacts.spark(self.pads, radius, trigger_z, saturation, rng)
            is_spared = ~np.isin(hits[:, PAD], spark[:, PAD])
            hits, owners = _with_strays(hits[is_spared], owners[is_spared], [spark])
        if happens(self.one_peak_share, rng):
            strongest = _strongest_of_each_pad(hits)
            hits, owners = hits[strongest], owners[strongest]
        if happens(self.ringing_share, rng):
            ringing = artefacts.ringing_pads(self.pads, self.noise_z, threshold + pedestal, rng)
            hits, owners = _with_strays(hits, owners, [ringing])

        pads_fired = _hits_of_each_track(owners, len(tracks))
        # In pad order, as electronics give them: the order must not reveal which hits are noise.
        order = hits[:, PAD].argsort(kind="stable")
        hits, points = hits.take(order, axis=0), np.empty((len(hits), 4))
        points[:, :2] = self.pads.centres.take(hits[:, PAD].astype(int), axis=0)
        points[:, 2] = hits[:, Z]
        points[:, 3] = np.minimum(np.maximum(hits[:, AMPLITUDE], 1.0), saturation)
        calibration = {"counts_per_mev": gain, "pedestal": pedestal, "z_scale": z_scale}
        return Reading(points, pads_fired, calibration, sparked, owners[order], z_map)

    def with_false_trigger(self, rng: np.random.Generator) -> "Readout":
        """Return a copy of this readout for one event that has no track, and so must have noise.

        With a probability of 40% the copy always gives a spark. Otherwise it always gives 1 to 60
        noise hits, whose mean amplitude is drawn here.
        """
        if rng.random() < 0.4:
            return replace(self, spark_share=1)
        hits = 60 ** rng.random()
        amplitude = draw(self.saturation, rng) / 100 ** rng.random()
        return replace(self, noisy_share=1, noise_hits=hits, noise_amplitude=amplitude / 2)

    def _signals(
        self,
        tracks: Sequence[Track],
        drift_to: float,
        gain: float,
        threshold: float,
        rng: np.random.Generator,
    ) -> tuple[_Signals, np.ndarray]:
        """Return the peaks that fire their pads, and a mask of the pads that are alive."""
        pads, z, z_spreads, totals, owners = self._peaks(tracks, drift_to, rng)
        event_factor = rng.lognormal(0, self.resolution / math.sqrt(max(totals.sum(), 0.1)))
        pad_factors = rng.lognormal(0, self.gain_scatter, len(pads))
        amplitudes = gain * event_factor * totals * pad_factors
        if shaping := draw(self.shaping, rng):
            amplitudes /= np.hypot(1, z_spreads / shaping)
        if happens(self.quiet_share, rng):
            is_inner = self.pads.radii[pads] < self.pads.radius * rng.uniform(0.07, 0.5)
            amplitudes[is_inner] *= 10 ** rng.uniform(-1, 0)
        if wander := draw(self.z_wander, rng):
            z = z + wander * z_spreads * rng.standard_normal(len(z))

        is_alive = self._live_pads(rng)
        fired = (amplitudes > threshold) & is_alive[pads]
        if happens(self.patch_share, rng) and fired.any():
            places = self.pads.centres[pads]
            for centre in rng.choice(places[fired], rng.integers(1, 4)):
                fired &= np.hypot(*(places - centre).T) > draw(self.patch_radius, rng)
        return _Signals(pads[fired], z[fired], amplitudes[fired], owners[fired]), is_alive

    def _peaks(self, tracks: Sequence[Track], drift_to: float, rng: np.random.Generator) -> Peaks:
        """Return what `collect_peaks` gives for these tracks."""
        steps, first = np.empty((sum(len(track.deposits) for track in tracks), 5)), 0
        for number, track in enumerate(tracks):
            own = steps[first : first + len(track.deposits)]
            own[:, :3], own[:, 3], own[:, 4] = track.positions, track.deposits, number
            first += len(own)
        steps = steps.take(steps[:, 2].argsort(), axis=0)
        drifts = drift_to - steps[:, 2]
        widths = np.sqrt(draw(self.spread, rng) ** 2 + draw(self.diffusion, rng) ** 2 * drifts)
        return collect_peaks(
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
        is_alive = self.pads.radii >= draw(self.blind_radius, rng)
        if dead_count := round(draw(self.dead_share, rng) * len(is_alive)):
            is_alive[rng.integers(len(is_alive), size=dead_count)] = False
        return is_alive

    def _z_as_read(
        self,
        signals: _Signals,
        drift_to: float,
        threshold: float,
        z_scale: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, tuple[float, float]]:
        """Return the signals' z as it is reconstructed, and the event's `Reading.z_map`."""
        errors = draw(self.z_noise, rng) * np.sqrt(threshold / signals.amplitudes)
        z = signals.z + errors * rng.standard_normal(len(errors))
        sign, shift = 1, 0.0
        if self.triggered and len(z):
            shift = -float(z.dot(signals.amplitudes) / signals.amplitudes.sum())
        elif rng.random() < self.flipped_share:
            sign, shift = -1, drift_to
        offset = draw(self.z_offset, rng)
        return (sign * z + shift) * z_scale + offset, (sign * z_scale, shift * z_scale + offset)

    def _noise(
        self, is_alive: np.ndarray, threshold: float, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return any noise on random live pads: rows of pad, z and amplitude above the pedestal."""
        count = round(draw(self.noise_hits, rng)) if rng.random() < self.noisy_share else 0
        if not count:
            draw(self.noise_amplitude, rng)  # unused, but the later draws depend on it
            return []
        pads = rng.choice(np.flatnonzero(is_alive), count)
        z = rng.uniform(self.noise_z[0], self.noise_z[1], count)
        amplitudes = threshold + rng.exponential(draw(self.noise_amplitude, rng), count)
        return [np.column_stack([pads, z, amplitudes])]

    def _stray_hits(
        self,
        hits: np.ndarray,
        signals: _Signals,
        trigger_z: float,
        least: float,
        saturation: float,
        rng: np.random.Generator,
    ) -> list[np.ndarray]:
        """Return the hot hits, echoes, bursts, ghosts and streaks of the event with `hits`."""
        of_tracks, strays = hits[: len(signals.pads)], []
        if happens(self.hot_share, rng):
            count = round(draw(self.hot_hits, rng))
            hot = artefacts.hot_hits(self.pads, count, trigger_z, self.noise_z, saturation, rng)
            strays.append(hot)
        if happens(self.echo_share, rng) and len(of_tracks):
            powers = signals.amplitudes**2
            times = rng.choice(of_tracks[:, Z], 200, p=powers / powers.sum())
            strays.append(self._band(times, least, rng))
        if happens(self.burst_share, rng):
            times = rng.normal(draw(self.noise_z, rng), rng.uniform(2, 60), 200)
            strays.append(self._band(times, least, rng))
        if happens(self.ghost_share, rng) and len(of_tracks):
            strays.append(artefacts.ghosts(self.pads, of_tracks, least, rng))
        if happens(self.streak_share, rng):
            strays.append(artefacts.streaks(self.pads, self.noise_z, least, rng))
        return strays

    def _band(self, times: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
        return artefacts.band(self.pads, round(draw(self.junk_hits, rng)), times, least, rng)


def _with_strays(
    hits: np.ndarray, owners: np.ndarray, strays: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return `hits` followed by hits that belong to no track, and the `owners` of them all."""
    if not strays:
        return hits, owners
    hits = np.concatenate([hits, *strays])
    return hits, np.concatenate([owners, np.full(len(hits) - len(owners), -1)])


def _median(values: np.ndarray | Sequence[float]) -> float:
    """Return the median, as `np.median` does in several times as long for so few values."""
    rising = np.sort(values)
    return float(rising[(len(rising) - 1) // 2] + rising[len(rising) // 2]) / 2


def _hits_of_each_track(owners: np.ndarray, track_count: int) -> np.ndarray:
    return np.bincount(owners + 1, minlength=track_count + 1)[1:]


def _strongest_of_each_pad(hits: np.ndarray) -> np.ndarray:
    """Return the row of the strongest hit on each pad that has any."""
    falling = np.argsort(-hits[:, AMPLITUDE])
    _, firsts = np.unique(hits[falling, PAD], return_index=True)
    return falling[firsts]
