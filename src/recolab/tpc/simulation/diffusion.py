"""Charge diffusing on its way to the pads, where it gathers into peaks."""

import math
from typing import NamedTuple

import numpy as np

from recolab.compiling import compiled

# The columns of `_scatter`'s peaks. After them comes each track's energy, and then the halo's.
PAD, Z, Z_SPREAD, ENERGY, OWNER, LATEST_Z, FIRST_TRACK = range(7)


class Peaks(NamedTuple):
    """The charge on the pads, as (peaks,) arrays. A pad that is crossed twice may have two peaks.

    Attributes:
        pads: The pad's number.
        z: The energy-weighted mean z of the charge, in mm.
        z_spreads: The standard deviation of that z, in mm.
        energies: The energy in MeV.
        owners: The number of the track that gave the most energy, or -1 if the halo gave more.
    """

    pads: np.ndarray
    z: np.ndarray
    z_spreads: np.ndarray
    energies: np.ndarray
    owners: np.ndarray


def collect_peaks(
    steps: np.ndarray,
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
) -> Peaks:
    """Scatter the energy of each step of the tracks over the pads, and gather it into peaks.

    Lengths are in mm.

    Args:
        steps: (steps, 5) x, y, z, energy in MeV and the track's number, by rising z.
        widths: (steps,) the standard deviation of the scatter in x and in y.
        track_count: The number of tracks.
        packets: The number of equal packets into which a step's energy is split. Each diffuses
            independently in x and y, and keeps its z. One that misses the pad plane is lost.
        halo_share: The probability that a packet belongs to the halo: charge that lands far from
            its track.
        halo_width: The standard deviation of the scatter of such a packet.
        peak_gap: A packet starts a new peak if it is further in z than this from the previous
            packet on its pad.
        raster: The `PadPlane.raster`.
        raster_step: The side of a cell of that raster.
        pad_count: The number of pads.
        rng: The event's random numbers.
    """
    peaks = np.empty((len(steps) * packets, FIRST_TRACK + track_count + 1))
    settings = packets, halo_share, halo_width, peak_gap, raster, raster_step
    landed, open_peaks = np.empty((packets, 3)), np.zeros(pad_count, np.int64)
    count = _scatter(steps, widths, *settings, rng, landed, open_peaks, peaks)
    pads, z, z_spreads, energies, owners = peaks[:count, :LATEST_Z].T.copy()
    return Peaks(pads.astype(int), z, z_spreads, energies, owners.astype(int))


@compiled
def _scatter(
    steps: np.ndarray,
    widths: np.ndarray,
    packets: int,
    halo_share: float,
    halo_width: float,
    peak_gap: float,
    raster: np.ndarray,
    raster_step: float,
    rng: np.random.Generator,
    landed: np.ndarray,
    open_peaks: np.ndarray,
    peaks: np.ndarray,
) -> int:
    """Fill the first rows of `peaks`, and return how many.

    `landed` is room for the x, y and column in `peaks` of one step's packets. `open_peaks` starts
    at 0, and holds one more than the row of each pad's latest peak.
    """
    count, half, halo = 0, raster.shape[0] // 2, peaks.shape[1] - 1
    for step in range(steps.shape[0]):
        x, y, z = steps[step, 0], steps[step, 1], steps[step, 2]
        energy, track = steps[step, 3] / packets, FIRST_TRACK + int(steps[step, 4])
        for packet in range(packets):  # a loop of draws alone is the faster one
            in_halo = halo_share > 0 and rng.random() < halo_share
            width = halo_width if in_halo else widths[step]
            landed[packet, 0] = x + width * rng.standard_normal()
            landed[packet, 1] = y + width * rng.standard_normal()
            landed[packet, 2] = halo if in_halo else track
        for packet in range(packets):
            i = math.floor(landed[packet, 0] / raster_step) + half
            j = math.floor(landed[packet, 1] / raster_step) + half
            if i < 0 or i >= 2 * half or j < 0 or j >= 2 * half or raster[i, j] < 0:
                continue
            pad = raster[i, j]
            peak = open_peaks[pad] - 1
            if peak < 0 or z - peaks[peak, LATEST_Z] > peak_gap:
                peak, count = count, count + 1
                for column in range(halo + 1):
                    peaks[peak, column] = 0.0
                peaks[peak, PAD], open_peaks[pad] = pad, count
            peaks[peak, int(landed[packet, 2])] += energy
            peaks[peak, Z] += z * energy
            peaks[peak, Z_SPREAD] += z * z * energy
            peaks[peak, LATEST_Z] = z

    for peak in range(count):  # so far, Z and Z_SPREAD hold sums
        total, most = 0.0, FIRST_TRACK
        for column in range(FIRST_TRACK, halo + 1):
            total += peaks[peak, column]
            if peaks[peak, column] > peaks[peak, most]:
                most = column
        mean = peaks[peak, Z] / total
        peaks[peak, Z], peaks[peak, ENERGY] = mean, total
        peaks[peak, Z_SPREAD] = math.sqrt(math.fabs(peaks[peak, Z_SPREAD] / total - mean * mean))
        peaks[peak, OWNER] = -1 if most == halo else most - FIRST_TRACK
    return count
