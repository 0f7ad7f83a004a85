import os

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recolab.errors import InputError
from recolab.runs import background
from recolab.sources import tables
from recolab.tpc.readers import Reader, checks, hdf5, read, text_dump

GADGET, ATTPC = "gadget2", "attpc"
CLOUDS = {
    2: np.array([[1.5, -2.25, 80, 500], [3.5, 4, 81.5, 600]]),
    10: np.array([[-7, 8, 90, 700.5]]),
    11: np.empty((0, 4)),
}


def with_time(cloud):
    return np.insert(cloud, 3, 77, axis=1)


def write_records(path, clouds):
    fields = [(name, "f8") for name in ("x", "y", "z", "t", "A")]
    with h5py.File(path, "w") as file:
        for number, cloud in clouds.items():
            file[f"Event_[{number}]"] = np.array(list(map(tuple, with_time(cloud))), fields)
            file[f"Trace_[{number}]"] = np.zeros(512)


def write_hit_arrays(path, clouds):
    fields = [("x", "f8"), ("y", "f8"), ("z", "f8"), ("t", "i4"), ("A", "f8")]
    with h5py.File(path, "w") as file:
        for number, cloud in clouds.items():
            file[f"Event_[{number}]/HitArray"] = np.array(
                list(map(tuple, with_time(cloud))), fields
            )
            file[f"Event_[{number}]/Trace"] = np.zeros(512, "f4")


def write_plain(path, clouds):
    with h5py.File(path, "w") as file:
        for number, cloud in clouds.items():
            file[f"event/Event_[{number}]"] = with_time(cloud).astype("f4")


def write_spyral(path, clouds):
    with h5py.File(path, "w") as file:
        for number, cloud in clouds.items():
            file[f"cloud/cloud_{number}"] = np.hstack([cloud, np.full((len(cloud), 4), 9)])
            file[f"cloud/labels_{number}"] = np.zeros(len(cloud), int)
        file["cloud"].attrs.update(min_event=0, max_event=3)


def write_dump(path, clouds, separator=" "):
    with path.open("w") as file:
        for number, cloud in clouds.items():
            file.write(f" Event ID : {number}\n")
            np.savetxt(file, with_time(cloud) if separator == " " else cloud, delimiter=separator)


def write_table(path, clouds):
    rows = [(number, *hit) for number, cloud in clouds.items() for hit in cloud]
    table = pd.DataFrame(rows, columns=["event", "x", "y", "z", "q"])
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)


FORMATS = {
    "records.h5": write_records,
    "groups.h5": write_hit_arrays,
    "plain.h5": write_plain,
    "spyral.h5": write_spyral,
    "dump.dat": write_dump,
    "commas.txt": lambda path, clouds: write_dump(path, clouds, ","),
    "hits.csv": write_table,
    "hits.parquet": write_table,
}


@pytest.mark.parametrize("name", FORMATS)
class TestEveryFormat:
    def test_gives_the_hits_and_the_event_numbers(self, tmp_path, name):
        FORMATS[name](tmp_path / name, CLOUDS)
        events = read(tmp_path / name)
        assert events.numbers.tolist() == ([2, 10] if "hits" in name else [2, 10, 11])
        for number, cloud in zip(events.numbers, events, strict=True):
            np.testing.assert_array_equal(cloud, CLOUDS[number])

    @pytest.mark.parametrize(
        ("hit", "problem"),
        [
            ([1, 2, np.nan, 4], "not finite"),
            ([1, 2, 3, np.inf], "not finite"),
            ([1, 2, -1e6, 4], r"z = -1e\+06 mm"),
            ([60, 80, 3, 4], "100 mm from the axis"),
        ],
    )
    def test_names_or_skips_an_impossible_event(self, tmp_path, name, hit, problem):
        FORMATS[name](tmp_path / name, {2: CLOUDS[2], 10: np.array([hit]), 12: CLOUDS[10]})
        with pytest.raises(InputError, match=f"{name}, event 10 .*{problem}.*skip_bad_events"):
            read(tmp_path / name)
        events = read(tmp_path / name, skip_bad_events=True)
        assert events.numbers.tolist() == [2, 12]
        np.testing.assert_array_equal(events.points, np.vstack([CLOUDS[2], CLOUDS[10]]))
        assert events.read_log.skipped_table()["event"].tolist() == [10]

    def test_blocks_and_chunks_of_any_size_give_the_same_events(self, tmp_path, name, monkeypatch):
        rng = np.random.default_rng(0)
        clouds = {3 * n: rng.integers(1, 20, (n % 4 + 1, 4)).astype(float) for n in range(25)}
        clouds[30][0, 2] = np.nan
        FORMATS[name](tmp_path / name, clouds)
        del clouds[30]
        monkeypatch.setattr(hdf5, "BLOCK_EVENTS", 7)
        monkeypatch.setattr(hdf5, "BLOCK_BYTES", 300)
        monkeypatch.setattr(text_dump, "BLOCK_CHARACTERS", 900)
        monkeypatch.setattr(tables, "CHUNK_ROWS", 23)
        monkeypatch.setattr(checks, "CHUNK_EVENTS", 4)
        monkeypatch.setattr(checks, "CHUNK_HITS", 9)
        events = read(tmp_path / name, skip_bad_events=True, calibration={"counts_per_mev": 1})
        assert events.numbers.tolist() == list(clouds)
        assert [cloud.tolist() for cloud in events] == [hits.tolist() for hits in clouds.values()]

    def test_a_readers_clouds_come_one_by_one(self, tmp_path, name):
        FORMATS[name](tmp_path / name, {2: CLOUDS[2], 10: CLOUDS[10]})
        found = {cloud.number: cloud.hits.tolist() for cloud in Reader().clouds(tmp_path / name)}
        assert found == {2: CLOUDS[2].tolist(), 10: CLOUDS[10].tolist()}

    def test_drops_and_counts_marker_hits(self, tmp_path, name):
        FORMATS[name](tmp_path / name, {2: np.vstack([[-9999, -9999, 5, 60], CLOUDS[2]])})
        events = read(tmp_path / name)
        np.testing.assert_array_equal(events[0], CLOUDS[2])
        assert events.read_log.marker_hits == 1

    def test_names_a_file_that_is_cut_off(self, tmp_path, name):
        path = tmp_path / name
        FORMATS[name](path, {2: CLOUDS[2]})
        path.write_bytes(path.read_bytes()[: -8 if name == "hits.csv" else -40])
        with pytest.raises(InputError, match=name):
            read(path)


