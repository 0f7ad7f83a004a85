"""Configs, simulated events and small networks for the TPC tests."""

import pickle
import re
from functools import cache

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.utils import instantiate
from omegaconf import OmegaConf
from pytorch_lightning import Trainer

from recolab import load, tpc
from recolab.configs import CONFIG_FOLDER
from recolab.settings import argument_names

NARROW = ("model.stem_width=8", "model.widths=[8,8,16,16]")
SMALL = (
    "data.simulation.events=600",  # first, since it is left out with files
    "data.batch_size=64",
    "trainer.enable_progress_bar=false",
    "sampler.shortest_epoch=0",
    *NARROW,
)
QUICK_PROBES = ("evaluator.probe.random_seeds=1", "evaluator.probe.repeats=2")


def only(*evaluators):
    names = {"overview", "probe", "probe_gadget2", "probe_attpc", "saved_probe", "search"}
    return tuple(f"evaluator.{name}=null" for name in sorted(names - set(evaluators)))


SCORES_ONLY = "evaluator=[tpc_classification]"  # quicker to compose than `only()`
BRIEF = (*SMALL, SCORES_ONLY, "trainer.max_epochs=1")
# The least that trains. Its first two settings serve any command that simulates.
TINY = (
    "data.simulation.events=300",
    "logger=none",
    "data.batch_size=32",
    *BRIEF[2:],
    "exporter=null",
)
GAIN, PEDESTAL = 27_500, 361
RUN_273 = (f"gain={GAIN}", f"pedestal={PEDESTAL}", "threshold=135", "z_scale=1")


@cache
def _composed(*overrides):
    """As a pickle, which is the quickest way to a copy."""
    with initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        return pickle.dumps(compose("config", ["command=train", *overrides]))


def config(*overrides):
    """Hydra composes each choice of options once, and plain values are set in a copy."""
    values = [text for text in overrides if re.match(r"\w+\.[\w.]+=", text)]
    composed = pickle.loads(_composed(*(text for text in overrides if text not in values)))
    for item in OverridesParser.create().parse_overrides(values):
        OmegaConf.update(composed, item.key_or_group, item.value())
    return composed


def data(*overrides):
    """The DataModule that `train` builds."""
    settings = config(*overrides)
    make = instantiate(settings.data, _partial_=True)
    named = argument_names(make.func)
    of_source = {name: value for name, value in make.keywords.items() if name in named}
    of_training = {name: value for name, value in make.keywords.items() if name not in named}
    return instantiate(settings.datamodule)(make.func(**of_source), **of_training)


@cache
def simulated(detector, count, *overrides):
    return data(f"data={detector}", f"data.simulation.events={count}", *overrides).simulation.run()


def line(particle, energy, count, *readout):
    """GADGET II events of one particle and energy."""
    branch = f"[{{label:{particle},share:1,particles:[[{particle},{energy}]]}}]"
    settings = (f"data.simulation.readout.{setting}" for setting in readout)
    return simulated("gadget2", count, f"data.simulation.source.branches={branch}", *settings)


def tracks(particle, count=150, *readout):
    """The hits of each of some events in that particle's band, with the readout of run 273."""
    energies = {"proton": "[0.6,1.6]", "alpha": "[1.8,5.0]"}[particle]
    return list(line(particle, energies, count, *RUN_273, *readout).events)


def scaled(clouds, factors, saturation=4095):
    """The same events at another gain, which may be one for each."""
    pairs = zip(clouds, np.broadcast_to(factors, len(clouds)), strict=True)
    return [np.column_stack([c[:, :3], (f * c[:, 3]).clip(max=saturation)]) for c, f in pairs]


@cache
def probe():
    """The shipped encoder, with a head from 15 protons and 15 alphas."""
    protons, alphas = (tracks(particle, 150, "z_offset=84") for particle in ("proton", "alpha"))
    labels = dict.fromkeys(range(15), "proton") | dict.fromkeys(range(150, 165), "alpha")
    return tpc.fit_probe(load("tpc_encoder"), tpc.read(protons + alphas), labels)


def network(*overrides):
    """Untrained, but with running statistics and biases that are not the identity's."""
    settings = config(*overrides)
    known = {"classes": ["alpha", "proton"], "detector": dict(settings.data.detector)}
    torch.manual_seed(0)
    built = instantiate(settings.model, **known, _convert_="all")
    for module in built.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.running_mean.normal_(0, 0.01)
            module.running_var.uniform_(0.5, 1.5)
            module.bias.data.uniform_(0, 0.1)
    return built.eval()


def tensors(events):
    return torch.from_numpy(events.points), torch.from_numpy(events.lengths)


def assert_close(actual, expected, tolerance):
    """Relative to each row's largest value, where that exceeds 1."""
    scale = np.abs(expected).max(axis=1, keepdims=True, initial=1)
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=tolerance)


def quiet_trainer(**settings):
    off = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return Trainer(**dict.fromkeys(off, False) | settings)
