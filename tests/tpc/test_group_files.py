"""GADGET II's merged runs and NumPy arrays, written here to their documented layouts."""

import contextlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recolab.errors import InputError
from recolab.tpc import readers
from recolab.tpc.readers import gadget as gadget_pads
from recolab.tpc.readers.gates import load_gate
from recolab.tpc.readers.labels import Labels, align_labels

CLOUDS = [np.random.default_rng(n).uniform(1, 20, (n, 4)).astype("f4") for n in (3, 0, 5)]


def read(path, **settings):
    events = readers.read(path, **settings)
    return list(zip(events.numbers.tolist(), events, strict=True))


def assert_events(actual, expected):
    assert [number for number, _ in actual] == list(expected)
    for (_, ours), theirs in zip(actual, expected.values(), strict=True):
        np.testing.assert_allclose(ours, np.reshape(theirs, (-1, 4)), rtol=1e-6)


def trace(channel, pad, peak, height):
    samples = np.full(512, 400)
    samples[0] = 4095
    samples[peak - 1 : peak + 2] += [height // 2, height, height // 4]
    return [1, 0, 2, channel, pad, *samples]


@pytest.fixture
def merged(tmp_path):
    with h5py.File(tmp_path / "run_0001.h5", "w") as file:
        file["meta/meta"] = [2, 0, 3, 0]  # wrong, as it can be
        file["get/evt2_data"] = [
            trace(5, 0, 100, 200),
            trace(6, 1, 90, 40),
            trace(9, 65535, 9, 999),
        ]
        file["get/evt2_header"] = [2, 0]
        file["get/evt10_data"] = [trace(5, 511, 300, 1000), trace(7, 253, 50, 500)]
        file["get/evt7_data"] = np.empty((0, 517))
        file["clouds/evt10_cloud"] = [[-3.3, 1.1, 300.5, 7000, 511]]
    return tmp_path / "run_0001.h5"


def test_traces_give_one_peak_a_pad_and_vetoes_are_listed(merged):
    expected = {2: [1.1, -1.1, 200, 200], 7: [], 10: [-3.3, 1.1, 600, 1000]}
    assert_events(read(merged, mm_per_bucket=2), expected)
    kept = readers.read(merged, mm_per_bucket=2, drop_vetoed=True)
    assert kept.read_log.findings()[-1].rows.to_numpy().tolist() == [[str(merged), 10]]
    assert kept.numbers.tolist() == [2, 7]
    assert align_labels({7: "p", 10: "a"}, kept).tolist() == ["", "p"]


def test_an_event_whose_traces_all_stay_below_the_threshold_is_empty(merged):
    assert readers.read(merged, mm_per_bucket=2, threshold=600).lengths.tolist() == [0, 0, 1]


def test_every_sample_over_a_threshold_and_a_quiet_window(merged):
    _, hits = read(merged, mm_per_bucket=1, hits="samples", threshold=45, baseline=[0, 40])[0]
    assert hits[:, 2:].tolist() == [[99, 100], [100, 200], [101, 50]]


def test_clouds_have_time_buckets_and_can_be_missing(merged):
    expected = {2: [], 7: [], 10: [-3.3, 1.1, 601, 7000]}
    assert_events(read(merged, mm_per_bucket=2, hits="clouds"), expected)
    with pytest.raises(InputError, match="mm_per_bucket"):
        read(merged, skip_bad_events=True)


@pytest.mark.parametrize(
    "text",
    [
        "1,0,2,5,18\n1,0,2,6,4\n1,0,2,7,3\n",
        "0,1,2,3,4\n1,0,2,5,18\n1,0,2,6,4\n1,0,2,7,3\n",
        "October\n\nPad;CoBo;AsAd;AGET;Channel\n18;1;0;2;5\n4;1;0;2;6\n;;;;\n3.0;1;0;2;7\n",
    ],
)
def test_a_channel_table_overrules_the_stored_pads(merged, tmp_path, text):
    (tmp_path / "channels.csv").write_text(text)
    events = read(tmp_path, mm_per_bucket=1, channel_table=tmp_path / "channels.csv")
    assert_events(events[2:], {10: [[1.1, -3.3, 300, 1000], [7.7, -1.1, 50, 500]]})


def test_a_channel_that_the_table_lacks_is_named(merged, tmp_path):
    (tmp_path / "channels.csv").write_text("1,0,2,5,18\n")
    with pytest.raises(InputError, match=r"event 2 .*\(1, 0, 2, 6\)"):
        read(merged, mm_per_bucket=1, channel_table=tmp_path / "channels.csv")


def test_the_groups_own_pad_map_and_channel_tables(reference_data):
    folder = reference_data / "tpc/gadget2_pads"
    theirs = gadget_pads.pad_centres(f"{folder}/padxy.txt")
    measuring = np.setdiff1d(range(1020), gadget_pads.VETO_PADS)
    np.testing.assert_allclose(gadget_pads.pad_centres(None)[measuring], theirs[measuring])
    for cobos in (2, 4):
        table = gadget_pads.channel_table(f"{folder}/flatlookup{cobos}cobos.csv")
        assert sorted(table.values()) == list(range(1020))


@pytest.fixture
def padded(tmp_path):
    array = np.zeros((3, 5, 6))
    for row, cloud in enumerate(CLOUDS):
        array[row, : len(cloud), [0, 1, 2, 4]] = cloud.T
        array[row, :, 5] = row
    np.save(tmp_path / "O16.npy", array)
    np.save(tmp_path / "O16_lens.npy", [3, 0, 5])
    return tmp_path / "O16.npy"


def test_padded_arrays_never_guess_the_charge(padded):
    assert_events(read(padded.parent, charge_column=4), dict(enumerate(CLOUDS)))
    with pytest.raises(InputError, match="charge_column"):
        read(padded)


@pytest.mark.parametrize("lengths", [[3, 0], [3, 0, 6], [2, 0, 5], [4, 0, 5], [3, -1, 5]])
def test_lengths_of_another_array_are_refused(padded, tmp_path, lengths):
    np.save(tmp_path / "other.npy", lengths)
    with pytest.raises(InputError, match="are not those of"):
        read(padded, charge_column=4, lengths=tmp_path / "other.npy")


def test_a_folder_with_a_file_for_each_event(tmp_path):
    expected = dict(zip((4, 30, 100), CLOUDS, strict=True))
    for number, cloud in expected.items():
        np.save(tmp_path / f"{number}.npy", np.pad(cloud, [(0, 0), (0, 3)]))
    assert_events(read(tmp_path, charge_column=3), expected)
    (tmp_path / "7.npy").write_bytes(b"\x93NUM")
    assert_events(read(tmp_path, charge_column=3, skip_bad_events=True), expected)


@pytest.mark.parametrize("filler", [0, np.nan, -1])
def test_an_hdf5_file_of_one_padded_array(tmp_path, filler):
    array = np.full((3, 6, 5), filler, float)
    for row, cloud in enumerate(CLOUDS):
        array[row, : len(cloud), :4] = cloud
    array[:, :, 4] = 7
    with h5py.File(tmp_path / "Ar46.h5", "w") as file:
        file["run/data"], file["run/labels"] = array, [1, 0, 1]
    assert_events(read(tmp_path, charge_column=3), dict(enumerate(CLOUDS)))
    with pytest.raises(InputError, match="charge_column"):
        read(tmp_path, skip_bad_events=True)


def save_rows(path, rows):
    array = np.empty((len(rows), 3), object)
    for index, row in enumerate(rows):
        array[index] = np.array([*row, None], object)[:3]
    np.save(path, array)
    return path


def test_the_papers_pickles_give_events_and_labels(tmp_path):
    clouds = CLOUDS[0].astype(">f8"), CLOUDS[1].tolist(), np.asfortranarray(CLOUDS[2])
    rows = zip(clouds, (np.int64(1), 0, np.float32(1)), (9, np.int32(4), 7.0), strict=True)
    path = save_rows(tmp_path / "events.npy", list(rows))
    assert_events(read(path), dict(zip((9, 4, 7), CLOUDS, strict=True)))
    labels = align_labels(path, readers.read(path)[[1, 2, 0]])
    assert labels.tolist() == ["0", "1", "1"]


def test_a_pickle_cannot_run_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with pytest.raises(InputError, match="asks to run"):
        read(save_rows(tmp_path / "events.npy", [(CLOUDS[0], Touches(), 1)]))
    assert not (tmp_path / "touched").exists()


def damaged(content, changes, kept):
    changed = bytearray(content)
    for place, byte in changes:
        changed[place % len(changed)] = byte
    return changed[:kept]


@pytest.mark.parametrize(
    "kind", ["pickle", "padded", "dump", "table", "gate", "channels", "labels"]
)
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.sampled_from(b'\0\n ",-.09:;e(\x80\xff')), max_size=4
    ),
    st.none() | st.integers(0, 600),
)
def test_a_damaged_file_is_read_or_refused_with_a_message(tmp_path_factory, kind, changes, kept):
    path = tmp_path_factory.getbasetemp() / f"fuzzed.{'npy' if kind[0] == 'p' else 'csv'}"
    if kind == "pickle":
        save_rows(path, [(CLOUDS[0], 1, 5), (CLOUDS[2], np.int64(0), 6)])
    elif kind == "padded":
        np.save(path, CLOUDS[0][None])
        np.save(path.with_name("fuzzed_lens.npy"), [3])
    else:
        path.write_text(TEXTS[kind])
    path.write_bytes(damaged(path.read_bytes(), changes, kept))
    parsers = {"gate": load_gate, "channels": gadget_pads.channel_table}
    with contextlib.suppress(InputError):
        if kind == "labels":
            assert len(Labels.of(path).table)
        elif kind in parsers:
            assert len(parsers[kind](str(path)))
        else:
            assert all(np.isfinite(hits).all() for _, hits in read(path))


TEXTS = {
    "dump": " Event ID : 3\n1 2 3 4 5\n2 3 4 5 6\n Event ID : 4\n1,2,3,4\n",
    "table": "event,x,y,z,q\n1,1.5,2,3,40\n1,2,3,4,50\n2,1,1,1,9\n",
    "gate": "energy range\n1.5 24\n1.5 41\n2 60\n",
    "channels": "1,0,2,5,18\n1,0,2,6,4\n",
    "labels": "file,event,label\na,1,p\nb,2,alpha\n",
}
