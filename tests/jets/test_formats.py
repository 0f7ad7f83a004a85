"""Weights, units, invisible particles, other generators' records, and ROOT's many layouts."""

import gzip

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("fastjet")

import awkward as ak
import pyhepmc
import uproot

from jets.toys import event, records, spray
from recolab.errors import InputError
from recolab.jets import Baseline, ClusterSequence, Rivals, VariableR, evaluate, predict, read
from recolab.jets.data.arrays import flatten_momenta
from recolab.jets.prediction import write_jets
from recolab.jets.readers import columns
from recolab.jets.source import JetSource

EVENTS = records(*(spray(seed, 8) for seed in range(3)))
POLAR = {"pt": EVENTS.pt, "eta": EVENTS.eta, "phi": EVENTS.phi, "mass": 0 * EVENTS.pt}
WEIGHTS = [2.0, -0.5, 1e-6]
NO_RIVALS = Rivals(radii=[], other_radii=[], drawn_radii=[], definitions={})
LHE_EVENT = """<event npLO=" -1 ">
 6 1 {weight} 100 0.007 0.1
  2 -1 0 0 501   0   0  0  90  90  0 0 9
 -1 -1 0 0   0 502   0  0 -90  90  0 0 9
 24  2 1 2   0   0 -50  0   0 130 120 0 9
  4  1 3 3 503   0 -25 60   0  65  0 0 9
 -3  1 3 3   0 503 -25 -60  0  65  0 0 9
 21  1 1 2 501 502 5.0D+01 0 0 +5.0e+01 0 0. 9.
# a generator's comment
<rwgt><wgt id='up'> 7.5 </wgt></rwgt>
</event>
"""


def assert_same(particles, expected=EVENTS):
    assert ak.num(particles).tolist() == ak.num(expected).tolist()
    np.testing.assert_allclose(*(flatten_momenta(x)[0] for x in (particles, expected)), rtol=1e-6)


def write_tree(file, branches, name="Events"):
    with uproot.recreate(file) as content:
        arrays = {key: ak.to_packed(values) for key, values in branches.items()}
        content.mktree(name, {key: x.type.content for key, x in arrays.items()}).extend(arrays)
    return file


def write_hepmc(file, format, vertices, weights=(), names=()):
    """One event. A vertex has the rows in and the rows out, each of id, status, px and pz."""
    record, particles = pyhepmc.GenEvent(), {}
    record.run_info = pyhepmc.GenRunInfo()
    record.run_info.weight_names = list(names)
    record.weights = list(weights)
    for rows in vertices:
        vertex = pyhepmc.GenVertex()
        for add, side in zip((vertex.add_particle_in, vertex.add_particle_out), rows, strict=True):
            for row in side:
                code, status, px, pz = row
                momentum = (px, 0, pz, np.hypot(px, pz) + 80 * (abs(code) in (6, 24)))
                add(particles.setdefault(row, pyhepmc.GenParticle(momentum, code, status)))
        record.add_vertex(vertex)
    with pyhepmc.open(file, "w", format=format) as writer:
        writer.write(record)
    return file


BEAMS = [(2212, 4, 0, 6500), (2212, 4, 0, -6500)]


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
def test_hepmc_weights_by_name_and_invisible_particles(tmp_path, format):
    final = [(code, 1, 20 + k, 0) for k, code in enumerate([211, 52, 39, -12, 5000039, 13])]
    names = ["MUR=2 PDF=1", "Weight", "other"]
    file = write_hepmc(tmp_path / "a.hepmc", format, [(BEAMS, final)], [5, -2, 7], names)
    assert read(file).weights.tolist() == [-2]
    assert read(file, weight="other").weights.tolist() == [7]
    assert "weight" not in read(file, weight=None).labels
    with pytest.raises(InputError, match="no weight called 'up'"):
        read(file, weight="up", skip_bad_events=True)
    assert read(file).particles.pdg_id.tolist() == [[211, 13]]
    assert read(file, invisible=[12, -13, 39]).particles.pdg_id.tolist() == [[211, 52, 5000039]]
    assert read(file, unit="MeV").particles.pt[0].tolist() == pytest.approx([0.02, 0.025])


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
@pytest.mark.parametrize("status", [3, 11], ids=["sherpa", "herwig"])
def test_partons_of_a_record_without_status_23(tmp_path, format, status):
    """gg -> t g, beside a softer scattering of higher mass, a shower and a cluster."""
    into = [(21, status, 0, 300), (21, status, 0, -300)]
    beside = [(21, 11, 0, 2000), (21, 11, 0, -2000)]
    top, gluon, w = (6, status, 200, 5), (21, status, -200, 5), (24, status, 120, 1)
    quarks = [(5, status, 80, 4), (2, status, 70, 30), (-1, status, 50, -29)]
    soft, shower = [(21, 11, 3, 1999), (21, 11, -3, -1999)], [(1, 11, -150, 2), (-1, 11, -50, 3)]
    vertices = [([beam], [a, b]) for beam, a, b in zip(BEAMS, into, beside, strict=True)]
    vertices += [(beside, soft), (into, [top, gluon]), ([top], [w, quarks[0]]), ([w], quarks[1:])]
    vertices += [([gluon], shower), (shower + soft, [(81, 11, 900, 0), (211, 1, 20, 0)])]
    file = write_hepmc(tmp_path / "a.hepmc", format, vertices)
    (partons,) = read(file).partons
    found = sorted(zip(partons.pdg_id, partons.boson >= 0, partons.cascade >= 0, strict=True))
    assert found == [(-1, True, True), (2, True, True), (5, False, True), (21, False, False)]

    # Where the file names its signal vertex, that one counts.
    text = file.read_text()
    if format == "hepmc3":
        text = text.replace("\nP 1 ", "\nA 0 signal_process_vertex -3\nP 1 ")
    else:
        line = next(line for line in text.splitlines() if line.startswith("E "))
        words = line.split()
        text = text.replace(line, " ".join([*words[:7], "-3", *words[8:]]))
    file.write_text(text)
    (partons,) = read(file).partons
    assert sorted(partons.px[partons.pdg_id == 21].tolist()) == [-3, 3]


