"""The default algorithm: its cells, its walk, pile-up, and inputs unlike its training."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

pytest.importorskip("fastjet")

import awkward as ak
import fastjet

from jets import plain
from jets.toys import event, jets_of, partition, records, seeds, spray
from recolab.errors import InputError
from recolab.jets import MAX_PARTICLES, ClusterSequence, SpectralDefinition, VariableR
from recolab.jets.evaluation.safety import collinear_splits, rotate, soft_emissions
from recolab.jets.evaluation.tags import Tags
from recolab.jets.kinematics import azimuth, massless, rapidity, transverse_momentum
from recolab.jets.models.cells import find_cells
from recolab.jets.models.diffuse import diffuse_flow

DEFAULT = SpectralDefinition()
HARD_PTS = [200, 120]


def even(seed, count, reach=2.5):
    """Soft particles of 1 GeV on average."""
    rng = np.random.default_rng(seed)
    y, phi = rng.uniform(-1, 1, (2, count)) * [[reach], [np.pi]]
    return massless(0.5 + rng.exponential(0.5, count), y, phi)


def dijet():
    rng, shares = np.random.default_rng(0), 0.6 ** np.arange(10)
    pts = np.outer(HARD_PTS, shares / shares.sum())
    y, phi = rng.normal(0, 0.05, (2, 2, 10)) + np.array([[0.2, -0.2], [0, 3.1]])[..., None]
    return massless(pts, y, phi).reshape(-1, 4)


def cluster(momenta, definition=DEFAULT):
    return ClusterSequence(records(momenta)[0], definition)


def check_against_plain(momenta):
    cells = (
        fastjet.ClusterSequence(
            records(momenta), fastjet.JetDefinition(fastjet.cambridge_algorithm, 0.08)
        )
        .constituent_index()[0]
        .tolist()
    )
    ends, kept = plain.walk(np.array([momenta[rows].sum(axis=0) for rows in cells]), DEFAULT.layers)
    cell = np.repeat(range(len(cells)), list(map(len, cells)))[np.argsort(np.concatenate(cells))]
    sequence = cluster(momenta)
    members = sequence.constituent_index()
    assert partition(members.tolist()) == partition(np.flatnonzero(ends[cell] == k) for k in ends)
    weights = ak.flatten(sequence.constituent_weights())
    np.testing.assert_allclose(weights, kept[cell][ak.flatten(members)], atol=1e-9)


@settings(max_examples=10)
@given(seeds)
def test_matches_the_plain_walk(seed):
    check_against_plain(spray(seed))


def test_matches_the_plain_walk_on_full_events(light_higgs):
    first, second = np.split(light_higgs.momenta, np.cumsum(light_higgs.counts))[:2]
    check_against_plain(first)
    check_against_plain(np.concatenate([second, even(0, 300, reach=1.0)]))


def test_dense_cells_are_fastjets():
    momenta = even(1, 3000, reach=0.5)
    definition = fastjet.JetDefinition(fastjet.cambridge_algorithm, 0.08)
    theirs = fastjet.ClusterSequence(records(momenta), definition).constituent_index()[0].tolist()
    cell = find_cells(momenta).of_particle
    assert partition(theirs) == partition(np.flatnonzero(cell == k) for k in set(cell))


def test_exclusive_jets_are_kts(light_higgs):
    particles = light_higgs.events.particles[:20]
    theirs = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.kt_algorithm, 100.0))
    ours = ClusterSequence(particles, DEFAULT)
    found, wanted = (each.exclusive_jets_constituent_index(4).tolist() for each in (ours, theirs))
    assert list(map(partition, found)) == list(map(partition, wanted))


def test_more_light_bosons_are_rebuilt_than_by_variable_r(light_higgs):
    ours, theirs = (
        Tags(light_higgs, light_higgs.jets(each)).bosons.share() for each in (DEFAULT, VariableR())
    )
    assert (ours - theirs).value > (ours - theirs).error
    assert (light_higgs.jets(DEFAULT).kept == 1).all()


@pytest.mark.parametrize("reach", [1.0, 2.5, 5.0])
def test_the_diffuse_flow_is_found_in_any_acceptance(reach):
    places = find_cells(even(2, round(100 * 4 * np.pi * reach), reach)).places
    flow = diffuse_flow(places)  # the quieter patches lie under the mean, most of all at the edge
    assert 75 < np.median(flow) < 100
    assert 60 < flow.min() < flow.max() < 110


def test_the_diffuse_flow_follows_the_rapidity():
    momenta = even(3, 6000, reach=5.0)
    momenta[rapidity(momenta) > 0] *= 0.3
    places = find_cells(momenta).places
    flow = diffuse_flow(places)
    assert flow[places[1] > 2.5].mean() / flow[places[1] < -2.5].mean() == pytest.approx(0.3, 0.1)


@pytest.mark.parametrize(
    ("count", "reach", "scale", "tolerance"),
    [
        (1500, 2.5, 1, 0.08),
        (600, 0.8, 1, 0.08),
        (6000, 2.5, 1, 0.15),
        (MAX_PARTICLES - 20, 2.5, 3, 0.2),
    ],
)
def test_pile_up_is_taken_out(count, reach, scale, tolerance):
    sequence = cluster(np.concatenate([scale * dijet(), even(4, count, reach)]))
    jets = sequence.inclusive_jets(60 * scale)
    np.testing.assert_allclose(jets.pt / scale, HARD_PTS, rtol=tolerance)
    counted = sequence.constituents(60 * scale).E * sequence.constituent_weights(60 * scale)
    np.testing.assert_allclose(ak.sum(counted, axis=1), jets.E)


@pytest.mark.parametrize(
    "change", [soft_emissions(30, 1e-10, max_rapidity=8), collinear_splits(50, 1e-10), rotate]
)
def test_subtraction_is_safe(change):
    momenta = np.concatenate([dijet(), spray(5, 40), even(5, 1500)])
    changed, _ = change(momenta, np.random.default_rng(0))
    before, after = (cluster(each).inclusive_jets(2).pt for each in (momenta, changed))
    np.testing.assert_allclose(after, before, rtol=1e-6)


def test_a_boost_along_the_beam_changes_nothing():
    momenta = np.concatenate([dijet(), even(6, 1000)])
    boosted = massless(transverse_momentum(momenta), rapidity(momenta) + 1.234, azimuth(momenta))
    before, after = (cluster(each).inclusive_jets(2).pt for each in (momenta, boosted))
    np.testing.assert_allclose(after, before, rtol=1e-6)


def test_nothing_is_taken_from_one_jet_or_when_told_not_to():
    crowded = np.concatenate([dijet(), even(7, 3000)])
    cone = crowded[np.hypot(rapidity(crowded), azimuth(crowded)) < 0.8]
    nested = ClusterSequence(records(crowded)[np.newaxis], DEFAULT)
    for sequence in (cluster(cone), cluster(crowded, replace(DEFAULT, subtract=False)), nested):
        assert ak.all(sequence.constituent_weights() == 1)


@pytest.mark.parametrize("pt", [8, 100, 5000])
@pytest.mark.parametrize("share", [0.001, 0.1, 0.9])
def test_close_particles_merge_and_far_ones_do_not_at_any_pt(pt, share):
    for gap, jets in [(0.1, 1), (0.28, 1), (1.35, 2)]:
        assert len(jets_of(event((pt, 0, 0), (share * pt, gap, 0)), DEFAULT)) == jets


def test_the_cutoff_scales_the_jets(light_higgs):
    sample = light_higgs.head(30)
    counts = [len(sample.jets(replace(DEFAULT, cutoff=each)).pt) for each in (0.3, 0.471, 0.7)]
    assert counts[0] > 1.1 * counts[1] > 1.2 * counts[2]


def test_the_forms_that_hold_all_pairs_refuse_a_large_event():
    with pytest.raises(InputError, match="Event 0 has 4,001 particles, and the limit is 4,000"):
        cluster(even(0, 4001), SpectralDefinition.plane())
