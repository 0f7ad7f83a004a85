"""Finding tracks: its parts against independent answers, and the commands."""

import itertools
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from recolab import InputError, load, tpc
from recolab.tpc.readers import Reader
from recolab.tpc.track_finding.data.track_hits import TrackHits
from recolab.tpc.track_finding.evaluation import scores
from recolab.tpc.track_finding.models import finder as finding
from recolab.tpc.track_finding.models.linking import link
from recolab.tpc.track_finding.models.paths import follow_tracks
from recolab.tpc.track_finding.models.vertices import fit_vertices

VERTEX = np.array([3.0, -2.0, 400.0])
HELICES = [(60, 20, 150, 420), (120, 140, 90, 300), (25, -100, 200, 200)]  # degrees, mm
TRACKS = ("experiment=tpc_tracks", "logger=none")


def helix(polar, azimuth, radius, length, rng, scatter=1.2):
    """Hits every 2 mm of the path, outside the beam's hole."""
    polar, azimuth, way = *np.radians([polar, azimuth]), np.arange(0, length, 2.0)
    turn = np.exp(-1j * way * np.sin(polar) / radius)
    across = 1j * radius * np.exp(1j * azimuth) * (turn - 1)
    places = VERTEX + np.column_stack([across.real, across.imag, way * np.cos(polar)])
    hits = np.column_stack([rng.normal(places, scatter), rng.uniform(100, 300, len(way))])
    return hits[np.hypot(*places.T[:2]) > 20]


def table(number=0):
    rng = np.random.default_rng(number)
    noise = rng.uniform([-190, -190, 0, 40], [190, 190, 1000, 90], (40, 4))
    parts = [noise, *(helix(*shape, rng) for shape in HELICES)]
    rows = pd.DataFrame(np.vstack(parts).astype(np.float32), columns=[*"xyzq"])
    return rows.assign(event=number, track=np.arange(-1, 3).repeat([*map(len, parts)]))


@pytest.fixture(scope="module")
def finder():
    return load("tpc_tracks")


def test_helices_are_found_and_measured(finder):
    hits = table()
    found = finder.find(tpc.read(hits, detector="attpc"))
    assert (found.labels == hits["track"]).mean() > 0.98
    np.testing.assert_allclose(found.events.filter(like="vertex").iloc[0], VERTEX, atol=2.5)
    tracks, true = found.tracks, np.array(HELICES)
    np.testing.assert_allclose(tracks[["polar", "azimuth"]], true[:, :2], atol=4)
    np.testing.assert_allclose(tracks["radius"], true[:, 2], rtol=0.25)  # one sags by 3 mm
    np.testing.assert_allclose(tracks["length"] + tracks["from_vertex"], true[:, 3], rtol=0.05)
    own = found.hits.query("track >= 0").groupby("track")["q"]
    np.testing.assert_allclose(tracks[["hits", "charge"]], own.agg(["size", "sum"]), rtol=1e-5)


def test_tracks_that_leave_back_to_back_are_two(finder):
    rng, clouds = np.random.default_rng(0), []
    for polar, azimuth in itertools.product((45, 65, 85), (120, 150, 180, 210)):
        arms = (polar, 0, 150, 300), (180 - polar, azimuth, 110, 250)
        clouds.append(np.vstack([helix(*arm, rng) for arm in arms]))
    assert finder.predict(tpc.read(clouds, detector="attpc"))["tracks"].tolist() == [2] * 12


def test_a_track_that_seems_to_fly_inwards_is_turned_round():
    rng, ways = np.random.default_rng(0), []
    for shape, sign in zip(HELICES, (-1, 1, 1), strict=True):
        centres = helix(*shape, rng)[:, :3] / 10
        along = np.gradient(helix(*shape, rng, scatter=0)[:, :3], axis=0)
        ways.append((centres, sign * along))
    starts = np.cumsum([0, *(len(centres) for centres, _ in ways)])
    centres, directions = map(np.vstack, zip(*ways, strict=True))
    ones, followed = np.ones(starts[-1]), follow_tracks(centres, directions, starts)
    hits = TrackHits(centres, centres, ones, ones, *followed, np.diff(starts), np.array([3]))
    fits = fit_vertices(hits, beam_width=0.6)
    np.testing.assert_allclose(10 * fits.vertices[0], VERTEX, atol=2.5)
    polar = np.degrees(np.arccos(fits.directions[:, 2]))
    np.testing.assert_allclose(polar, np.array(HELICES)[:, 0], atol=3)


