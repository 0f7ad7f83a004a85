"""Rates over many events. Errors come from the spread between events, which are independent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

BIN_EDGES = {
    "eta": np.linspace(-4, 4, 17),
    "pT": np.array([0.1, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5, 10, 20, 100]),  # GeV
}


class Rate:
    """The share of particles or candidates that pass: overall, and in bins of eta and pT."""

    def __init__(self) -> None:
        self._by_event: list[tuple[int, int]] = []
        self._by_bin = {axis: np.zeros((2, len(edges) - 1)) for axis, edges in BIN_EDGES.items()}

    def add_event(self, passed: np.ndarray, eta: np.ndarray, pt: np.ndarray) -> None:
        self._by_event.append((int(passed.sum()), len(passed)))
        for (axis, edges), values in zip(BIN_EDGES.items(), (eta, pt), strict=True):
            bins = np.searchsorted(edges[1:-1], values, side="right")  # the ends take overflows
            self._by_bin[axis] += [
                np.bincount(chosen, minlength=len(edges) - 1) for chosen in (bins[passed], bins)
            ]

    @property
    def total(self) -> int:
        return sum(total for _, total in self._by_event)

    @property
    def value(self) -> float:
        return sum(passed for passed, _ in self._by_event) / self.total if self.total else np.nan

    @property
    def error(self) -> float:
        return _standard_error(self._influences())

    def minus(self, other: "Rate") -> tuple[float, float]:
        """The difference on the same events, and its error, in which what they share cancels."""
        return self.value - other.value, _standard_error(self._influences() - other._influences())

    def binned(self, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's rate and binomial error; NaN where it is empty."""
        passed, total = self._by_bin[axis]
        total = np.where(total > 0, total, np.nan)
        rate = passed / total
        return rate, np.sqrt(rate * (1 - rate) / total)

    def _influences(self) -> np.ndarray:
        """How far each event pulls the ratio of sums (the delta method)."""
        passed, total = np.array(self._by_event, float).T
        return (passed - self.value * total) / (self.total or np.nan)


def _standard_error(influences: np.ndarray) -> float:
    count = len(influences)
    return float(np.sqrt(count / (count - 1) * np.sum(influences**2))) if count > 1 else np.nan


class Scoreboard:
    """`rates[method][name]`, for the `methods` that it maps from metric names to titles."""

    def __init__(self, methods: Mapping[str, str]) -> None:
        self.methods = dict(methods)
        self.rates: dict[str, dict[str, Rate]] = {method: defaultdict(Rate) for method in methods}

    def table(self) -> pd.DataFrame:
        return self._frame(
            {
                method: {name: (rate.value, rate.error) for name, rate in rates.items()}
                for method, rates in self.rates.items()
            },
            sign="",
        )

    def differences_table(self, subject: str) -> pd.DataFrame:
        return self._frame(self._differences(subject), sign="+")

    def metrics(self, prefix: str, subject: str) -> dict[str, float]:
        """As fractions, each with its `_error`."""
        estimates = {
            f"{prefix}/{method}/{name}": (rate.value, rate.error)
            for method, rates in self.rates.items()
            for name, rate in rates.items()
        } | {
            f"{prefix}/{subject}_minus_{method}/{name}": estimate
            for method, differences in self._differences(subject).items()
            for name, estimate in differences.items()
        }
        return {
            name + suffix: number
            for name, estimate in estimates.items()
            for suffix, number in zip(("", "_error"), estimate, strict=True)
        }

    def _differences(self, subject: str) -> dict[str, dict[str, tuple[float, float]]]:
        return {
            method: {name: self.rates[subject][name].minus(rate) for name, rate in rates.items()}
            for method, rates in self.rates.items()
            if method != subject
        }

    def _frame(
        self, estimates: Mapping[str, Mapping[str, Sequence[float]]], sign: str
    ) -> pd.DataFrame:
        def percent(value: float, error: float) -> str:
            text = f"{100 * value:{sign}.3f}" if np.isfinite(value) else ""
            return f"{text} ± {100 * error:.3f}" if np.isfinite(error) else text

        return pd.DataFrame(
            {"method": self.methods[method]}
            | {f"{name} (%)": percent(*estimate) for name, estimate in row.items()}
            for method, row in estimates.items()
        )
