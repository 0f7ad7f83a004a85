"""The form of the talk, with its choices of graph."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("fastjet")

from jets import plain
from jets.toys import even, event, jets_of, partition, records, seeds, spray
from recolab.errors import InputError
from recolab.jets import ClusterSequence, SpectralDefinition, TalkDefinition
from recolab.jets.models.spectral.graph import AFFINITIES, LAPLACIANS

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


@pytest.mark.parametrize(("affinity", "laplacian"), list(product(AFFINITIES, LAPLACIANS)))
@pytest.mark.parametrize("neighbours", [None, 5])
def test_every_choice_finds_three_exclusive_jets(affinity, laplacian, neighbours):
    definition = TalkDefinition(
        affinity=affinity,
        laplacian=laplacian,
        eigenvectors=2,
        neighbours=neighbours,
    )
    sequence = ClusterSequence(records(THREE_CLUMPS), definition)
    assert partition(sequence.exclusive_jets_constituent_index(3)[0].tolist()) == CLUMPS


@settings(max_examples=10)
@given(seeds, st.sampled_from([-1.0, 0.0, 1.0]))
def test_matches_the_plain_implementation(seed, pt_power):
    # So wide that the graph is in one piece, which leaves the eigenvectors no choice.
    definition = TalkDefinition(width=1.5, eigenvectors=4, cutoff=0.3, pt_power=pt_power)
    momenta = spray(seed, 16)
    assert jets_of(momenta, definition) == partition(plain.talk_jets(momenta, definition))


@pytest.mark.parametrize("setting", [{"width": 0}, {"laplacian": "other"}, {"neighbours": 0}])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        TalkDefinition(**setting)


def test_a_large_event_is_refused():
    with pytest.raises(InputError, match="Event 0 has 4,001 particles, and the limit is 4,000"):
        ClusterSequence(records(even(0, 4001)), TalkDefinition())
