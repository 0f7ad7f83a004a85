"""ACTS's CSV files in every form since v31, and damaged ones."""

import numpy as np
import pandas as pd
import pytest

from recolab.errors import InputError
from recolab.tracking.data.tracks import Label
from recolab.tracking.readers import files
from recolab.tracking.readers.particles import read_particles
from recolab.tracking.readers.seeds import read_labelled_seeds, read_seeds
from recolab.tracking.readers.tracks import (
    locate_survivors,
    read_labelled_tracks,
    read_track_rows,
    read_tracks,
)
from tracking.samples import hit_text, toy_event, write_event

HITS = "Measurements_ID"


@pytest.fixture
def tracks():
    return toy_event(0, particles=4)[0]


@pytest.fixture
def seeds():
    return toy_event(0, particles=4)[1]


def content(file):
    event = read_labelled_tracks(file)
    hits = event.tracks.hits
    arrays = (event.tracks.features, hits.ids, hits.starts, event.labels, event.particles)
    return [array.tolist() for array in arrays]


def labelled_seeds(folder):
    return read_labelled_seeds(folder / "event000000000-seed.csv", files.TRACK_STEMS)


TABLE_FORMS = {
    "hit column before v43": lambda t: t.rename(columns={HITS: "Hits_ID"}),
    "particle ids before v41": lambda t: t.assign(
        particleId=t.particleId.str.replace(r"[a-z]+=", "", regex=True)
    ),
    "unordered rows": lambda t: t.sample(frac=1, random_state=0),
    "gaps in ids": lambda t: t.assign(track_id=3 * t.track_id + 7),
    "a hit listed twice": lambda t: t.assign(
        **{HITS: t[HITS].str.replace(r"^\[(\d+,)", r"[\1\1", regex=True)}
    ),
    "lists rewritten by Python": lambda t: t.assign(
        **{HITS: t[HITS].str.replace(",]", "]").str.replace(",", ", ")}
    ),
    "lists rewritten by NumPy": lambda t: t.assign(**{HITS: t[HITS].str.replace(",", "  ")}),
    "columns reordered": lambda t: t[t.columns[::-1]],
}


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_every_form_of_a_track_file_reads_the_same(tmp_path, tracks, form):
    changed = write_event(tmp_path, 1, TABLE_FORMS[form](tracks))
    assert content(changed) == content(write_event(tmp_path, 0, tracks))


def test_values_arrive_in_the_order_that_acts_passes_them(tmp_path, tracks, seeds):
    read = read_tracks(write_event(tmp_path, 0, tracks))
    inputs = ["nStates", "nMeasurements", "nOutliers", "nHoles", "ndf", "chi2/ndf", "eta", "phi"]
    np.testing.assert_allclose(read.features, tracks[inputs], rtol=1e-5)
    features = read_seeds(write_event(tmp_path, 0, seeds=seeds)).features
    others = ["seed_id", "particleId", "good/duplicate/fake", "Hits_ID"]
    np.testing.assert_allclose(features, seeds.drop(columns=others), rtol=1e-5)


def test_outliers_make_a_hit_list_longer_than_the_measurement_count(tmp_path, tracks):
    tracks.loc[0, [HITS, "nOutliers"]] = hit_text(range(500, 512)), 2
    read = read_tracks(write_event(tmp_path, 0, tracks))
    assert (read.hits.lengths[0], read.features[0, 1]) == (12, 10)


def test_an_empty_event_has_no_candidates(tmp_path, tracks, seeds):
    assert len(read_labelled_tracks(write_event(tmp_path, 0, tracks[:0], seeds[:0])).tracks) == 0
    assert labelled_seeds(tmp_path).features.shape == (0, 14)


def test_an_infinite_estimate_is_read_as_a_large_one(tmp_path, seeds):
    seeds.loc[0, "pT"] = np.inf
    assert read_seeds(write_event(tmp_path, 0, seeds=seeds)).features[0, 0] == files.LARGEST_VALUE


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: t.drop(columns="nHoles"), "no column nHoles"),
        (lambda t: t.assign(track_id=t.track_id // 2), "line 3: track_id 0 comes twice"),
        (lambda t: t.assign(eta=t.eta.mask(t.index == 2)), "line 4: eta is empty"),
        (lambda t: t.assign(**{HITS: "[1,x,]"}), "line 2: .* is not a hit list"),
        (lambda t: t.replace("duplicate", "twin"), "line 3: 'twin' is not good"),
    ],
)
def test_damage_is_named_with_its_file_and_line(tmp_path, tracks, damage, message):
    with pytest.raises(InputError, match=f"tracks_ckf.csv.*{message}"):
        read_labelled_tracks(write_event(tmp_path, 0, damage(tracks)))


