"""Identity, going on past bad input, and events from Python."""

import h5py
import numpy as np
import pandas as pd
import pytest

from recolab.errors import InputError
from recolab.sources import tables
from recolab.tpc.data.labels import align_labels
from recolab.tpc.readers import Reader, checks, read, stream
from recolab.tpc.readers.cloud import Cloud
from recolab.tpc.readers.track_column import read_tracks

A = np.array([[1, 2, 80, 500], [3, 4, 81, 600]], float)
B = np.array([[-7, 8, 90, 700]], float)
TABLE = "event,x,y,z,q\n1,1,2,80,500\n1,3,4,81,600\n2,-7,8,90,700\n"
FRAME = pd.DataFrame(np.vstack([A, B]), columns=[*"xyzq"]).assign(event=[0, 0, 1])


def hits(events):
    return [cloud.tolist() for cloud in events]


def written(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("heading", "column"), [("Run", "run"), ("file", "file"), ("luminosityBlock", "lumi")]
)
@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
def test_events_that_share_a_number_stay_apart(tmp_path, heading, column, order):
    FRAME.assign(event=5, **{heading: [7, 7, 8]}).iloc[order].to_csv(tmp_path / "hits.csv")
    events = read(tmp_path / "hits.csv")
    assert hits(events) == hits([A, B])
    assert events.identity()[[column, "event"]].to_numpy().tolist() == [["7", 5], ["8", 5]]
    labels = pd.DataFrame({heading: [8, 7], "event": 5, "label": ["b", "a"]})
    assert align_labels(labels, events).tolist() == ["a", "b"]
    pd.testing.assert_frame_equal(read(events.to_frame()).identity(), events.identity())


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("3,1,1,NA,9", "missing"),
        ("3,1,1,five,9", r"'five' is not a number \(z\), on line 6"),
        ("3,1,1,8\0\0,9", r"'8\\x00\\x00' is not a number"),
        ("3,1,1,80,93,1,1,80,9", "more cells than the header, on line 6"),
        ("NA,1,1,80,9", "event must be a whole number, on line 6"),
    ],
)
def test_a_bad_row_costs_only_its_event(tmp_path, row, problem):
    written(tmp_path, hits_csv=f"{TABLE}3,1,1,80,9\n{row}\n3,1,1,80,9\n4,-7,8,90,700\n")
    with pytest.raises(InputError, match=f"event 3 .*{problem}.*skip_bad_events"):
        read(tmp_path)
    events = read(tmp_path, skip_bad_events=True)
    assert hits(events) == hits([A, B, B])
    assert align_labels({3: "a", 4: "p"}, events).tolist() == ["", "", "p"]
    with pytest.raises(InputError, match="event 5"):
        align_labels({3: "a", 5: "p"}, events)


def test_a_row_without_its_run_is_no_event_of_its_own():
    frame = pd.concat([FRAME, FRAME[1:]]).assign(event=[0, 0, 0, 0, 1], run=[7, None, 7, 7, 7])
    events = read(frame, skip_bad_events=True)
    assert hits(events) == hits([B])
    assert events.read_log.skipped_table()[["run", "event"]].to_numpy().tolist() == [["7", 0]]


def test_every_file_of_a_folder_is_read_or_accounted_for(tmp_path):
    (tmp_path / "older").mkdir()
    in_cm = "event,x(cm),y(cm),z(cm),q (ADC)\n9,-0.7,0.8,9,700"
    odd = TABLE.replace("x,y,z", "u,v,w")
    written(
        tmp_path, a_csv=TABLE, b_csv=in_cm, c_h5="cut", d_dat="", e_dat="1 2 3 4 5\n", f_csv=odd
    )
    written(tmp_path, labels_csv="event,label\n1,p\n", notes_md="", g_root="")
    events = read(tmp_path, skip_bad_events=True)
    assert hits(events) == hits([A, B, B])
    causes = ["is not HDF5", "is empty", "needs a line 'Event ID", "has no column x, y, z"]
    for cause, problem in zip(causes, events.read_log.skipped.values(), strict=True):
        assert cause in problem
    remarked = {file.rpartition("/")[2]: text for file, text in events.read_log.remarks}
    assert set(remarked) == {"older", "notes.md", "g.root", "labels.csv", "b.csv"}
    assert "no line end" in remarked["b.csv"]
    labels = pd.DataFrame({"file": ["c.h5", "a"], "event": 2, "label": ["x", "p"]})
    assert align_labels(labels, events).tolist() == ["", "p", ""]
    with pytest.raises(InputError, match="not in the data"):
        align_labels(labels.assign(event=77), events)


