"""The peaks of a spectrum, with their widths."""

import numpy as np
import pandas as pd
import scipy

BINS = 1000
HALF_WINDOWS = (1, 2, 4, 8, 16, 32, 64)  # in bins
SIGNIFICANT = 3.5  # standard deviations, by which a peak must stand above both of its sides
FIT_REACH = 3.5  # of a fit, in the peak's standard deviations
FWHM = 2.355  # of a Gaussian, in standard deviations


def find_peaks(values: np.ndarray, low: float, high: float) -> pd.DataFrame:
    """Find the peaks between `low` and `high`, and fit each as a Gaussian on a straight background.

    A peak needs about 15 values. It is found if its width is from a thousandth to a tenth of that
    range.

    Args:
        values: One for each event, such as energies.
        low: Where the search starts, in the values' unit.
        high: Where it ends.

    Returns:
        A row for each peak, from the lowest: its `centre` and `sigma` in the values' unit, and its
        `count` of values above the background.
    """
    counts, edges = np.histogram(values, BINS, (low, high))
    tops = _tops(counts)
    places = np.array(list(tops), int)
    borders = [0, *(places[:-1] + places[1:]) // 2, BINS]
    fits = [
        _fit(counts, top, half, first, last)
        for (top, half), first, last in zip(tops.items(), borders, borders[1:], strict=False)
    ]
    centre, sigma, count = np.reshape(fits, (-1, 3)).T
    width = edges[1] - edges[0]
    table = {"centre": low + (centre + 0.5) * width, "sigma": sigma * width}
    return pd.DataFrame(table | {"count": count.round().astype(int)})


def _window_sums(counts: np.ndarray, half: int) -> np.ndarray:
    return np.convolve(np.pad(counts, half, "symmetric"), np.ones(2 * half + 1), "valid")


def _tops(counts: np.ndarray) -> dict[int, int]:
    """Find each peak's bin, and the half window that shows it.

    The narrow windows go first, since a wide one would take two close peaks for one.
    """
    tops: dict[int, int] = {}
    for half in HALF_WINDOWS:
        inside, step = _window_sums(counts, half), 2 * half + 1
        padded = np.pad(inside, step, "edge")
        beside = np.maximum(padded[: -2 * step], padded[2 * step :])
        excess = (inside - beside) / np.sqrt(inside + beside + 1)
        for top in (-excess).argsort()[: np.count_nonzero(excess > SIGNIFICANT)].tolist():
            if all(abs(top - other) > step for other in tops):
                tops[top] = half
    return dict(sorted(tops.items()))


def _fit(counts: np.ndarray, top: int, half: int, first: int, last: int) -> np.ndarray:
    """Fit one peak within the bins from `first` to `last`: its centre, sigma and count."""
    smooth = _window_sums(counts, half) / (2 * half + 1)
    sides = smooth[first : top + 1][::-1], smooth[top:last]
    halfway = (smooth[top] + max(side.min() for side in sides)) / 2
    sigma = max(sum(np.argmax(side <= halfway) for side in sides) / FWHM, 1.0)
    bins = np.arange(first, last)
    bins = bins[abs(bins - top) <= FIT_REACH * sigma + 1]
    seen = counts[bins]

    def misses(guess: np.ndarray) -> np.ndarray:
        centre, width, count, *ends = guess
        shares = np.diff(scipy.special.ndtr((np.append(bins, bins[-1] + 1) - 0.5 - centre) / width))
        expected = count * shares + np.linspace(ends[0], ends[1], len(bins)) + 1e-9
        # Poisson's deviance, which holds for bins with few counts too.
        return np.sign(expected - seen) * np.sqrt(2 * scipy.special.kl_div(seen, expected).clip(0))

    start = [top, sigma, seen.sum(), *2 * [0.1 * smooth[top]]]
    limits = [bins[0] - 1, 0.2, 0, 0, 0], [bins[-1] + 1, 2 * sigma, *3 * [np.inf]]
    return scipy.optimize.least_squares(misses, start, bounds=limits, x_scale="jac").x[:3]
