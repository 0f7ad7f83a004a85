"""Our selections, and the features that they derive."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.errors import InputError
from recolab.tracking.data.seeds import INPUTS
from recolab.tracking.data.tracks import Tracks
from recolab.tracking.models.seeds.geometry import SeedRanker
from recolab.tracking.models.seeds.selection import dbscan_clusters, suppress_neighbours
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.competitors import WIDE_INPUTS, describe_competitors
from recolab.tracking.models.tracks.selection import solve_by_hand_rule
from recolab.tracking.models.tracks.solvers import ActsSolver, BestFirstSolver
from tracking.samples import toy_event, tracks_of

REACH = (0.03, 0.01, 1.5, 0.08)
hit_lists = st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=9, unique=True), max_size=14)


def test_two_particles_that_share_a_hit_both_stay_where_acts_loses_one():
    tracks, scores = tracks_of([range(10), range(9, 19)]), np.array([0.9, 0.8])
    assert BestFirstSolver().select_by(tracks, scores, Stopwatch()).tolist() == [0, 1]
    assert ActsSolver().select_by(tracks, scores, Stopwatch()).tolist() == [0]


@given(hit_lists, st.integers(0, 99))
def test_the_hand_rule_agrees_with_a_literal_version(lists, seed):
    chi2 = np.random.default_rng(seed).integers(1, 4, len(lists))
    taken, kept = set(), []
    for track in sorted(range(len(lists)), key=lambda t: (-len(lists[t]), chi2[t])):
        if len(lists[track]) >= 3 and len(taken.intersection(lists[track])) < 3:
            kept.append(track)
            taken.update(lists[track])
    assert solve_by_hand_rule(tracks_of(lists, chi2), 3).tolist() == sorted(kept)


@given(hit_lists, st.sampled_from([7, 10**15, -3]))
def test_the_solver_does_not_depend_on_how_hits_are_numbered(lists, factor):
    torch.manual_seed(0)
    solver = BestFirstSolver(min_measurements=3, clean=False)
    renumbered = [[factor * hit + 5 for hit in hits] for hits in lists]
    kept = solver.select_unchecked(tracks_of(lists), Stopwatch()).tolist()
    assert solver.select_unchecked(tracks_of(renumbered), Stopwatch()).tolist() == kept
    assert len({frozenset(lists[track]) for track in kept}) == len(kept)
    assert bool(kept) == any(len(hits) >= 3 for hits in lists)


@given(st.lists(st.lists(st.integers(0, 4), max_size=4), max_size=30))
def test_lists_of_the_same_hits_are_recognised_in_any_order(lists):
    sets = [set(hits) for hits in lists]
    assert tracks_of(lists).hits.content_ids().tolist() == [sets.index(hits) for hits in sets]


def test_competitor_inputs_of_a_worked_example():
    leader, variant, neighbour = [0, 1, 2, 3, 4], [9, 1, 2, 3], [4, 5, 6]
    tracks = tracks_of([leader, variant, leader, neighbour], chi2=[2, 1, 1, 1])
    distinct, rows = describe_competitors(tracks, 3)
    assert distinct.tolist() == [2, 1, 3]
    columns = dict(zip(WIDE_INPUTS, rows.T, strict=True))
    for name, values in {
        "contested": [1, 0, 1],
        "foreign": [1, 0, 1],
        "support": np.log([4 / 9, 1 / 3, 1]),
        "first_support": np.log([2 / 3, 1 / 3, 1]),
        "log_copies": np.log([2, 1, 1]),
        "log_family": np.log([3, 3, 1]),
    }.items():
        np.testing.assert_allclose(columns[name], values, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("width", "lengths", "message"),
    [(9, [2, 2], r"shape \(2, 8\)"), (8, [2, 3], "4 hit ids"), (8, [5, -1], "4 hit ids")],
)
def test_arrays_that_do_not_fit_together_are_refused(width, lengths, message):
    with pytest.raises(InputError, match=message):
        Tracks.from_arrays(np.ones((2, width)), np.arange(4), np.array(lengths))


def test_our_seed_neighbours_wrap_round_phi_and_those_of_acts_do_not():
    features = np.ones((2, 14), np.float32)
    features[:, 2] = [np.pi - 0.001, -np.pi + 0.001]
    assert suppress_neighbours(features, np.array([0.2, 0.7]), REACH).tolist() == [1]
    assert dbscan_clusters(features, 0.03).tolist() == [0, 1]


@given(st.integers(0, 999), st.sampled_from([0.0, np.pi]))
def test_seed_suppression_agrees_with_a_literal_version(seed, phi):
    rng = np.random.default_rng(seed)
    offsets, scores = rng.uniform(-1, 1, (40, 4)), rng.random(40)
    features = np.zeros((40, 14))
    features[:, [2, 1, 12, 0]] = offsets * REACH
    features[:, 0] = np.exp(features[:, 0])
    features[:, 2] = np.angle(np.exp(1j * (features[:, 2] + phi)))
    kept = []
    for index in np.argsort(-scores):
        if all(np.linalg.norm(offsets[index] - offsets[other]) > 1 for other in kept):
            kept.append(index)
    assert suppress_neighbours(features, scores, REACH).tolist() == sorted(kept)


@given(st.floats(-np.pi, np.pi), st.sampled_from([1, -1]))
def test_seed_features_ignore_rotations_about_the_beam_and_reflections(angle, side):
    seeds = toy_event(0, particles=3)[1][list(INPUTS)]
    moved = seeds.copy()
    for point in "bmt":
        turned = (seeds[f"{point}X"] + 1j * seeds[f"{point}Y"]).to_numpy() * np.exp(1j * angle)
        moved[f"{point}X"], moved[f"{point}Y"] = turned.real, turned.imag
    moved["phi"] += angle
    moved[["eta", "bZ", "mZ", "tZ", "vertexZ"]] *= side
    before, after = (SeedRanker([4]).derive(torch.tensor(t.to_numpy())) for t in (seeds, moved))
    torch.testing.assert_close(before, after, rtol=1e-6, atol=1e-6)