@pytest.mark.parametrize("kind", ["tracks", "seeds"])
def test_a_cut_anywhere_in_the_last_row_is_noticed(tmp_path, request, kind):
    file = write_event(tmp_path, 0, **{kind: request.getfixturevalue(kind)[:3]})
    whole = file.read_bytes()
    for size in [0, 20, *range(whole.rindex(b"\n", 0, -1) + 2, len(whole) - 1, 5)]:
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"(?s){file.name}.*cut off"):
            (read_tracks if kind == "tracks" else read_seeds)(file)


def test_seed_labels_come_from_the_tracks_and_not_from_the_writer(tmp_path, tracks, seeds):
    tracks.loc[0, "seed_id"] = 1  # the first particle's good track, from its second seed
    write_event(tmp_path, 0, tracks, seeds)
    event = labelled_seeds(tmp_path)
    good, duplicate = Label.GOOD, Label.DUPLICATE
    assert event.labels.tolist() == [duplicate, good, *[good, duplicate] * 3, *[Label.FAKE] * 8]
    assert event.leads.tolist() == [[seed, seed // 2] for seed in range(1, 8)]


def test_deduplicated_seed_ids_are_refused_with_the_remedy(reference_data):
    with pytest.raises(InputError, match=r"does not point at.*seedDeduplication=False"):
        labelled_seeds(reference_data / "acts" / "deduplicated")


def test_a_seed_file_that_lacks_a_followed_seed_is_refused(tmp_path, tracks, seeds):
    write_event(tmp_path, 0, tracks, seeds[:7])
    with pytest.raises(InputError, match=r"names the seed 7.*cut off"):
        labelled_seeds(tmp_path)


def test_a_missing_track_file_is_named(tmp_path, seeds):
    write_event(tmp_path, 0, seeds=seeds)
    with pytest.raises(InputError, match=r"event000000000-tracks_ckf\.csv is missing"):
        labelled_seeds(tmp_path)


def test_only_the_wanted_kind_of_file_is_found_under_either_name(tmp_path):
    stems = ["0-CKFtracks", "1-tracks_ckf", "1-tracks_ambi", "1-seed", "1-seed_matched"]
    for stem in stems:
        (tmp_path / f"event{stem}.csv").touch()
    found = files.find_events(tmp_path, files.TRACK_STEMS)
    found += files.find_events(tmp_path, files.SEED_STEMS)
    assert [file.stem for file in found] == ["event0-CKFtracks", "event1-tracks_ckf", "event1-seed"]
    (tmp_path / "event0-tracks_ckf.csv").touch()
    with pytest.raises(InputError, match="the same event"):
        files.find_events(tmp_path, files.TRACK_STEMS)


def test_survivors_are_located_though_the_solver_renumbered_them(tmp_path, tracks):
    event = read_labelled_tracks(write_event(tmp_path, 0, tracks))
    survivors = tracks.loc[[6, 1]].assign(track_id=[0, 1])
    assert locate_survivors(write_event(tmp_path, 1, survivors), event).tolist() == [6, 1]
    with pytest.raises(InputError, match="different runs"):
        locate_survivors(write_event(tmp_path, 2, toy_event(1)[0]), event)


def test_kept_rows_are_copied_byte_for_byte_whatever_surrounds_them(tmp_path, tracks):
    file = write_event(tmp_path, 0, tracks[:3][::-1])
    header, third, second, first = file.read_bytes().replace(b"\n", b"\r\n").splitlines(True)
    top = b"\xef\xbb\xbfrun 12\r\n" + header
    file.write_bytes(top + third + b"\r\n" + second + first)
    lines = read_track_rows(file)[1].index.to_numpy()
    assert files.without_lines(file, lines[[1]]) == top + third + b"\r\n" + first


def test_a_row_on_two_lines_is_not_copied_wrongly(tmp_path, tracks):
    tracks.loc[0, "particleId"] = "two\nlines"
    file = write_event(tmp_path, 0, tracks)
    with pytest.raises(InputError, match="line 2: a cell runs over two lines"):
        files.without_lines(file, np.array([3]))


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"root\0\0\xf3", "a ROOT file"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"\x07\0a", "a binary file"),
    ],
)
def test_a_binary_file_is_named_for_what_it_is(tmp_path, start, kind):
    (tmp_path / "tracks.root").write_bytes(start)
    with pytest.raises(InputError, match=f"is {kind}.*CsvTrackWriter"):
        read_tracks(tmp_path / "tracks.root")
    with pytest.raises(InputError, match=r"tracks\.root is a ROOT file"):
        files.find_events(tmp_path, files.TRACK_STEMS)


