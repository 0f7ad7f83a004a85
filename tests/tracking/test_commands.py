"""The four experiments from end to end, on toy events."""

import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from recolab import load
from recolab.tracking import SeedData, SeedEvaluator, TrackData, TrackEvaluator
from recolab.tracking.loading import load_filter, load_solver
from recolab.tracking.models.tracks.competitors import describe_competitors
from recolab.tracking.readers.files import fingerprint
from recolab.tracking.readers.seeds import read_seeds
from recolab.tracking.readers.tracks import read_tracks
from runs.folders import metrics, missing_from_dashboard
from tracking.samples import BRIEF, check_acts_interface, toy_event, write_event, write_events

TRUTH = ["particleId", "good/duplicate/fake", "nMajorityHits", "truthMatchProbability"]
EXPERIMENTS = ["tracks", "tracks_acts", "seeds", "seeds_acts"]


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = write_events(tmp_path_factory.mktemp("events"), 8)
    write_event(folder, 8, *(table[:0] for table in toy_event(0)))
    return folder


@pytest.fixture(scope="module")
def trained(recolab, events):
    def train(name):
        quicker = {"seeds": ["model.rounds=1"], "seeds_acts": ["evaluator.seeds=null"]}.get(
            name, []
        )
        logger = "none" if name.endswith("_acts") else "wandb"  # for the test of the dashboard
        settings = f"experiment={name}", f"data.path={events}", f"logger={logger}"
        return recolab("train", *settings, *BRIEF, *quicker)

    return {name: train(name) for name in EXPERIMENTS}


def run_onnx(file, rows):
    session = onnxruntime.InferenceSession(file)
    return session.run(None, {"x": np.asarray(rows, np.float32)})[0]


@pytest.mark.parametrize("name", ["tracks", "tracks_acts"])
def test_a_trained_solver_picks_the_good_tracks(trained, name):
    measured = metrics(trained[name])
    assert measured["tracks/model/found"] == 1
    assert measured["tracks/model/best"] > 0.95
    assert measured["tracks/model/duplicates"] == 0


def test_the_trained_cleaner_removes_the_fakes_that_selection_leaves(trained):
    measured = metrics(trained["tracks"])
    assert measured["tracks/uncleaned/fakes"] == pytest.approx(5 / 45)
    assert measured["tracks/model/fakes"] == 0


def test_a_trained_filter_keeps_one_seed_for_each_particle_with_a_track(trained):
    measured = metrics(trained["seeds"])
    assert measured["seeds/model/surviving"] == 1
    assert measured["seeds/model/kept"] == pytest.approx(1 / 4, abs=0.01)


@pytest.mark.parametrize("name", ["tracks", "seeds"])
def test_the_dashboard_shows_only_what_a_run_logs(recolab, trained, name):
    assert missing_from_dashboard(recolab, trained[name], name) == []


def test_the_ready_sweep_varies_width_and_margin(recolab, events, tmp_path):
    fewer = "model.hidden=[4],[6,6]", "task.margin=0.2", "seed=0", "trainer.max_epochs=1"
    places = f"data.path={events}", f"hydra.sweep.dir={tmp_path}"
    recolab("train", "+sweep=ranker", *BRIEF, *fewer, *places, "exporter=null")
    table = pd.read_csv(recolab("compare", f"runs={tmp_path}") / "tables/all_metrics.csv")
    best = table[table["metric"] == "tracks/model/best"]["mean"]
    assert best.tolist() == [metrics(tmp_path / job)["tracks/model/best"] for job in "01"]


def test_two_thirds_of_the_events_train_and_only_the_others_are_measured(trained, events):
    seen = load_solver(trained["tracks"]).seen_events
    assert (len(seen["training"]), len(seen["validation"])) == (6, 3)
    everything = set(map(fingerprint, events.glob("*ckf.csv")))
    assert {*seen["training"], *seen["validation"]} == everything
    assert metrics(trained["tracks"])["tracks/events"] == 3


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_onnx_file_has_the_interface_that_acts_needs(trained, name):
    file = trained[name] / "model.onnx"
    width, copy = (8, "duplicate") if name.startswith("tracks") else (14, "seedDuplicate")
    assert (trained[name] / f"{copy}Classifier.onnx").read_bytes() == file.read_bytes()
    check_acts_interface(file, width)


