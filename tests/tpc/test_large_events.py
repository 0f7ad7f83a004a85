"""Range and energy of events with many hits: exact, and without trying every pair."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist

from recolab.tpc.data import box_tree, range_energy
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import largest_distance, main_clusters, range_and_energy


def shapes(count):
    rng = np.random.default_rng(count)
    normal, sides = rng.normal(size=(count, 3)), rng.integers(0, 2, (count, 1))
    ring = normal * [1, 1, 0]
    return {
        "gas": rng.uniform(0, 1, (count, 3)) * [14, 50 * count**0.4, 30 * count**0.4],
        "two knots": rng.uniform(0, 1, (count, 3)) + sides * [0, 8.2, 0],
        "stacks": rng.integers(0, 3, (count, 3)) * [7.0, 7.5, 20],
        "shell": 30 * normal / np.linalg.norm(normal, axis=1, keepdims=True),
        "ring": 30 * ring / np.linalg.norm(ring, axis=1, keepdims=True) + [5, -3, 700],
    }


@pytest.mark.parametrize("shape", shapes(1))
@pytest.mark.parametrize("count", [1, 17, 2500])
def test_clusters_and_extents_are_scipys(shape, count):
    places = shapes(count)[shape].astype("f").astype(float)
    scaled = places / (7, 7, 20)
    _, clusters = connected_components(cdist(scaled, scaled) <= 1)
    roots = box_tree.link(scaled)
    while (roots != roots[roots]).any():
        roots = roots[roots]
    assert np.array_equal(roots[:, None] == roots, clusters[:, None] == clusters)

    hits = np.column_stack([places, np.random.default_rng(0).uniform(1, 9, count)]).astype("f")
    main = main_clusters(Events.from_clouds([hits[:3], hits, hits[:0]]))[1]
    assert np.array_equal(main, hits[clusters == np.bincount(clusters, hits[:, 3]).argmax()])
    extent = pdist(places).max(initial=0)
    assert box_tree.diameter(places) == pytest.approx(extent, rel=1e-12)
    assert largest_distance(places) == pytest.approx(extent, rel=1e-12)


@pytest.mark.parametrize(("count", "trees"), [(300, 0), (5000, 1)])
def test_only_a_large_event_is_given_a_tree(monkeypatch, count, trees):
    spy = Mock(wraps=box_tree)
    monkeypatch.setattr(range_energy, "box_tree", spy)
    hits = np.column_stack([shapes(count)["two knots"], np.ones(count)])
    range_and_energy(Events.from_clouds([hits]), estimator="extent")
    assert spy.link.call_count == spy.diameter.call_count == trees
