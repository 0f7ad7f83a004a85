"""The shipped encoder, and what users do with it: probes, search and further training."""

import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from recolab.configs import CONFIG_FOLDER
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.evaluation.ranking import similarity, unusualness
from runs.folders import checkpoint, metrics
from tpc.samples import QUICK_PROBES, only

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
    assert metrics(recolab("export", ENCODER, f"data={detector}"))["onnx/difference"] < 1e-4


def test_a_saved_probe_is_scikit_learns_and_exports(recolab, run, truth):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv"
    folder = recolab("evaluate", ENCODER, *files, *only("saved_probe"))
    table, embeddings = predictions(recolab, folder, run)
    few, penalty = pd.read_csv(run / "few.csv"), pd.read_csv(folder / "tables/saved_probe.csv")["C"]
    reference = make_pipeline(StandardScaler(), LogisticRegression(C=penalty[0], max_iter=2000))
    expected = reference.fit(embeddings[few["event"]], few["label"]).predict_proba(embeddings)
    np.testing.assert_allclose(table[["p_alpha", "p_proton"]], expected, atol=2e-3)
    assert (table["prediction"] == truth)[truth != "pair"].mean() > 0.95
    session = onnxruntime.InferenceSession(recolab("export", f"checkpoint={folder}") / "model.onnx")
    assert [output.name for output in session.get_outputs()] == ["embedding", "logits"]


def test_fine_tuning_on_a_few_labels(recolab, run, truth):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv"
    folder = recolab("train", "experiment=tpc_finetune", *files, *only(), QUIET)
    table, _ = predictions(recolab, folder, run)
    assert (table["prediction"] == truth)[truth != "pair"].mean() > 0.95
    before, after = torch.load(SHIPPED)["state_dict"], checkpoint(folder)["state_dict"]
    statistics, kernel = "model.mix.0.bn.running_mean", "model.scales.0.layers.0.kernel"
    assert torch.equal(before[statistics], after[statistics])
    assert 0 < (before[kernel] - after[kernel]).abs().max() < 0.05


def test_it_goes_on_learning_from_unlabelled_events(recolab, run):
    files = f"data.path={run}/events.h5", f"data.labels={run}/few.csv"
    folder = recolab("train", ENCODER, *files, *only("probe"), *QUICK_PROBES, QUIET)
    history = pd.read_csv(folder / "tables/history.csv")
    assert history["train/contrast"].iloc[-3:].mean() < history["train/contrast"].iloc[:2].mean()
    assert len(checkpoint(folder)["recolab"]["arguments"]["seen"]) == 500 - 60
    assert metrics(folder)["probe/gadget2/trained/accuracy"] > 0.9


@pytest.mark.parametrize("model", ["encoder", "pointnet"])
def test_training_from_simulation_learns_the_truth(recolab, model):
    sizes = {"gadget2": 300, "attpc": 10, "attpc_clean": 20}
    corpus = (f"data.corpus.{name}.simulation.events={size}" for name, size in sizes.items())
    brief = "data.simulation.events=600", "data.batch_size=32", "trainer.max_epochs=6", QUIET
    folder = recolab("train", ENCODER, f"model={model}", *corpus, *brief, *only())
    losses = pd.read_csv(folder / "tables/history.csv")["train/counts"]
    assert losses.iloc[-1] < 0.6 * losses.iloc[0]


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
    assert (searched / "figures/similar_1.png").exists()


def test_pointing_at_the_map_shows_that_event(searched):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        fetched, errors = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((searched / "report.html").as_uri())
        dots = page.evaluate("JSON.parse(document.querySelector('.point-map script').textContent)")
        canvas, sketch = page.locator(".point-map canvas").all()
        pictures = set()
        for dot in (*np.argmax(dots["positions"], axis=0), np.argmin(dots["positions"], axis=0)[0]):
            x, y = dots["positions"][dot]
            canvas.hover(position={"x": 10 + 660 * x, "y": 10 + 500 * (1 - y)})
            assert page.locator(".point-map output").text_content() == dots["titles"][dot]
            pictures.add((dot, sketch.screenshot()))
    assert len({picture for _, picture in pictures}) == len({dot for dot, _ in pictures}) > 1
    assert errors == [] and [url for url in fetched if url.startswith("http")] == []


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
