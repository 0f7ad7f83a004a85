"""The DataModules as Python builds them, and what `predict` makes of their input."""

import numpy as np
import pandas as pd
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf
from pytorch_lightning import LightningDataModule

from recolab.cli.stored import resumed_config
from recolab.errors import InputError
from recolab.runs.record import RunRecord
from recolab.tpc import CorpusData, TpcData, TpcSource, TrackFindingData
from recolab.tpc.predict import predict
from recolab.tpc.readers import read
from tpc import samples

HEADER = "event,x,y,z,q\n"
IN_MEV = [[0.4, -1], [0.4, 20], [2, 20], [2, -1]]


@pytest.fixture(scope="module")
def network():
    return samples.network("experiment=tpc_paper", *samples.NARROW)


@pytest.mark.parametrize("detector", ["gadget2", "attpc"])
def test_the_defaults_are_those_of_the_command(detector):
    ours = TpcData(detector=detector, simulation=30)
    theirs = samples.data(f"data={detector}", "data.simulation.events=30")
    for name in [
        "detector",
        "simulation",
        "views",
        "rough_runs",
        "calibration",
        "range_estimator",
        "reader",
        "simulation_labels",
        "sample_format",
    ]:
        assert getattr(ours.source, name) == getattr(theirs.source, name)
    assert ours.source.gates.keys() == theirs.source.gates.keys()


@pytest.mark.parametrize(
    ("kind", "overrides"),
    [
        (TpcData, ["experiment=tpc_paper"]),
        (CorpusData, ["experiment=tpc_encoder"]),
        (TrackFindingData, ["experiment=tpc_tracks"]),
    ],
)
def test_each_datamodule_has_the_defaults_of_its_experiment(kind, overrides):
    ours, theirs = kind(), samples.data(*overrides)
    assert type(theirs) is kind and isinstance(ours, LightningDataModule)
    for name in ["batch_size", "validation_share", "test_share", "mixture", "mixture_events"]:
        assert getattr(ours, name, None) == getattr(theirs, name, None)


def test_a_datamodule_takes_a_finished_source():
    source = TpcSource(simulation=30)
    assert TpcData(source, batch_size=4).source is source
    with pytest.raises(InputError, match="Give detector to the TpcSource itself"):
        TpcData(source, detector="attpc")
    with pytest.raises(InputError, match="Give a TpcTrackSource"):
        TrackFindingData(source)


def test_prepare_data_fills_the_cache_and_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOLAB_CACHE", str(tmp_path))
    data = TpcData(simulation=10)
    before = {*vars(data)}, {*vars(data.source)}
    data.prepare_data()
    assert len(list(tmp_path.glob("*/events.npz"))) == 2  # the simulation and its rough runs
    assert ({*vars(data)}, {*vars(data.source)}) == before


def test_a_run_resumes_that_stored_training_keys_in_its_nested_sources(tmp_path):
    composed = samples.config("experiment=tpc_encoder", "name=tpc_encoder", "~logger")
    stored = OmegaConf.to_container(composed, resolve=True)
    unused = {key: stored["data"][key] for key in ("batch_size", "sampler", "seed", "test_share")}
    stored["data"]["corpus"]["attpc"] |= unused
    stored["evaluator"]["probe_attpc"]["task"] |= unused
    OmegaConf.save(OmegaConf.create(stored), tmp_path / "config.yaml")
    RunRecord("train", {}, []).write(tmp_path)
    resumed = resumed_config(tmp_path, composed, [])
    assert instantiate(resumed.data.corpus.attpc).simulation.events == 5000
    assert instantiate(resumed.evaluator.probe_attpc).task.simulation.seed == 1002


def test_the_default_corpus_is_the_shipped_encoders():
    ours, theirs = CorpusData(), samples.data("experiment=tpc_encoder")
    assert {
        name: (data.detector, data.simulation, data.views) for name, data in ours.corpus.items()
    } == {
        name: (data.detector, data.simulation, data.views) for name, data in theirs.corpus.items()
    }
    smaller = CorpusData(simulation=2030).corpus.values()
    assert [data.simulation.events for data in smaller] == [1680, 50, 300]


