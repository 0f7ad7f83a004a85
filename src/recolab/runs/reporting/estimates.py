"""Averages with statistical errors. Events are independent; the entries of one event are not."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """A value with each event's contribution to its statistical error.

    Two estimates from the same events, in the same order, can be subtracted or divided. The result
    has the error of the paired comparison.

    Attributes:
        value: The estimated number.
        shifts: (events,), how far each event moves the value. They add in quadrature to the error.
    """

    value: float
    shifts: np.ndarray

    @classmethod
    def mean(
        cls, values: np.ndarray, event: np.ndarray, events: int, weights: np.ndarray | None = None
    ) -> "Estimate":
        """Estimate the mean of the values that are not NaN, where an event may have several.

        Each value counts once, so an event with more values weighs more. With no value, the result
        is NaN. Values from one event alone give an error of NaN.

        Args:
            values: (entries,).
            event: (entries,), the index, from 0, of the event that each value belongs to.
            events: The number of events.
            weights: (events,), which may be negative. None weighs all alike.
        """
        known = ~np.isnan(values)
        values, event = values[known], event[known]
        weight = np.ones(len(event)) if weights is None else weights[event]
        if not (total := weight.sum()):
            return cls(np.nan, np.full(events, np.nan))
        value = (weight * values).sum() / total
        shifts = np.bincount(event, weight * (values - value), events) / total
        return cls(float(value), _unbiasing(len(np.unique(event[weight != 0]))) * shifts)

    @classmethod
    def over_events(cls, values: np.ndarray) -> "Estimate":
        """Estimate the mean of `values`, (events,), leaving out those that are NaN."""
        return cls.mean(values, np.arange(len(values)), len(values))

    @classmethod
    def ratio(cls, passed: np.ndarray, totals: np.ndarray) -> "Estimate":
        """Estimate a share: the sum of `passed` over the sum of `totals`.

        Both are (events,). The error comes from the spread between events, and is not binomial. One
        event alone gives an error of NaN.
        """
        events, total = len(totals), totals.sum() or np.nan
        value = passed.sum() / total
        return cls(float(value), _unbiasing(events) * (passed - value * totals) / total)

    @property
    def error(self) -> float:
        """The standard error of the value."""
        return float(np.linalg.norm(self.shifts))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.shifts - other.shifts)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        divisor = other.value or np.nan
        ratio = self.value / divisor
        return Estimate(ratio, (self.shifts - ratio * other.shifts) / divisor)


def _unbiasing(events: int) -> float:
    """Bessel's factor on an error: events scatter less about their own mean than the true one."""
    return (events / (events - 1)) ** 0.5 if events > 1 else np.nan


@dataclass(frozen=True)
class Measurement:
    """A value and its standard error. Unlike an `Estimate`, it allows no paired comparison."""

    value: float
    error: float


def median_and_width(
    values: np.ndarray, weights: np.ndarray | None = None
) -> tuple[Measurement, Measurement]:
    """Return the median and the interquartile range, each with its standard error.

    The width is the 75% quantile minus the 25% quantile, with no scaling to a Gaussian's sigma. The
    errors take the entries as independent.

    Args:
        values: (entries,), of which NaN is left out. Fewer than four give NaN.
        weights: (entries,), which may be negative.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    weights = np.ones(len(order)) if weights is None else weights[order]
    values, weights = values[order][weights != 0], weights[weights != 0]
    if len(values) < 4 or not weights.sum():
        return Measurement(np.nan, np.nan), Measurement(np.nan, np.nan)
    shares = weights / weights.sum()
    ranks = np.cumsum(shares) - shares / 2
    # Negative weights make the ranks fall at times. This is midway between their two envelopes.
    ranks = (np.maximum.accumulate(ranks) + np.minimum.accumulate(ranks[::-1])[::-1]) / 2
    levels = np.array([0.25, 0.5, 0.75])
    spread = np.linalg.norm(shares * ((ranks < levels[:, None]) - levels[:, None]), axis=1)
    below, (lower, median, upper), above = np.interp(
        levels + np.outer([-1, 0, 1], spread), ranks, values
    )
    lower_error, median_error, upper_error = (above - below) / 2
    # The two quartiles are correlated by 1/3.
    width_error = np.sqrt(lower_error**2 + upper_error**2 - 2 / 3 * lower_error * upper_error)
    return Measurement(median, median_error), Measurement(upper - lower, width_error)