@pytest.mark.parametrize(
    "failed", [[0], [700], [-100], [-9], [-3], [-2], [300, 900], range(5, 400, 9)]
)
def test_rows_that_a_failed_estimate_shifted_are_refused(tmp_path, reference_data, failed):
    """As `addSeeding` writes them: the n-th seed's points, and the n-th estimate that worked."""
    seeds = pd.read_csv(reference_data / "faults/acts/low_pt/event000000000-seed.csv")
    seeds = seeds.sort_values("seed_id", ignore_index=True)
    estimates = seeds[["pT", "eta", "phi"]].drop(seeds.index[list(failed)]).reset_index(drop=True)
    with pytest.raises(InputError, match=r"shifted the rows.*estimatedseeds"):
        read_seeds(write_event(tmp_path, 0, seeds=seeds[: len(estimates)].assign(**estimates)))


def test_a_single_poor_estimate_as_in_a_field_map_is_no_shift(tmp_path, reference_data):
    seeds = pd.read_csv(reference_data / "faults/acts/low_pt/event000000000-seed.csv")
    seeds.loc[seeds["seed_id"] == 700, "phi"] += 0.5
    assert len(read_seeds(write_event(tmp_path, 0, seeds=seeds))) == len(seeds)


@pytest.mark.parametrize("failed", [10, 45, 70, 79])
def test_seed_ids_that_are_off_by_one_from_some_row_on_are_refused(tmp_path, failed):
    tracks, seeds = toy_event(0)
    unfollowed = seeds[-1:]  # it has a row, and the CKF did not count it
    seeds = pd.concat([seeds[:failed], unfollowed, seeds[failed:]]).assign(seed_id=range(161))
    write_event(tmp_path, 0, tracks, seeds)
    with pytest.raises(InputError, match=r"does not point at.*estimatedseeds"):
        labelled_seeds(tmp_path)


def test_an_older_particle_file_is_unpacked_and_cut_to_the_tracks_range(tmp_path):
    file = tmp_path / "event000000000-particles_final.csv"
    packed = (200 << 52) + (3 << 40) + (77 << 24) + (1 << 16) + 5
    rows = [f"{packed},2,0,1,-1", f"{packed + 1},2,0,1,1", "7,2,0,1,0", "8,0.5,0,0,1", "9,2,0,90,1"]
    file.write_text("\n".join(["particle_id,px,py,pz,q", *rows, ""]))
    particles = read_particles(file, min_pt=1, max_eta=3)
    assert particles.among(["200|3|77|1|5", "0|0|0|0|7"]).tolist() == [True, False]


def test_particle_ids_may_have_a_point_but_no_cell_may_be_empty(tmp_path):
    file = tmp_path / "event000000000-particles_selected.csv"
    ids = ",".join(f"particle_id_{part}" for part in ("pv", "sv", "part", "gen", "subpart"))
    file.write_text(f"{ids},px,py,pz,q\n1.0,0.0,20.0,0.0,0.0,2,0,1,-1\n")
    assert read_particles(file).ids == [(1, 0, 20, 0, 0)]
    file.write_text(f"{ids},px,py,pz,q\n1,0,20,0,0,2,0,1,-1\n1,0,21,0,0,2,0,,\n")
    with pytest.raises(InputError, match="line 3: pz is empty"):
        read_particles(file)
