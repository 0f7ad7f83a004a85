"""What a command says as it runs, and at its end."""

import logging
import os
import pty
import re
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer

from recolab.runs.reporting.summary import summary_lines
from recolab.runs.results import Headline, Results, Table
from recolab.runs.training import epoch_log
from runs.folders import metrics
from tracking.samples import write_events


def test_a_file_gets_each_stage_each_epoch_and_a_narrow_summary(recolab, tmp_path, capsys):
    settings = "experiment=tracks", f"data.path={write_events(tmp_path, 3)}", "exporter=null"
    folder = recolab("train", *settings, "trainer.max_epochs=3", "data.batch_size=16")
    logged, summary = capsys.readouterr().out.split("\n\n", 1)
    assert logged.strip() == (folder / "recolab.log").read_text().strip()
    stages = (
        "Preparing .*Training on .*Epoch 1/3.*Epoch 3/3.*Evaluating: tracks.*Writing the report"
    )
    assert re.search(stages, logged, re.DOTALL)

    lines = re.findall(r"Epoch \d/3: train/loss (\S+), val/loss ([^,\s]+)(, \d+ s left)?", logged)
    history = pd.read_csv(folder / "tables/history.csv")
    for column, name in enumerate(["train/loss", "val/loss"]):
        assert [float(line[column]) for line in lines] == pytest.approx(history[name], rel=1e-3)
    assert [bool(line[2]) for line in lines] == [True, True, False]

    *results, _, report = summary.splitlines()
    assert max(map(len, results)) <= 80 and report.endswith(f"{folder}/report.html")
    assert f"best track: {100 * metrics(folder)['tracks/model/best']:.2f}" in summary


class Slow(LightningModule):
    """On the clock that it keeps, its first step takes an hour and every other ten seconds."""

    def __init__(self):
        super().__init__()
        self.weight, self.clock = torch.nn.Parameter(torch.ones(())), 0

    def training_step(self, batch):
        self.clock += 10 if self.clock else 3600
        return self.weight * batch.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


@pytest.mark.parametrize(
    ("limits", "resumes", "expected"),
    [
        (
            {"max_epochs": 6},
            True,
            ["3/6: 3 min left", "4/6: 2 min left", "5/6: 60 s left", "6/6: "],
        ),
        ({"max_steps": 15}, False, ["1: 90 s left", "2: 30 s left", "3: "]),
    ],
)
def test_the_time_left(tmp_path, monkeypatch, caplog, limits, resumes, expected):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    quiet |= {"enable_checkpointing": False, "accelerator": "cpu"}
    batches = torch.utils.data.DataLoader(torch.ones(6))
    first = Trainer(max_epochs=2, **quiet)
    first.fit(Slow(), batches)
    first.save_checkpoint(tmp_path / "last.ckpt")

    task = Slow()
    monkeypatch.setattr(epoch_log, "time", SimpleNamespace(monotonic=lambda: task.clock))
    with caplog.at_level(logging.INFO, "recolab"):
        trainer = Trainer(callbacks=epoch_log.EpochLog([]), **limits, **quiet)
        trainer.fit(task, batches, ckpt_path=tmp_path / "last.ckpt" if resumes else None)
    assert [line[6:] for line in caplog.messages if line.startswith("Epoch")] == expected


def test_long_results_are_wrapped_and_lose_nothing():
    headline = Headline("a long name " * 9, "12.5%", "a baseline " * 9, "11.5%")
    table = Table("wide", "", pd.DataFrame({"setting": ["x" * 150], "score": 0.25}), headline=True)
    lines = list(summary_lines([Results("", "word " * 40, {}, [table], [headline])]))
    text = "".join(lines)
    assert max(map(len, lines)) <= 80
    assert [text.count(part) for part in ("word", "12.5%", "11.5%", "x", "0.25")] == [
        40,
        1,
        1,
        150,
        1,
    ]


def test_on_a_terminal_the_log_erases_the_bar_before_it_writes():
    script = (
        "import logging, sys\n"
        "from recolab.progress import LogAboveBars, progress\n"
        "logging.basicConfig(handlers=[LogAboveBars(sys.stdout)], format='%(message)s')\n"
        "for _ in progress([1], 'Working'): logging.warning('a line')"
    )
    ours, theirs = pty.openpty()
    terminal = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    subprocess.run([sys.executable, "-c", script], **terminal, check=True)
    os.close(theirs)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    assert "Working" in shown and "\x1b[2Ka line\r\n" in shown
