"""Scores, on configurations whose answers are known."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("fastjet")

import awkward as ak

from jets.toys import event, records, seeds, spray
from recolab.jets import Rivals, evaluate, read
from recolab.jets.data.arrays import as_records, split_events
from recolab.jets.data.cuts import Cuts
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import mass, squared_separation
from recolab.jets.evaluation.dijets import _bump
from recolab.jets.evaluation.shapes import SHAPES, event_shapes, spherocity, thrust
from recolab.jets.evaluation.study import Section
from recolab.jets.evaluation.tags import Resonances, Tags
from recolab.jets.evaluation.thresholds import Thresholds, _cut_for_equal_rate
from recolab.jets.models.baselines.fixed_radius import Baseline
from recolab.jets.models.sample import Sample
from recolab.jets.readers.validation import ReadContext
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate, median_and_width


def ring(count):
    return event(*[(1, 0, 2 * np.pi * k / count) for k in range(count)])


def sphere(count):
    z = (2 * np.arange(count) + 1) / count - 1
    phi = np.pi * (1 + 5**0.5) * np.arange(count)
    return np.stack([np.sqrt(1 - z**2) * np.cos(phi), np.sqrt(1 - z**2) * np.sin(phi), z], axis=1)


@pytest.mark.parametrize(
    ("momenta", "expected"),
    [
        (ring(2), [1, 1, 0, 0, 0, 0, 0]),
        (ring(3), [2 / 3, 2 / 3, 3 / 4, np.pi**2 / 12, 0, 3 / 4, 0]),
        (ring(360), [2 / np.pi, 2 / np.pi, 3 / 4, 1, 0, 3 / 4, 0]),
        (np.vstack([np.eye(3), -np.eye(3)]), [3**-0.5, 2**-0.5, 1, np.pi**2 / 16, 1 / 2, 1, 1]),
        (sphere(1000), [1 / 2, 2 / np.pi, 1, 1, 1 / 2, 1, 1]),
        # Unequal lengths tell the quadratic tensor from the linear one.
        (
            np.diag([2.0, 1, 1]),
            [6**0.5 / 4, 5**0.5 / 3, 1 / 2, np.pi**2 / 36, 1 / 4, 15 / 16, 27 / 32],
        ),
    ],
    ids=["pencil", "three-fold", "disc", "octahedron", "sphere", "unequal"],
)
def test_shapes_with_known_values(momenta, expected):
    assert event_shapes(momenta) == pytest.approx(
        dict(zip(SHAPES, expected, strict=True)), abs=5e-3
    )


@given(seeds, st.integers(2, 12), st.sampled_from([2, 3]))
def test_thrust_is_the_best_of_all_hemispheres(seed, count, dimensions):
    vectors = np.random.default_rng(seed).normal(size=(count, dimensions))
    sums = np.array(list(product((1, -1), repeat=count))) @ vectors
    best = np.linalg.norm(sums, axis=1).max() / np.linalg.norm(vectors, axis=1).sum()
    assert thrust(vectors) == pytest.approx(best)


@given(seeds)
def test_spherocity_is_the_least_of_all_axes(seed):
    px, py = vectors = np.random.default_rng(seed).normal(size=(2, 9))
    angle = np.linspace(0, np.pi, 20_000)[:, None]
    least = np.abs(px * np.sin(angle) - py * np.cos(angle)).sum(axis=1).min()
    expected = (np.pi / 2 * least / np.hypot(px, py).sum()) ** 2
    assert spherocity(vectors.T) == pytest.approx(expected, rel=1e-3)


def test_errors_count_events_and_pairing():
    hits = np.arange(400) % 4 == 0
    single = Estimate.over_events(hits)
    assert (single.value, single.error) == pytest.approx((0.25, scipy.stats.sem(hits)))
    assert Estimate.over_events(np.array([1, np.nan, 3])).error == pytest.approx(1)
    assert np.isnan(Estimate.over_events(np.ones(1)).error)
    doubled = Estimate.mean(np.repeat(hits, 2), np.repeat(np.arange(400), 2), 400)
    assert doubled.error == pytest.approx(single.error)
    assert (single - doubled).error == pytest.approx(0)


def test_quantile_errors_are_the_scatter_of_repeats():
    repeats = [median_and_width(row) for row in np.random.default_rng(0).normal(size=(400, 500))]
    for measurements in zip(*repeats, strict=True):
        values, errors = np.transpose([(each.value, each.error) for each in measurements])
        assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def blank_sample(weights):
    labels = pd.DataFrame({"file": "toy", "event": range(len(weights)), "weight": weights})
    nothing = as_records(np.empty((0, 4)), np.zeros(len(weights), int))
    return Sample("toy", Events(labels, nothing, nothing), Cuts(0.5, 2.5, 15, 0))


def test_weighted_scores_are_right_and_scatter_as_their_errors_say():
    """A wide Gaussian, reweighted to a unit one about 1. A fifth of the weights are negative."""
    rng, repeats = np.random.default_rng(0), []
    for values in rng.normal(0, 2, (300, 2000)):
        weights = np.exp(values**2 / 8 - (values - 1) ** 2 / 2)
        weights *= rng.choice([1, -1], 2000, p=[0.8, 0.2])
        mean = Estimate.mean(values, np.arange(2000), 2000, weights)
        repeats.append([mean, *median_and_width(values, weights)])
    for true, scores in zip((1, 1, 1.349), zip(*repeats, strict=True), strict=True):
        values, errors = np.transpose([(each.value, each.error) for each in scores])
        assert values.mean() == pytest.approx(true, abs=0.02)
        assert errors.mean() == pytest.approx(values.std(), rel=0.15)


@pytest.mark.parametrize("shift", [0.7, 1.0, 1.3])
def test_the_scaled_window_forgives_a_shift_and_nothing_else(shift):
    masses, rows = np.random.default_rng(0).normal(80, 8, 4000), np.arange(4000)
    masses[::2] = np.nan
    true_masses = np.full(4000, 80.0)
    bosons = Resonances(blank_sample(np.ones(4000)), rows, rows, true_masses, shift * masses, rows)
    assert bosons.scale() == pytest.approx(shift, rel=0.03)
    assert bosons.scaled_share().value == pytest.approx(0.866 / 2, abs=0.015)  # within 1.5 sigma


def test_a_bump_is_measured_and_a_power_law_has_none():
    rng, sample = np.random.default_rng(0), blank_sample(np.full(50_000, 0.5))
    masses, rows = 20 * rng.pareto(1, 50_000) + 20, np.arange(50_000)
    smooth = _bump(sample, (masses, rows), 80)
    assert abs(smooth.value) < 3 * smooth.error < 0.07
    inside = np.count_nonzero(abs(masses - 80) < 12)
    masses[np.flatnonzero(masses < 30)[: inside // 5]] = 80
    gain = _bump(sample, (masses, rows), 80) - smooth
    assert gain.value == pytest.approx(np.log(1.2), abs=1e-3)
    assert gain.error < smooth.error / 2


def test_a_boson_with_a_lost_and_a_foreign_particle():
    momenta = event(
        (20, 0, 0), (10, 0.1, 0), (20, 0, 3), (10, 0.1, 3), (3, 2, 1.5), (2, 0, 0.2), (2, 0, 2.8)
    )
    particles = as_records(momenta, np.array([7]), boson=np.array([9] * 5 + [-1] * 2))
    quarks = records(event((30, 0, 0), (30, 0, 3), (30, 0, -1.5)))
    origins = {"pdg_id": [5, -5, 5], "boson": [9, 9, -1], "boson_mass": [62.0, 62.0, np.nan]}
    for name, values in origins.items():
        quarks[name] = [values]
    labels = pd.DataFrame({"file": ["toy"], "event": [0]})
    events = ReadContext().checked_events(labels, particles, quarks)
    sample = Sample("toy", events, Cuts(0.5, 2.5, 15, 0))
    tags = Tags(sample, sample.jets(Baseline("anti-kT", 0.4)))

    assert tags.b_jets().tolist() == [2]
    assert tags.bosons.mass == pytest.approx(mass(momenta[[0, 1, 2, 3, 5, 6]].sum(axis=0)))
    assert tags.bosons.in_window.tolist() == [True]
    loss, background = tags.loss_and_background()
    assert loss == pytest.approx(mass(momenta[:5].sum(axis=0)) - mass(momenta[:4].sum(axis=0)))
    assert background == pytest.approx(mass(momenta[5:].sum(axis=0)))


def test_boson_masses_match_a_loop_over_events(light_higgs):
    sample = light_higgs.head(60)
    jets = sample.jets(Baseline("anti-kT", 0.6))
    passing = sample.cuts.passing(jets)
    per_event = split_events(jets.momenta[passing], np.bincount(jets.event[passing], minlength=60))
    expected = []
    for found, partons in zip(per_event, ak.to_list(sample.events.partons), strict=True):
        for boson in sorted({each["boson"] for each in partons}):
            tagged = set()
            for quark in (each for each in partons if each["boson"] == boson):
                gaps = squared_separation(
                    np.array([quark[k] for k in ("px", "py", "pz", "E")]), found
                )
                tagged |= {gaps.argmin()} if (gaps < 0.64).any() else set()
            expected.append(mass(found[list(tagged)].sum(axis=0)) if len(tagged) == 2 else np.nan)
    assert len(expected) == 120
    assert np.isfinite(expected).sum() > 20
    np.testing.assert_allclose(Tags(sample, jets).bosons.mass, expected)


def test_a_bosons_descendants_carry_its_mass():
    no_neutrinos = ["HadronLevel:Decay = off"]
    events = JetSource(
        processes=["top"], masses={"top": [210, 105]}, events=10, pythia=no_neutrinos
    ).raw["top"]
    for name, chosen in (("cascade_mass", 210), ("boson_mass", 105)):
        assert np.nanmedian(ak.flatten(events.partons[name]).to_numpy()) == pytest.approx(
            chosen, rel=0.03
        )
    assert (ak.sum(events.partons.boson >= 0, axis=1) == 2).tolist() == [True] * 10
    descendants = events.particles[events.particles.boson >= 0]
    total = np.stack([ak.sum(descendants[k], axis=1) for k in ("px", "py", "pz", "E")], axis=1)
    expected = ak.nanmax(events.partons.boson_mass, axis=1).tolist()
    np.testing.assert_allclose(mass(np.asarray(total)), expected, rtol=1e-3)


def test_the_cut_for_an_equal_rate_undoes_a_scale():
    """Jets that are 10% harder in every event need a cut that is 10% higher, and gain nothing."""
    events = records(*(spray(seed, 40) for seed in range(300)))
    sample = Sample("qcd", read(events), Cuts(0.5, 2.5, 15, 0))
    model, rival = Baseline("anti-kT", 0.5), Baseline("anti-kT", 0.6)
    sample._jets[model] = replace(sample.jets(rival), momenta=1.1 * sample.jets(rival).momenta)
    cut = _cut_for_equal_rate(sample, model, rival, 30.0)
    assert cut.value == pytest.approx(33, abs=0.2)
    assert 0 < cut.error < 0.3


def test_a_hole_in_the_spectrum_is_seen_and_a_falling_one_passes():
    def largest_rise(pts):
        events = records(*(event((pt, 0, 0)) for pt in pts))
        results = evaluate(
            events, Baseline(), evaluators="inclusive", rivals=Rivals(drawn_radii=[])
        )
        return results.metrics["inclusive/files/model/largest_rise"]

    pts = 1 + np.random.default_rng(0).exponential(6, 1500)
    assert largest_rise(pts) < 2
    assert largest_rise(pts[abs(pts - 4.5) > 0.4]) > 5


def test_the_shift_under_pile_up_is_that_of_the_matched_jets():
    # Pile-up that the median cannot see: 3 GeV in the first jet, and nothing in the second.
    hard = [event((30 + k, 0, 0), (45, 1, 3), (90, -1, -2)) for k in range(6)]
    crowded = read(records(*(np.vstack([each, event((3, 0.1, 0))]) for each in hard)))
    events = replace(crowded, without_pileup=read(records(*hard)).particles)
    metrics = evaluate(events, Baseline(), evaluators="response").metrics
    assert metrics["response/as_read_area/model/shift"] == pytest.approx(1.5)
    assert metrics["response/as_read_area/model/40_to_60/response"] == pytest.approx(1)
    expected = np.mean(1 + 3 / np.arange(31, 36))  # a bin does not hold its lower edge
    assert metrics["response/as_read_area/model/30_to_40/response"] == pytest.approx(expected, 0.01)


def test_equal_rates_take_only_the_first_events_of_qcd(light_higgs):
    def equal_rates(qcd_events, events):
        qcd = Sample("qcd", light_higgs.events[:qcd_events], light_higgs.cuts)
        section = Section(model, SimpleNamespace(samples=[qcd]), [signal], algorithms, algorithms)
        Thresholds(events=events, factors=[1]).fill(section)
        return section.metrics["equal_rates/narrow/light_higgs/cut"]

    model, signal = Baseline("anti-kT", 0.8), light_higgs.head(20)
    algorithms = {"wide": model, "narrow": Baseline("anti-kT", 0.4)}
    assert equal_rates(60, events=20) == equal_rates(20, None) != equal_rates(60, None)
