"""The shipped models and the baselines, on ACTS output that no model here was trained on."""

import numpy as np
import pandas as pd
import pytest

from recolab.errors import InputError
from recolab.runs.loading import shipped_models
from recolab.tracking.data.tracks import Label
from recolab.tracking.loading import load_filter, load_solver
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.readers.seeds import read_seeds
from recolab.tracking.readers.tracks import read_labelled_tracks
from runs.folders import metrics


@pytest.fixture(scope="module")
def measured(recolab, reference_data):
    """Both experiments' metrics on twelve events, with ACTS's own networks as the recipe."""
    acts, found = reference_data / "acts", {}
    for name, network in (("tracks", "duplicate"), ("seeds", "seedDuplicate")):
        recipe = f"evaluator.{name}.recipe={acts}/models/{network}Classifier.onnx"
        arguments = (f"experiment={name}", f"data.path={acts}/mu200", "logger.mode=disabled")
        found |= metrics(recolab("evaluate", *arguments, recipe))
    return found


@pytest.mark.parametrize(
    ("method", "percent"),
    [
        ("greedy_cxx", (99.92, 95.98, 0.01, 0.09)),
        ("recipe", (98.53, 92.58, 0, 0.04)),
        ("hand_rule", (99.93, 97.83, 0, 0.06)),
    ],
)
def test_track_baselines_agree_with_an_independent_script(measured, method, percent):
    rates = [measured[f"tracks/{method}/{n}"] for n in ("found", "best", "duplicates", "fakes")]
    assert 100 * np.array(rates) == pytest.approx(percent, abs=0.011)


@pytest.mark.parametrize(
    ("method", "kept", "surviving"),
    [("recipe", 30.5, 99.48), ("pt_cut", 35.9, 99.31), ("perfect", 100 * 10224 / 317453, 100)],
)
def test_seed_baselines_agree_with_an_independent_script(measured, method, kept, surviving):
    assert 100 * measured[f"seeds/{method}/kept"] == pytest.approx(kept, abs=0.06)
    assert 100 * measured[f"seeds/{method}/surviving"] == pytest.approx(surviving, abs=0.011)


def test_the_solver_beats_greedy_and_the_hand_rule(measured):
    assert measured["tracks/events"] == 12
    assert measured["tracks/model_minus_greedy_cxx/found"] >= 0
    assert measured["tracks/model_minus_hand_rule/best"] > 0
    assert measured["tracks/model/duplicates"] <= 1e-4
    assert measured["tracks/model_in_acts/best"] > measured["tracks/recipe/best"]


def test_the_filter_keeps_a_small_share_of_the_seeds(measured):
    assert measured["seeds/model/kept_at_99.4"] < 0.13
    assert measured["seeds/model/kept_at_99"] < 0.09
    assert measured["seeds/model/surviving"] > 0.993
    assert measured["seeds/unjudged"] == measured["tracks/unjudged"] == 0


def test_efficiency_counts_the_simulated_particles(measured, reference_data):
    found = []
    for file in (reference_data / "acts/mu200").glob("*particles_selected.csv"):
        tracks = pd.read_csv(str(file).replace("particles_selected", "tracks_ckf"))
        real = set(tracks.particleId[tracks["good/duplicate/fake"] != "fake"])
        ids = pd.read_csv(file).filter(like="particle_id").to_numpy()
        found += ["vp={}|vs={}|p={}|g={}|sp={}".format(*row) in real for row in ids]
    for name in ("tracks", "seeds"):
        assert measured[f"{name}/none/efficiency"] == pytest.approx(np.mean(found))
        assert 0.9 < measured[f"{name}/model/efficiency"] <= np.mean(found) + 1e-9


def test_the_cleaner_halves_the_fakes_of_loose_track_finding(reference_data):
    event = read_labelled_tracks(reference_data / "acts/loose/event000000000-tracks_ckf.csv")
    model = load_solver()
    before = event.labels[model.select_uncleaned(event.tracks, Stopwatch())] == Label.FAKE
    after = event.labels[model.select(event.tracks)] == Label.FAKE
    assert 2 * after.sum() <= before.sum() > 0
    assert (~after).sum() >= 0.999 * (~before).sum()


def test_the_solver_judges_other_chains_and_loses_no_particle(reference_data):
    model = load_solver()
    for file in (reference_data / "faults/acts").glob("[fl]*/*ckf.csv"):
        event = read_labelled_tracks(file)
        verdict = model.judge(event.tracks, Stopwatch())
        assert not verdict.unjudged
        assert set(event.particles[event.findable]) <= set(event.particles[verdict.kept])


def test_the_filter_does_not_depend_on_the_order_of_the_seeds(reference_data):
    seeds = read_seeds(reference_data / "acts" / "exact" / "event000000000-seed.csv").features
    model, order = load_filter(min_pt=1), np.random.default_rng(0).permutation(len(seeds))
    kept = model.select(seeds)
    differing = np.setxor1d(kept, order[model.select(seeds[order])])
    assert len(differing) <= 0.002 * len(kept)  # float32 scores can tie


def test_a_model_of_the_other_kind_is_refused():
    with pytest.raises(InputError, match="holds the model seeds, not tracks"):
        load_solver(shipped_models()["seeds"])