@pytest.mark.parametrize("given", [{"simulation": {"seed": 5}}, {"simulation": 50, "corpus": {}}])
def test_a_corpus_refuses_a_simulation_that_it_would_not_train_on(given):
    with pytest.raises(InputError, match="only a number of events"):
        CorpusData(**given)


def test_events_and_labels_from_memory_give_batches():
    events = read([np.array([[100, n, 80, 500]]) for n in range(20)], "attpc")
    data = TpcData(events, labels=["even", "odd"] * 10, batch_size=4)
    assert data.detector.name == "attpc"
    batches = list(data.train_dataloader())
    assert [len(batch.lengths) for batch in batches] == [4, 4, 4, 2]
    assert all((batch.points[:, 1] % 2 == batch.targets).all() for batch in batches)
    with pytest.raises(InputError, match="not 'batchsize'"):
        TpcData(events, batchsize=4)


def test_predict_keeps_its_files_row_for_row(network, tmp_path):
    (runs := tmp_path / "runs").mkdir()
    (runs / "a.csv").write_text(f"{HEADER}1,1,1,80,9\n2,1,1,NA,9\n3,1,1,80,9\n3,1,1,5000,9\n")
    (runs / "b.csv").write_text(f"run,{HEADER}7,4,2,2,80,90\n8,4,3,3,80,900\n")
    (runs / "c.h5").write_text("cut")
    labels = pd.DataFrame({"run": [None, None, 8, 7], "event": [2, 3, 4, 4], "label": [5, 6, 8, 7]})
    data = TpcData(runs, labels=labels, skip_bad_events=True).source
    predict(network, data, tmp_path)
    rows = pd.read_csv(tmp_path / "events.csv", dtype=str, keep_default_na=False)
    assert list(rows)[:4] == ["file", "run", "event", "hits"]
    assert rows[["run", "event"]].to_numpy().tolist() == [["", "1"], ["7", "4"], ["8", "4"]]
    assert np.load(tmp_path / "labels.npy").tolist() == [-1, 7, 8]
    alone = network.embed(read(np.array([[1, 1, 80, 9], [2, 2, 80, 90], [3, 3, 80, 900]])[:, None]))
    samples.assert_close(np.load(tmp_path / "embeddings.npy"), alone, 1e-5)
    assert data.read_log.skipped_table()["event"].tolist() == [2, None, 3]


def test_predict_checks_labels_and_gates_before_it_embeds(network, tmp_path):
    clouds = [np.array([[1, 1, 80, 27_500]])]
    for settings, message in [
        ({"labels": {5: "p"}}, "not in the data"),
        ({"gates": {"p": IN_MEV}}, "counts_per_mev"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(network, TpcSource(clouds, **settings), tmp_path)
        assert not list(tmp_path.iterdir())
    gates = {"p": IN_MEV, "rare": np.add(IN_MEV, (3, 0))}
    predict(
        network, TpcSource(clouds, gates=gates, calibration={"counts_per_mev": 27_500}), tmp_path
    )
    assert np.load(tmp_path / "labels.npy").tolist() == ["p"]


@pytest.mark.parametrize(
    "typed",
    [
        "evaluate data.simulation.events=5",
        "predict data.batch_size=5",
        "predict data.label_column=kind",
        "predict data.reader.drop_vetoed=true",
        "predict data.reader.arrays.charge_column=4",
        "train data.corpus.attpc.simulation.events=5",
        "train data.test_share=0.5",
    ],
)
def test_a_setting_that_files_do_not_use_is_refused(recolab, tmp_path, typed):
    (tmp_path / "hits.csv").write_text(f"{HEADER}1,1,1,80,9\n")
    command, setting = typed.split()
    with pytest.raises(SystemExit, match=f"{setting.partition('=')[0]} has no effect"):
        recolab(command, "experiment=tpc_encoder", f"data.path={tmp_path}/hits.csv", setting)


@pytest.mark.parametrize(
    "setting", ["data.reader.skip_bad_events=true", "data.calibration.pedestal=3", "data.seed=1"]
)
def test_a_setting_that_a_simulation_does_not_use_is_refused(recolab, setting):
    with pytest.raises(SystemExit, match=f"{setting.partition('=')[0]} has no effect"):
        recolab("simulate", setting)
