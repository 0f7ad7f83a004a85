"""The package's own configs, composed outside a command."""

from typing import Any

import torch
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import DictConfig

from recolab.configs import CONFIG_FOLDER
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import TpcData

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
    """With the paper's full sizes, whatever the experiment's own."""
    settings = config(*overrides, "model.widths=[64,128,256,512]", "model.dropout=0.8")
    known: dict[str, Any] = {"classes": ["a", "b"], "detector": dict(settings.data.detector)}
    torch.manual_seed(0)
    return instantiate(settings.model, **known, _convert_="all")