def test_neither_order_nor_company_nor_samples_change_an_event(finder):
    hits = table()[[*"xyzq"]].to_numpy()
    order = np.random.default_rng(0).permutation(len(hits))
    step = np.array([0, 0, 1, 0], np.float32)
    sampled = np.vstack([(hits - step) * [1, 1, 1, 0.5], hits, (hits + step) * [1, 1, 1, 0.5]])
    alone = finder.find(tpc.read([hits], detector="attpc")).labels
    clouds = [hits[:0], hits[order], hits[:1], sampled, hits[:1].repeat(30, axis=0)]
    found = finder.find(tpc.read(clouds, detector="attpc"))
    labels = np.split(found.labels, found.source.starts[1:-1])
    np.testing.assert_array_equal(labels[1], alone[order])
    np.testing.assert_array_equal(labels[3], np.tile(alone, 3))
    assert found.events["tracks"].tolist() == [0, 3, 0, 3, 0]
    assert found.events["vertex_z"].isna().tolist() == [True, False, True, False, True]


def test_a_decay_in_gadget_is_one_track_that_starts_at_its_vertex(finder):
    source = {"branches": [{"label": "p", "share": 1, "particles": [["proton", 1.6]]}]}
    data = tpc.TrackFindingData(detector="gadget2", simulation={"events": 40, "source": source})
    events, names = finder.predict(data.events), ["vertex_x", "vertex_y", "vertex_z"]
    assert (events["tracks"] == 1).mean() > 0.9
    assert np.median(np.linalg.norm(events[names] - data.source.sample.truth[names], axis=1)) < 4


def test_the_shipped_finder_halves_triplclusts_errors_on_another_simulator(finder, reference_data):
    hits = pd.read_parquet(reference_data / "tpc/attpc_o16_hits/hits.parquet")
    hits = hits.query("event % 2 == 1")
    events = tpc.read(hits, detector="attpc")
    got = scores.summary(scores.score(events, hits["track"].to_numpy(), finder.find(events).labels))
    assert got["ari"] > 0.977 and got["efficiency"] > 0.982
    assert got["purity"] > 0.989 and got["counted"] > 0.94


def test_a_given_z_scale_acts_in_python_and_in_the_command(recolab, finder, tmp_path):
    hits = table()
    true = finder.find(tpc.read(hits, detector="attpc"))
    hits.assign(z=1.3 * hits["z"]).to_parquet(file := tmp_path / "hits.parquet")
    found = finder.find(tpc.read(file, detector="attpc", calibration={"z_scale": 1.3}))
    folder = recolab("predict", *TRACKS, f"data.path={file}", "data.calibration.z_scale=1.3")
    measures = ["polar", "radius", "start_z", "length"]
    for tracks in (found.tracks, pd.read_csv(folder / "tracks.csv")):
        np.testing.assert_allclose(tracks[measures], true.tracks[measures], rtol=0.01)
    np.testing.assert_allclose(pd.read_parquet(folder / "hits.parquet")["z"], 1.3 * hits["z"])


def tilted(hits, degrees=6):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return hits.assign(x=hits.x * cosine + hits.z * sine, z=hits.z * cosine - hits.x * sine)


