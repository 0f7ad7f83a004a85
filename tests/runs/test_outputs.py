import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from recolab.atomic import atomic_path, write_text
from recolab.errors import InputError
from recolab.runs.onnx_export import Case, ExportMismatchError, OnnxExport, write_exports
from recolab.runs.reporting.report import write_results
from recolab.runs.reporting.spreadsheet import write_csv
from recolab.runs.results import Results, Table
from recolab.sparse.onnx.graph import FLOAT, Graph


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_path(tmp_path / "file", True) as draft:
        draft.write_text("ne")
        raise OSError("The disk is full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_nothing_is_replaced_unasked(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(InputError, match="exists already"):
        write_text(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_no_raw_nul_reaches_a_message_or_a_table():
    file = io.StringIO()
    write_csv(pd.DataFrame({"problem": ["a\0b"]}), file)
    assert file.getvalue() == "problem\na\\x00b\n"
    assert str(InputError("has 'a\0\x1b'\n  twice")) == "has 'a\\x00\\x1b' twice"


def test_text_cannot_become_a_formula():
    file = io.StringIO()
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "-3", "p", None], "b": -1.5}), file)
    cells = [row[0] for row in csv.reader(io.StringIO(file.getvalue()))]
    assert cells == ["'=a", "'=1+1", "'@x", "-3", "p", ""]
    assert "'-1.5" not in file.getvalue()


def test_text_cannot_become_markup(tmp_path):
    hostile = "<script>x</script>"
    table = Table("t", hostile, pd.DataFrame({hostile: [hostile]}))
    results = Results(hostile, hostile, {"a": np.float32(0.5), "b": np.nan}, [table])
    write_results([results], tmp_path, hostile, hostile, [hostile])
    assert "<script>x" not in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "metrics.json").read_text()) == {"a": 0.5, "b": None}


@pytest.mark.parametrize("expected", [[[2.001]], [[np.nan]], [[2.0, 2.0]]])
def test_an_export_that_differs_from_pytorch_is_not_written(tmp_path, expected):
    graph = Graph()
    model = graph.finish({"y": (graph.input("x", FLOAT, ["n", 1]) * 2.0, ["n", 1])})
    inputs = {"x": np.ones((1, 1), np.float32)}
    right, wrong = (Case(inputs, {"y": np.array(y)}) for y in ([[2.0]], expected))
    with pytest.raises(ExportMismatchError):
        write_exports([OnnxExport(model, [right, wrong])], tmp_path)
    assert not list(tmp_path.iterdir())
    write_exports([OnnxExport(model, [right])], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_a_closed_pipe_does_not_fail_a_finished_run(recolab, tmp_path, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr("recolab.cli.commands.summary_lines", closed)
    with pytest.raises((BrokenPipeError, SystemExit)):
        recolab("simulate", "data.simulation.events=100", f"hydra.run.dir={tmp_path}")
    assert json.loads((tmp_path / "run.json").read_text())["status"] == "finished"
