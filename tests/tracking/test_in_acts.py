"""Our algorithms inside ACTS's Sequencer, against the same models on the files that it writes."""

import runpy

import numpy as np
import pandas as pd
import pytest
import torch

from recolab.errors import InputError
from recolab.tracking import TrackData, TrackEvaluator
from recolab.tracking.data.seed_coverage import magnetic_field
from recolab.tracking.data.seeds import PT
from recolab.tracking.loading import load_filter, load_solver
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.selection import long_enough, solve_greedily
from recolab.tracking.readers.seeds import read_labelled_seeds, read_seeds
from recolab.tracking.readers.tracks import locate_survivors, read_labelled_tracks
from recolab.tracking.simulation.settings import Simulation
from runs.folders import metrics

pytest.importorskip("acts")
pytest.importorskip("pythia8mc")

SETTINGS = {"events": 2, "pileup": 0, "seed": 3}
EVENTS = Simulation(**SETTINGS)


@pytest.fixture(scope="module")
def collisions():
    return {}


@pytest.fixture
def shared_collisions(collisions, monkeypatch):
    """Pythia takes seconds to start, so chains that ask for the same collisions share them."""
    from recolab.tracking.simulation.collisions import write_collisions

    def write(file, *recipe):
        if recipe not in collisions:
            write_collisions(file, *recipe)
            collisions[recipe] = file.read_bytes()
        file.write_bytes(collisions[recipe])

    monkeypatch.setattr("recolab.tracking.simulation.stages.write_collisions", write)


@pytest.fixture(scope="module")
def event(tmp_path_factory):
    """From a stem to the first event's file."""
    from recolab.tracking.chain.algorithms import TrackSolverAlgorithm, add_seed_filter

    folder = tmp_path_factory.mktemp("acts")
    chain = EVENTS.chain(folder)
    chain.add_track_finding("all")
    chain.add_greedy_solver()
    chain.sequencer.addAlgorithm(TrackSolverAlgorithm())
    detector = chain.sequencer, chain.geometry, chain.field
    chain.add_track_finding("all", add_seed_filter(*detector, min_pt=1, **chain.estimation))
    chain.write_seeds(folder)
    for collection in ("ckf", "ambi", "ambiML", "filtered_ckf"):
        chain.write_tracks(f"{collection}_tracks", folder, f"tracks_{collection}")
    chain.sequencer.run()
    return lambda stem: folder / f"event000000000-{stem}.csv"


def test_the_solver_keeps_the_same_tracks_in_acts_as_from_its_files(event):
    candidates = read_labelled_tracks(event("tracks_ckf"))
    in_acts = locate_survivors(event("tracks_ambiML"), candidates)
    from_file = load_solver().select(candidates.tracks)
    contents = candidates.tracks.hits.content_ids()  # copies differ only by rounding
    assert sorted(contents[in_acts]) == sorted(contents[from_file])
    assert len(in_acts) == len(candidates.findable) > 10


def test_the_greedy_replay_keeps_the_tracks_that_the_cxx_keeps(event):
    candidates = read_labelled_tracks(event("tracks_ckf"))
    tracks = candidates.tracks
    contents = tracks.hits.content_ids()
    replayed = solve_greedily(tracks, long_enough(tracks, 7), 3)
    in_acts = locate_survivors(event("tracks_ambi"), candidates)
    assert sorted(contents[replayed]) == sorted(contents[in_acts])


def test_the_ckf_follows_exactly_the_seeds_that_the_filter_keeps(event):
    kept = load_filter(min_pt=1).select(read_seeds(event("seed")))
    everything, filtered = (pd.read_csv(event(f"tracks_{s}")) for s in ("ckf", "filtered_ckf"))
    expected = everything[np.isin(everything.seed_id, kept)]
    assert sorted(filtered.Measurements_ID) == sorted(expected.Measurements_ID)
    assert 0 < len(filtered) < len(everything)


def test_simulate_writes_events_that_label_and_that_its_seed_fixes(recolab, event):
    settings = [f"data.simulation.{name}={value}" for name, value in SETTINGS.items()]
    folder = recolab("simulate", "experiment=seeds", *settings) / "events"
    assert len(list(folder.iterdir())) == 2 * 5
    file = folder / event("seed").name
    assert file.read_bytes() == event("seed").read_bytes()
    assert len(read_labelled_seeds(file, ["tracks_ckf"]).leads) > 10


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.usefixtures("shared_collisions")
def test_a_row_or_rate_needs_its_file_for_every_event(tmp_path, missing):
    EVENTS.write(tmp_path)
    for stem in ("particles_selected", "tracks_ambi_scorebased") if missing else ():
        (tmp_path / f"event000000001-{stem}.csv").unlink()
    measured = TrackEvaluator()(load_solver(), TrackData(tmp_path)).metrics
    assert measured["tracks/greedy_cxx/found"] > measured.get("tracks/score_based_cxx/found", 0)
    for name in ("greedy_cxx/efficiency", "score_based_cxx/found"):
        assert (f"tracks/{name}" in measured) != missing