def test_lhe_with_weights_partons_and_damage(tmp_path):
    texts = [LHE_EVENT.format(weight=weight) for weight in WEIGHTS]
    head, file = "<LesHouchesEvents>\n<init>\n</init>\n", tmp_path / "a.lhe.gz"
    file.write_bytes(gzip.compress(f"{head}{''.join(texts)}</LesHouchesEvents>".encode()))
    events = read(tmp_path)
    assert events.weights.tolist() == WEIGHTS
    assert read(file, weight="up", max_events=2).weights.tolist() == [7.5, 7.5]
    assert events.particles[0].pt.tolist() == [65, 65, 50]
    assert events.particles[0]["index"].tolist() == [3, 4, 5]
    metrics = evaluate(file, VariableR(), evaluators="peaks", rivals=NO_RIVALS).metrics
    assert metrics["bosons/files/model/in_window"] == 1

    texts[0] = texts[0].replace("-25 60", "-25 sixty")
    file.write_bytes(gzip.compress((head + "".join(texts)[:-60]).encode()))
    events = read(file, skip_bad_events=True)
    assert events.labels["event"].tolist() == [1]
    damaged, cut = events.read_log.skipped.values()
    assert "damaged" in damaged and "cut off" in cut


def test_every_score_follows_the_weights():
    """An event of weight n scores as n copies do, and one of weight -1 takes a copy away."""
    events = records(*(spray(seed, 25) for seed in range(6)))
    weighted = ak.Array({"particles": events[[0, 1, 2, 3, 4, 5, 5]]})
    weighted["weight"] = [3, 1, 2, 0, 1, 2, -1]
    options = {"evaluators": ["overview", "shapes"], "rivals": NO_RIVALS}
    ours, copies = (
        evaluate(each, VariableR(), **options)
        for each in (weighted, events[[0, 0, 0, 1, 2, 2, 4, 5]])
    )
    scores = [name for name in copies.metrics if not name.endswith(("_error", "events"))]
    assert len(scores) > 20
    assert [ours.metrics[k] for k in scores] == pytest.approx([copies.metrics[k] for k in scores])
    drawn = [x.figures["shapes_files"].axes[0].patches[0].get_data()[0] for x in (ours, copies)]
    np.testing.assert_allclose(*drawn)


def test_weights_and_ids_in_tables():
    table = pd.DataFrame(flatten_momenta(EVENTS)[0], columns=["px", "py", "pz", "E"])
    table = table.assign(event=np.repeat([4, 5, 6], 8), genWeight=np.repeat(WEIGHTS, 8))
    assert predict(table).weight.tolist() == WEIGHTS
    assert "weight" not in read(table.assign(genWeight=np.arange(24))).labels
    assert_same(read(table.assign(pdgId=[22, -14] * 12)).particles, EVENTS[:, ::2])
    for other in ({"pid": np.arange(24)}, {"pdg_id": "pion"}, {"pdg_id": 22, "status": 23}):
        assert_same(read(table.assign(**other)).particles)
    assert_same(read(table.assign(PID=22, status=[1, 2] * 12)).particles, EVENTS[:, ::2])
    with pytest.raises(InputError, match="has no PDG ids"):
        read(table, invisible=[13])
    with pytest.raises(InputError, match="event 5 has a weight that is missing"):
        read(table.assign(genWeight=np.repeat([1, np.nan, 1], 8)))


