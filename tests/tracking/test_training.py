"""Losses, batches and the choice of cuts."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy_with_logits

from recolab.tracking import BestFirstFilter, TrackData, UsefulSeedTask
from recolab.tracking.data.tracks import Label
from recolab.tracking.readers.seeds import read_labelled_seeds
from recolab.tracking.readers.tracks import read_labelled_tracks
from recolab.tracking.training import datamodule
from recolab.tracking.training.examples import UNLABELLED, ExampleFile, Examples, distinct_tracks
from recolab.tracking.training.losses import (
    choice_loss,
    cover_loss,
    margin_ranking_loss,
    useful_loss,
)
from recolab.tracking.training.seeds import allowed_losses, efficient_cut
from recolab.tracking.training.tracks import cleaning_cut
from tracking.samples import toy_event, write_event, write_events


def scored_event(seed):
    """Rows of one score each, for up to six particles of which some have no good candidate."""
    rng = np.random.default_rng(seed)
    particles, labels = rng.integers(0, 6, 25), rng.integers(0, 2, 25)
    labels[np.unique(particles, return_index=True)[1][1:]] = Label.GOOD
    return particles, rng.random(25), labels


def whole_batch(particles, scores, labels):
    examples = ExampleFile([Examples.group(particles, scores, labels)], 1)
    return examples.batch(range(len(examples)))


@given(st.integers(0, 999), st.sampled_from([(0.05, 0.05, 0.0, 0), (0.2, 0.4, 1.0, 1)]))
def test_the_margin_loss_is_that_of_acts(seed, settings):
    duplicate_margin, fake_margin, missing_good, extra = settings
    particles, scores, labels = scored_event(seed)
    total = 0.0
    for particle in set(particles):
        rows = list(zip(scores[particles == particle], labels[particles == particle], strict=True))
        good = next((score for score, label in rows if label == Label.GOOD), missing_good)
        costs = [
            max(0, score + (fake_margin if label == Label.FAKE else duplicate_margin) - good)
            for score, label in rows
            if label != Label.GOOD
        ]
        total += sum(costs) / (len(costs) + extra) if costs else 0
    batch = whole_batch(particles, scores, labels)
    assert margin_ranking_loss(batch.rows, batch, *settings).item() == pytest.approx(total / 25)


@given(st.integers(0, 999))
def test_the_choice_loss_is_a_softmax_within_each_particle(seed):
    particles, scores, labels = scored_event(seed)
    logits = 500 * scores  # beyond what exp can take
    surprises = [
        -torch.tensor(logits[own]).log_softmax(0)[labels[own] == Label.GOOD].sum().item()
        for own in (particles == particle for particle in set(particles))
    ]
    batch = whole_batch(particles, logits, labels)
    assert choice_loss(batch.rows, batch).item() == pytest.approx(np.mean(surprises))


def test_the_cover_loss_wants_one_good_seed_of_each_particle():
    logits = np.array([2.0, 1.0, -1.0, 0.5, 3.0])
    labels = np.int8([Label.GOOD, Label.GOOD, Label.GOOD, Label.FAKE, UNLABELLED])
    batch = whole_batch(np.array([0, 0, 1, 2, 3]), logits, labels)
    odds = np.exp(logits)
    missed = np.log(1 + 1 / (odds[0] + odds[1])) + np.log(1 + 1 / odds[2])
    wasted = np.log(1 + odds[1]) + np.log(1 + odds[3])
    good = batch.labels == Label.GOOD
    assert cover_loss(batch.rows, batch, [(good, 9)]).item() == pytest.approx(
        (9 * missed + wasted) / 5
    )
    # A second demand, which only the second seed meets, makes that one needed too.
    demands = [(good, 9), (torch.arange(5) == 1, 4)]
    expected = 9 * missed + 4 * np.log(1 + 1 / odds[1]) + np.log(1 + odds[3])
    assert cover_loss(batch.rows, batch, demands).item() == pytest.approx(expected / 5)
    expected = np.log(1 + 1 / odds[:3]) @ [9 / 2, 9 / 2 + 4, 9] + np.log(1 + odds[3])
    assert useful_loss(batch.rows, batch, demands).item() == pytest.approx(expected / 5)


def test_a_filter_without_rounds_has_the_loss_that_format_1_runs_compare_epochs_by(tmp_path):
    tracks, seeds = toy_event(0, particles=2)
    tracks = tracks[tracks.seed_id != 1]  # the first particle then has one good seed
    write_event(tmp_path, 0, tracks.assign(track_id=range(len(tracks))), seeds)
    event = read_labelled_seeds(tmp_path / "event000000000-seed.csv", ["tracks_ckf"])
    task = UsefulSeedTask(BestFirstFilter(rounds=0))
    logits = task.model.network.logits(torch.tensor(event.features))[:, 0]
    useful, weights = torch.tensor([[1.0, 0, 1, 1, 0, 0, 0, 0], [1.5, 1, 0.75, 0.75, 1, 1, 1, 1]])
    expected = binary_cross_entropy_with_logits(logits, useful, weights).item()
    loss = task.loss(ExampleFile([task.examples(event)], 99).batch([0]))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_a_batch_of_neighbours_is_one_unbroken_run_of_one_event():
    rows = np.arange(7)
    events = [Examples.group(rows[::-1], rows + first, np.int8(rows), True) for first in (0, 10)]
    examples = ExampleFile(events, 4)
    runs = [examples.batch([unit]).rows.tolist() for unit in range(len(examples))]
    assert runs == [[6, 5, 4, 3], [2, 1, 0], [16, 15, 14, 13], [12, 11, 10]]
    assert examples.units_per_batch == 1


def test_memory_does_not_grow_with_the_events():
    rows, labels = np.zeros((20_000, 15), np.float32), np.zeros(20_000, np.int8)
    tracemalloc.start()
    events = (Examples.group(np.arange(20_000) // 5, rows, labels, True) for _ in range(40))
    assert len(ExampleFile(events, 512).batch([39 * 8]).rows) == 2500
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * rows.nbytes


@pytest.mark.parametrize(("particles", "efficiency"), [(3000, 0.9955), (500, 0.98)])
def test_the_seed_cut_meets_its_efficiency_on_new_particles(particles, efficiency):
    losses = allowed_losses(particles, efficiency, 0.9)
    samples = np.random.default_rng(0).random((400, particles))  # so a cut is its own loss
    meeting = np.mean([efficient_cut(sample, losses) <= 1 - efficiency for sample in samples])
    assert 0.87 < meeting < 0.98


def test_a_batch_holds_whole_particles_and_never_joins_two_events():
    labels = np.zeros(3, np.int8)
    first = Examples.group(np.array([1, 0, 1]), np.array([10, 20, 30]), labels)
    second = Examples.group(np.array([1, 1, 1]), np.array([40, 50, 60]), labels)
    batch = ExampleFile([first, second], 3).batch([2, 1, 1])
    assert batch.rows.tolist() == [40, 50, 60, 10, 30, 10, 30]
    assert batch.particles.tolist() == [0, 0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(("efficiency", "passing"), [(0.5, 5), (0.71, 8), (0.9, 9), (1.0, 9)])
@pytest.mark.parametrize("offset", [-20, 20])
def test_the_seed_cut_is_the_highest_that_reaches_the_efficiency(efficiency, passing, offset):
    best_logits = np.array([-np.inf, *range(9)]) + offset  # one particle is lost at any cut
    assert (
        np.sum(best_logits >= efficient_cut(best_logits, allowed_losses(10, efficiency, None)))
        == passing
    )


@pytest.mark.parametrize(
    ("ascending", "loss", "removed"),
    [
        ("FFFFrFFFFFFrrF", 0.0, 4),
        ("FFFFrFFFFFFrrF", 0.015, 11),
        ("FFFFrFFFFFFrrF", 0.5, 11),  # the last fake would cost two real tracks
        ("FFFFFFFFF", 0.5, 0),  # too few to go by
        ("rrF" * 10, 0.5, 0),
    ],
)
def test_cleaning_removes_fakes_while_that_pays_and_is_allowed(ascending, loss, removed):
    fake = np.array([kind == "F" for kind in ascending.ljust(100, "r")])[::-1]
    logits = np.arange(100.0)[::-1]
    assert np.sum(logits < cleaning_cut(logits, fake, loss)) == removed


def test_the_cuts_are_chosen_on_events_from_all_over_the_files(tmp_path, monkeypatch):
    monkeypatch.setattr(datamodule, "CALIBRATION_EVENTS", 3)
    examples = partial(distinct_tracks, min_measurements=7)
    data = TrackData(write_events(tmp_path, 10), validation_fraction=0.7, examples=examples)
    data.setup("fit")
    for event, file in zip(data.calibration, data.split.validation[::3], strict=True):
        assert np.array_equal(event.tracks.features, read_labelled_tracks(file).tracks.features)
