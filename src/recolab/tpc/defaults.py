"""The settings of TPC data that Python leaves out, from the YAML files that the commands use."""

from collections import ChainMap
from collections.abc import Mapping
from functools import cache
from numbers import Integral
from typing import Any

import yaml

from recolab.configs import build, lineage, read_config
from recolab.tpc.data.detector import known_detectors


def with_defaults(detector: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of conf/data/<detector>.yaml, built. A dict changes only what it names."""
    defaults = _settings_of(detector if detector in known_detectors() else "tpc_base")
    if isinstance(given.get("simulation"), Integral):
        given = {**given, "simulation": {"events": int(given["simulation"])}}
    settings = {**defaults, **given}
    for name, value in settings.items():
        if isinstance(default := defaults.get(name), dict) and "_target_" in default:
            settings[name] = build(_merged(default, value)) if isinstance(value, Mapping) else value
    return settings


def encoder_settings() -> dict[str, Any]:
    """Those that the experiment `tpc_encoder` changes, but for its corpus."""
    data = _encoder_experiment()["data"]
    return {name: value for name, value in data.items() if name not in ("_target_", "corpus")}


def encoder_corpus(events: int | None = None) -> dict[str, dict[str, Any]]:
    """The settings of each simulation in that corpus, scaled to about `events` in all."""
    experiment = _encoder_experiment()
    corpus = experiment["data"]["corpus"]
    groups = ChainMap(*(entry for entry in experiment["defaults"] if isinstance(entry, dict)))
    sizes = {name: settings["simulation"]["events"] for name, settings in corpus.items()}
    if events is not None:
        total = sum(sizes.values())
        sizes = {name: max(round(size * events / total), 2) for name, size in sizes.items()}
    return {
        name: _merged(settings, {"simulation": {"events": sizes[name]}})
        | {"detector": groups[f"/data@data.corpus.{name}"]}
        for name, settings in corpus.items()
    }


@cache
def _encoder_experiment() -> dict[str, Any]:
    return yaml.safe_load(lineage("experiment", "tpc_encoder")[-1].read_text(encoding="utf-8"))


@cache
def _settings_of(name: str) -> dict[str, Any]:
    # These come from elsewhere in a command's config, or are arguments of their own.
    elsewhere = [
        "_target_",
        "_convert_",
        "detector",
        "path",
        "labels",
        "gates",
        "reader",
        "sampler",
        "seed",
    ]
    return {key: value for key, value in read_config("data", name).items() if key not in elsewhere}


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
