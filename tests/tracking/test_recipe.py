"""The optimiser, the schedule, the clipping, the sampler and the start, each seen by its effect."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
import yaml

from recolab import load
from recolab.runs.training.sampling import EpochSampler
from recolab.tracking import SeedData
from recolab.tracking.data.tracks import Label
from recolab.tracking.training.examples import UNLABELLED, useful_seeds
from runs.folders import metrics, record
from tracking.recording import STEPS
from tracking.samples import BRIEF, toy_event, write_event, write_events

EPOCHS, RATE, DECAY, CLIP = 4, 0.01, 0.1, 0.01
LABEL = "good/duplicate/fake"


def write_unbalanced_events(folder, experiment):
    """In each event, a tenth of the particles are of the class that the sampler finds rare."""
    for number in range(3):
        tracks, seeds = toy_event(number)
        if experiment == "seeds":  # eight of eighty particles have a track
            tracks = tracks[tracks.particleId.isin(tracks.particleId.unique()[:8])]
        elif experiment == "seeds_acts":  # four of forty particles have a fake seed
            seeds.loc[[1, 3, 5, 7], LABEL] = "fake"
        else:  # four of forty particles have no good track
            tracks.loc[tracks.particleId.isin(tracks.particleId.unique()[:4]), LABEL] = "fake"
        write_event(folder, number, tracks, seeds)
    return folder


@pytest.fixture(scope="module", params=["tracks", "seeds", "tracks_acts", "seeds_acts"])
def training(request, recolab, tmp_path_factory):
    """The experiment's name, and its steps. Ours have the cosine schedule without being asked."""
    name = request.param
    events = write_unbalanced_events(tmp_path_factory.mktemp("events"), name)
    recolab(
        "train",
        f"experiment={name}",
        f"data.path={events}",
        f"data.batch_size={40 if name == 'seeds' else 8}",
        "sampler=balanced",
        *(["scheduler=cosine"] if name.endswith("_acts") else []),
        f"optimizer.lr={RATE}",
        f"optimizer.weight_decay={0 if name.endswith('_acts') else DECAY}",
        f"trainer.gradient_clip_val={CLIP}",
        f"trainer.max_epochs={EPOCHS}",
        "+callbacks.steps={_target_:tracking.recording.RecordSteps}",
        "evaluator=[]",
        "exporter=null",
        "trainer.enable_progress_bar=false",
    )
    return name, list(STEPS)


def largest_miss(steps, decay, adaptive=True, cosine=True, clip=CLIP):
    """How far the weights' steps are from those of Adam as published, with decoupled decay."""
    mean = square = miss = 0.0
    for count, step in enumerate(steps, 1):
        rate = RATE * (1 + np.cos(np.pi * step["epoch"] / EPOCHS)) / 2 if cosine else RATE
        gradient = step["gradient"] * min(1, clip / (np.linalg.norm(step["gradient"]) + 1e-6))
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        scaled = mean / (1 - 0.9**count) / (np.sqrt(square / (1 - 0.999**count)) + 1e-8)
        expected = step["before"] * (1 - rate * decay) - rate * (scaled if adaptive else gradient)
        miss = max(miss, np.abs(step["after"] - expected).max())
    return miss / RATE


def test_each_step_is_adams_on_the_clipped_gradient_at_the_cosines_rate(training):
    name, steps = training
    decay = 0 if name.endswith("_acts") else DECAY
    assert steps[-1]["epoch"] == EPOCHS - 1
    assert largest_miss(steps, decay) < 1e-3
    for without in ({"adaptive": False}, {"cosine": False}, {"clip": np.inf}):
        assert largest_miss(steps, decay, **without) > 0.05


def test_the_balanced_sampler_draws_the_rare_class_half_of_the_time(training):
    name, steps = training
    is_rare = []
    for batch in (step["batch"] for step in steps):
        particles = [labels.tolist() for labels in batch.labels.split(batch.sizes.tolist())]
        if name == "seeds":
            is_rare += [Label.GOOD in labels for labels in particles if UNLABELLED not in labels]
        elif name == "seeds_acts":
            is_rare += [Label.FAKE in labels for labels in particles]
        else:
            is_rare += [Label.GOOD not in labels for labels in particles]
    assert np.mean(is_rare) == pytest.approx(0.5, abs=0.1)