@pytest.mark.parametrize("name", ["seeds", "seeds_acts"])
def test_a_score_of_a_tenth_is_the_chosen_cut(trained, events, name):
    model = load_filter(trained[name])
    lowest = []
    for file in events.glob("*seed.csv"):
        if fingerprint(file) in model.seen_events["validation"]:
            scores = model.scores(read_seeds(file))[:80]
            lowest += scores.reshape(-1, 2).max(axis=1).tolist()  # each particle's two seeds
    assert 0.1 <= min(lowest) < 0.1001


def test_the_further_stages_are_separate_files(trained, events):
    model = load_solver(trained["tracks"])
    _, wide = describe_competitors(read_tracks(events / "event000000000-tracks_ckf.csv"), 7)
    for name, rows in {"reranker": wide, "cleaner": wide[:, :8].copy()}.items():
        scores = run_onnx(trained["tracks"] / f"{name}.onnx", rows)[:, 0]
        np.testing.assert_allclose(scores, getattr(model, name).score(rows), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "stem", "output"),
    [("tracks", "tracks_ckf", "tracks_ambiML"), ("seeds", "seed", "seed_filtered")],
)
def test_predict_copies_the_kept_rows_and_needs_no_truth(
    recolab, trained, tmp_path, name, stem, output
):
    table = toy_event(99)[name == "seeds"].sample(frac=1, random_state=0)
    forms = [table, table.drop(columns=TRUTH, errors="ignore"), table[:0]]
    for number, form in enumerate(forms):
        write_event(tmp_path, number, **{"tracks": toy_event(99)[0], name: form})
    folder = recolab("predict", f"checkpoint={trained[name]}", f"data.path={tmp_path}")
    written = [folder / f"event{number:09d}-{output}.csv" for number in range(3)]
    source = (tmp_path / f"event000000000-{stem}.csv").read_text().splitlines()
    lines = written[0].read_text().splitlines()
    assert lines == [source[0], *(line for line in source[1:] if line in lines)]
    labelled, blind, empty = map(pd.read_csv, written)
    assert labelled.particleId.is_unique
    assert 38 <= len(labelled) <= 40
    pd.testing.assert_frame_equal(blind, labelled[blind.columns])
    assert list(empty.columns) == list(table.columns) and empty.empty


def test_predict_keeps_the_events_of_several_runs_apart(recolab, tmp_path):
    for run, particles in (("a", 2), ("b", 3)):
        write_event(tmp_path / run, 0, toy_event(0, particles)[0].query("nMeasurements > 7"))
    folder = recolab("predict", "experiment=tracks", f"data.path={tmp_path}/*/*")
    kept = [len(pd.read_csv(folder / run / "event000000000-tracks_ambiML.csv")) for run in "ab"]
    assert kept == [2, 3]


