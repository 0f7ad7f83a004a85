"""What a training must settle before it starts: its monitor, and its place among processes.

Nothing heavy is imported: only the first process may take the run folder, and that comes first.
"""

import os
import re
from dataclasses import dataclass

from recolab.errors import InputError
from recolab.settings import check_choice

_DIRECTIONS = {
    "min": "loss|error|kept|contrast|counts|amounts|anchor",
    "max": "accuracy|precision|recall|f1|auc|surviving",
}


@dataclass(frozen=True)
class Monitor:
    """The validation metric that chooses the best epoch, and whether "min" or "max" is best."""

    name: str = "val/loss"
    mode: str = "min"

    @classmethod
    def of(cls, name: str, mode: str = "auto") -> "Monitor":
        """Make a monitor from the settings `monitor` and `monitor_mode`.

        The mode "auto" goes by the metric's name: "min" for words such as "loss" or "error", and
        "max" for words such as "accuracy" or "auc".

        Raises:
            InputError: The name does not start with "val", or the mode is unknown or cannot be told
                from the name.
        """
        check_choice("monitor_mode", mode, ("auto", *_DIRECTIONS))
        if not str(name).startswith("val"):
            raise InputError(f"monitor is a validation metric, such as val/loss, not '{name}'.")
        fitting = [way for way, words in _DIRECTIONS.items() if re.search(words, name)]
        if mode == "auto" and len(fitting) != 1:
            raise InputError(f"Say whether {name} should be low or high: monitor_mode=min or max.")
        return cls(name, fitting[0] if mode == "auto" else mode)


@dataclass(frozen=True)
class Launch:
    """How a training's processes were started, and which of them this one is.

    Attributes:
        launcher: "torchrun" or "srun". With None, recolab starts this machine's processes itself.
        rank: This process's number, from 0.
        nodes: The number of machines.
        devices: The devices on each machine, as Lightning's `Trainer` takes them.
    """

    launcher: str | None
    rank: int
    nodes: int
    devices: int | str | list[int]

    @property
    def is_first(self) -> bool:
        """Whether this is the process that owns the run folder."""
        return self.rank == 0


def find_launch(nodes: int, devices: int | str | list[int]) -> Launch:
    """Work out the `Launch` from torchrun's or Slurm's environment variables, if any are set.

    `nodes` and `devices` are the settings `trainer.num_nodes` and `trainer.devices`. Slurm's tasks
    form one training only if these ask for as many processes, or leave the number open.
    """
    given = os.environ
    if all(name in given for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")):
        world = int(given["WORLD_SIZE"])
        here = int(given.get("LOCAL_WORLD_SIZE", world // nodes))
        if devices in (1, "auto", -1) and nodes == 1:  # torchrun has been told already
            nodes, devices = world // here, here
        return Launch("torchrun", int(given["RANK"]), nodes, devices)
    # Slurm's tasks may be separate runs, so they join only where the trainer's settings ask for as
    # many. A batch script's own process has the same variables, but for the step's.
    each = len(devices) if isinstance(devices, list) else devices
    tasks = int(given.get("SLURM_STEP_NUM_TASKS", given.get("SLURM_NTASKS", 1)))
    in_step = "SLURM_STEP_ID" in given or nodes > 1
    if tasks > 1 and in_step and (not isinstance(each, int) or nodes * each in (tasks, -nodes)):
        return Launch("srun", int(given["SLURM_PROCID"]), nodes, tasks // nodes)
    node = given.get("NODE_RANK", given.get("SLURM_NODEID", 0)) if nodes > 1 else 0
    return Launch(None, int(node), nodes, devices)
