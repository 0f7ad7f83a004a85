"""Compiled sums of the pT round a point, which the spectral and the learnt jets share."""

import numpy as np

from recolab.compiling import cached_njit


@cached_njit(fastmath=True)
def wrap_angle(angle: float) -> float:
    """Bring a difference of azimuths into the range from -pi to pi."""
    return angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))


@cached_njit(fastmath=True, error_model="numpy")
def kernel(squared: float, extent: float) -> float:
    """Return the weight of a point at the `squared` distance: (1 - squared / extent^2)^2.

    The weight falls smoothly from 1 to 0 at the distance `extent`, and covers the area
    pi extent^2 / 3.
    """
    root = max(1 - squared / (extent * extent), 0.0)
    return root * root


@cached_njit(fastmath=True, error_model="numpy")
def flow_at(
    pt: np.ndarray, y: np.ndarray, phi: np.ndarray, at_y: float, at_phi: float, extent: float
) -> tuple[float, float, float]:
    """Sum up the pT round a point, weighted by `kernel`.

    Args:
        pt: The cells' pT, or any other weights.
        y: The cells' rapidities.
        phi: The cells' azimuths.
        at_y: The point's rapidity.
        at_phi: The point's azimuth.
        extent: The distance beyond which a cell does not count.

    Returns:
        The weighted sum, and the offsets in rapidity and in azimuth from the point to the cells'
        weighted centroid.
    """
    total, along, across = 1e-300, 0.0, 0.0
    for j in range(len(pt)):
        dy, dphi = y[j] - at_y, wrap_angle(phi[j] - at_phi)
        weight = pt[j] * kernel(dy * dy + dphi * dphi, extent)
        total, along, across = total + weight, along + weight * dy, across + weight * dphi
    return total, along / total, across / total
