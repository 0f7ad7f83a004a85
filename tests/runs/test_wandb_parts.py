"""W&B's offline parts of a run that is killed and resumed."""

from types import SimpleNamespace

from recolab.runs.reporting.loggers import Run, Wandb
from runs.folders import wandb_run


def test_resuming_leaves_no_part_at_which_a_sync_would_give_up(tmp_path):
    run = Run(tmp_path, SimpleNamespace(id="ours", command="train"), {}, None)
    with Wandb("offline").open(run):
        pass
    (whole,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    # One that has just begun beside it may be another command's.
    parts = {"killed": ("ours", 7), "killed_sooner": ("ours", 0), "running": ("other", 7)}
    files = {"whole": whole}
    for part, (run_id, size) in parts.items():
        files[part] = tmp_path / f"wandb/offline-run-0-{part}/run-{run_id}.wandb"
        files[part].parent.mkdir()
        files[part].write_bytes(whole.read_bytes()[:size])

    with Wandb("offline").open(run):
        pass
    assert {part for part, file in files.items() if file.exists()} == {"whole", "running"}
    assert wandb_run(tmp_path)["run_id"] == "ours"