def test_a_tilted_beam_is_found_from_the_run_and_a_straight_one_is_left(finder, reference_data):
    folder = reference_data / "tpc/attpc_o16_hits"
    hits = pd.read_parquet(folder / "hits.parquet").query("event % 2 == 1 and event < 160")
    truth = pd.read_csv(folder / "events.csv").query("event % 2 == 1 and event < 160")
    true = truth.filter(like="vertex").rename(columns=lambda name: name[-1])
    found = finder.find(tpc.read(tilted(hits), detector="attpc"))
    true = tilted(true.reindex(columns=[*"xyz"], fill_value=0))
    errors = np.linalg.norm(found.events.filter(like="vertex").to_numpy() - true, axis=1)
    assert np.median(np.nan_to_num(errors, nan=999)) < 8
    assert [line.tilt for line in found.beam_lines.values()] == [pytest.approx(6, abs=0.6)]

    small_runs = finder.find(tpc.read(hits.assign(run=hits["event"] // 10), detector="attpc"))
    assert [line.tilt for line in small_runs.beam_lines.values()] == [0] * 16


def test_tracks_overrule_the_beam_and_its_own_track_is_noise(finder):
    rng = np.random.default_rng(0)
    rays = [np.outer(np.arange(3, 160, 2.0), way) for way in ([0.7, 0, 0.7], [-0.3, 0.6, 0.74])]
    beam = np.outer(np.arange(-400, 0, 12.0), [0, 0, 1])
    places = rng.normal(np.vstack([*rays, beam]) + np.array([0, 0, 700]), 1.0)
    hits = tilted(pd.DataFrame(places, columns=[*"xyz"]).assign(q=300, event=0))
    found = finder.find(tpc.read(hits, detector="attpc"))
    np.testing.assert_allclose(found.events.filter(like="vertex").iloc[0], [73, 0, 696], atol=5)
    assert len(found.tracks) == 2 and (found.labels[-len(beam) :] == -1).mean() > 0.8


def test_real_vertices_beside_a_tilted_beam(finder, reference_data):
    folder = reference_data / "tpc/attpc_tilted"
    true = pd.read_csv(folder / "vertices.csv", index_col="event")
    found = finder.predict(tpc.read(folder / "hits.csv", detector="attpc")).set_index("event")
    assert (np.linalg.norm(found.loc[true.index, true.columns] - true, axis=1) < 30).sum() >= 5


@pytest.mark.parametrize(
    ("file", "detector"),
    [
        ("one_spiral.csv", {"name": "attpc", "beam_width": None}),
        *(
            (
                "thick_pixel_track.parquet",
                {"name": "pixels", "title": "", "radius": 13.2, "cell": cell, "typical_charge": 4},
            )
            for cell in (0.5, 1)
        ),
    ],
)
def test_with_no_beam_spirals_and_thick_tracks_stay_whole(finder, reference_data, file, detector):
    events = tpc.read(reference_data / "faults/unfixed/tracks" / file, detector=detector)
    assert finder.predict(events)["tracks"].tolist() == [1] * 5


def test_hot_pads_are_no_track(finder):
    z = np.arange(100, 900, 25.0)
    hot = [np.column_stack([0 * z + x, 0 * z - 90, z, 0 * z + 400]) for x in (60, 65, -120)]
    found = finder.find(tpc.read([np.vstack([table()[[*"xyzq"]], *hot])], detector="attpc"))
    assert len(found.tracks) == 3 and (found.labels[-3 * len(z) :] == -1).all()


def test_minkowski_finds_the_same_tracks(finder):
    pytest.importorskip("recolab.sparse.minkowski", exc_type=ModuleNotFoundError)
    events = tpc.read(pd.concat([table(0), table(1)]), detector="attpc")
    theirs = load("tpc_tracks", engine="minkowski").find(events)
    np.testing.assert_array_equal(theirs.labels, finder.find(events).labels)


def test_too_large_an_event_is_refused(finder, monkeypatch):
    monkeypatch.setattr(finding, "MOST_PEAKS", 100)
    with pytest.raises(InputError, match="limit for finding tracks"):
        finder.find(tpc.read(table(), detector="attpc"))


@given(st.integers(0, 2**31))
def test_linking_is_average_linkage(seed):
    rng = np.random.default_rng(seed)
    every = [
        pair for first in (0, 9) for pair in itertools.combinations(range(first, first + 9), 2)
    ]
    pairs = np.array(every)[rng.random(len(every)) < 0.6].T.copy()
    verdicts, groups = rng.normal(size=pairs.shape[1]), np.arange(18)
    while True:
        low, high = np.sort(groups[pairs], axis=0)
        means = {
            (a, b): verdicts[(low == a) & (high == b)].mean()
            for a, b in zip(low, high, strict=True)
            if a != b
        }
        if max(means.values(), default=0) <= 0:
            break
        a, b = max(means, key=means.get)
        groups[groups == b] = a
    np.testing.assert_array_equal(link(pairs, verdicts, np.array([0, 9, 18])), groups)


def test_scores():
    truth = np.repeat([-1, 0, 1, 2], [10, 20, 10, 5])
    found = np.repeat([-1, 1, 0, 2], [12, 10, 8, 15])  # the first holds just half of its track
    scored = scores.score(tpc.Events.from_clouds([np.zeros((45, 4))]), truth, found)
    np.testing.assert_allclose(np.ravel(scored), [adjusted_rand_score(truth, found), 2, 3, 1])


def test_hit_truth_changes_no_event_and_lies_on_the_hits():
    plain = tpc.TpcSource(detector="attpc", simulation=12).sample
    sample = tpc.TpcTrackSource(detector="attpc", simulation=12).sample
    np.testing.assert_array_equal(sample.events.points, plain.events.points)
    hits = sample.events.to_frame().assign(track=sample.hits[:, 0]).query("track >= 0")
    counted = (hits.groupby(["event", "track"]).size() >= 8).groupby("event").sum()
    assert counted.reindex(range(12), fill_value=0).tolist() == plain.truth["tracks"].tolist()
    assert np.nanmedian(np.linalg.norm(sample.hits[:, 1:4], axis=1)) < 8  # mm


def test_the_junk_of_real_runs_is_noise_and_leaves_one_hit_a_pad():
    def sample(**readout):
        quiet = {"noisy_share": 0, "halo_share": 0, **readout}
        return tpc.TpcTrackSource(
            detector="attpc", simulation={"events": 6, "readout": quiet}
        ).sample

    plain, rough = sample(), sample(ghost_share=1, one_peak_share=1)
    assert (plain.hits[:, 0] >= 0).all() and (rough.hits[:, 0] < 0).sum() > 100
    strongest = plain.events.to_frame().groupby(["event", "x", "y"])["q"].max()
    hits = rough.events.to_frame().set_index(["event", "x", "y"])
    assert hits.index.is_unique
    pd.testing.assert_series_equal(hits["q"][rough.hits[:, 0] >= 0].sort_index(), strongest)


def test_predict_gives_a_row_for_each_hit_in_the_order_of_the_input(recolab, finder, tmp_path):
    first = pd.concat([table(5), table(2)], ignore_index=True)
    first.loc[[3, len(first) - 1], ["x", "y", "track"]] = -9999, -9999, -1
    mixed = first.assign(run=7).sample(frac=1, random_state=0)
    first.drop(columns="track").to_parquet(tmp_path / "a.parquet")
    mixed.drop(columns="track").to_csv(tmp_path / "b.csv", index=False)
    folder = recolab("predict", *TRACKS, f"data.path={tmp_path}")
    hits, given = pd.read_parquet(folder / "hits.parquet"), pd.concat([first, mixed])
    assert hits["event"].tolist() == given["event"].tolist()
    np.testing.assert_array_equal(hits["q"], given["q"].where(given["x"] != -9999))
    assert (hits["track"].to_numpy() == given["track"]).mean() > 0.98
    assert hits["run"].notna().sum() == len(mixed)
    assert pd.read_csv(folder / "events.csv")["tracks"].tolist() == [3] * 4
    assert pd.read_csv(folder / "tracks.csv")["hits"].sum() == (hits["track"] >= 0).sum()


def test_training_on_a_table_goes_on_from_the_shipped_weights(recolab, tmp_path):
    hits = pd.concat(map(table, range(10))).sample(frac=1, random_state=0)
    hits["track"] = hits["track"].map({-1: -1, 0: 70, 1: 3, 2: 10**9})
    hits.to_csv(file := tmp_path / "hits.csv", index=False)
    folder = recolab("train", *TRACKS, f"data.path={file}", "trainer.max_epochs=1")
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["tracks/network/ari"] > 0.9 and len(load(folder).seen) == 8
    hits = table().sort_values("z")
    first, second = np.triu_indices(len(hits), 1)
    near = (second - first < 9) & (hits["track"].to_numpy()[[first, second]] >= 0).all(axis=0)
    inputs = {"points": hits[[*"xyzq"]].to_numpy(), "lengths": [len(hits)]}
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    pairs = np.array([first, second])[:, near]
    on_track, same = session.run(["on_track", "same_track"], inputs | {"pairs": pairs})
    assert ((on_track[:, 0] > 0.5) == (hits["track"] >= 0)).mean() > 0.95
    assert ((same[:, 0] > 0.5) == np.equal(*hits["track"].to_numpy()[pairs])).mean() > 0.9


def test_a_table_with_no_tracks_cannot_train():
    with pytest.raises(InputError, match="column `track`"):
        tpc.TrackFindingData(table().drop(columns="track"), detector="attpc").model_arguments()


def test_an_event_with_a_missing_track_is_refused_or_skipped():
    hits = pd.concat([table(0), table(1)], ignore_index=True)
    hits.loc[5, "track"] = np.nan
    with pytest.raises(InputError, match="event 0 has a hit whose track is no whole number"):
        tpc.TrackFindingData(hits, detector="attpc").model_arguments()
    data = tpc.TrackFindingData(hits, detector="attpc", reader=Reader(skip_bad_events=True))
    events, truth = data.source.tracked
    assert events.numbers.tolist() == [1] and len(data.read_log.skipped) == 1
    assert truth[:, 0].tolist() == table(1)["track"].tolist()


def test_training_on_the_simulations_learns(recolab):
    small = (
        "data.mixture_events=40 data.mixture.rough.share=0 data.mixture.spirals.share=0 "
        "data.mixture.transfers.share=0 "
        "data.simulation.events=4 trainer.max_epochs=10 exporter=null optimizer.lr=0.02"
    )
    folder = recolab("train", *TRACKS, *small.split(), "data.batch_size=4", "model.widths=[16,16]")
    assert json.loads((folder / "metrics.json").read_text())["tracks/network/ari"] > 0.3


def test_a_probe_of_hits_learns_from_one_event(finder):
    data = tpc.TrackFindingData(pd.concat(map(table, range(5))), detector="attpc")
    metrics = tpc.probe_hits(finder, data, label_budgets=[1], repeats=1).metrics
    assert metrics["hit_probe/trained/error_1_labels"] < 2  # percent; all on tracks would be 9


def test_a_regression_recovers_what_is_linear_in_its_features():
    events = tpc.TpcData(simulation=60).events
    labels = pd.DataFrame({"event": events.numbers, "z": [cloud[:, 2].mean() for cloud in events]})
    encoder = load("tpc_encoder")
    metrics = tpc.regress(encoder, events, labels, "z", label_budgets=[]).metrics
    assert metrics["regression/summary/error"] < 0.05 < metrics["regression/random/error"]
    with pytest.raises(InputError, match="no number"):
        tpc.regress(encoder, events, labels.assign(z="far"), "z")


def test_python_goes_on_from_the_shipped_finder_and_remembers_both_trainings(finder):
    data = tpc.TrackFindingData(pd.concat(map(table, range(5))), detector="attpc")
    seen = data.model_arguments()["seen"].tolist()
    again = tpc.adapted(finder, data.model_arguments())
    assert again is not finder and {*again.seen} == {*finder.seen, *seen} and seen
    np.testing.assert_array_equal(again.find(data.events).labels, finder.find(data.events).labels)
