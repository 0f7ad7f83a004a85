"""The shipped encoder, and what users do with it: probes, search and further training."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from recolab import load
from recolab.configs import CONFIG_FOLDER
from recolab.sparse import voxelize
from recolab.tpc import CorpusData, Encoder, Pretraining, TpcSource, adapted
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.evaluation.ranking import similarity, unusualness
from recolab.tpc.models.variants import with_detector
from recolab.tpc.training.linear_probe import linear_head
from recolab.tpc.training.track_loss import voxel_truth
from runs.folders import checkpoint, metrics
from tpc import samples
from tpc.samples import QUICK_PROBES, SCORES_ONLY, only

SHIPPED = CONFIG_FOLDER.parent / "src/recolab/tpc/weights/tpc_encoder.ckpt"
ENCODER = "experiment=tpc_encoder"
QUIET = "trainer.enable_progress_bar=false"
BRANCHES = (
    "[{label:proton,share:50,particles:[[proton,[0.7,1.6]]]},"
    "{label:alpha,share:47,particles:[[alpha,[2.0,5.0]]]},"
    "{label:pair,share:3,particles:[[proton,1.2],[alpha,1.0]]}]"
)


@pytest.fixture(scope="module")
def run(recolab):
    """A user's run with three kinds of event; `few.csv` labels the first 60 single tracks."""
    settings = (
        "simulation.events=500",
        "simulation_labels=process",
        f"simulation.source.branches={BRANCHES}",
    )
    folder = recolab("simulate", *(f"data.{setting}" for setting in settings))
    labels = pd.read_csv(folder / "labels.csv")
    labels.query("label != 'pair'")[:60][["event", "label"]].to_csv(folder / "few.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def truth(run):
    return pd.read_csv(run / "labels.csv")["label"]


def predictions(recolab, source, run):
    folder = recolab("predict", f"checkpoint={source}", f"data.path={run}/events.h5")
    return pd.read_csv(folder / "events.csv"), np.load(folder / "embeddings.npy")


def test_it_is_small_and_probes_another_simulators_events(recolab, reference_data):
    assert SHIPPED.stat().st_size <= 5e6
    folder = reference_data / "tpc/attpc_o16_sim"
    files = "data=attpc", f"data.path={folder}", f"data.labels={folder}/labels.csv"
    scores = metrics(recolab("evaluate", ENCODER, *files, *QUICK_PROBES, *only("probe")))
    assert scores["probe/attpc/trained/accuracy"] >= 0.9
    assert scores["probe/attpc/summary/accuracy"] == pytest.approx(0.84, abs=0.02)
    few = {
        kind: scores[f"probe/attpc/{kind}/accuracy_100_labels"]
        for kind in ("trained", "summary", "pointnet")
    }
    assert max(few, key=few.get) == "trained"


@pytest.mark.parametrize("detector", ["gadget2", "attpc"])
def test_it_exports(recolab, detector):
    session = onnxruntime.InferenceSession(
        recolab("export", ENCODER, f"data={detector}") / "model.onnx"
    )
    events = samples.simulated(detector, 12, "data.simulation.seed=99").events
    (embeddings,) = session.run(None, {"points": events.points, "lengths": events.lengths})
    samples.assert_close(
        embeddings, with_detector(load("tpc_encoder"), detector).embed(events), 1e-4
    )
    other = with_detector(load("tpc_encoder"), {"gadget2": "attpc", "attpc": "gadget2"}[detector])
    assert np.abs(embeddings - other.embed(events)).max() > 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_a_probes_head_is_scikit_learns(classes):
    rng = np.random.default_rng(0)
    targets = np.arange(60) % classes
    features = 5 + rng.normal(size=(60, 4)) * [1, 2, 3, 4] + 2 * np.eye(4)[targets]
    weights, fit = linear_head(np.tile(features, (3, 1)), targets, np.arange(180) % 60, seed=0)
    reference = make_pipeline(StandardScaler(), LogisticRegression(C=fit.penalty))
    expected = reference.fit(features, targets).predict_proba(features)
    np.testing.assert_allclose(
        softmax(features @ weights[:-1] + weights[-1], 1), expected, atol=2e-3
    )


def test_a_saved_probe_classifies_and_exports(recolab, run, truth):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv"
    folder = recolab("evaluate", ENCODER, *files, *only("saved_probe"))
    table, _ = predictions(recolab, folder, run)
    assert (table["prediction"] == truth)[truth != "pair"].mean() > 0.95
    session = onnxruntime.InferenceSession(recolab("export", f"checkpoint={folder}") / "model.onnx")
    assert [output.name for output in session.get_outputs()] == [
        "embedding",
        "logits",
        "prediction",
        "reason",
    ]


def test_fine_tuning_on_a_few_labels(recolab, run, truth):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv"
    folder = recolab(
        "train", "experiment=tpc_finetune", "trainer.max_epochs=4", *files, SCORES_ONLY, QUIET
    )
    table, _ = predictions(recolab, folder, run)
    assert (table["prediction"] == truth)[truth != "pair"].mean() > 0.95
    before, after = torch.load(SHIPPED)["state_dict"], checkpoint(folder)["state_dict"]
    statistics, kernel = "model.mix.0.bn.running_mean", "model.scales.0.layers.0.kernel"
    assert torch.equal(before[statistics], after[statistics])
    assert (
        0 < (before[kernel] - checkpoint(folder, "last")["state_dict"][kernel]).abs().max() < 0.05
    )
    # Nine validation events cannot show a gain, so the probe is kept.
    assert torch.equal(before[kernel], after[kernel]) and metrics(folder)["val/beats_probe"] == 0
    assert "the best checkpoint is that probe" in (folder / "report.html").read_text()


def test_a_resumed_fine_tuning_keeps_its_settings(recolab, run, tmp_path):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv", "evaluator=[]", QUIET
    own = "model.confidence=0.95", "model.inputs.voxel=1.5", "exporter=null", "logger=none"
    folder = recolab("train", "experiment=tpc_finetune", "trainer.max_epochs=1", *files, *own)
    (folder / "run.json").write_text((folder / "run.json").read_text().replace('"fin', '"unfin'))
    recolab("train", f"resume={folder}", "trainer.max_epochs=2")
    network = load(folder / "checkpoints/last.ckpt")
    assert (network.confidence, network.inputs.voxel) == (0.95, 1.5)
    assert checkpoint(folder, "last")["epoch"] == 1 and network.abstention is not None


def test_it_goes_on_learning_from_unlabelled_events(recolab, run):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv"
    folder = recolab("train", ENCODER, *files, *only("probe"), *QUICK_PROBES, QUIET)
    history = pd.read_csv(folder / "tables/history.csv")
    assert history["train/contrast"].iloc[-3:].mean() < history["train/contrast"].iloc[:2].mean()
    assert len(checkpoint(folder)["recolab"]["arguments"]["seen"]) == 500 - 60
    assert metrics(folder)["probe/gadget2/trained/accuracy"] > 0.9


def test_a_few_unlabelled_events_are_validated_by_their_contrast():
    data = CorpusData(samples.simulated("gadget2", 40).events)
    task = Pretraining(adapted(load("tpc_encoder"), data.model_arguments()), pretrained=True)
    trainer = samples.quiet_trainer(max_epochs=1)
    trainer.fit(task, data)
    assert trainer.callback_metrics["val/contrast"] > 1e-3


@pytest.mark.parametrize("model", ["encoder", "pointnet"])
def test_training_from_simulation_learns_the_truth(recolab, model):
    sizes = {"gadget2": 300, "attpc": 10, "attpc_clean": 20}
    corpus = (f"data.corpus.{name}.simulation.events={size}" for name, size in sizes.items())
    brief = "data.simulation.events=600", "data.batch_size=32", "trainer.max_epochs=8", QUIET
    folder = recolab("train", ENCODER, f"model={model}", *corpus, *brief, SCORES_ONLY)
    history = pd.read_csv(folder / "tables/history.csv")
    assert ("train/voxels" in history) == (model == "encoder")
    losses = history.filter(regex="train/(counts|tracks|voxels)")
    assert (losses.iloc[-1] < 0.7 * losses.iloc[0]).all()


def test_each_voxel_knows_the_tracks_of_its_hits():
    generator = torch.Generator().manual_seed(0)
    places, events = 3 * torch.rand(400, 3, generator=generator), torch.arange(400) // 200
    tracks = torch.randint(-1, 7, (400,), generator=generator)
    truth = voxel_truth(voxelize(places, places, events, 2), tracks.float()).features

    hits = pd.DataFrame(places.floor().numpy(), columns=[*"xyz"]).assign(event=events.numpy())
    counts = pd.crosstab([hits[key] for key in ("event", *"zyx")], tracks.clamp(max=4).numpy())
    shares = counts / counts.groupby("event").transform("sum")
    np.testing.assert_allclose(truth, np.hstack([counts, shares.drop(columns=-1)]), rtol=1e-6)


def validation_terms(engine="builtin", **per_hit):
    """The terms of the loss of one untrained encoder, on a few events of each simulation."""
    corpus = {
        name: TpcSource(detector=name, simulation={"events": 40, "per_hit": known})
        for name, known in per_hit.items()
    }
    torch.manual_seed(0)
    task = Pretraining(Encoder([8, 8, 8], 16, 8, engine=engine))
    return samples.quiet_trainer().validate(task, CorpusData(corpus=corpus), verbose=False)[0]


def test_only_simulations_with_per_hit_teach_the_tracks():
    without = validation_terms(gadget2=False, attpc=False)
    mixed = validation_terms(gadget2=False, attpc=True)
    both = validation_terms(gadget2=True, attpc=True)
    assert mixed.keys() - without.keys() == {"val/tracks", "val/sizes", "val/voxels"}
    assert mixed["val/counts"] == pytest.approx(without["val/counts"])
    assert 0 < mixed["val/voxels"] != pytest.approx(both["val/voxels"])


def test_the_loss_is_the_same_on_minkowski_engine():
    pytest.importorskip("MinkowskiEngine")
    ours, theirs = (validation_terms(engine, attpc=True) for engine in ("builtin", "minkowski"))
    assert theirs == pytest.approx(ours, rel=1e-4)


def test_a_new_detector_is_one_file(recolab, run, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "")  # to be restored
    example = "--config-dir", str(CONFIG_FOLDER.parent / "examples/own_detector"), "data=small_tpc"
    folder = recolab("predict", ENCODER, *example, f"data.path={run}/events.h5")
    ours, gadgets = np.load(folder / "embeddings.npy"), predictions(recolab, SHIPPED, run)[1]
    assert ours.shape == gadgets.shape and np.abs(ours - gadgets).mean() > 0.01


@pytest.fixture(scope="module")
def searched(recolab, run, truth):
    like = truth.index[truth == "pair"][:3].tolist()
    query = f"evaluator.search.like={like}", "evaluator.search.unlike=['events.h5:0']"
    return recolab("evaluate", ENCODER, f"data.path={run}/events.h5", *query)


def test_search_ranks_the_other_pairs_first(searched, truth):
    hidden = truth.index[truth == "pair"][3:]
    ranking = pd.read_csv(searched / "tables/similar.csv")["event"]
    assert len(ranking) == 500 - 4 and len(hidden) > 5
    assert hidden.isin(ranking[: len(hidden) + 2]).mean() >= 0.8
    assert hidden.isin(pd.read_csv(searched / "tables/unusual.csv")["event"][:50]).mean() > 0.5
    assert {"query.png", "similar_1.png"} <= {file.name for file in searched.glob("figures/*")}


@pytest.mark.parametrize(
    ("query", "message"),
    [("like=[9999]", "not among"), ("unlike=[1]", "needs evaluator.search.like")],
)
def test_a_wrong_query_is_named(recolab, run, query, message):
    with pytest.raises(SystemExit, match=message):
        recolab("evaluate", ENCODER, f"data.path={run}/events.h5", f"evaluator.search.{query}")


def test_unlike_tells_which_shared_trait_is_meant():
    features = np.random.default_rng(0).normal(size=(500, 2))
    features[:4] = [[4, 4], [4, 0], [4, 0], [0, 4]]
    assert similarity(features, like=[0], unlike=[1])[[2, 3]].argmax() == 1
    assert similarity(features, like=[0], unlike=[3])[[2, 3]].argmax() == 0


def test_unusualness_is_the_mean_distance_to_twenty_neighbours():
    features = np.random.default_rng(0).normal(size=(100, 3)) * [1, 2, 5]
    scaled = features / features.std(axis=0)
    expected = np.sort(cdist(scaled, scaled))[:, 1:21].mean(axis=1)
    np.testing.assert_allclose(unusualness(features), expected / np.median(expected), rtol=1e-6)


def test_views_keep_each_hit_with_its_event():
    lengths = torch.tensor([300, 0, 200])
    points = torch.rand(500, 4) + 100 * torch.repeat_interleave(lengths)[:, None]
    torch.manual_seed(0)
    changed, counts = Augmentation(dropped_share=0.5, split_share=0.5, noise_hits=30)(
        points, lengths
    )
    assert counts[1] == 0 and counts.sum() == len(changed) and counts.tolist() != lengths.tolist()
    assert ((changed[:, 3] > 100) == (torch.repeat_interleave(counts) == 2)).all()


def test_views_keep_each_hits_track():
    points = torch.rand(500, 4) + 1
    points[:, 3] += torch.arange(500) * 10  # so that a hit's charge tells its row
    points = torch.cat([points, points[:, 3:] // 10], dim=1)
    views = Augmentation(
        5, True, True, dropped_share=0.5, split_share=1, noise_hits=30, hot_share=1
    )
    changed = []
    for columns in (4, 5):
        torch.manual_seed(0)
        changed.append(views(points[:, :columns], torch.tensor([300, 200]))[0])
    assert torch.equal(changed[0], changed[1][:, :4])
    charges, tracks = changed[1][:, 3:].T
    is_added = ~torch.isin(charges, points[:-1, 3]) & (tracks != 499)
    assert is_added.any() and torch.equal(tracks, torch.where(is_added, -1, charges // 10))
