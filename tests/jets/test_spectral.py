"""The forms with an eigensolver, the plane, and the safety of every safe form."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("fastjet")

import fastjet

from jets import plain
from jets.toys import event, jets_of, partition, records, seeds, spray
from recolab.errors import InputError
from recolab.jets import ClusterSequence, SpectralDefinition
from recolab.jets.evaluation.safety import (
    ChangedEvents,
    collinear_splits,
    rotate,
    shuffle,
    soft_emissions,
)
from recolab.jets.models.baselines import find_jets
from recolab.jets.models.graph import AFFINITIES, LAPLACIANS
from recolab.jets.models.spectral import EMBEDDINGS

DEFAULT = SpectralDefinition()
DIFFUSION = SpectralDefinition(embedding="diffusion")


@settings(max_examples=15)
@given(seeds, st.sampled_from([{}, {"pt_power": 1.0}, {"steps": 3.0, "width": 0.3}]))
def test_matches_the_plain_implementation(seed, changes):
    definition, momenta = replace(DIFFUSION, **changes), spray(seed)
    assert jets_of(momenta, definition) == partition(plain.cluster(momenta, definition))


def test_matches_the_plain_implementation_on_a_larger_event():
    momenta = spray(0, 45)
    assert jets_of(momenta, DIFFUSION) == partition(plain.cluster(momenta, DIFFUSION))


@pytest.mark.parametrize(
    ("power", "algorithm"),
    [(-1, fastjet.antikt_algorithm), (0, fastjet.cambridge_algorithm), (1, fastjet.kt_algorithm)],
)
def test_merging_in_the_plane_is_fastjets(light_higgs, power, algorithm):
    particles = light_higgs.events.particles[:40]
    ours = SpectralDefinition(embedding="plane", pt_power=power, cutoff=0.6, soft_gain=0)
    theirs = fastjet.ClusterSequence(particles, fastjet.JetDefinition(algorithm, 0.6))
    found = ClusterSequence(particles, ours).constituent_index().tolist()
    assert list(map(partition, found)) == list(map(partition, theirs.constituent_index().tolist()))


def share_changed(sample, change, definition=DEFAULT):
    changed = ChangedEvents.make(sample.momenta, sample.counts, change, np.random.default_rng(0))
    after = find_jets(changed.momenta, changed.counts, definition, workers=1)
    return changed.differ(sample.jets(definition), after, min_pt=15).mean()


@pytest.mark.parametrize(
    "change", [soft_emissions(1, 1e-10), collinear_splits(1, 1e-10), shuffle, rotate]
)
def test_vanishing_changes_leave_the_hard_jets_alone(light_higgs, change):
    assert share_changed(light_higgs, change) == 0
    assert share_changed(light_higgs.head(50), change, DIFFUSION) == 0


@pytest.mark.parametrize("change", [soft_emissions(10, 0.1), collinear_splits(5, 0.01)])
def test_finite_changes_seldom_move_the_hard_jets(light_higgs, change):
    assert 0 < share_changed(light_higgs, change) <= 0.15


def test_the_safety_test_catches_an_unsafe_laplacian(light_higgs):
    unsafe = replace(DIFFUSION, laplacian="normalised_cut")
    assert share_changed(light_higgs.head(50), soft_emissions(10, 1e-10), unsafe) > 0.1


@given(seeds, st.sampled_from([1e-10, 1e-30, 1e-100]), st.sampled_from([DEFAULT, DIFFUSION]))
def test_a_cloud_of_ghosts_moves_no_particle(seed, pt, definition):
    momenta = spray(seed)
    crowded, _ = soft_emissions(30, pt, max_rapidity=8)(momenta, np.random.default_rng(seed))
    real = set(range(len(momenta)))
    found = {jet & real for jet in jets_of(crowded, definition)} - {frozenset()}
    assert found == jets_of(momenta, definition)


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
def test_sparse_events(rows, jets):
    assert jets_of(event(*rows), DEFAULT) == jets_of(event(*rows), DIFFUSION) == partition(jets)


THREE_CLUMPS = event(*[(20 + k, 0.03 * (k // 3), 2.0 * (k % 3)) for k in range(12)])
CLUMPS = partition(range(first, 12, 3) for first in range(3))


def test_the_talks_laplacian_is_degrees_minus_affinities():
    talk = SpectralDefinition.talk()
    momenta = event((10, 0, 0), (99, 0.4, 0), (1, 0.8, 0))
    near, far = np.exp(-(np.array([0.4, 0.8]) ** 2) / (2 * talk.width**2))
    eigenvalues, eigenvectors = talk.spectrum(momenta)
    np.testing.assert_allclose(eigenvalues[1] / eigenvalues[2], (near + 2 * far) / (3 * near))
    np.testing.assert_allclose(np.abs(eigenvectors[:, 1]), [0.5**0.5, 0, 0.5**0.5], atol=1e-9)


def test_the_talks_form_finds_separate_clumps():
    talk = replace(SpectralDefinition.talk(), eigenvectors=2)
    assert jets_of(THREE_CLUMPS, talk) == CLUMPS


@pytest.mark.parametrize(
    ("affinity", "laplacian", "embedding"), list(product(AFFINITIES, LAPLACIANS, EMBEDDINGS))
)
@pytest.mark.parametrize("neighbours", [None, 5])
def test_every_choice_finds_three_exclusive_jets(affinity, laplacian, embedding, neighbours):
    definition = SpectralDefinition(
        affinity=affinity,
        laplacian=laplacian,
        embedding=embedding,
        eigenvectors=2,
        neighbours=neighbours,
    )
    sequence = ClusterSequence(records(THREE_CLUMPS), definition)
    assert partition(sequence.exclusive_jets_constituent_index(3)[0].tolist()) == CLUMPS


@pytest.mark.parametrize(
    "setting",
    [
        {"width": 0},
        {"cutoff": "wide"},
        {"laplacian": "other"},
        {"steps": np.nan},
        {"neighbours": 0},
        {"subtract": "no"},
        {"width": 0.3},
        {"weights": 3},
    ],
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        SpectralDefinition(**setting)
