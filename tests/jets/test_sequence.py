"""The Python interface, and the arrays that people hand it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("fastjet")

import awkward as ak
import fastjet
import joblib
import pandas as pd

from jets.toys import event, jets_of, partition, records, seeds, spray
from recolab.errors import InputError
from recolab.jets import (
    MAX_PARTICLES,
    Baseline,
    ClusterSequence,
    LearntDefinition,
    SpectralDefinition,
    VariableR,
    read,
)
from recolab.jets.models import clustering
from recolab.jets.models.clustering import count_workers

DEFAULT = SpectralDefinition()
FORMS = [DEFAULT, LearntDefinition(), SpectralDefinition.talk(), SpectralDefinition.published()]
EVENTS = records(spray(1, 30), event(), spray(2, 12), spray(3, 1))


def indices(particles):
    return ClusterSequence(particles, DEFAULT).constituent_index().tolist()


@pytest.mark.parametrize("definition", FORMS)
def test_jets_constituents_and_history_agree(definition):
    sequence = ClusterSequence(EVENTS, definition)
    jets, members = sequence.inclusive_jets(min_pt=5), sequence.constituents(min_pt=5)
    assert ak.all(jets.pt >= 5)
    assert ak.all(jets.pt[:, :-1] >= jets.pt[:, 1:])
    for name in ("px", "py", "pz", "E"):
        np.testing.assert_allclose(
            ak.flatten(ak.sum(members[name], axis=-1)), ak.flatten(jets[name])
        )

    groups = {k: {k} for k in range(30)}
    for step, merge in enumerate(sequence.merge_history()[0].tolist()):
        groups[30 + step] = groups.pop(merge["first"]) | groups.pop(merge["second"])
    assert partition(groups.values()) == partition(sequence.constituent_index()[0].tolist())


@given(seeds, st.integers(0, 10), st.integers(1, 4), st.sampled_from(FORMS))
def test_exclusive_jets_share_out_every_particle(seed, count, n_jets, definition):
    sequence = ClusterSequence(records(spray(seed, count)), definition)
    groups = sequence.exclusive_jets_constituent_index(n_jets)[0]
    assert len(groups) == len(sequence.exclusive_jets(n_jets)[0]) == min(n_jets, count)
    assert sorted(ak.flatten(groups).tolist()) == list(range(count))


@pytest.mark.parametrize(
    "particles",
    [
        ak.zip({"pt": EVENTS.pt, "eta": EVENTS.eta, "phi": EVENTS.phi, "mass": 0 * EVENTS.pt}),
        ak.zip({"pt": EVENTS.pt, "eta": EVENTS.eta, "phi": EVENTS.phi, "mass": -1e-5 * EVENTS.pt}),
        ak.zip({"PT": EVENTS.pt, "Eta": EVENTS.eta, "Phi": EVENTS.phi, "E": EVENTS.E}),
        ak.with_field(EVENTS, EVENTS.E * (1 - 1e-7), "E"),
        ak.values_astype(EVENTS, np.float32),
        ak.Array({name: EVENTS[name] for name in EVENTS.fields}),
        ak.concatenate([EVENTS, EVENTS])[4:],
        EVENTS.tolist(),
    ],
    ids=["polar", "negative", "capitals", "spacelike", "float32", "columns", "slice", "lists"],
)
def test_every_layout_gives_the_same_jets(particles):
    assert indices(particles) == indices(EVENTS)


@pytest.mark.parametrize("last", ["mass", "E"])
def test_rapidity_coordinates(last):
    heavy = ak.with_field(EVENTS, np.hypot(EVENTS.E, 2.0), "E")
    given = {name: getattr(heavy, name) for name in ("pt", "rapidity", "phi", last)}
    ours, theirs = (ClusterSequence(x, DEFAULT).inclusive_jets() for x in (ak.zip(given), heavy))
    for name in ("pz", "E"):
        np.testing.assert_allclose(ak.flatten(ours[name]), ak.flatten(theirs[name]))


def test_masked_events_give_none_and_masked_particles_keep_their_places():
    plain = indices(EVENTS)
    assert indices(EVENTS.mask[[False, True, True, False]]) == [None, *plain[1:3], None]
    assert indices(EVENTS.mask[[False] * 4]) == [None] * 4
    assert indices(ak.pad_none(EVENTS, 30)) == plain
    odd = ak.local_index(EVENTS) % 2 == 1
    assert indices(EVENTS.mask[odd]) == (2 * ak.Array(indices(EVENTS[odd])) + 1).tolist()


@pytest.mark.parametrize("definition", [DEFAULT, VariableR(rho=1, min_radius=0.2)])
def test_nested_lists_are_clustered_one_by_one(definition):
    members = ClusterSequence(EVENTS.mask[[True] * 3 + [False]], DEFAULT).constituents(min_pt=5)
    nested = ClusterSequence(members, definition)
    expected = [
        jets and [ClusterSequence(jet, definition).constituent_index().tolist() for jet in jets]
        for jets in members.tolist()
    ]
    assert nested.constituent_index().tolist() == expected
    assert nested.inclusive_jets().pt.ndim == 3
    signs = (ak.local_index(members) == 0) * np.array([0, 0, -2, 0]) + 1
    with pytest.raises(InputError, match="Event 2 has a negative energy"):
        ClusterSequence(ak.with_field(members, members.E * signs, "E"), definition)


def test_substructure_is_fastjets():
    jet = event((100, 0, 0), (40, 0.2, 0), (2, 0, -0.3))
    particles = records(np.vstack([jet, event((20, 0, 3))]), event(), jet)
    sequence = ClusterSequence(particles.mask[[True, True, False]], VariableR())
    lund = sequence.lund_declusterings().tolist()
    assert [len(steps) for steps in lund[0]] == [2, 0] and lund[1:] == [[], None]
    assert lund[0][0][1] == pytest.approx({"Delta": 0.2, "kt": 40 * 0.2})
    two_prongs = (fastjet.PseudoJet(*jet[0].tolist()) + fastjet.PseudoJet(*jet[1].tolist())).m()
    groomed = sequence.soft_drop(symmetry_cut=0.1).msoftdrop
    assert groomed[0].tolist() == pytest.approx([two_prongs, 0], abs=1e-5)
    assert sequence.soft_drop(min_pt=500).tolist() == [[], [], None]


def test_slices_single_events_and_nothing():
    sliced = EVENTS[::2, 1::2]
    assert indices(sliced) == indices(sliced.tolist())
    assert indices(EVENTS[0]) == indices(EVENTS)[0]
    assert indices(EVENTS[:0]) == []
    assert indices([[], []]) == [[], []]


@pytest.mark.parametrize("definition", FORMS)
@pytest.mark.parametrize("row", [[0, 0, 6500, 6500], [1e-9, 0, -100, 100], [0, 0, 0, 0]])
def test_a_particle_along_the_beam_leaves_the_other_jets_alone(definition, row):
    momenta = spray(4, 25)
    with_remnant = jets_of(np.vstack([momenta, row]), definition)
    assert with_remnant == jets_of(momenta, definition) | {frozenset([25])}


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_momentum_names_its_event(value):
    bad = spray(5, 6)
    bad[4, 1] = value
    with pytest.raises(InputError, match=r"Event 2 has .*NaN.*particle 4"):
        ClusterSequence(records(spray(1, 3), event(), bad), DEFAULT)


def test_tables_and_files_go_straight_in(tmp_path):
    momenta = [spray(1, 30), spray(2, 12)]
    table = pd.DataFrame(np.concatenate(momenta), columns=["px", "py", "pz", "E"])
    table = table.assign(run=np.repeat([2, 1], [30, 12]), event=7)
    table.to_parquet(tmp_path / "a.parquet")
    events = read(tmp_path)
    for source in (table, table.set_index(["run", "event"]), events, events.particles):
        assert indices(source) == indices(records(*momenta))
    np.testing.assert_allclose(ak.flatten(events.particles.pt), np.hypot(table.px, table.py))
    with pytest.raises(InputError, match="needs a column 'event'"):
        indices(table.drop(columns="event"))


def test_four_momenta_in_the_wrong_order_are_refused():
    with pytest.raises(InputError, match=r"far below the momentum .* wrong order"):
        indices(records(np.roll(spray(1, 30), 1, axis=1)))
    one_wrong = spray(1, 30)
    one_wrong[3, 3] /= 2
    with pytest.raises(InputError, match=r"Event 1 has an energy far below .*particle 3"):
        indices(records(spray(2), one_wrong))


@given(seeds)
def test_rounding_is_no_wrong_order(seed):
    momenta = spray(seed) * np.random.default_rng(seed).choice([1e-3, 0.02, 1, 50])
    two_digits = np.vectorize(lambda value: float(f"{value:.2g}"))(momenta)
    for rounded in (momenta.astype(np.float16).astype(float), momenta.round(2), two_digits):
        assert sorted(ak.flatten(indices(records(rounded)), axis=None)) == list(range(len(momenta)))


def test_other_fields_are_refused():
    with pytest.raises(InputError, match="These have: pt, eta"):
        ClusterSequence([[{"pt": 1.0, "eta": 0.0}]], DEFAULT)


def test_too_many_particles_are_refused():
    assert MAX_PARTICLES >= 3000
    with pytest.raises(InputError, match=f"Event 1 has {MAX_PARTICLES + 1:,} particles"):
        ClusterSequence(records(spray(1), spray(1, MAX_PARTICLES + 1)), DEFAULT)


def test_workers_give_the_same_jets(monkeypatch):
    monkeypatch.setattr(clustering, "PAIRS_WORTH_A_POOL", 0)
    particles = records(*map(spray, range(20)))
    one, two = (ClusterSequence(particles, DEFAULT, k).merge_history().tolist() for k in (1, 2))
    assert one == two


def test_workers_follow_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert (count_workers(None), count_workers(3)) == (7, 3)
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert count_workers(None) == joblib.cpu_count()


def test_substructure_has_its_fields_where_no_jet_passes():
    sequence = ClusterSequence(
        records(*(spray(seed, 8) for seed in range(3))), Baseline("anti-kT", 0.4)
    )
    assert sequence.soft_drop(1e4).msoftdrop.tolist() == [[]] * 3
    assert sequence.lund_declusterings(1e4).kt.tolist() == [[]] * 3


def test_fastjet_is_new_enough_for_n_jettiness():
    """Two axes fit a jet of two particles exactly, and one does not."""
    sequence = ClusterSequence(records(event((50, 0, 0), (50, 0.3, 0))), Baseline())
    one, two = ak.ravel(sequence.substructure(lambda jets: jets.njettiness(njets=[1, 2])))
    assert one > 0.1 and two == pytest.approx(0, abs=1e-9)