@pytest.mark.parametrize("rows", [spray(1, 3) * 2, spray(1, 60) / 10], ids=["hard", "soft"])
def test_mev_are_noticed(rows):
    with pytest.raises(InputError, match=r"no collider makes.*unit=MeV"):
        read(records(1e3 * rows), skip_bad_events=True)
    assert_same(read(records(1e3 * rows), unit="MeV").particles, records(rows))
    assert_same(read(records(1e3 * rows), unit="GeV").particles, records(1e3 * rows))
    with pytest.raises(InputError, match="event 1 has a pT over 100 TeV"):
        read(records(rows, 1e9 * rows, rows))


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


def test_a_long_list_of_columns_starts_with_those_like_momenta():
    others = {f"hit{k}": EVENTS.E for k in range(60)}
    with pytest.raises(InputError, match=r"It has: calo_pt, calo_eta, hit0.* and 22 more"):
        read(table(**others, calo_pt=EVENTS.pt, calo_eta=EVENTS.eta))


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
def test_hepmc_needs_a_final_state(tmp_path, format):
    file = write_hepmc(tmp_path / "a.hepmc", format, [(BEAMS, [(211, 11, 20, 0)])])
    with pytest.raises(InputError, match="no event has a final state"):
        predict(file, Baseline())


def hepmc2(file, *vertices):
    """A vertex is its number of beams and its rows: id, px, E, status and the vertex it enters."""
    lines, count = [f"E 1 -1 -1 -1 -1 0 0 {len(vertices)} 1 2 0 1 1", "U GEV MM"], 0
    for number, (beams, rows) in enumerate(vertices, start=1):
        lines.append(f"V -{number} 0 0 0 0 0 {beams} {len(rows) - beams} 0")
        for code, px, energy, status, end in rows:
            count += 1
            lines.append(f"P {count} {code} {px} 0 0 {energy} 0 {status} 0 0 {end} 0")
    listing = "HepMC::IO_GenEvent-{}_EVENT_LISTING"
    file.write_text("\n".join([listing.format("START"), *lines, listing.format("END"), ""]))
    return file


def test_flaws_of_the_history_leave_the_final_state_whole(tmp_path):
    beams = [(2212, 0, 100, 4, -1)] * 2
    pions = [(211, 50, 50, 1, 0), (-211, -40, 40, 1, 0)]
    for vertices in (
        [(2, beams + pions), (0, [(2, 5, 5, 3, 0)])],  # a vertex that nothing enters
        [(2, beams + pions[:1]), (0, pions[1:])],  # the same, with a final particle
        [(2, [*beams, (21, 9, -3, 11, -2), (21, -9, 203, 11, -2)]), (0, pions)],  # spacelike
    ):
        events = read(hepmc2(tmp_path / "a.hepmc", *vertices))
        assert sorted(events.particles.px[0]) == [-40, 50]
        assert ak.all(events.partons.E > 0)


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


