"""ROOT's many layouts: flat ntuples, Delphes, ATLAS, EDM4hep and NanoAOD."""

import numpy as np
import pytest

pytest.importorskip("fastjet")

import awkward as ak
import uproot

from jets.files import EVENTS, POLAR, WEIGHTS, assert_same, table
from recolab.errors import InputError
from recolab.jets import Baseline, VariableR, evaluate, predict, read


def write_tree(file, branches, name="Events"):
    with uproot.recreate(file) as content:
        arrays = {key: ak.to_packed(values) for key, values in branches.items()}
        content.mktree(name, {key: x.type.content for key, x in arrays.items()}).extend(arrays)
    return file


def test_flat_ntuples(tmp_path):
    def named(prefix):
        return {prefix + name: values for name, values in POLAR.items()}

    file = tmp_path / "a.root"
    write_tree(file, named("") | {"weight": np.array(WEIGHTS)}, "anything")
    assert_same(read(file).particles)
    assert read(file).weights.tolist() == WEIGHTS
    write_tree(file, named("part_") | {k: 2 * v[:, 0] for k, v in named("jet_").items()})
    assert_same(read(file).particles)
    write_tree(file, named("track_") | {k: v[:, :2] for k, v in named("calo_").items()})
    with pytest.raises(InputError, match=r"calo, track.*data\.reader\.collection"):
        read(file)
    assert_same(read(file, collection="calo").particles, EVENTS[:, :2])
    with uproot.recreate(file) as content:
        content.mkrntuple("one", ak.Array({"particles": ak.zip(POLAR)}))
        content.mkrntuple("two", ak.Array(named("")))
    with pytest.raises(InputError, match=r"one, two.*data\.reader\.tree"):
        read(file)
    for tree in ("one", "two"):
        assert_same(read(file, tree=tree).particles)


def test_delphes_prefers_candidates_to_towers_and_says_what_it_lacks(tmp_path):
    zeros = ak.zeros_like(EVENTS.pt, dtype=np.int32)
    heading = {"Event.Number": ak.singletons([1, 2, 3]), "Event.Weight": ak.singletons(WEIGHTS)}
    towers = {f"Tower.{name}": 1.0 + zeros[:, :1] for name in ("ET", "Eta", "Phi")}
    flow = {"PT": EVENTS.pt, "Eta": EVENTS.eta, "Phi": EVENTS.phi, "Mass": 0 * EVENTS.pt}
    flow |= {"PID": zeros + 211, "Charge": ak.local_index(zeros) % 2, "IsRecoPU": zeros + 1}
    flow = {f"ParticleFlowCandidate.{name}": values for name, values in flow.items()}
    events = read(write_tree(tmp_path / "a.root", heading | towers | flow, "Delphes"))
    assert_same(events.particles)
    assert events.weights.tolist() == WEIGHTS
    assert events.particles.charged_pileup[0].tolist() == [False, True] * 4
    assert ak.num(read(tmp_path, collection="Tower").particles).tolist() == [1, 1, 1]

    made = {"Px": EVENTS.px, "Py": EVENTS.py, "Pz": EVENTS.pz, "E": EVENTS.E, "M1": zeros - 1}
    made |= {"PID": zeros + 22, "Status": zeros + 1}
    write_tree(tmp_path / "a.root", heading | {f"Particle.{k}": v for k, v in made.items()})
    with pytest.raises(
        InputError, match=r"add Branch EFlowMergerAllTracks/eflow.*It has: Particle"
    ):
        read(tmp_path)
    assert_same(read(tmp_path, collection="Particle").particles)


def delphes_tree(file, rows, **more):
    """These rows of u d -> W -> c s, two pions and a photon; and one candidate."""
    record = {"PID": [2, -1, 24, 4, -3, 211, -211, 22], "Status": [21, 21, 22, 23, 23, 1, 1, 1]}
    record |= {"M1": [-1, -1, 0, 2, 2, 3, 4, 4], "M2": [-1, -1, 1, -1, -1, -1, -1, -1]}
    record |= {"D2": [2, 2, 4, 5, 7, -1, -1, -1], "Px": [0.0, 0, 0, 40, -40, 40, -30, -10]}
    record |= {
        "Py": [0.0] * 8,
        "Pz": [40.0, -40] + [0] * 6,
        "E": [40.0, 40, 80, 40, 40, 40, 30, 10],
    }
    branches = {f"Particle.{k}": np.array(values)[rows] for k, values in record.items()}
    flow = {"PT": [40.0], "Eta": [0.0], "Phi": [0.0], "Charge": [1]} | more
    branches |= {f"ParticleFlowCandidate.{name}": values for name, values in flow.items()}
    branches |= {"Event.Number": [1], "Vertex.Z": [0.0, 5, -9]}
    return write_tree(file, {k: ak.Array([[*values]]) for k, values in branches.items()}, "Delphes")


