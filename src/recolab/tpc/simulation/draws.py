"""Settings that vary from event to event, and how an event draws them."""

from collections.abc import Sequence

import numpy as np

Span = float | Sequence[float]  # a value, or the ends of a range that each event draws from


def draw(span: Span, rng: np.random.Generator) -> float:
    """Return a uniform draw from a `[low, high]` span, or a single value as it is."""
    return rng.uniform(span[0], span[1]) if isinstance(span, Sequence) else float(span)


def happens(share: float, rng: np.random.Generator) -> bool:
    """Return True with the probability `share`.

    A share of 0 draws no number, so an effect that is switched off changes no later draw.
    """
    return share > 0 and rng.random() < share
