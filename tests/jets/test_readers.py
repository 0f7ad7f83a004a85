"""Files, whole and damaged."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("fastjet")

import awkward as ak
import pyhepmc
import uproot
from backports import zstd

from jets.toys import event, records, spray
from recolab.errors import InputError
from recolab.jets import read
from recolab.jets.data.arrays import flatten_momenta
from recolab.jets.readers import hepmc

MOMENTA = [spray(seed, 8) for seed in range(3)]
EVENTS = records(*MOMENTA)


def assert_read(file, expected=EVENTS, **options):
    momenta, counts = flatten_momenta(read(file, **options).particles)
    np.testing.assert_allclose(momenta, flatten_momenta(expected)[0], rtol=1e-6)
    assert counts.tolist() == ak.num(expected).tolist()


def skipped(source, **options):
    """The numbers of the events that are kept, and the problem of each one that is not."""
    events = read(source, skip_bad_events=True, **options)
    listed = events.read_log.skipped_table()
    return events.labels["event"].tolist(), dict(zip(listed.event, listed.problem, strict=True))


def rows(**columns):
    """`MOMENTA` with a row a particle, and a value of each column for each event."""
    table = pd.DataFrame(np.concatenate(MOMENTA), columns=["px", "py", "pz", "E"])
    return table.assign(**{name: np.repeat(values, 8) for name, values in columns.items()})


def hepmc_text(folder, format="hepmc3", unit=pyhepmc.Units.GEV):
    """Events 10, 11 and 12, each with a neutrino that readers must drop."""
    file = folder / "draft"
    with pyhepmc.open(file, "w", format=format) as writer:
        for number, momenta in enumerate(MOMENTA, start=10):
            record, vertex = pyhepmc.GenEvent(), pyhepmc.GenVertex()
            record.event_number = number
            for sign in (1, -1):
                vertex.add_particle_in(pyhepmc.GenParticle((0, 0, sign * 6500, 6500), 2212, 4))
            vertex.add_particle_out(pyhepmc.GenParticle((5, 0, 0, 5), 12, 1))
            for row in momenta:
                vertex.add_particle_out(pyhepmc.GenParticle(tuple(row), 22, 1))
            record.add_vertex(vertex)
            record.set_units(unit, pyhepmc.Units.MM)
            writer.write(record)
    return file.read_bytes()


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
@pytest.mark.parametrize("unit", [pyhepmc.Units.GEV, pyhepmc.Units.MEV])
def test_hepmc_in_every_packing(tmp_path, format, unit):
    text = hepmc_text(tmp_path, format, unit)
    packed = {"": text, ".txt": b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")}
    for suffix, module in {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}.items():
        packed[suffix] = module.compress(text)
    for suffix, content in packed.items():
        (tmp_path / f"a.hepmc{suffix}").write_bytes(content)
        assert_read(tmp_path / f"a.hepmc{suffix}")


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
def test_hepmc_cut_off_anywhere_in_an_event_names_it(tmp_path, format):
    text, file = hepmc_text(tmp_path, format), tmp_path / "cut.hepmc"
    start, end = text.index(b"E 11 "), text.index(b"E 12 ")
    line_ends = [k + 1 for k in range(start, end - 1) if text[k] == ord("\n")]
    for length in (*line_ends, *range(start + 5, end - 30, 97)):
        file.write_bytes(text[:length])
        with pytest.raises(InputError, match=r"event 11 is cut off.*skip_bad_events"):
            read(file)
    assert_read(file, EVENTS[:1], max_events=1)
    assert_read(file, EVENTS[:1], skip_bad_events=True)


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
def test_hepmc_of_whole_events_needs_no_closing_line(tmp_path, format, caplog):
    text, file = hepmc_text(tmp_path, format), tmp_path / "open.hepmc"
    file.write_bytes(text[: text.index(b"E 12 ")])
    assert_read(file, EVENTS[:2])
    assert "no closing line" in caplog.text


def test_workers_keep_the_order_and_the_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(hepmc, "BATCH", 1)
    monkeypatch.setattr(hepmc, "SERIAL_BATCHES", 1)
    text, file = hepmc_text(tmp_path), tmp_path / "a.hepmc"
    file.write_bytes(text)
    assert_read(file, workers=2)
    file.write_bytes(text[:-200])
    with pytest.raises(InputError, match="event 12 is cut off"):
        read(file, workers=2)
    file.write_bytes(text[:-200].replace(f"{MOMENTA[1][2, 1]:.16e}".encode(), b"nan"))
    kept, problems = skipped(file, workers=2)
    assert (kept, list(problems)) == ([10], [11, 12])
    assert "NaN" in problems[11] and "cut off" in problems[12]


def test_a_cut_off_archive_is_refused(tmp_path):
    file = tmp_path / "cut.hepmc.gz"
    file.write_bytes(gzip.compress(hepmc_text(tmp_path))[:-200])
    with pytest.raises(InputError, match="event 12 is cut off"):
        read(file)


@pytest.mark.parametrize("word", [b"nan", b"1,5e+00", b"oops", b"\xff\0", b"1e9"])
def test_a_bad_number_in_hepmc_names_its_event(tmp_path, word):
    text, file = hepmc_text(tmp_path), tmp_path / "bad.hepmc"
    number = f"{MOMENTA[1][2, 1]:.16e}".encode()
    assert number in text
    file.write_bytes(text.replace(number, word))
    with pytest.raises(InputError, match="event 11"):
        read(file)
    assert_read(file, EVENTS[::2], skip_bad_events=True)


@pytest.mark.parametrize("format", ["hepmc2", "hepmc3"])
def test_hepmc_with_an_empty_event_or_a_lost_line(tmp_path, format):
    file = tmp_path / "a.hepmc"
    with pyhepmc.open(file, "w", format=format) as writer:
        writer.write(pyhepmc.GenEvent())
    empty, text = file.read_bytes(), hepmc_text(tmp_path, format)
    empty = empty[empty.index(b"E 0") : empty.rindex(b"HepMC::")]
    file.write_bytes(text.replace(b"E 11 ", empty + b"E 11 "))
    assert_read(file, records(MOMENTA[0], event(), *MOMENTA[1:]))

    end = text.index(b"E 12 ")
    file.write_bytes(text[: text.rindex(b"\nP ", 0, end) + 1] + text[end:])
    kept, problems = skipped(file)
    assert kept == [10, 12]
    assert "does not have the particles" in problems[11]


def test_parquet_in_every_layout(tmp_path):
    events = records(MOMENTA[0], event(), MOMENTA[1])
    polar = {"pt": events.pt, "eta": events.eta, "phi": events.phi, "mass": 0 * events.pt}
    layouts = [events, ak.Array({"particles": events}), ak.Array(polar)]
    for number, layout in enumerate(layouts):
        ak.to_parquet(layout, tmp_path / f"{number}.parquet")
        assert_read(tmp_path / f"{number}.parquet", events)
    assert_read(tmp_path, ak.concatenate([events] * 3)[:7], max_events=7)

    rows(event=[7, 3, 5]).to_parquet(tmp_path / "rows.parquet")
    assert_read(tmp_path / "rows.parquet")
    assert read(tmp_path / "rows.parquet").labels["event"].tolist() == [7, 3, 5]


@pytest.mark.parametrize(
    ("heading", "label", "values"),
    [
        ("run", "run", [2, 1, 3]),
        ("Run Number", "run", ["b", "a", "c"]),
        ("luminosityBlock", "lumi", [5, 6, 7]),
        ("file", "file", ["x", "y", "z"]),
    ],
)
def test_events_that_share_a_number_stay_apart(heading, label, values):
    table = rows(**{heading: values}, event=[7, 7, 7])
    assert_read(table)
    assert_read(table.astype({heading: "category"}))
    assert read(table).labels[[label, "event"]].values.tolist() == [[each, 7] for each in values]
    table.loc[[0, 9], "px"] = np.nan
    assert len(read(table, skip_bad_events=True).read_log.skipped) == 2


def test_files_with_and_without_runs_and_large_numbers(tmp_path):
    large = [2**60 + k for k in range(3)]
    rows(event=large).to_parquet(tmp_path / "1.parquet")
    table = ak.Array({"particles": EVENTS, "run": [4, 4, 5], "event": [1.0, 2.0, 1.0]})
    ak.to_parquet(table, tmp_path / "2.parquet")
    labels = read(tmp_path).labels
    assert labels["event"].tolist() == [*large, 1, 2, 1]
    assert labels["run"].fillna(-1).tolist() == [-1, -1, -1, 4, 4, 5]


@pytest.mark.parametrize(
    "table",
    [
        rows(event=[1, np.nan, 2]),
        rows(event=["1", "NA", "2"]),
        rows(event=[1, 1, 1], run=[1, None, 2]),
        ak.Array({"particles": EVENTS, "event": [1, None, 2]}),
    ],
)
def test_a_missing_number_is_no_event(table):
    with pytest.raises(InputError, match=r"is missing in . of its rows"):
        read(table)


@pytest.mark.parametrize(
    "order", ["E px py pz", "pt eta phi mass", "pt eta phi E", "px py pz mass"]
)
def test_a_file_in_the_wrong_order_fails_as_a_whole(tmp_path, order):
    def write(name, fields):
        parts = [np.nan_to_num(getattr(EVENTS, field))[:, :, None] for field in fields.split()]
        ak.to_parquet(ak.Array({"p4": ak.concatenate(parts, axis=2)}), tmp_path / name)

    write("wrong.parquet", order)
    for skip in (False, True):
        with pytest.raises(InputError, match="px, py, pz and E in that order"):
            read(tmp_path, skip_bad_events=skip)
    write("right.parquet", "px py pz E")
    assert_read(tmp_path, skip_bad_events=True)
    assert list(skipped(tmp_path)[1]) == [None]


def test_each_bad_event_is_listed_with_its_cause():
    good = {"pt": [5.0, 6.0], "eta": [0.0, 1.0], "phi": [0.0, 1.0], "E": [5.0, 9.3]}
    good |= {"puppi_weight": [1.0, 0.5]}
    changes = {
        "NaN": {"eta": [0.0, np.nan]},
        "missing": {"E": [5.0, None]},
        "negative energy": {"E": [-5.0, 9.3]},
        "or pT": {"pt": [-5.0, 6.0]},
        "far below": {"E": [5.0, 6.0]},
        "differ in length": {"phi": [0.0]},
        "puppi_weight": {"puppi_weight": [1.0, None]},
    }
    table = ak.Array([good, *(good | change for change in changes.values()), good])
    kept, problems = skipped(table)
    assert kept == [0, 8]
    assert all(cause in problems[number] for number, cause in enumerate(changes, start=1))
    assert skipped(table, max_events=2) == ([0], {1: problems[1]})
    assert len(skipped(ak.with_field(table, 0, "event"))[1]) == len(changes)


def test_unreadable_files_in_a_folder_are_listed(tmp_path):
    rows(event=[7, 3, 5]).to_parquet(tmp_path / "good.parquet")
    names = ["a.hepmc", "b.hepmc.gz", "c.parquet", "d.root"]
    for name in names:
        (tmp_path / name).write_bytes(b"\0\1 not events")
    with pytest.raises(InputError, match=r"a\.hepmc is not HepMC.*skip_bad_events"):
        read(tmp_path)
    assert_read(tmp_path, skip_bad_events=True)
    (tmp_path / "e.txt").write_text("notes")
    log = read(tmp_path, skip_bad_events=True).read_log
    assert log.skipped_table()["file"].tolist() == [str(tmp_path / name) for name in names]
    assert [file for file, _ in log.remarks] == [str(tmp_path / "e.txt")]


@pytest.mark.parametrize(
    ("marks", "dropped"),
    [
        ({"fromPV": [3, 1, 0, 2, 3, 0], "pvAssocQuality": [7, 1, 7, 7, 7, 6]}, [2, 5]),
        ({"pvAssocQuality": [7, 1, 7, 7, 7, 6]}, [2]),
        ({}, [1, 2]),
    ],
)
def test_nanoaod_marks_pileup_as_cms_does(tmp_path, marks, dropped):
    """A primary track, one of no vertex, pile-up, a muon, a photon, and pile-up of weight 1."""
    marks = marks | {"pdgId": [211, 211, -211, 13, 22, 211], "charge": [1, 1, -1, -1, 0, 1]}
    marks |= {"puppiWeight": [1.0, 0, 0, 0, 0, 1], "pt": [2.0] * 6}
    marks |= {name: [0.1] * 6 for name in ("eta", "phi", "mass")}
    candidates = ak.zip({name: [values] * 2 for name, values in marks.items()})
    identity = {"run": [1, 1], "luminosityBlock": [3, 4], "event": [7, 7]}
    branches = {name: np.array(values, np.uint64) for name, values in identity.items()}
    with uproot.recreate(tmp_path / "a.root") as file:
        types = {"PFCands": candidates.type.content} | dict.fromkeys(branches, np.uint64)
        file.mktree("Events", types).extend(branches | {"PFCands": candidates})
    events = read(tmp_path / "a.root")
    assert np.flatnonzero(events.particles.charged_pileup[1]).tolist() == dropped
    assert events.labels[["run", "lumi", "event"]].values.tolist() == [[1, 3, 7], [1, 4, 7]]


def test_bad_parquet_names_the_cause(tmp_path):
    file = tmp_path / "a.parquet"
    table = pd.DataFrame({"event": [4, 9], "pt": [1, np.nan], "eta": 0.0, "phi": 0.0, "mass": 0.0})
    table.to_parquet(file)
    with pytest.raises(InputError, match=r"event 9 has .*NaN"):
        read(file)
    table.assign(pt=["1", "n/a"]).to_parquet(file)
    with pytest.raises(InputError, match="pt holds text"):
        read(file)
    table.drop(columns="phi").to_parquet(file)
    with pytest.raises(InputError, match="It has: event, pt, eta, mass"):
        read(file)
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut off"):
        read(file)


@pytest.mark.parametrize(
    ("name", "count"),
    [("authors_answers.json", 60), ("events.eeH.hepmc3.zst", 100), ("sk_example_HS.hepmc.zst", 25)],
)
def test_third_party_files(reference_data, name, count):
    events = read(reference_data / "jets" / name)
    assert len(events) == count
    assert ak.all(ak.num(events.particles) > 0)


def test_delphes_and_hepmc_hold_the_same_truth(reference_data):
    text = read(reference_data / "jets" / "authors_mini.hepmc")
    delphes = read(reference_data / "jets" / "authors_mini_delphes.root")
    for ours, theirs in (
        (text.particles, delphes.without_pileup),
        (text.partons, delphes.partons),
    ):
        np.testing.assert_allclose(*(ak.flatten(ak.sort(x.E)) for x in (ours, theirs)), rtol=1e-5)
    for name, nominal in (("boson_mass", 40), ("cascade_mass", 125)):
        masses = [ak.flatten(ak.sort(each.partons[name])) for each in (text, delphes)]
        np.testing.assert_allclose(*masses, rtol=1e-3)
        assert np.median(np.asarray(masses[0])) == pytest.approx(nominal, rel=0.02)


def test_nanoaod_candidates_and_weights(reference_data, tmp_path):
    file = reference_data / "jets" / "coffea_pfnano.root"
    particles = read(file).particles
    with uproot.open(file) as content:
        pt = np.hypot(particles.px, particles.py)
        for ours, branch in ((pt, "pt"), (particles.puppi_weight, "puppiWeight")):
            theirs = content["Events"][f"PFCands_{branch}"].array()
            np.testing.assert_allclose(ak.flatten(ours), ak.flatten(theirs), rtol=1e-6)
    (tmp_path / "cut.root").write_bytes(file.read_bytes()[:1_000_000])
    with pytest.raises(InputError, match="cut off"):
        read(tmp_path / "cut.root")
