"""Settings that vary from event to event, and how an event draws them."""

from collections.abc import Sequence

import numpy as np

Span = float | Sequence[float]  # a value, or the ends of a range that each event draws from
_RANGES = (list, Sequence)  # a list is much the quicker to recognise


def draw(span: Span, rng: np.random.Generator) -> float:
    """Return a uniform draw from a `[low, high]` span, or a single value as it is."""
    if isinstance(span, float) or not isinstance(span, _RANGES):
        return float(span)
    return span[0] + (span[1] - span[0]) * rng.random()  # as `rng.uniform`, in a third of its time


def happens(share: float, rng: np.random.Generator) -> bool:
    """Return True with the probability `share`.

    A share of 0 draws no number, so an effect that is switched off changes no later draw.
    """
    return share > 0 and rng.random() < share
