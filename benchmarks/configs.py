"""The package's own configs, composed outside a command."""

import inspect
from typing import Any

import torch
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import DictConfig

from recolab.configs import CONFIG_FOLDER
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import TpcSource

# The readout of the real protons' run.
RUN_273 = tuple(
    f"data.simulation.readout.{setting}"
    for setting in ("gain=27500", "pedestal=361", "threshold=135", "z_scale=1")
)


def config(*overrides: str) -> DictConfig:
    with initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        return compose("config", ["command=evaluate", *overrides])


def data(*overrides: str) -> TpcSource:
    """The source that a command builds."""
    return source_and_training_settings(config(*overrides))[0]


def source_and_training_settings(settings: DictConfig) -> tuple[Any, dict[str, Any]]:
    """The source, and those keys under `data` that its DataModule takes."""
    make = instantiate(settings.data, _partial_=True)
    named = inspect.signature(make.func).parameters
    of_source = {name: value for name, value in make.keywords.items() if name in named}
    of_training = {name: value for name, value in make.keywords.items() if name not in named}
    return make.func(**of_source), of_training


def decays(count: int, seed: int, *branches: str) -> TpcSource:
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