class OwnReader(Reader):
    def clouds(self, file):
        for line in file.read_text().splitlines():
            yield Cloud(int(line), A)


@pytest.mark.parametrize("pattern", ["", "*.evt", "run*"])
def test_an_own_reader_takes_any_suffix_and_may_fail_midway(tmp_path, monkeypatch, pattern):
    monkeypatch.setattr(checks, "CHUNK_EVENTS", 2)
    written(tmp_path, run1_evt="1\n2\n3\nx\n5\n", run2_evt="6\n", README_md="text")
    with pytest.raises(InputError, match=r"run1\.evt cannot be read \(ValueError"):
        read(tmp_path / pattern, reader=OwnReader())
    chunks = list(stream(tmp_path / pattern, reader=OwnReader(skip_bad_events=True)))
    assert np.concatenate([chunk.numbers for chunk in chunks]).tolist() == [1, 2, 3, 6]
    (problem,) = chunks[0].read_log.skipped.values()
    assert problem.endswith("Its first 3 usable events are kept.")


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (FRAME, {}),
        (FRAME.rename(columns={"q": "Charge"}).set_index("event"), {}),
        ([A, B.tolist()], {}),
        (np.vstack([A, B]), {"lengths": [2, 1]}),
        (np.stack([A, np.vstack([B, 0 * B])]), {}),
        (np.stack([A, np.vstack([B, 0 * B])]), {"lengths": np.array([2, 1])}),
        ([np.insert(cloud, 3, 77, axis=1) for cloud in (A, B)], {"charge_column": 4}),
    ],
)
def test_events_in_memory(source, settings):
    events = read(source, **settings)
    assert hits(events) == hits([A, B])
    assert events.numbers.tolist() == [0, 1]
    assert events[-1].tolist() == B.tolist()
    assert repr(events).startswith("<Events: 2 events, 3 hits, GADGET II")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ([A, B * np.nan], {}, "event 1 .* not finite"),
        ([A, B[:, :3]], {}, r"event 1 has the shape \(1, 3\)"),
        (A * 100, {}, "Choose the detector"),
        (A, {"lengths": [1, 2]}, "add up to the 2 hits"),
        ([A], {"lengths": [2]}, "lengths= has no effect"),
        ([], {}, "has no events"),
        (FRAME.drop(columns="q"), {}, "has no column q"),
        (FRAME, {"mm_per_bucket": 1}, "mm_per_bucket has no effect"),
        (FRAME, {"skip": True}, "skip_bad_events"),
        (FRAME, {"detector": "gadget"}, "attpc, gadget2"),
    ],
)
def test_events_in_memory_are_checked(source, settings, message):
    with pytest.raises(InputError, match=message):
        read(source, **settings)


@pytest.mark.parametrize(
    "labels",
    [
        ["p", None, "a"],
        np.array(["p", "x", "a"]),
        ["p", "a"],
        {2: "a", 0: "p"},
        pd.Series(["a", np.nan, "p"], [2, 1, 0]),
        pd.DataFrame({"Event number": [2, 0], "kind": ["a", "p"]}),
    ],
)
def test_labels_from_python_follow_their_events(labels):
    events = read([A, B * np.nan, B], skip_bad_events=True)
    assert align_labels(labels, events).tolist() == ["p", "a"]