@given(numbers=st.lists(st.integers(0, 5), min_size=1, max_size=20), chunk_rows=st.integers(1, 7))
def test_a_table_in_any_order_and_any_chunks(tmp_path_factory, numbers, chunk_rows):
    path = tmp_path_factory.mktemp("table") / "hits.csv"
    path.write_text("event,x,y,z,q\n" + "".join(f"{n},0,0,{i},1\n" for i, n in enumerate(numbers)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "CHUNK_ROWS", chunk_rows)
        events = read(path)
    assert events.numbers.tolist() == list(dict.fromkeys(numbers))
    for number, cloud in zip(events.numbers, events, strict=True):
        assert cloud[:, 2].tolist() == [i for i, n in enumerate(numbers) if n == number]


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="Only Linux reads ahead.")
def test_a_second_process_reads_a_long_hdf5_file_and_reports_its_bad_events(tmp_path, monkeypatch):
    write_plain(tmp_path / "run.h5", {n: CLOUDS[2] + [0, 0, n, 0] for n in range(12) if n != 9})
    with h5py.File(tmp_path / "run.h5", "a") as file:
        file["event/Event_[9]"] = np.zeros((2, 3))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(background, "WORTH_A_PROCESS", 0)
    monkeypatch.setattr(hdf5, "BLOCK_EVENTS", 2)
    opened, open_dataset = [], hdf5._read_dataset
    monkeypatch.setattr(hdf5, "_read_dataset", lambda *a: opened.append(a[2]) or open_dataset(*a))
    events = read(tmp_path / "run.h5", skip_bad_events=True)
    assert opened == [0, 1]  # by this process
    assert [cloud[0, 2] - 80 for cloud in events] == [*range(9), 10, 11]
    assert "(2, 3)" in events.read_log.skipped_table()["problem"].item()


def test_a_bad_line_far_into_a_text_dump_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(text_dump, "BLOCK_CHARACTERS", 50)
    events = [f"Event ID : {n}\n1 2 3 4 5\n\n" for n in range(20)]
    (tmp_path / "run.txt").write_text("A title\n" + "".join(events) + "1 2 three 4 5\n")
    with pytest.raises(InputError, match="event 19 has '1 2 three 4 5' on line 62"):
        read(tmp_path / "run.txt")


def test_a_dataset_of_the_wrong_shape_is_named(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["cloud/cloud_4"] = np.zeros((3, 5))
    with pytest.raises(InputError, match=r"event 4 cannot be read .*\(3, 5\)"):
        read(tmp_path / "run.h5")


def test_a_folder_is_read_in_natural_order_without_its_label_file(tmp_path):
    for name in ("run_10.h5", "run_2.h5"):
        write_plain(tmp_path / name, {1: CLOUDS[2]})
    (tmp_path / "labels.csv").write_text("event,label\n1,a\n")
    assert read(tmp_path).files.tolist() == [f"{tmp_path}/run_2.h5", f"{tmp_path}/run_10.h5"]
    (tmp_path / "hits.csv").write_text("event,x,y,z\n1,0,0,0\n")
    with pytest.raises(InputError, match=r"hits\.csv has no column q"):
        read(tmp_path)


@pytest.mark.parametrize(("scale", "detector"), [(30, GADGET), (1, ATTPC), (0.001, GADGET)])
def test_another_detector_or_unit_is_refused(tmp_path, scale, detector):
    write_plain(tmp_path / "run.h5", dict.fromkeys(range(20), CLOUDS[10] * scale))
    with pytest.raises(InputError, match="Choose the detector"):
        read(tmp_path / "run.h5", detector)


def test_both_layouts_of_the_real_gadget_run_hold_the_same_events(reference_data):
    plain, records = (
        read(reference_data / f"tpc/gadget2_run273/273_800p_{layout}.h5")
        for layout in ("original", "structured")
    )
    assert len(plain) == 676
    assert 101948 in plain.numbers
    assert sorted(plain.fingerprints()) == sorted(records.fingerprints())
    assert np.median(plain.lengths) == 29


@pytest.mark.parametrize(
    ("folder", "detector", "count", "markers"),
    [
        ("attpc_e20020", ATTPC, 21, 2),
        ("attpc_engine_native", ATTPC, 40, 0),
        ("attpc_e20009", ATTPC, 19, 0),
        ("attpc_o16_sim", ATTPC, 1500, 0),
        ("gadget2_attpcroot_sim", GADGET, 150, 0),
    ],
)
def test_reference_files(reference_data, folder, detector, count, markers):
    events = read(reference_data / "tpc" / folder, detector)
    assert (len(events), events.read_log.marker_hits) == (count, markers)
