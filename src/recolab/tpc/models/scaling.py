"""Embeddings on a common scale."""

import numpy as np


def spreads_of(features: np.ndarray) -> np.ndarray:
    """Standard deviations, with a floor: scaling up a near constant would scale up its rounding."""
    spreads = features.std(axis=0)
    return spreads.clip(1e-2 * spreads.max() + 1e-30)


def standardised(features: np.ndarray) -> np.ndarray:
    return (features - features.mean(axis=0)) / spreads_of(features)
