"""The same events as pandas, Arrow and NumPy spell them, with masks, and in several files."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytest.importorskip("fastjet")

import awkward as ak

from recolab.errors import InputError
from recolab.jets import Baseline, ClusterSequence, predict, read

NAMES = ["px", "py", "pz", "E"]
P4 = [[[20.0, 30.0, 60.0, 70.0], [-40.0, 5.0, 20.0, 45.0]], [], [[30.0, 0.0, 0.0, 30.0]]]
RECORDS = [[dict(zip(NAMES, row, strict=True)) for row in rows] for rows in P4]
LISTS = {name: [[each[name] for each in rows] for rows in RECORDS] for name in NAMES}
ROWS = pd.DataFrame([*P4[0], *P4[2]], columns=NAMES).assign(event=[0, 0, 2])
REAL = pa.float64()

BY_EVENT = {
    "p4": pd.DataFrame({"p4": P4}),
    "p4 of arrays": pd.DataFrame({"p4": [[np.array(row, "f4") for row in rows] for rows in P4]}),
    "p4 with no list": pd.DataFrame({"p4": [P4[0], None, P4[2]]}),
    "p4 with padding": pd.DataFrame({"p4": [P4[0], [None, None], [*P4[2], None]]}),
    "p4 of fixed size": pa.table({"p4": pa.array(P4, pa.large_list(pa.list_(REAL, 4)))}),
    "p4 of views": pa.table({"p4": pa.array(P4, pa.list_view(pa.list_(REAL)))}),
    "p4 in Arrow types": pa.table({"p4": P4}).to_pandas(types_mapper=pd.ArrowDtype),
    "records with padding": pd.DataFrame({"particles": [RECORDS[0], [None], [*RECORDS[2], None]]}),
    "nested records": pa.table({"reco": [{"particles": rows} for rows in RECORDS]}),
    "other columns": pa.table(
        LISTS
        | {"tags": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int8()))}
        | {"paths": pa.array([["a"]] * 3, pa.list_(pa.dictionary(pa.int8(), pa.string())))}
    ),
}
BY_PARTICLE = {
    "p4": pd.DataFrame({"p4": [*P4[0], *P4[2]], "event": ROWS.event}),
    "nullable": ROWS.convert_dtypes(),
    "decimal": ROWS.assign(px=[Decimal(20), Decimal(-40), Decimal(30)]),
    "index": ROWS.set_index("event"),
    "awkward's index": ak.to_dataframe(ak.Array(RECORDS)),
}


def momenta(events):
    return [[[each[k] for k in NAMES] for each in rows] for rows in events.particles.tolist()]


def saved(table, file):
    table.to_parquet(file) if isinstance(table, pd.DataFrame) else pq.write_table(table, file)
    return file


@pytest.mark.parametrize("layout", BY_EVENT)
def test_a_row_an_event(tmp_path, layout):
    for source in (BY_EVENT[layout], saved(BY_EVENT[layout], tmp_path / "a.parquet")):
        assert momenta(read(source)) == P4


@pytest.mark.parametrize("layout", BY_PARTICLE)
def test_a_row_a_particle(tmp_path, layout):
    for source in (BY_PARTICLE[layout], saved(BY_PARTICLE[layout], tmp_path / "a.parquet")):
        events = read(source)
        assert (momenta(events), events.labels["event"].tolist()) == (P4[::2], [0, 2])


def test_cells_that_arrow_refuses():
    table = pd.DataFrame({"p4": [np.reshape(rows, (-1, 4)) for rows in P4], "note": [1, "a", int]})
    assert momenta(read(table)) == P4
    with pytest.raises(InputError, match="The column note of the given data cannot be read"):
        read(table, weight="note")


def test_an_evenly_spaced_index_numbers_the_events(tmp_path, monkeypatch):
    monkeypatch.setattr("recolab.jets.readers.columns.CHUNK", 1)
    table = pd.DataFrame({"p4": P4}, index=pd.RangeIndex(50, 80, 10, name="event"))
    for source in (table, saved(table, tmp_path / "a.parquet")):
        assert read(source).labels["event"].tolist() == [50, 60, 70]


@pytest.mark.parametrize("columns", [["p4"], NAMES])
def test_only_empty_events(tmp_path, columns):
    table = pd.DataFrame({name: [[], []] for name in columns})
    assert predict(saved(table, tmp_path / "a.parquet"), Baseline()).jets.tolist() == [[], []]


def test_a_nan_that_pandas_stores_as_missing_is_no_mask(tmp_path):
    table = pd.DataFrame({name: [[np.nan, *LISTS[name][0]]] for name in NAMES})
    rows = ROWS.assign(**{name: ROWS[name].mask(ROWS.index == 0) for name in NAMES})
    for source in (table, rows, saved(table, tmp_path / "a.parquet")):
        with pytest.raises(InputError, match=r"event 0 has a momentum that is missing"):
            read(source)


# Each event has three particles far apart. The masked one is the hardest.
FULL = np.array([[P4[0][0], [0, -500, 0, 500], P4[0][1]], [[0, -500, 0, 500], *P4[0]]])
HIDDEN = FULL[..., 3] == 500
MASKED = np.ma.array(FULL.view([(name, float) for name in NAMES])[..., 0], mask=HIDDEN)
MASKED_ROWS = np.ma.masked_equal(FULL, 500)
WITH_MASKS = {
    "records": MASKED,
    "a list of events": [*MASKED],
    "columns": {name: MASKED[name] for name in NAMES},
    "one column": {name: MASKED.data[name] for name in NAMES} | {"E": MASKED["E"]},
    "awkward": ak.mask(ak.zip({name: MASKED.data[name] for name in NAMES}), ~HIDDEN),
}
ONLY_TABLES = {
    "p4": {"p4": MASKED_ROWS},
    "cells": pd.DataFrame({name: [*MASKED[name]] for name in NAMES}),
}


@pytest.mark.parametrize("spelling", WITH_MASKS | ONLY_TABLES)
def test_masked_particles_are_left_out_and_the_others_keep_their_places(spelling):
    given, expected = (WITH_MASKS | ONLY_TABLES)[spelling], [[[2], [0]], [[2], [1]]]
    assert momenta(read(given)) == [P4[0]] * 2
    assert predict(given, Baseline()).jets.constituents.tolist() == expected
    if spelling in WITH_MASKS:
        sequence = ClusterSequence(given, Baseline())
        assert sequence.constituent_index().tolist() == expected
        assert sequence.ghost_index(given).tolist() == expected


def test_masked_rows_and_masked_choices_of_events():
    rows = np.ma.array(ROWS.assign(weight=2.0).to_records(index=False), mask=[0, 1, 0])
    events = read(rows)
    assert (momenta(events), events.weights.tolist()) == ([P4[0][:1], P4[2]], [2, 2])
    assert momenta(events[np.ma.array([True, True], mask=[1, 0])]) == [P4[2]]


def test_a_list_of_paths_is_read_in_its_order_and_each_file_once(tmp_path):
    files = [saved(ROWS.assign(event=k), tmp_path / f"{k}.parquet") for k in range(3)]
    events = read([files[2], str(tmp_path / "[01].parquet"), tmp_path])
    assert events.labels["event"].tolist() == [2, 0, 1]
    assert predict(tuple(files[::-1]), Baseline(), max_events=2).event.tolist() == [2, 1]
    for paths, cause in (
        ([], "list of paths is empty"),
        ([files[0], tmp_path / "none"], "Nothing is found"),
        ([files[0], 3], "no path or list of paths"),
    ):
        with pytest.raises(InputError, match=cause):
            read(paths)
