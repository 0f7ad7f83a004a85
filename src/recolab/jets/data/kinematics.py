"""Kinematics of four-momenta, as arrays whose last axis is px, py, pz and E in GeV."""

import numpy as np

from recolab.compiling import cached_njit

COMPONENTS = ("px", "py", "pz", "E")
PX, PY, PZ, ENERGY = range(4)  # their places along the last axis
PT, Y, PHI = range(3)  # the entries of a `position`, and the rows of the cells' `places`
LEAST_PT = 1e-120  # below any ghost particle's, yet its inverse square is finite


def transverse_momentum(momenta: np.ndarray) -> np.ndarray:
    """Return the pT of each four-momentum."""
    return np.hypot(momenta[..., PX], momenta[..., PY])


def mass(momenta: np.ndarray) -> np.ndarray:
    """Return each invariant mass, or zero where the energy is below the momentum."""
    return np.sqrt(np.maximum(momenta[..., ENERGY] ** 2 - (momenta[..., :3] ** 2).sum(axis=-1), 0))


def rapidity(momenta: np.ndarray) -> np.ndarray:
    """Return each rapidity, which stays finite along the beam and for spacelike vectors."""
    transverse_mass = np.hypot(transverse_momentum(momenta), mass(momenta))
    return np.arcsinh(momenta[..., PZ] / np.maximum(transverse_mass, LEAST_PT))


def pseudorapidity(momenta: np.ndarray) -> np.ndarray:
    """Return each pseudorapidity, which stays finite along the beam."""
    return np.arcsinh(momenta[..., PZ] / np.maximum(transverse_momentum(momenta), LEAST_PT))


def azimuth(momenta: np.ndarray) -> np.ndarray:
    """Return each azimuth, from -pi to pi."""
    return np.arctan2(momenta[..., PY], momenta[..., PX])


def azimuth_gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the absolute difference, from 0 to pi, of azimuths that lie from -pi to pi."""
    gap = np.abs(first - second)
    return np.minimum(gap, 2 * np.pi - gap)


def squared_separation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared distance in rapidity and azimuth between four-momenta, broadcast."""
    across = azimuth_gap(azimuth(first), azimuth(second))
    return (rapidity(first) - rapidity(second)) ** 2 + across**2


def along_beam(momenta: np.ndarray) -> np.ndarray:
    """Mark the particles with no usable direction: beyond |eta| = 14.5, or with zero pT."""
    return transverse_momentum(momenta) <= np.maximum(1e-6 * np.abs(momenta[..., PZ]), LEAST_PT)


def massless(pt: np.ndarray, y: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """Build massless four-momenta, (..., 4), from their pT, rapidity and azimuth."""
    return np.stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(y), pt * np.cosh(y)], axis=-1)


def rotated(momenta: np.ndarray, angle: float | np.ndarray) -> np.ndarray:
    """Return four-momenta turned about the beam by `angle` in rad: one angle, or one for each."""
    turned = (momenta[..., PX] + 1j * momenta[..., PY]) * np.exp(1j * angle)
    return np.stack([turned.real, turned.imag, momenta[..., PZ], momenta[..., ENERGY]], axis=-1)


@cached_njit()
def position(momentum: np.ndarray) -> tuple[float, float, float]:
    """Return the pT, rapidity and azimuth of one four-momentum, for compiled loops."""
    px, py, pz, energy = momentum
    pt = max(np.hypot(px, py), LEAST_PT)
    transverse_mass = np.sqrt(max(energy**2 - pz**2, pt**2))
    return pt, np.arcsinh(pz / transverse_mass), np.arctan2(py, px)


@cached_njit()
def squared_gap(positions: np.ndarray, i: int, j: int) -> float:
    """Return the squared distance in rapidity and azimuth between rows i and j of `positions`.

    Each row holds a pT, a rapidity and an azimuth, as `position` gives them.
    """
    across = abs(positions[i, PHI] - positions[j, PHI])
    return (positions[i, Y] - positions[j, Y]) ** 2 + min(across, 2 * np.pi - across) ** 2
