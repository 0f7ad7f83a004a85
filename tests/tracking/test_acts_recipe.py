"""ACTS's own selections, against ACTS's answers and against slow, literal versions."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import recolab
from recolab.tracking.loading import load_filter
from recolab.tracking.models.seeds.filters import ActsFilter
from recolab.tracking.models.seeds.selection import dbscan_clusters
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.selection import cluster_by_hits, long_enough, solve_greedily
from recolab.tracking.models.tracks.solvers import ActsSolver
from recolab.tracking.readers.seeds import read_seeds
from recolab.tracking.readers.tracks import read_tracks
from tracking.samples import tracks_of

hit_lists = st.lists(st.lists(st.integers(0, 25), min_size=1, max_size=8, unique=True), max_size=14)


@pytest.fixture(scope="module")
def exact(reference_data):
    return reference_data / "acts" / "exact"


@pytest.fixture(scope="module")
def expected(exact):
    return json.loads((exact / "expected.json").read_text())


def clusters_of(tracks, min_measurements):
    order, clusters = cluster_by_hits(tracks, min_measurements)
    return [order[clusters == number].tolist() for number in np.unique(clusters)]


def literal_greedy(lists, chi2, limit):
    alive = list(range(len(lists)))
    while True:
        users = Counter(hit for track in alive for hit in lists[track])
        shared = {track: sum(users[hit] > 1 for hit in lists[track]) for track in alive}
        if all(count < limit for count in shared.values()):
            return alive
        alive.remove(max(alive, key=lambda t: (shared[t] / len(lists[t]), -len(lists[t]), chi2[t])))


def test_clusters_are_those_of_acts(expected):
    assert clusters_of(tracks_of(expected["hits"]), 7) == expected["track_clusters"]


def test_greedy_survivors_are_those_of_acts(expected):
    tracks = tracks_of(expected["hits"], expected["chi2_per_ndf"])
    kept = solve_greedily(tracks, long_enough(tracks, 7), 3)
    assert kept.tolist() == expected["greedy_survivors"]


def test_the_csv_gives_the_inputs_that_acts_feeds_its_network(exact, expected):
    tracks = read_tracks(exact / "event000000000-tracks_ckf.csv")
    np.testing.assert_allclose(tracks.features, expected["features"], rtol=1e-5, atol=1e-7)


def test_kept_seeds_are_those_of_acts(exact, expected):
    seeds = read_seeds(exact / "event000000000-seed.csv").features
    file = exact.parent / "models" / "seedDuplicateClassifier.onnx"
    model = load_filter(file, importer=ActsFilter.from_onnx)
    assert len(np.unique(dbscan_clusters(seeds, 0.03))) == expected["seed_cluster_count"]
    assert model.select(seeds).tolist() == expected["kept_seed_ids"]


def test_the_whole_solver_is_best_of_cluster_then_greedy(exact, expected):
    file = exact.parent / "models" / "duplicateClassifier.onnx"
    model = recolab.load(file, "cpu", importer=ActsSolver.from_onnx)
    tracks = tracks_of(expected["hits"])
    tracks.features[:] = expected["features"]
    scores = model.ranker.score(tracks.features)
    winners = sorted(max(cluster, key=scores.__getitem__) for cluster in expected["track_clusters"])
    lists, chi2 = ([expected[key][i] for i in winners] for key in ("hits", "chi2_per_ndf"))
    assert model.select(tracks).tolist() == [winners[i] for i in literal_greedy(lists, chi2, 3)]


@given(hit_lists, st.integers(1, 3), st.integers(0, 99))
def test_greedy_agrees_with_a_literal_version_on_ties_too(lists, limit, seed):
    chi2 = np.random.default_rng(seed).integers(1, 3, len(lists))
    kept = solve_greedily(tracks_of(lists, chi2), np.arange(len(lists)), limit)
    assert kept.tolist() == literal_greedy(lists, chi2, limit)


def test_the_outermost_owned_hit_decides_and_joining_adds_no_hits():
    lists = [[1, 2, 3, 4], [5, 6, 7, 8], [1, 8, 9], [9, 10], [11]]
    assert clusters_of(tracks_of(lists), 2) == [[1, 2], [0], [3]]


def test_a_dropped_short_track_does_not_shift_the_scores_of_later_ones():
    tracks = tracks_of([[99], range(8), range(7)])
    assert ActsSolver().select_by(tracks, np.array([0.9, 0.1, 0.5]), Stopwatch()).tolist() == [2]


@given(st.integers(0, 999))
def test_seed_clusters_are_those_of_scikit_learn(seed):
    points = np.random.default_rng(seed).uniform(0, 0.12, (60, 4))
    features = np.zeros((60, 14))
    features[:, [2, 1, 12, 0]] = points * [1, 1, 50, 1]
    labels = DBSCAN(eps=0.03, min_samples=2).fit_predict(points)
    labels = np.where(labels < 0, 100 + np.arange(60), labels)
    assert adjusted_rand_score(labels, dbscan_clusters(features, 0.03)) == 1


def test_the_seed_cut_is_inclusive_and_the_first_of_a_tie_wins():
    features = np.zeros((4, 14), np.float32)
    features[:, 1] = [0, 0, 1, 2]
    assert ActsFilter().thin(features, np.array([0.5, 0.5, 0.1, 0.099]), 0.1).tolist() == [0, 2]
