"""`predict` on several files, and on files with no particles."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("fastjet")

import awkward as ak

from jets.files import BEAMS, WEIGHTS, write_hepmc
from jets.toys import event, records, spray
from recolab.jets import Baseline, VariableR, predict, read
from recolab.jets.data.arrays import flatten_momenta
from recolab.jets.prediction import write_jets
from recolab.jets.readers import columns
from recolab.jets.source import JetSource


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