def test_the_chain_evaluator_counts_the_particles_that_the_ckf_finds(recolab):
    settings = [f"evaluator.seeds_chain.simulation.{text}" for text in ("events=3", "pileup=5")]
    measured = metrics(recolab("evaluate", "experiment=seeds", "evaluator=seeds_chain", *settings))
    assert 0.8 < measured["chain/model/efficiency"] <= measured["chain/unfiltered/efficiency"] <= 1
    assert measured["chain/model_minus_unfiltered/efficiency"] > -0.03


@pytest.mark.parametrize(("tesla", "min_pt"), [(2.0, 0.5), (3.0, 0.6)])
@pytest.mark.usefixtures("shared_collisions")
def test_the_shipped_filter_loses_no_particle_of_another_chain(tmp_path, tesla, min_pt):
    from recolab.tracking.chain.algorithms import add_seed_filter

    chain = Simulation(events=1, pileup=5, seed=3, field=tesla, min_pt=min_pt).chain(tmp_path)
    chain.add_track_finding("all")
    detector = chain.sequencer, chain.geometry, chain.field
    chain.add_track_finding("all", add_seed_filter(*detector, **chain.estimation))
    for collection in ("ckf", "filtered_ckf"):
        chain.write_tracks(f"{collection}_tracks", tmp_path, collection)
    chain.sequencer.run()
    before, after = (pd.read_csv(next(tmp_path.glob(f"*-{s}ckf.csv"))) for s in ("", "filtered_"))
    assert (before.pT < 0.8).mean() > 0.1
    assert after.particleId.nunique() >= 0.99 * before.particleId.nunique()


@pytest.mark.usefixtures("shared_collisions")
def test_a_geometry_file_gives_the_events_of_its_detector(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(request.config.rootpath / "examples/tracking_detector.py"))
    simulation = Simulation(events=1, pileup=5, seed=3, geometry="barrel.json", field=3, min_pt=0.6)
    simulation.write("csv")
    event = read_labelled_seeds(tmp_path / "csv/event000000000-seed.csv", ["tracks_ckf"])
    assert magnetic_field(torch.tensor(event.features)) == pytest.approx(3, rel=0.01)
    assert 0.6 <= event.edge.lowest < 0.7 and len(event.findable_pt) > 20
    assert np.hypot(*event.features[:, 3:5].T).min() == pytest.approx(25, abs=1)
    assert len(load_filter().select(event.seeds)) == len(event.features)

    recipe, file = simulation.recipe(), tmp_path / "barrel.json"
    file.write_bytes(file.read_bytes()[:-9])
    assert simulation.recipe() != recipe
    with pytest.raises(InputError, match="cut off, or is not a geometry"):
        simulation.write("again")


@pytest.mark.usefixtures("shared_collisions")
def test_out_of_its_domain_the_filter_passes_on_the_slow_seeds_too(tmp_path):
    from recolab.tracking.chain.algorithms import SeedFilterAlgorithm

    chain = Simulation(**SETTINGS, field=1).chain(tmp_path)
    chain.sequencer.addAlgorithm(algorithm := SeedFilterAlgorithm(min_pt=1))
    chain.write_seeds(tmp_path)
    chain.sequencer.run()
    seeds = pd.concat(map(pd.read_csv, tmp_path.glob("*-seed.csv")))
    assert algorithm.unjudged == len(seeds) > (seeds.pT > algorithm.model.slowest_pt).sum()


@pytest.mark.usefixtures("shared_collisions")
def test_the_shipped_models_judge_the_odd_in_a_field_and_material_of_its_own(
    tmp_path, reference_data
):
    odd = reference_data / "odd"
    Simulation(
        **SETTINGS,
        geometry=odd / "odd.json.xz",
        digitisation=odd / "odd-digi-smearing-config.json",
        seeding=odd / "odd-seeding-config.json",
        field=2.3,
        material_scale=1.25,
    ).write(tmp_path)
    for file in tmp_path.glob("*-seed.csv"):
        event = read_labelled_seeds(file, ["tracks_ckf"])
        assert 0.4 <= np.quantile(event.features[:, PT], 0.01) < 0.5  # ACTS's default seed finder
        verdict = load_filter(min_pt=1).judge(event.seeds, Stopwatch())
        is_kept = np.isin(range(len(event.features)), verdict.kept)
        assert not verdict.unjudged and is_kept.mean() < 0.15
        assert event.best_by_particle(is_kept).mean() > 0.95
        tracks = read_labelled_tracks(file.with_name(file.name.replace("seed", "tracks_ckf")))
        assert not load_solver().judge(tracks.tracks, Stopwatch()).unjudged
