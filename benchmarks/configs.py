"""The package's own configs, composed outside a command."""

from typing import Any

import torch
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import DictConfig

from recolab.cli.entry import CONFIG_FOLDER
from recolab.cli.models import build_model, model_arguments
from recolab.runs.checkpoints import find_checkpoint, read_checkpoint
from recolab.tpc.data import TpcData
from recolab.tpc.networks.base import EventNetwork

SHIPPED_ENCODER = CONFIG_FOLDER.parent / "src/recolab/tpc/models/encoder.ckpt"
# The readout of the real protons' run.
RUN_273 = tuple(
    f"data.simulation.readout.{setting}"
    for setting in ("gain=27500", "pedestal=361", "threshold=135", "z_scale=1")
)


def config(*overrides: str) -> DictConfig:
    with initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        return compose("config", ["command=evaluate", *overrides])


def data(*overrides: str) -> TpcData:
    return instantiate(config(*overrides).data)


def decays(count: int, seed: int, *branches: str) -> TpcData:
    """GADGET II events of one run. A branch is a list of particles, such as `[[proton,0.8]]`."""
    entries = (f"{{label:branch{i},share:1,particles:{b}}}" for i, b in enumerate(branches))
    settings = f"events={count}", f"seed={seed}", f"source.branches=[{','.join(entries)}]"
    return data(*(f"data.simulation.{setting}" for setting in settings), *RUN_273)


def new_network(*overrides: str) -> EventNetwork:
    settings = config(*overrides)
    known: dict[str, Any] = {"classes": ["a", "b"], "detector": dict(settings.data.detector)}
    torch.manual_seed(0)
    return build_model(settings, model_arguments(settings) | known)


def trained_network(path: Any = SHIPPED_ENCODER) -> EventNetwork:
    checkpoint = read_checkpoint(find_checkpoint(path))
    assert checkpoint is not None
    network = build_model(config(f"model={checkpoint.card.model}"), checkpoint.card.arguments)
    network.load_state_dict(checkpoint.weights)
    return network.eval()
