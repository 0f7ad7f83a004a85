"""Outside what it was trained on, a model keeps the candidates and says so."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import recolab
from recolab.errors import InputError
from recolab.tracking import SeedData, SeedEvaluator, Seeds, read_seeds, read_tracks
from recolab.tracking.data.seed_coverage import SeedCoverage, magnetic_field
from recolab.tracking.data.seeds import POINTS, PT
from recolab.tracking.data.track_coverage import TrackCoverage
from recolab.tracking.export import export_ranker
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.selection import solve_by_hand_rule
from recolab.tracking.readers.seeds import read_labelled_seeds
from recolab.tracking.training.examples import UNLABELLED, matched_seeds, useful_seeds
from tracking.samples import toy_event, tracks_of, write_event


def survival(folder, table):
    """The share of the particles in `folder`'s tracks that a kept seed of `table` led to."""
    found = []
    for number, file in enumerate(sorted(folder.glob("*ckf.csv"))):
        tracks = pd.read_csv(file).query("`good/duplicate/fake` != 'fake'")
        kept = table.query(f"kept and event == {number}").seed_id
        found += tracks.seed_id.isin(kept).groupby(tracks.particleId).any().tolist()
    return np.mean(found)


@pytest.mark.parametrize(
    ("given", "truth", "cause"),
    [
        ("field_4T", "field_4T", "field"),
        ("low_pt", "low_pt", "low_pt"),
        ("low_pt_default_writer", "low_pt", "low_pt"),
    ],
)
def test_a_filter_of_one_chain_spares_the_particles_of_others(
    reference_data, caplog, given, truth, cause
):
    table = recolab.load("seeds_acts").predict(reference_data / "faults/acts" / given)
    assert survival(reference_data / "faults/acts" / truth, table) >= 0.99
    assert set(table.unjudged) - {""} == {cause}
    assert caplog.text.count("keeps seeds that it cannot judge") == 1


@pytest.mark.parametrize("files", ["*", "*seed.csv"])
@pytest.mark.parametrize(
    ("given", "truth"),
    [("field_4T", "field_4T"), ("low_pt", "low_pt"), ("low_pt_default_writer", "low_pt")],
)
def test_the_shipped_filter_halves_other_chains(reference_data, tmp_path, given, truth, files):
    for file in (reference_data / "faults/acts" / given).glob(files):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    table = recolab.load("seeds").predict(tmp_path)
    assert survival(reference_data / "faults/acts" / truth, table) >= 0.99
    assert table.kept.mean() <= 0.5 and not any(table.unjudged)


@pytest.fixture(scope="module")
def usual(reference_data):
    return read_seeds(reference_data / "acts/exact/event000000000-seed.csv")


def test_slow_particles_are_served_until_the_tracks_or_the_user_say_otherwise(usual):
    model, slow = recolab.load("seeds"), np.flatnonzero(usual.features[:, PT] < 0.8)
    told = model.select(usual)
    assert np.isin(slow, told).mean() < 0.01
    assert np.isin(slow, model.select(usual.features)).mean() > 0.1
    stated = recolab.load("seeds", min_pt=usual.edge.lowest).select(usual.features)
    assert stated.tolist() == told.tolist()
    assert np.isin(slow, recolab.load("seeds_acts").select(usual.features)).all()


def test_the_sieved_seeds_are_dropped_and_change_no_others_score(usual):
    model = recolab.load("seeds", min_pt=1)
    is_fast, scores = usual.features[:, PT] >= model.slowest_pt, model.scores(usual)
    assert 0.3 < is_fast.mean() < 0.8 and scores[~is_fast].max() < model.min_score
    alone = model.scores(Seeds(usual.features[is_fast]))
    np.testing.assert_allclose(alone, scores[is_fast], rtol=1e-5)
    for settings in ({}, {"min_pt": 1, "min_score": 0}):
        assert recolab.load("seeds", **settings).slowest_pt == 0


def test_a_solver_knows_a_detector_that_was_a_small_part_of_its_training():
    def event(hits):
        tracks = tracks_of([range(20 * n, 20 * n + hits) for n in range(400)], 1.0)
        return SimpleNamespace(tracks=tracks, findable=np.arange(400))

    known = TrackCoverage.of([event(10)] * 9 + [event(14)])
    mismatches = [known.mismatch(event(hits).tracks.features) for hits in (10, 14, 18)]
    assert list(map(bool, mismatches)) == [False, False, True]


def test_the_recorded_seed_finder_is_that_of_the_chain_with_the_lowest_cut(usual):
    def event(scale, lowest):
        features = usual.features * np.where(np.arange(14) == PT, scale, 1).astype(np.float32)
        return SimpleNamespace(features=features, edge=usual.edge._replace(lowest=lowest))

    known = SeedCoverage.of([event(0.2, 1.0), event(1, 0.6), event(0.8, 0.61)])
    assert known.seeder_pt == pytest.approx(0.8 * 0.5, rel=0.01)


def filter_and_graph(name):
    """Two functions from seeds to the mask of those that pass: in Python, and as ONNX."""
    model = recolab.load(name)
    session = onnxruntime.InferenceSession(export_ranker(model, None)[0].model.SerializeToString())
    return [
        lambda rows: np.isin(range(len(rows)), model.select(rows)),
        lambda rows: session.run(None, {"x": rows})[0][:, 0] >= 0.1,
    ]


def test_a_slow_particle_among_fast_ones_keeps_a_seed(reference_data):
    event = read_labelled_seeds(
        reference_data / "acts/exact/event000000000-seed.csv", ["tracks_ckf"]
    )
    fast, (seeds, particles) = event.features[:, PT] > 2.2, event.leads.T
    slow = np.flatnonzero((event.findable_pt > 1) & (event.findable_pt < 1.3))[:20]
    for passes in filter_and_graph("seeds"):
        for particle in slow:
            own = np.isin(range(len(fast)), seeds[particles == particle])
            assert passes(event.features[fast | own])[own[fast | own]].any()


