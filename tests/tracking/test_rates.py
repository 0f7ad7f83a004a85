"""The rates of the report, and their errors."""

from collections import defaultdict

import numpy as np
import pytest

from recolab.tracking.evaluation.rates import Rate, count_tracks
from recolab.tracking.readers.tracks import read_labelled_tracks
from tracking.samples import toy_event, write_event


def rate_of(passed, totals):
    rate = Rate()
    for count, total in zip(passed, totals, strict=True):
        rate.add_event(np.arange(total) < count, np.zeros(total), np.ones(total))
    return rate.estimate


def test_errors_agree_with_a_bootstrap_over_events():
    rng = np.random.default_rng(0)
    totals = rng.integers(200, 900, 100)
    first = rng.binomial(totals, rng.uniform(0.7, 0.95, 100))
    second = first - rng.binomial(first, 0.01)
    draws = rng.integers(0, 100, (4000, 100))
    one, other = (passed[draws].sum(1) / totals[draws].sum(1) for passed in (first, second))
    assert rate_of(first, totals).error == pytest.approx(one.std(), rel=0.05)
    difference = rate_of(first, totals) - rate_of(second, totals)
    assert difference.value == pytest.approx((first - second).sum() / totals.sum())
    assert difference.error == pytest.approx((one - other).std(), rel=0.05)


def test_the_four_track_rates_of_a_worked_example(tmp_path):
    event = read_labelled_tracks(write_event(tmp_path, 0, toy_event(0, particles=4)[0]))
    rates = defaultdict(Rate)
    # The first particle's exact copy and its fake, two lesser tracks of the second, and no more.
    count_tracks(rates, event, np.array([1, 4, 7, 8]))
    values = {name: rate.estimate.value for name, rate in rates.items()}
    assert values == {"found": 2 / 4, "best": 1 / 4, "duplicates": 1 / 4, "fakes": 1 / 4}
