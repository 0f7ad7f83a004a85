"""The published algorithm, against the answers of its authors' program."""

import json

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("fastjet")

from jets.toys import jets_of, partition, records, seeds, spray
from recolab.jets import ClusterSequence, SpectralDefinition
from recolab.jets.data.kinematics import rotated
from recolab.jets.models.spectral.graph import low_modes

PUBLISHED = SpectralDefinition.published()


@pytest.fixture(scope="module")
def answers(reference_data):
    events = json.loads((reference_data / "jets" / "authors_answers.json").read_text())["events"]
    particles = records(*(np.array(each["p4"]) for each in events))
    return events, ClusterSequence(particles, PUBLISHED, workers=1)


def test_merges_are_the_authors(answers):
    events, sequence = answers
    pairs = [
        (list(map(sorted, event["merges"])), [[step["first"], step["second"]] for step in history])
        for event, history in zip(events, sequence.merge_history().tolist(), strict=True)
        if event["degenerate_steps"] == 0
    ]
    assert len(pairs) == 16
    assert all(theirs == ours for theirs, ours in pairs)


def test_jets_are_the_authors(answers):
    events, sequence = answers
    same = [
        partition(jets)
        == partition(np.flatnonzero(np.equal(event["labels"], k)) for k in set(event["labels"]))
        for event, jets in zip(events, sequence.constituent_index().tolist(), strict=True)
        if event["stable_under_shuffle"]
    ]
    assert len(same) == 43
    assert sum(same) >= 42


@given(seeds)
def test_order_and_rotation_do_not_matter(seed):
    momenta = spray(seed)
    order = np.random.default_rng(seed).permutation(len(momenta))
    moved = jets_of(rotated(momenta, 1.0)[order], PUBLISHED)
    assert partition(order[list(jet)] for jet in moved) == jets_of(momenta, PUBLISHED)


@given(seeds, st.integers(1, 5))
def test_low_modes_of_a_graph_in_pieces(seed, pieces):
    rng = np.random.default_rng(seed)
    edges = scipy.linalg.block_diag(*(rng.random((k, k)) ** 4 for k in rng.integers(2, 9, pieces)))
    edges += edges.T
    laplacian = np.diag(edges.sum(axis=1)) - edges
    expected_values, expected = scipy.linalg.eigh(laplacian, subset_by_value=(-1, 0.4))
    values, vectors = low_modes(laplacian, 0.4, at_least=0)
    np.testing.assert_allclose(values, expected_values, atol=1e-12)
    np.testing.assert_allclose(vectors @ vectors.T, expected @ expected.T, atol=1e-8)
