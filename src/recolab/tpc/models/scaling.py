"""Standardising the columns of an (events, features) array."""

import numpy as np


def spreads_of(features: np.ndarray) -> np.ndarray:
    """Compute the standard deviation of each column, but at least 1% of the largest one.

    Without that floor, dividing by the spread would blow up the rounding errors of a nearly
    constant column.
    """
    spreads = features.std(axis=0)
    return spreads.clip(1e-2 * spreads.max() + 1e-30)


def standardised(features: np.ndarray) -> np.ndarray:
    """Subtract each column's mean, and divide by its spread as `spreads_of` gives it."""
    return (features - features.mean(axis=0)) / spreads_of(features)