def test_an_exported_file_works_as_a_checkpoint(trained, events):
    seeds = read_seeds(events / "event000000000-seed.csv")
    from_onnx = load_filter(trained["seeds"] / "model.onnx").select(seeds)
    assert len(from_onnx) == len(load_filter(trained["seeds"]).select(seeds)) > 0
    assert load_filter(trained["seeds"] / "model.onnx").coverage.fields == pytest.approx(
        [2, 2], 0.02
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train experiment=tracks data.path={events}/*0-tracks_ckf.csv", "two events or more"),
        ("train experiment=seeds data.path={events} task.efficiency=99.5", "is a fraction"),
        ("train experiment=tracks data.validation_fraction=1", "between 0 and 1"),
        ("simulate experiment=seeds data.simulation.track_finding=tight", "all or odd or loose"),
        ("predict experiment=tracks checkpoint={seeds}/model.onnx data.path={events}", "8 inputs"),
        ("export experiment=seeds checkpoint={seeds}/model.onnx", "ONNX already"),
        ("evaluate experiment=seeds data.path={events} data.simulation.events=3", "with data.path"),
        ("predict experiment=seeds data.path={events} data.batch_size=3", "outside `train`"),
        ("evaluate experiment=tracks data.path={events} data.split_seed=3", "outside `train`"),
        ("simulate experiment=tracks data.reader.skip_bad_events=true", "without data.path"),
        ("evaluate experiment=seeds evaluator=seeds_chain data.path={events}", "reads no data"),
        ("simulate experiment=seeds data.simulation.geometry={events}", "must be a file"),
        ("simulate experiment=seeds data.simulation.field=0", "field must be a number from"),
        ("export experiment=tracks data.path={events}", "reads no events"),
        ("export experiment=seeds model.min_score=0.2", "min_score has no effect in `export`"),
        ("evaluate checkpoint={seeds} task.efficiency=0.9", "a setting of train"),
        ("evaluate checkpoint={seeds} model.hidden=[3] data.path={events}", "do not fit"),
        ("export experiment=seeds checkpoint={seeds}/model.onnx model.hidden=[3]", "no effect"),
    ],
)
def test_mistakes_are_named(recolab, trained, events, arguments, message):
    words = [word.format(events=events, **trained) for word in arguments.split()]
    with pytest.raises(SystemExit, match=message):
        recolab(*words, "logger.mode=disabled")


@pytest.mark.parametrize("stem", ["seed", "tracks_ckf"])
def test_a_missing_partner_stops_seed_training(recolab, events, tmp_path, stem):
    shutil.copytree(events, tmp_path, dirs_exist_ok=True)
    (tmp_path / f"event000000003-{stem}.csv").unlink()
    with pytest.raises(SystemExit, match=f"event000000003-{stem}.csv"):
        recolab("train", "experiment=seeds", f"data.path={tmp_path}", *BRIEF)


@pytest.mark.parametrize(
    ("name", "setting", "value"), [("tracks", "clean", False), ("seeds", "min_score", 0.0)]
)
def test_python_gives_what_the_commands_give_and_a_typed_setting_acts(
    recolab, trained, events, name, setting, value
):
    given = f"checkpoint={trained[name]}", f"data.path={events}", f"model.{setting}={value}"
    folder = recolab("predict", *given)
    table = load(trained[name], **{setting: value}).predict(events)
    key = f"{name[:-1]}_id"
    written = [pd.read_csv(file)[key].tolist() for file in sorted(folder.glob("event*.csv"))]
    assert written == [table.query(f"kept and event == {n}")[key].tolist() for n in range(9)]
    assert table.kept.sum() > load(trained[name]).predict(events).kept.sum()

    evaluator, data = (TrackEvaluator, TrackData) if name == "tracks" else (SeedEvaluator, SeedData)
    ours, theirs = evaluator()(load(trained[name]), data(events)).metrics, metrics(trained[name])
    rates = [key for key in ours if "milliseconds" not in key and np.isfinite(ours[key])]
    assert len(rates) > 20 and [ours[key] for key in rates] == [theirs[key] for key in rates]


@pytest.mark.parametrize("name", ["tracks", "seeds"])
def test_bad_files_are_skipped_and_listed_if_asked(recolab, tmp_path, name):
    write_events(tmp_path, 4)
    stem = "seed" if name == "seeds" else "tracks_ckf"
    cut, root = (tmp_path / f"event00000000{number}-{stem}.csv" for number in (1, 2))
    cut.write_bytes(cut.read_bytes()[:-9])
    root.write_bytes(b"root\0\0\xf3\xc0")
    given = [f"experiment={name}", f"data.path={tmp_path}"]
    with pytest.raises(SystemExit, match=r"cut off.*data\.reader\.skip_bad_events=true"):
        recolab("predict", *given)
    given.append("data.reader.skip_bad_events=true")
    assert metrics(recolab("predict", *given))["predict/events"] == 2
    folder = recolab("train", *given, "trainer.max_epochs=1", "exporter=null")
    assert metrics(folder)[f"{name}/events"] == 1
    skipped = pd.read_csv(folder / "tables/skipped_events.csv")
    assert skipped.file.tolist() == [str(cut), str(root)]
    assert "is a ROOT file" in skipped.problem[1]
