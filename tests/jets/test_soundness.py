"""The checks that a jet physicist makes first, for the default and the learnt jets.

docs/jets-results.md has them on large samples. A limit here is the one given there, with room for
the statistical error of a small sample.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("fastjet")

import awkward as ak

from jets.toys import dijet, even, event, jets_of, partition, records, seeds, spray
from recolab.jets import (
    MAX_PARTICLES,
    ClusterSequence,
    LearntDefinition,
    Rivals,
    SpectralDefinition,
    TalkDefinition,
    VariableR,
    predict,
)
from recolab.jets.data.kinematics import azimuth, massless, rapidity, transverse_momentum
from recolab.jets.evaluation.fakes import Extremes, Fakes
from recolab.jets.evaluation.inclusive import Inclusive
from recolab.jets.evaluation.response import Response
from recolab.jets.evaluation.safety import (
    ChangedEvents,
    collinear_splits,
    rotate,
    shuffle,
    soft_emissions,
)
from recolab.jets.evaluation.tags import Tags
from recolab.jets.models.clustering import find_jets

MODELS = {"spectral": SpectralDefinition(), "learnt": LearntDefinition()}
BOTH = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
ALONE = Rivals(radii=[], other_radii=[], drawn_radii=[], definitions={})
VARIABLE_R = Rivals(radii=[], other_radii=[], drawn_radii=[], definitions={"rival": VariableR()})


def scores(results, prefix):
    """The metrics under `prefix`, by the rest of their names."""
    return {k.removeprefix(prefix): v for k, v in results.metrics.items() if k.startswith(prefix)}


@pytest.fixture(scope="module")
def fakes(simulated):
    """Each model's study. Both have the same events, so Variable-R need be in only one."""
    rivals = {"spectral": VARIABLE_R, "learnt": ALONE}
    return {
        name: Fakes(rivals=rivals[name], events=150)(MODELS[name], simulated) for name in MODELS
    }


@pytest.mark.parametrize("name", MODELS)
def test_pure_pile_up_gives_few_jets_no_bosons_and_no_inflated_particles(fakes, name):
    ours, theirs = scores(fakes[name], f"fakes/{name}/"), scores(fakes["spectral"], "fakes/rival/")
    assert 0 < ours["fakes"] < 0.3 + 2 * ours["fakes_error"]
    assert ours["fakes"] < theirs["fakes"] + ours["fakes_error"]
    assert ours["in_window"] <= 1 / 300
    for pt in (5, 10, 15):
        planted = f"particle_of_{pt}_GeV"
        margin = 1 + 2 * ours[f"{planted}_error"]
        assert ours[planted] < theirs[planted] + margin
        # The learnt jets add less to a particle than Variable-R does.
        assert ours[planted] > (pt if name == "learnt" else theirs[planted] - margin)


@pytest.mark.parametrize("name", MODELS)
def test_area_subtraction_gives_soft_jets_their_pt_back(simulated, name):
    metrics = Response(rivals=ALONE, events=60)(MODELS[name], simulated).metrics
    shifts = [key for key in metrics if key.endswith(f"{name}/shift")]
    assert len(shifts) == 4
    for key in shifts:
        assert abs(metrics[key]) < 1 + 2 * metrics[f"{key}_error"] < 5
    for key in shifts:
        harder = key.replace("shift", "60_to_100/response")
        assert abs(metrics[harder] - 1) < 0.02 + 2 * metrics[f"{harder}_error"]


@pytest.mark.parametrize("name", MODELS)
def test_the_spectrum_of_minimum_bias_falls(simulated, name):
    found = scores(
        Inclusive(rivals=ALONE)(MODELS[name], simulated), f"inclusive/minimum_bias/{name}/"
    )
    assert found["largest_rise"] < 2.5
    assert found["largest_ratio"] < 1.5


@pytest.mark.parametrize("name", MODELS)
def test_events_with_no_hard_particle_lose_nothing(simulated, name):
    found = scores(Extremes(rivals=ALONE)(MODELS[name], simulated), f"extremes/{name}/")
    assert found["isotropic_kept"] == pytest.approx(1)
    assert found["spray_is_one_jet"] == 1


