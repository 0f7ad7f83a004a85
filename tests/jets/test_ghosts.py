"""Ghost association, and areas in the output, for every model."""

import numpy as np
import pytest

pytest.importorskip("fastjet")

import awkward as ak
import fastjet
import pandas as pd
import scipy.special

from jets.plain import coordinates, offsets
from jets.toys import dijet, even, event, partition, records, spray
from recolab.errors import InputError
from recolab.jets import (
    Baseline,
    ClusterSequence,
    LearntDefinition,
    SpectralDefinition,
    TalkDefinition,
    VariableR,
    predict,
)
from recolab.jets.models import areas

SAFE = [SpectralDefinition(), LearntDefinition(), VariableR(), Baseline()]
UNSAFE = [TalkDefinition(), SpectralDefinition.published()]
EVENTS, TRACKS = [spray(1, 60), event(), spray(2, 40)], [spray(1, 90), spray(3, 4), event()]


def name(model):
    return type(model).__name__


@pytest.mark.parametrize("model", SAFE, ids=name)
def test_a_ghost_falls_in_the_jet_that_a_vanishing_particle_joins(model):
    # Tracks far harder than the jets, some of them along their axes.
    tracks = 50 * np.concatenate([even(1, 200), EVENTS[0]])
    sequence = ClusterSequence(records(EVENTS[0])[0], model)
    found = sequence.ghost_index(records(tracks)[0], min_pt=5).tolist()
    together = records(np.concatenate([EVENTS[0], 1e-12 * tracks]))[0]
    members = ClusterSequence(together, model).constituent_index(min_pt=5).tolist()
    assert found == [[k - 60 for k in sorted(jet) if k >= 60] for jet in members]
    assert len(found) == len(sequence.inclusive_jets(5)) and sum(map(len, found)) > 40


@pytest.mark.parametrize("model", UNSAFE, ids=name)
def test_in_an_unsafe_form_a_ghost_follows_the_nearest_particle(model):
    tracks, sequence = even(1, 200), ClusterSequence(records(EVENTS[0])[0], model)
    gaps = abs(offsets(coordinates(tracks)[1], coordinates(EVENTS[0])[1]))
    followed = np.where(gaps.min(axis=1) < 0.4, gaps.argmin(axis=1), -1)
    expected = [
        np.flatnonzero(np.isin(followed, jet)) for jet in sequence.constituent_index().tolist()
    ]
    assert sequence.ghost_index(records(tracks)[0]).tolist() == list(map(list, expected))


@pytest.mark.parametrize("model", [SAFE[0], UNSAFE[0]], ids=name)
def test_ghosts_come_in_arrays_as_particles_do(model):
    tracks = ak.with_field(records(*TRACKS), ak.local_index(records(*TRACKS)), "number")
    sequence = ClusterSequence(records(*EVENTS), model)
    alone = ClusterSequence(records(EVENTS[0])[0], model).ghost_index(tracks[0]).tolist()
    found = sequence.ghost_index(tracks).tolist()
    assert found == [alone, [], [[]] * len(sequence.inclusive_jets()[2])]
    assert sequence.ghost_constituents(tracks).number.tolist() == found
    odd = sequence.ghost_index(tracks.mask[tracks.number % 2 == 1])[0].tolist()
    assert odd == [[k for k in jet if k % 2] for jet in alone]
    with pytest.raises(InputError, match="one list for each list of particles"):
        sequence.ghost_index(tracks[:2])
    with pytest.raises(InputError, match=r"Event 1 has .*NaN.*ghost 0"):
        sequence.ghost_index(records(TRACKS[0], np.nan * TRACKS[1], TRACKS[2]))


@pytest.mark.parametrize("model", SAFE + UNSAFE, ids=name)
def test_only_a_ghosts_direction_counts(model):
    ghosts = np.vstack([np.zeros(4), [0, 0, 5, 5], event((1e-40, 0.05, 0), (900, 0, 0.05))])
    sequence = ClusterSequence(records(event((50, 0, 0))), model)
    assert sequence.ghost_index(records(ghosts)).tolist() == [[[2, 3]]]
    table = pd.DataFrame(ghosts[3:], columns=["px", "py", "pz", "E"]).assign(event=0)
    assert sequence.ghost_index(table).tolist() == [[[0]]]


@pytest.mark.parametrize("model", SAFE + UNSAFE, ids=name)
def test_area_subtraction_acts_on_every_model_and_says_what_it_did(model):
    momenta = np.concatenate([dijet(), even(1, 130, reach=1.0)])
    particles, cuts = records(momenta, event()), {"max_eta": 1.0, "min_particle_pt": 0}
    plain = predict(particles, model, min_jet_pt=0, **cuts)
    assert "rho" not in plain.fields and "area" not in plain.jets.fields
    result = predict(particles, model, mitigation=["area"], min_jet_pt=50, **cuts)

    estimator = fastjet.GridMedianBackgroundEstimator(1.0, 0.55)
    estimator.set_particles([fastjet.PseudoJet(*row) for row in momenta.tolist()])
    assert result.rho.tolist() == pytest.approx([estimator.rho(), 0])
    jets, raw = result.jets[0], plain.jets[0, :2]
    assert partition(jets.constituents.tolist()) == partition(raw.constituents.tolist())
    np.testing.assert_allclose(jets.raw_pt, raw.pt)
    assert ak.all(jets.area > 0.05)
    np.testing.assert_allclose(jets.pt, jets.raw_pt - result.rho[0] * jets.area, atol=0.3)


def test_a_lone_jets_area_is_its_disc():
    (jets,) = predict(records(event((50, 0, 0))), Baseline("anti-kT", 0.8), mitigation="area").jets
    assert jets.area[0] == pytest.approx(2 * np.pi * 0.8 * scipy.special.j1(0.8), rel=0.03)


def test_areas_do_not_depend_on_the_batches(monkeypatch):
    particles = records(*EVENTS)
    whole = predict(particles, mitigation="area", min_jet_pt=0).tolist()
    monkeypatch.setattr(areas, "MOST_GHOSTS", 1)
    assert predict(particles, mitigation="area", min_jet_pt=0).tolist() == whole
    with pytest.raises(InputError, match=r"data\.max_eta where the particles end, 10 at most"):
        predict(particles, mitigation="area", max_eta=100)