@pytest.mark.parametrize("order", [np.arange(90), np.r_[1:90, 0]], ids=["together", "apart"])
def test_predict_streams_files_that_differ_in_their_labels(tmp_path, monkeypatch, order):
    events = records(*(spray(seed, 30) for seed in range(3)))
    rows = pd.DataFrame(flatten_momenta(events)[0], columns=["px", "py", "pz", "E"])
    rows = rows.assign(event=np.repeat([7, 3, 5], 30), run="a", pdg_id=np.arange(90) + 100)
    (folder := tmp_path / "in").mkdir()
    rows.iloc[order].to_parquet(folder / "1.parquet")
    table = ak.Array({"particles": events, "run": [1, 1, 2], "weight": WEIGHTS})
    ak.to_parquet(table, folder / "2.parquet")
    monkeypatch.setattr(columns, "CHUNK", 40)
    sizes = [len(sample) for sample in JetSource(path=folder).stream()]
    assert sizes == ([3] if order[0] else [1, 1, 1]) + [1, 1, 1]

    write_jets(Baseline(), JetSource(path=folder), tmp_path, particles=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in", "jets.parquet"]
    written = ak.from_parquet(tmp_path / "jets.parquet")
    assert written.event.tolist() == [7, 3, 5, 0, 1, 2]
    assert written.run.tolist() == ["a", "a", "a", "1", "1", "2"]
    assert written.weight.tolist() == [1, 1, 1, *WEIGHTS]
    jets = written.jets
    np.testing.assert_allclose(ak.flatten(jets.E[:3]), ak.flatten(jets.E[3:]))
    np.testing.assert_allclose(ak.flatten(ak.sum(jets.particles.E, axis=2)), ak.flatten(jets.E))
    assert jets.particles.pdg_id[1].tolist() == (130 + jets.constituents[1]).tolist()
    assert predict(folder, Baseline(), particles=True).tolist() == written.tolist()


def test_predict_takes_files_of_different_formats_together(tmp_path):
    ak.to_parquet(records(event((30, 0, 0))), tmp_path / "a.parquet")
    record = write_hepmc(tmp_path / "b.hepmc", "hepmc3", [(BEAMS, [(211, 1, 20, 0)])])
    files = [record, tmp_path / "a.parquet"]
    assert predict(files, Baseline()).jets.pt.tolist() == [[20], [30]]
    assert read(files).particles.pt.tolist() == [[20], [30]]


def test_a_file_of_empty_events_has_no_jets(tmp_path):
    ak.to_parquet(records(event(), event()), tmp_path / "a.parquet")
    for algorithm in (Baseline(), VariableR()):
        assert predict(tmp_path, algorithm, particles=True, mitigation="area").jets.tolist() == [
            [],
            [],
        ]


def table(**columns):
    return ak.zip(columns, depth_limit=1)


def test_a_vertex_beside_a_rapidity_is_no_momentum():
    vertex = dict.fromkeys("xyz", 0.01 + 0 * EVENTS.pt)
    given = {"pt": EVENTS.pt, "rapidity": EVENTS.rapidity, "phi": EVENTS.phi, "E": EVENTS.E}
    found, _ = flatten_momenta(ak.zip(given | vertex))
    np.testing.assert_allclose(found, flatten_momenta(EVENTS)[0], atol=1e-9)


def test_jets_are_not_taken_for_particles_that_lack_a_column():
    jets = {f"jet_{name}": values[:, :2] for name, values in POLAR.items()}
    particles = {f"part_{name}": POLAR[name] for name in ("pt", "eta", "phi")}
    with pytest.raises(InputError, match="part_pt, part_eta, part_phi make no four-momenta"):
        read(table(**jets, **particles))
    assert ak.all(ak.num(read(table(**jets, **particles), collection="jet").particles) == 2)


def test_particles_weights_do_not_hide_the_events():
    assert read(table(**POLAR, weight=EVENTS.pt, genWeight=WEIGHTS)).weights.tolist() == WEIGHTS
    rows = ak.to_dataframe(table(**POLAR, weight=EVENTS.pt, genWeight=WEIGHTS, event=[0, 1, 2]))
    assert read(rows.reset_index(drop=True)).weights.tolist() == WEIGHTS


def test_one_choice_of_weight_holds_for_a_whole_file(tmp_path):
    numbers = np.arange(240_000) // 40
    rows = pd.DataFrame(
        {"event": numbers, "pt": 1.0, "eta": 0.0, "phi": 0.0, "m": 0.0, "weight": 2.5}
    )
    rows.loc[len(rows) - 50, "weight"], rows.loc[len(rows) - 1, "weight"] = 2.5000002, 7
    rows.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=r"event 5999 .*differ in weight"):
        read(tmp_path / "rows.parquet")
    weights = read(tmp_path / "rows.parquet", skip_bad_events=True).weights
    np.testing.assert_allclose(weights, np.full(5999, 2.5), rtol=1e-6)


def test_weights_that_cancel_but_for_rounding_are_refused():
    with pytest.raises(InputError, match="add up to zero"):
        evaluate(
            table(**POLAR, weight=[0.1, 0.2, -0.3]), Baseline("anti-kT", 0.4), rivals=NO_RIVALS
        )


def test_padding_is_no_particle_and_deeper_lists_are_refused():
    plain, padded = (
        predict(each, Baseline("anti-kT", 0.4)).jets for each in (EVENTS, ak.pad_none(EVENTS, 40))
    )
    assert padded.tolist() == plain.tolist()
    with pytest.raises(InputError, match="nested more deeply"):
        predict(EVENTS[:, None], Baseline("anti-kT", 0.4))


def test_substructure_has_its_fields_where_no_jet_passes():
    sequence = ClusterSequence(EVENTS, Baseline("anti-kT", 0.4))
    assert sequence.soft_drop(1e4).msoftdrop.tolist() == [[]] * 3
    assert sequence.lund_declusterings(1e4).kt.tolist() == [[]] * 3


def test_fastjet_is_new_enough_for_n_jettiness():
    """Two axes fit a jet of two particles exactly, and one does not."""
    sequence = ClusterSequence(records(event((50, 0, 0), (50, 0.3, 0))), Baseline())
    one, two = ak.ravel(sequence.substructure(lambda jets: jets.njettiness(njets=[1, 2])))
    assert one > 0.1 and two == pytest.approx(0, abs=1e-9)
