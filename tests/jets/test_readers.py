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
from recolab.jets.arrays import flatten_momenta
from recolab.jets.data.readers import hepmc, read_events

MOMENTA = [spray(seed, 8) for seed in range(3)]
EVENTS = records(*MOMENTA)


def assert_read(file, expected=EVENTS, **options):
    momenta, counts = flatten_momenta(read_events(file, **options).particles)
    np.testing.assert_allclose(momenta, flatten_momenta(expected)[0], rtol=1e-6)
    assert counts.tolist() == ak.num(expected).tolist()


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
        with pytest.raises(InputError, match=r"cut off in event 11.*max_events=1 "):
            read_events(file)
    assert_read(file, EVENTS[:1], max_events=1)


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
    with pytest.raises(InputError, match="cut off in event 12"):
        read_events(file, workers=2)


def test_a_cut_off_archive_is_refused(tmp_path):
    file = tmp_path / "cut.hepmc.gz"
    file.write_bytes(gzip.compress(hepmc_text(tmp_path))[:-200])
    with pytest.raises(InputError, match="cut off in event 12"):
        read_events(file)


@pytest.mark.parametrize("word", [b"nan", b"1,5e+00", b"oops"])
def test_a_bad_number_in_hepmc_names_its_event(tmp_path, word):
    text, file = hepmc_text(tmp_path), tmp_path / "bad.hepmc"
    number = f"{MOMENTA[1][2, 1]:.16e}".encode()
    assert number in text
    file.write_bytes(text.replace(number, word))
    with pytest.raises(InputError, match="event 11"):
        read_events(file)


def test_parquet_in_every_layout(tmp_path):
    events = records(MOMENTA[0], event(), MOMENTA[1])
    polar = {"pt": events.pt, "eta": events.eta, "phi": events.phi, "mass": 0 * events.pt}
    layouts = [events, ak.Array({"particles": events}), ak.Array(polar)]
    for number, layout in enumerate(layouts):
        ak.to_parquet(layout, tmp_path / f"{number}.parquet")
        assert_read(tmp_path / f"{number}.parquet", events)
    assert_read(tmp_path, ak.concatenate([events] * 3)[:7], max_events=7)

    table = pd.DataFrame(np.concatenate(MOMENTA), columns=["px", "py", "pz", "E"])
    table.assign(event=np.repeat([7, 3, 5], 8)).to_parquet(tmp_path / "rows.parquet")
    assert_read(tmp_path / "rows.parquet")
    assert read_events(tmp_path / "rows.parquet").labels["event"].tolist() == [7, 3, 5]


def test_bad_parquet_names_the_cause(tmp_path):
    file = tmp_path / "a.parquet"
    table = pd.DataFrame({"event": [4, 9], "pt": [1, np.nan], "eta": 0.0, "phi": 0.0, "mass": 0.0})
    table.to_parquet(file)
    with pytest.raises(InputError, match=r"event 9: .*NaN"):
        read_events(file)
    table.assign(pt=["1", "n/a"]).to_parquet(file)
    with pytest.raises(InputError, match="pt holds text"):
        read_events(file)
    table.drop(columns="phi").to_parquet(file)
    with pytest.raises(InputError, match="It has: event, pt, eta, mass"):
        read_events(file)
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut off"):
        read_events(file)


@pytest.mark.parametrize(
    ("name", "count"),
    [("authors_answers.json", 60), ("events.eeH.hepmc3.zst", 100), ("sk_example_HS.hepmc.zst", 25)],
)
def test_third_party_files(reference_data, name, count):
    events = read_events(reference_data / "jets" / name)
    assert len(events) == count
    assert ak.all(ak.num(events.particles) > 0)


def test_delphes_and_hepmc_hold_the_same_truth(reference_data):
    text = read_events(reference_data / "jets" / "authors_mini.hepmc")
    delphes = read_events(reference_data / "jets" / "authors_mini_delphes.root")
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
    particles = read_events(file).particles
    with uproot.open(file) as content:
        pt = np.hypot(particles.px, particles.py)
        for ours, branch in ((pt, "pt"), (particles.puppi_weight, "puppiWeight")):
            theirs = content["Events"][f"PFCands_{branch}"].array()
            np.testing.assert_allclose(ak.flatten(ours), ak.flatten(theirs), rtol=1e-6)
    (tmp_path / "cut.root").write_bytes(file.read_bytes()[:1_000_000])
    with pytest.raises(InputError, match="cut off"):
        read_events(tmp_path / "cut.root")