def test_a_filtered_delphes_record_gives_no_wrong_truth(tmp_path):
    whole = read(delphes_tree(tmp_path / "a.root", slice(None)))
    assert whole.partons.boson_mass.tolist() == [[80, 80]]
    stable = read(delphes_tree(tmp_path / "a.root", [5, 6, 7]))
    assert stable.without_pileup.E.tolist() == whole.without_pileup.E.tolist() == [[40, 30, 10]]
    for rows in ([2, 3, 4, 7], [0, 1, 2, 3, 4, 7]):
        events = read(file := delphes_tree(tmp_path / "a.root", rows))
        assert (events.partons.tolist(), events.without_pileup) == ([[]], None)
        assert any("StatusPidFilter" in remark for _, remark in events.read_log.remarks)
        with pytest.raises(InputError, match=r"filtered.*Delphes/allParticles"):
            read(file, collection="Particle")


def test_delphes_without_marks_of_pileup(tmp_path):
    with pytest.raises(InputError, match=r"IsRecoPU, only from version 3\.5\.1"):
        predict(delphes_tree(tmp_path / "a.root", slice(None)), Baseline(), mitigation="chs")
    for mark in (0, 1):
        log = read(delphes_tree(tmp_path / "a.root", slice(None), IsRecoPU=[mark])).read_log
        assert any("removed already" in remark for _, remark in log.remarks) != mark


def test_puppi_weights_are_applied_once(tmp_path):
    def tree(prefix):
        fields = {"pt": 80.0, "eta": 0.0, "phi": 0.0, "mass": 0.0, "puppiWeight": 0.5}
        branches = {f"{prefix}_{name}": ak.Array([[value]]) for name, value in fields.items()}
        return write_tree(tmp_path / "a.root", branches | {"event": np.array([7])})

    assert predict(tree("PFCands"), Baseline(), mitigation="puppi").jets.pt.tolist() == [[40]]
    assert predict(tree("PFCand"), Baseline()).jets.pt.tolist() == [[80]]
    with pytest.raises(InputError, match="weighted already"):
        predict(tree("PFCand"), Baseline(), mitigation="puppi")


def test_atlas_names_of_events_and_weights(tmp_path):
    clusters = {f"ClustersAuxDyn.{name}": values for name, values in POLAR.items()}
    info = {"eventNumber": np.array([9, 4, 6]), "runNumber": np.array([1, 1, 2])}
    info["mcEventWeights"] = ak.Array([[weight, 5.0] for weight in WEIGHTS])
    info = {f"EventInfoAuxDyn.{name}": values for name, values in info.items()}
    events = read(write_tree(tmp_path / "a.root", clusters | info, "CollectionTree"))
    assert events.labels[["run", "event"]].values.tolist() == [[1, 9], [1, 4], [2, 6]]
    assert events.weights.tolist() == WEIGHTS
    ((_, remark),) = read(table(**POLAR, weight_mc=WEIGHTS)).read_log.remarks
    assert "without event weights" in remark and "weight_mc" in remark


def test_edm4hep_gives_its_reconstructed_particles(tmp_path):
    def collection(name, particles):
        fields = {f"momentum.{axis}": particles[f"p{axis}"] for axis in "xyz"}
        fields |= {f"vertex.{axis}": 0 * particles.E for axis in "xyz"} | {"energy": particles.E}
        return {f"{name}.{field}": values for field, values in fields.items()}

    branches = collection("Particle", EVENTS[:, :2]) | collection("ReconstructedParticles", EVENTS)
    branches["Particle.PDG"] = ak.Array([[111, 22]] * 3)
    branches["Particle.generatorStatus"] = ak.Array([[2, 1]] * 3)
    branches["EventHeader.eventNumber"] = ak.singletons([9, 4, 6])
    branches["EventHeader.weight"] = ak.singletons(WEIGHTS)
    events = read(file := write_tree(tmp_path / "a.root", branches, "events"))
    assert_same(events.particles)
    assert (events.labels["event"].tolist(), events.weights.tolist()) == ([9, 4, 6], WEIGHTS)
    assert_same(read(file, collection="Particle").particles, EVENTS[:, 1:2])


@pytest.mark.parametrize(
    ("prefix", "spread", "linked", "whole"),
    [
        ("PFCands", 1, 30, True),
        ("PFCands", 1, 300, False),
        ("PFCands", 0.1, 0, False),
        ("PFCand", 1, 0, False),
    ],
)
def test_nanoaod_with_only_jets_constituents_is_not_whole(tmp_path, prefix, spread, linked, whole):
    eta, phi = spread * np.random.default_rng(0).uniform(-3, 3, (2, 1, 300))
    fields = {"pt": 1 + 0 * eta, "eta": eta, "phi": phi, "mass": 0 * eta}
    branches = {f"{prefix}_{name}": ak.from_regular(values) for name, values in fields.items()}
    branches |= {"event": np.array([7]), "genWeight": np.array([-3.0])}
    if linked:
        branches["JetPFCands_pFCandsIdx"] = ak.from_regular(np.arange(linked)[None])
    events = read(file := write_tree(tmp_path / "a.root", branches))
    assert (events.whole, events.weights.tolist()) == (whole, [-3])
    assert read(file, whole=not whole).whole != whole
    if not whole:
        for method in ("softkiller", "area"):
            with pytest.raises(InputError, match="only their jets' constituents"):
                predict(events, VariableR(), mitigation=method)
        with pytest.raises(InputError, match="only their jets' constituents"):
            evaluate(events, evaluators="shapes")