@BOTH
@pytest.mark.parametrize("spacing", [0.02, 0.09, 0.12])
def test_a_grid_of_soft_particles_is_one_jet(model, spacing):
    rows = [(0.95, spacing * (k % 6), spacing * (k // 6)) for k in range(28)]
    assert jets_of(event(*rows), model) == partition([range(28)])


@BOTH
def test_a_jet_is_the_sum_of_its_particles_under_any_pile_up(model):
    sequence = ClusterSequence(records(np.concatenate([dijet(), even(0, 3000)]))[0], model)
    jets, members = sequence.inclusive_jets(), sequence.constituents()
    assert ak.count(members.E) == 3020
    np.testing.assert_allclose(jets.E, ak.sum(members.E, axis=1))
    np.testing.assert_allclose(jets.px, ak.sum(members.px, axis=1), atol=1e-9)


@BOTH
def test_as_many_light_bosons_are_rebuilt_as_by_variable_r(light_higgs, model):
    ours, theirs = (
        Tags(light_higgs, light_higgs.jets(each)).bosons.share() for each in (model, VariableR())
    )
    assert (ours - theirs).value > -(ours - theirs).error


def share_changed(sample, change, model):
    changed = ChangedEvents.make(sample.momenta, sample.counts, change, np.random.default_rng(0))
    after = find_jets(changed.momenta, changed.counts, model, workers=1)
    return changed.differ(sample.jets(model), after, min_pt=15).mean()


@BOTH
@pytest.mark.parametrize(
    "change", [soft_emissions(1, 1e-10), collinear_splits(1, 1e-10), shuffle, rotate]
)
def test_vanishing_changes_leave_the_hard_jets_alone(light_higgs, change, model):
    assert share_changed(light_higgs, change, model) == 0


@BOTH
def test_finite_changes_seldom_move_the_hard_jets(light_higgs, model):
    assert 0 < share_changed(light_higgs, soft_emissions(10, 0.1), model) < 0.07 + 2 * 0.015
    assert 0 < share_changed(light_higgs, collinear_splits(5, 0.01), model) <= 0.15


def test_the_safety_test_catches_an_unsafe_form(light_higgs):
    assert share_changed(light_higgs.head(50), soft_emissions(10, 1e-10), TalkDefinition()) > 0.1


@BOTH
@given(seeds, st.sampled_from([1e-10, 1e-30, 1e-100]))
def test_a_cloud_of_ghosts_moves_no_particle(model, seed, pt):
    momenta = spray(seed)
    crowded, _ = soft_emissions(30, pt, max_rapidity=8)(momenta, np.random.default_rng(seed))
    real = set(range(len(momenta)))
    found = {jet & real for jet in jets_of(crowded, model)} - {frozenset()}
    assert found == jets_of(momenta, model)


def hard_pts(momenta, model):
    return ClusterSequence(records(momenta)[0], model).inclusive_jets(2).pt


@BOTH
@pytest.mark.parametrize(
    "change", [soft_emissions(30, 1e-10, max_rapidity=8), collinear_splits(50, 1e-10), rotate]
)
def test_jets_stay_safe_under_pile_up(model, change):
    momenta = np.concatenate([dijet(), spray(5, 40), even(5, 1500)])
    changed, _ = change(momenta, np.random.default_rng(0))
    np.testing.assert_allclose(hard_pts(changed, model), hard_pts(momenta, model), rtol=1e-6)


@BOTH
def test_a_boost_along_the_beam_changes_nothing(model):
    momenta = np.concatenate([dijet(), even(6, 1000)])
    boosted = massless(transverse_momentum(momenta), rapidity(momenta) + 1.234, azimuth(momenta))
    np.testing.assert_allclose(hard_pts(boosted, model), hard_pts(momenta, model), rtol=1e-6)


@BOTH
def test_the_largest_event_keeps_its_hard_jets(model):
    particles = records(np.concatenate([5 * dijet(), even(4, MAX_PARTICLES - 20)]))
    (jets,) = predict(particles, model, mitigation="area", min_jet_pt=400).jets
    np.testing.assert_allclose(jets.pt, [1000, 600], rtol=0.2)


@BOTH
@pytest.mark.parametrize("pt", [8, 100, 5000])
@pytest.mark.parametrize("share", [0.001, 0.1, 0.9])
def test_close_particles_merge_and_far_ones_do_not_at_any_pt(model, pt, share):
    for gap, jets in [(0.1, 1), (0.28, 1), (1.35, 2)]:
        assert len(jets_of(event((pt, 0, 0), (share * pt, gap, 0)), model)) == jets


@BOTH
@pytest.mark.parametrize(
    ("rows", "jets"),
    [
        ([], []),
        ([(50, 0, 0)], [[0]]),
        ([(50, 0, 0), (40, 0.05, 0)], [[0, 1]]),
        ([(50, 0, 0), (50, 0, 0)], [[0, 1]]),
        ([(50, 0, 3.13), (40, 0, -3.13)], [[0, 1]]),
        ([(50, 0, 0), (40, 1.2, 0)], [[0], [1]]),
        ([(50, 0, 0), (40, 0, 0.05), (90, 0, np.pi)], [[0, 1], [2]]),
        ([(30, 0.02 * k, 3 * (k % 2)) for k in range(10)], [range(0, 10, 2), range(1, 10, 2)]),
    ],
)
def test_sparse_events(model, rows, jets):
    assert jets_of(event(*rows), model) == partition(jets)