def test_a_folders_scalers_and_notes_are_passed_over_and_its_empty_dumps_are_events(tmp_path):
    with h5py.File(tmp_path / "run_1.h5", "w") as file:
        file["cloud/cloud_3"] = np.hstack([A, A])
    (tmp_path / "run_2.dat").write_text(" Event ID : 5\n Event ID : 6\n")
    others = {
        "run_1_gated_ic_scaler.txt": "IC counts with multiplicity <= 1\n123",
        "run_1_rates.csv": "clock,live,free,beam\n1,2,3,4\n",
        "cut.txt": "1 2\n3 4\n5 6\n",
    }
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    events = read(tmp_path)
    assert events.numbers.tolist() == [3, 5, 6] and hits(events) == [A.tolist(), [], []]
    assert {file for file, _ in events.read_log.remarks} == {str(tmp_path / n) for n in others}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run_1_more.csv", "id,x,y,z,q\n1,1,2,80,500\n"),
        ("run_12.dat", "1 2 80 7 500\n"),
        ("run_2.csv", "id,a,b,c,d\n1,1,2,80,500\n"),
        ("run_2.dat", ""),
    ],
)
def test_a_file_that_may_hold_hits_is_never_passed_over(tmp_path, name, text):
    with h5py.File(tmp_path / "run_1.h5", "w") as file:
        file["cloud/cloud_3"] = np.hstack([A, A])
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        read(tmp_path)


@pytest.mark.parametrize(("name", "shape"), [("cloud/cloud_0", (2, 8)), ("padded", (1, 2, 4))])
def test_a_missing_compression_filter_is_named_and_never_skipped(tmp_path, name, shape):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        options = {"chunks": shape, "compression": 32024, "allow_unknown_filter": True}
        dataset = file.create_dataset(name, shape, "f4", **options)
        dataset.id.write_direct_chunk((0,) * len(shape), b"compressed")
    with pytest.raises(InputError, match=r"compressed with SZ3 .* hdf5plugin"):
        read(tmp_path / "run.h5", skip_bad_events=True)


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("chunk_rows", [2, 100])
def test_large_ids_stay_apart_beside_empty_cells(tmp_path, monkeypatch, form, chunk_rows):
    monkeypatch.setattr(tables, "CHUNK_ROWS", chunk_rows)
    big = 2**60
    source = pd.DataFrame({"x": range(7), "y": 0, "z": 80, "q": 500}).assign(
        event=[1, 1, big, big, big, big + 1, big + 2],
        track=pd.array([None, 0, big + 1, big, -1, big + 5, None], "Int64"),
    )
    if form == "csv":
        (tmp_path / "hits.csv").write_text(source.to_csv(index=False).replace("\n", "\n\n"))
    elif form == "parquet":
        source.to_parquet(tmp_path / "hits.parquet")
    source = source if form == "frame" else tmp_path
    events, tracks = read_tracks(source, Reader(), read(source, skip_bad_events=True))
    assert events.numbers.tolist() == [big, big + 1] and tracks.tolist() == [1, 0, -1, 0]


def test_ids_that_a_float_has_rounded_are_refused():
    frame = FRAME.assign(track=[2.0**60, 2.0**60 + 1, 0])
    with pytest.raises(InputError, match="float above"):
        read_tracks(frame, Reader(), read(frame))
    with pytest.raises(InputError, match="event"):
        read(FRAME.assign(event=frame["track"]))


def test_masked_rows_are_no_hits():
    padded = np.ma.array([[A[0], B[0], A[1]], [B[0], A[0], A[0]]], mask=False)
    padded[0, 1] = padded[1, 1:] = np.ma.masked
    expected = [A.tolist(), B.tolist()]
    assert hits(read(padded)) == hits(read(padded, lengths=[3, 1])) == expected
    assert hits(read(list(padded))) == hits(read([list(event) for event in padded])) == expected
    assert hits(read(padded.reshape(-1, 4), lengths=[3, 3])) == expected
    labels = np.ma.array([0, 1], mask=[True, False])
    assert align_labels(labels, read(padded)).tolist() == ["", "1"]
    padded[0, 0, 3] = np.ma.masked
    with pytest.raises(InputError, match="event 0 has a hit that is masked in part"):
        read(padded)