@pytest.mark.parametrize("name", ["seeds", "seeds_acts"])
def test_a_lone_seed_below_the_training_stays_and_spares_no_others(usual, name):
    rows = usual.features[usual.features[:, PT] > 0.7][::4]
    for passes in filter_and_graph(name):
        stray = rows.copy()
        lone = np.flatnonzero(~passes(rows))[0]
        stray[lone, PT] = 0.2
        kept = passes(stray)
        assert kept[lone] and kept.mean() < passes(rows).mean() + 0.01


@pytest.mark.parametrize("own_chain", [False, True])
@pytest.mark.parametrize("slowest", [0.1, 0.6, 0.9, 5.0])
def test_no_event_raises_the_threshold(own_chain, slowest):
    known = SeedCoverage([2, 2], 0.5, False, [0], [[0] * 3, [1] * 3], seeder_pt=1.0)
    rows = torch.linspace(slowest, 10, 300)[:, None].expand(-1, 14)
    assert known.wanted_pt(rows, own_chain).max() <= 0.5


@pytest.mark.parametrize(
    ("size", "pt", "cause"), [(1, 0.6, "field"), (1, 2.2, "field"), (1.2, 1.2, "detector")]
)
def test_every_seed_of_another_field_or_geometry_stays(usual, size, pt, cause):
    features = usual.features.copy()
    features[:, POINTS] *= size
    features[:, PT] *= pt
    assert magnetic_field(torch.tensor(features)) == pytest.approx(2 * pt / size, rel=1e-3)
    verdict = recolab.load("seeds", min_pt=1).judge(Seeds(features), Stopwatch())
    assert len(verdict.kept) == len(verdict.unjudged[cause]) == len(features)


def cut_event(folder, number, form="gaps"):
    """Half of its tracks lie below the writer's cut, and were not written."""
    tracks, seeds = toy_event(number)
    written = tracks[tracks.pT > 2.5]
    if form == "before v43":
        written = written.assign(track_id=range(len(written)))
        written = written.rename(columns={"Measurements_ID": "Hits_ID"})
    return write_event(folder, number, written, seeds).with_name(f"event{number:09d}-seed.csv")


@pytest.mark.parametrize("form", ["gaps", "before v43"])
@pytest.mark.parametrize("examples", [useful_seeds, matched_seeds])
def test_seeds_of_unwritten_tracks_are_no_examples(tmp_path, form, examples):
    event = read_labelled_seeds(cut_event(tmp_path, 0, form), ["tracks_ckf"])
    made = examples(event)
    assert made.rows[made.labels != UNLABELLED, PT].min() > 2.5
    assert np.sum(useful_seeds(event, min_pt=2.5).labels != UNLABELLED) == 160


def test_a_filter_from_cut_files_keeps_slow_seeds_also_as_onnx(tmp_path, caplog):
    files = [cut_event(tmp_path, number) for number in range(3)]
    data = SeedData(tmp_path)
    model = recolab.tracking.BestFirstFilter(rounds=0, **data.model_arguments())
    model.network.shift.fill_(-50)  # the network alone would drop every seed
    seeds = read_seeds(files[0])
    slow = np.flatnonzero(seeds.features[:, PT] < 2.5)
    assert np.isin(slow, model.select(seeds)).all()
    (export,) = export_ranker(model, None)
    (tmp_path / "model.onnx").write_bytes(export.model.SerializeToString())
    scores = recolab.tracking.load_filter(tmp_path / "model.onnx").ranker.score(seeds.features)
    assert scores[slow].min() >= 0.1 > scores[seeds.features[:, PT] > 3.5].max()
    results = SeedEvaluator()(model, data)
    assert "counts only the particles above 2.5" in results.summary
    assert results.headlines[1].value == f"{results.metrics['seeds/model/kept']:.1%}"
    assert "ptMin=0" in caplog.text


def test_a_checkpoint_without_a_record_says_so(caplog, request):
    stored = request.config.rootpath / "tests/stored/format_1"
    assert not any(recolab.load(stored / "seeds.ckpt").predict(stored / "acts").unjudged)
    assert "no record of what it was trained on" in caplog.text


@pytest.mark.parametrize(("hits", "ndf", "chi2"), [(7, 7, 4.0), (12, 24, 20.0)])
def test_the_cleaner_spares_the_tracks_of_another_detector(caplog, hits, ndf, chi2):
    tracks = tracks_of([range(20 * n, 20 * n + hits) for n in range(200)], chi2)
    tracks.features[:, 4] = ndf
    model = recolab.load("tracks")
    assert len(model.select_unchecked(tracks, Stopwatch())) < 100
    assert model.select(tracks).tolist() == solve_by_hand_rule(tracks, 7).tolist()
    assert "unlike those that the solver was trained on" in caplog.text


@pytest.mark.parametrize("name", ["tracks", "tracks_acts"])
@pytest.mark.parametrize(("particles", "short"), [(40, 1.0), (40, 0.8), (1, 1.0)])
def test_short_tracks_do_not_vanish(tmp_path, name, particles, short):
    tracks = toy_event(0, particles)[0]
    tracks.loc[: short * len(tracks), "nMeasurements"] = 6
    file = write_event(tmp_path, 0, tracks)
    with pytest.raises(InputError, match=r"model\.min_measurements=7"):
        recolab.load(name).predict(file, skip_bad_events=True)
    kept = recolab.load(name, min_measurements=6).select(read_tracks(file))
    assert tracks.particleId[kept].nunique() == particles