def test_a_balanced_wedge_keeps_every_seed_and_counts_others_in_each_epoch(tmp_path):
    events = write_unbalanced_events(tmp_path, "seeds")

    def epoch(number, sampler):
        """From the rows of each wedge that is drawn, to its labels."""
        data = SeedData(events, examples=useful_seeds, sampler=sampler, batch_size=80)
        data.setup("fit")
        loader = data.train_dataloader()
        loader.sampler.set_epoch(number)
        return {batch.rows.numpy().tobytes(): batch.labels.tolist() for batch in loader}

    shuffled = epoch(0, None)
    assert [labels.count(Label.FAKE) for labels in shuffled.values()] == [2 * 72] * 2
    balanced = [epoch(number, EpochSampler) for number in range(3)]
    assert balanced[0] == epoch(0, EpochSampler)
    drawn = [(rows, tuple(labels)) for wedges in balanced for rows, labels in wedges.items()]
    assert len(set(drawn)) == len(drawn)
    for rows, labels in drawn:
        assert rows in shuffled
        assert labels.count(Label.GOOD) == labels.count(Label.FAKE) == 2 * 8


def test_the_default_seed_recipe_learns_what_its_shipped_start_cannot_know(recolab, tmp_path):
    """This CKF finds only central particles, and each particle's two seeds share two points."""
    inner_points = [point + axis for point in "bm" for axis in "XYZ"]
    for number in range(6):
        tracks, seeds = toy_event(number)
        seeds[inner_points] = seeds.groupby("particleId")[inner_points].transform("first")
        tracks = tracks[tracks.eta.abs() < 1]
        write_event(tmp_path, number, tracks.assign(track_id=range(len(tracks))), seeds)
    settings = "experiment=seeds", f"data.path={tmp_path}", *BRIEF, "exporter=null"
    learnt = metrics(recolab("train", *settings))
    unchanged = metrics(recolab("train", *settings, "optimizer.lr=0", "trainer.max_epochs=1"))
    one_a_particle = learnt["seeds/perfect/kept"]
    assert learnt["seeds/model/surviving"] == 1
    assert learnt["seeds/model/kept"] < 1.3 * one_a_particle
    assert unchanged["seeds/model/kept"] > 1.7 * one_a_particle


@pytest.fixture(scope="module")
def untaught(recolab, tmp_path_factory):
    """Trains `seeds` at a rate of zero, so that the checkpoint shows where the weights started."""
    events = write_events(tmp_path_factory.mktemp("events"), 3)
    still = "optimizer.lr=0", "trainer.max_epochs=1", "evaluator=[]", "exporter=null"
    return partial(recolab, "train", "experiment=seeds", f"data.path={events}", *still)


def has_shipped_weights(folder):
    shipped, own = load("seeds").network, load(folder).network
    pairs = zip([shipped.mean, *shipped.parameters()], [own.mean, *own.parameters()], strict=False)
    return all(torch.equal(*pair) for pair in pairs)


def test_seeds_start_from_the_shipped_weights_if_they_fit(untaught):
    folder = untaught("model.min_pt=1")
    assert has_shipped_weights(folder) and load(folder).min_pt == 1
    assert not has_shipped_weights(untaught("model.rounds=1"))


def test_seeds_start_from_a_checkpoint_and_remember_its_events(untaught):
    parent = untaught("start_from_shipped=never")
    child = load(untaught(f"checkpoint={parent}", "data.split_seed=1", "seed=1"))
    assert not has_shipped_weights(parent)
    assert all(map(torch.equal, child.parameters(), load(parent).parameters()))
    assert set(child.seen_events["training"]) > set(load(parent).seen_events["training"])


@pytest.mark.parametrize("warm_start", [True, False])
def test_a_run_that_stored_warm_start_resumes(recolab, untaught, warm_start):
    folder = untaught("start_from_shipped=never")
    shutil.rmtree(folder / "checkpoints")  # as if it had been killed in its first epoch
    stored = yaml.safe_load((folder / "config.yaml").read_text()) | {"adapter": None}
    stored["task"]["warm_start"] = warm_start
    (folder / "config.yaml").write_text(yaml.safe_dump(stored))
    unfinished = record(folder) | {"status": "unfinished", "trained": False}
    (folder / "run.json").write_text(json.dumps(unfinished))
    recolab("train", f"resume={folder}")
    assert has_shipped_weights(folder) == warm_start
