"""Four-momenta as arrays whose last axis is px, py, pz, E in GeV."""

import numpy as np

from recolab.compiling import cached_njit

COMPONENTS = ("px", "py", "pz", "E")
LEAST_PT = 1e-120  # below any ghost particle's, yet its inverse square is finite


def transverse_momentum(momenta: np.ndarray) -> np.ndarray:
    return np.hypot(momenta[..., 0], momenta[..., 1])


def mass(momenta: np.ndarray) -> np.ndarray:
    """Zero where rounding has left the energy under the momentum."""
    return np.sqrt(np.maximum(momenta[..., 3] ** 2 - (momenta[..., :3] ** 2).sum(axis=-1), 0))


def rapidity(momenta: np.ndarray) -> np.ndarray:
    """In a form that stays finite close to the beam and for slightly negative masses."""
    transverse_mass = np.hypot(transverse_momentum(momenta), mass(momenta))
    return np.arcsinh(momenta[..., 2] / np.maximum(transverse_mass, LEAST_PT))


def pseudorapidity(momenta: np.ndarray) -> np.ndarray:
    return np.arcsinh(momenta[..., 2] / np.maximum(transverse_momentum(momenta), LEAST_PT))


def azimuth(momenta: np.ndarray) -> np.ndarray:
    return np.arctan2(momenta[..., 1], momenta[..., 0])


def azimuth_gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle between two azimuths, from 0 to pi."""
    gap = np.abs(first - second)
    return np.minimum(gap, 2 * np.pi - gap)


def squared_separation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The squared distance in rapidity and azimuth. The two arrays are broadcast."""
    across = azimuth_gap(azimuth(first), azimuth(second))
    return (rapidity(first) - rapidity(second)) ** 2 + across**2


def along_beam(momenta: np.ndarray) -> np.ndarray:
    """Particles with no usable direction: beyond pseudorapidity 14.5, or of no momentum."""
    return transverse_momentum(momenta) <= np.maximum(1e-6 * np.abs(momenta[..., 2]), LEAST_PT)


def massless(pt: np.ndarray, y: np.ndarray, phi: np.ndarray) -> np.ndarray:
    return np.stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(y), pt * np.cosh(y)], axis=-1)


def rotated(momenta: np.ndarray, angle: float | np.ndarray) -> np.ndarray:
    """`momenta` turned about the beam."""
    turned = (momenta[..., 0] + 1j * momenta[..., 1]) * np.exp(1j * angle)
    return np.stack([turned.real, turned.imag, momenta[..., 2], momenta[..., 3]], axis=-1)


@cached_njit()
def position(momentum: np.ndarray) -> tuple[float, float, float]:
    """The pT, rapidity and azimuth of one four-momentum, for compiled loops."""
    px, py, pz, energy = momentum
    pt = max(np.hypot(px, py), LEAST_PT)
    transverse_mass = np.sqrt(max(energy**2 - pz**2, pt**2))
    return pt, np.arcsinh(pz / transverse_mass), np.arctan2(py, px)


@cached_njit()
def squared_gap(positions: np.ndarray, i: int, j: int) -> float:
    """`squared_separation` between two rows that `position` filled."""
    across = abs(positions[i, 2] - positions[j, 2])
    return (positions[i, 1] - positions[j, 1]) ** 2 + min(across, 2 * np.pi - across) ** 2
