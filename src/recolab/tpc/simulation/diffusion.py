"""Charge diffusing on its way to the pads, where it gathers into peaks."""

import numpy as np

from recolab.compiling import cached_njit


@cached_njit(nogil=True)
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
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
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

    Returns:
        Four arrays. Three are (peaks,): each peak's pad, and the energy-weighted mean and standard
        deviation of its z. The fourth is (peaks, track_count + 1): the peak's energy in MeV from
        each track and, in the last column, from the halo.
    """
    most = len(steps) * packets
    pads = np.empty(most, np.int64)
    moments = np.empty((most, 2))  # the sums of energy times z, and times z squared
    energies = np.empty((most, track_count + 1))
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
                pads[count], moments[count], energies[count] = pad, 0, 0
                open_peak[pad] = count
                count += 1
            last_z[pad] = z
            peak = open_peak[pad]
            energies[peak, track_count if in_halo else int(track)] += energy / packets
            moments[peak, 0] += z * energy / packets
            moments[peak, 1] += z * z * energy / packets
    totals = energies[:count].sum(axis=1)
    means, squares = moments[:count, 0] / totals, moments[:count, 1] / totals
    return pads[:count], means, np.sqrt(np.abs(squares - means**2)), energies[:count]
