"""Fine-tuning against the probe, on the same few labels: python -m benchmarks.fine_tuning

Both go through their commands. The events are the default GADGET II simulation's, and both are
scored on the other labelled ones, with `unknown` counted as wrong.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import recolab
from recolab.cli import main

BUDGETS = (30, 300)
DRAWS = 3
COMMANDS = {
    "probe": ("evaluate", "experiment=tpc_encoder", "evaluator=tpc_probes", "evaluator.probe=null"),
    "fine-tuned": ("train", "experiment=tpc_finetune", "evaluator=[]", "exporter=null"),
}


def run(command: str, folder: Path, *settings: str) -> None:
    sys.argv = ["recolab", command, f"hydra.run.dir={folder}", "logger=none", *settings]
    with contextlib.redirect_stdout(io.StringIO()):
        main()


def measure(folder: Path) -> pd.DataFrame:
    run("simulate", folder, "data.simulation.events=2800", "data.simulation.seed=400")
    events, labels = recolab.tpc.read(folder / "events.h5"), pd.read_csv(folder / "labels.csv")
    labels, rows = labels.dropna(subset="label"), []
    for budget in BUDGETS:
        for draw in range(DRAWS):
            few = labels.sample(budget, random_state=draw)
            few[["event", "label"]].to_csv(file := folder / "few.csv", index=False)
            others = labels.drop(few.index)
            for name, (command, *settings) in COMMANDS.items():
                result = folder / f"{name}-{budget}-{draw}"
                files = f"data.path={folder}/events.h5", f"data.labels={file}"
                run(command, result, *settings, *files)
                answers = recolab.load(result).predict(events)["prediction"][others.index]
                rows.append((budget, name, 100 * np.mean(answers == others["label"])))
    table = pd.DataFrame(rows, columns=["labels", "model", "right"])
    return table.groupby(["labels", "model"])["right"].agg(["mean", list]).round(2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(measure(Path(temporary)).to_string())
