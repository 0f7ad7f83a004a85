"""Rates over many events. Errors come from the spread between events, which are independent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recolab.runs.reporting.estimates import Estimate
from recolab.runs.results import Headline

Estimates = dict[str, dict[str, Estimate]]  # by method and rate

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
    def estimate(self) -> Estimate:
        return Estimate.ratio(*np.array(self._by_event, float).T)

    def binned(self, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's rate and binomial error; NaN where it is empty."""
        passed, total = self._by_bin[axis]
        total = np.where(total > 0, total, np.nan)
        rate = passed / total
        return rate, np.sqrt(rate * (1 - rate) / total)


class Scoreboard:
    """`rates[method][name]`, for the `methods` that it maps from metric names to titles."""

    def __init__(self, methods: Mapping[str, str]) -> None:
        self.methods = dict(methods)
        self.rates: dict[str, dict[str, Rate]] = {method: defaultdict(Rate) for method in methods}

    def table(self) -> pd.DataFrame:
        return self._frame(self._estimates(), sign="")

    def differences_table(self, subject: str) -> pd.DataFrame:
        return self._frame(self._differences(subject), sign="+")

    def metrics(self, prefix: str, subject: str) -> dict[str, float]:
        """As fractions, each with its `_error`."""
        differences = {f"{subject}_minus_{m}": row for m, row in self._differences(subject).items()}
        return {
            f"{prefix}/{method}/{name}{suffix}": number
            for method, row in (self._estimates() | differences).items()
            for name, estimate in row.items()
            for suffix, number in (("", estimate.value), ("_error", estimate.error))
        }

    def headline(self, title: str, name: str, baselines: Sequence[str]) -> Headline:
        """The model's rate beside the highest of the `baselines`'."""
        rates = {method: row[name] for method, row in self._estimates().items()}
        best = max(baselines, key=lambda method: rates[method].value)
        ours, theirs = (f"{_percent(rates[method], '.2f')}%" for method in ("model", best))
        return Headline(title, ours, self.methods[best], theirs)

    def _estimates(self) -> Estimates:
        return {
            method: {name: rate.estimate for name, rate in rates.items()}
            for method, rates in self.rates.items()
        }

    def _differences(self, subject: str) -> Estimates:
        others = self._estimates()
        own = others.pop(subject)
        return {method: {n: own[n] - e for n, e in row.items()} for method, row in others.items()}

    def _frame(self, estimates: Estimates, sign: str) -> pd.DataFrame:
        return pd.DataFrame(
            {"method": self.methods[method]}
            | {f"{name} (%)": _percent(estimate, f"{sign}.3f") for name, estimate in row.items()}
            for method, row in estimates.items()
        )


def _percent(estimate: Estimate, form: str) -> str:
    value, error = 100 * estimate.value, 100 * estimate.error
    text = f"{value:{form}}" if np.isfinite(value) else ""
    return f"{text} ± {error:{form.lstrip('+')}}" if np.isfinite(error) else text
