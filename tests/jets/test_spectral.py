"""The default jets, against an eigensolver."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("fastjet")

from jets import plain
from jets.toys import cambridge_aachen, dijet, even, event, jets_of, partition, seeds, spray
from recolab.errors import InputError
from recolab.jets import SpectralDefinition
from recolab.jets.data.arrays import split_events

DEFAULT = SpectralDefinition()
OTHERS = [SpectralDefinition.plane(), SpectralDefinition(width=1.0, second_step=900, soft_radius=0)]


def by_an_eigensolver(momenta, definition):
    """FastJet makes the cells, and `scipy.linalg.eigh` their embedding."""
    rows, cells = cambridge_aachen(momenta, 0.08)
    jets = plain.spectral_jets(cells, definition)
    return partition([row for cell in jet for row in rows[cell]] for jet in jets)


@settings(max_examples=20)
@given(seeds, st.sampled_from([DEFAULT, *OTHERS]))
def test_the_jets_follow_from_the_laplacians_eigenvectors(seed, definition):
    momenta = spray(seed)
    assert jets_of(momenta, definition) == by_an_eigensolver(momenta, definition)


def test_they_do_so_in_full_events_and_under_pile_up(light_higgs):
    events = split_events(light_higgs.momenta, light_higgs.counts)[:15]
    for momenta in [*events, np.concatenate([events[0], dijet(), even(0, 600)])]:
        assert jets_of(momenta, DEFAULT) == by_an_eigensolver(momenta, DEFAULT)


def test_the_eigenspace_that_is_drawn_is_the_one_that_is_used():
    momenta = np.concatenate([dijet(), spray(1, 60)])
    rows, cells = cambridge_aachen(momenta, 0.08)
    expected, *_ = plain.spectral_embedding(cells, DEFAULT)
    points = DEFAULT.embed(momenta)[[first for first, *_ in rows]]
    np.testing.assert_allclose(points @ points.T, expected @ expected.T, atol=1e-4)


def test_a_core_draws_soft_cells_from_further_than_the_plane_would():
    # With equal settings, so that only the weights of the eigenvectors differ.
    momenta = event((100, 0, 0), (1, 0.55, 0), (1, -0.9, 0))
    assert jets_of(momenta, DEFAULT) == partition([[0, 1], [2]])
    assert len(jets_of(momenta, replace(DEFAULT, second_step=0))) == 3
    # A second core at that distance keeps to itself.
    assert len(jets_of(event((100, 0, 0), (40, 0.55, 0)), DEFAULT)) == 2


@pytest.mark.parametrize(
    "change",
    [{"width": 1.5}, {"second_step": 60}, {"cutoff": 0.2}, {"soft_radius": 0.4}, {"soft_pt": 20}],
)
def test_every_setting_acts(light_higgs, change):
    sample = light_higgs.head(10)
    before, after = (sample.jets(each).sizes for each in (DEFAULT, replace(DEFAULT, **change)))
    assert not np.array_equal(before, after)


@pytest.mark.parametrize(
    "setting",
    [
        {"width": 0},
        {"width": 4},
        {"cutoff": "wide"},
        {"cutoff": 1.5},
        {"second_step": np.nan},
        {"soft_pt": 20, "soft_radius": 0},
    ],
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        SpectralDefinition(**setting)


def test_a_setting_of_another_form_is_refused(recolab):
    with pytest.raises(TypeError, match="weights"):
        SpectralDefinition(weights="/no/such")
    with pytest.raises(SystemExit, match=r"no setting model\.weights"):
        recolab("evaluate", "experiment=jets", "model.weights=/no/such")
