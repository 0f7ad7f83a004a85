"""The records of generators other than Pythia, in HepMC and LHE."""

import gzip

import pytest

pytest.importorskip("fastjet")

import awkward as ak

from jets.files import BEAMS, NO_RIVALS, WEIGHTS, write_hepmc
from recolab.errors import InputError
from recolab.jets import Baseline, VariableR, evaluate, predict, read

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
