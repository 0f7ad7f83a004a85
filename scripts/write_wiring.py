"""Write a module that states how conf/ wires each experiment, for mypy to hold to the Protocols."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra.utils import get_object

from recolab.cli.overrides import compose_config
from recolab.configs import CONFIG_FOLDER, options
from recolab.settings import argument_names

# Each key's Protocol, and the arguments that a command calls it with.
CONTRACTS = {
    "evaluator": ("Evaluator[{model}, {data}]", "model, data"),
    "predictor": ("Predictor[{model}, {data}]", "model, data, folder"),
    "exporter": ("Exporter[{model}, {data}]", "model, data"),
    "simulator": ("Simulator[{data}]", "data, folder"),
    "importer": ("Importer[{model}]", "file, arguments"),
    "adapter": ("Adapter[{model}]", "model, arguments"),
}


def called(node: Any, *arguments: str) -> str:
    settings = [f"{name}=ANY" for name in node if not name.startswith("_")]
    return f"{node['_target_']}({', '.join([*arguments, *settings])})"


def statements(experiment: str) -> Iterator[tuple[str, str]]:
    """A type, and the expression that must have it."""
    config = compose_config(["command=train", f"experiment={experiment}"], [CONFIG_FOLDER])
    types = {"model": config.model._target_, "data": config.data._target_}
    of_source = dict(config.data)
    if config.datamodule is not None:
        named = argument_names(get_object(config.data._target_))
        of_training = [name for name in of_source if name not in named and name[0] != "_"]
        of_source = {name: value for name, value in of_source.items() if name not in of_training}
        settings = [f"{name}=ANY" for name in of_training]
        yield "contracts.DataModule", called(config.datamodule, called(of_source), *settings)
    yield "contracts.Source", called(of_source)
    if config.task is not None:
        yield "recolab.runs.task.Task", called(config.task, called(config.model))
    for key, (protocol, arguments) in CONTRACTS.items():
        for node in filter(None, config[key].values() if key == "evaluator" else [config[key]]):
            part = f"lambda {arguments}: {called(node, arguments)}"
            yield (
                f"contracts.{protocol.format(**types)}",
                part if "_partial_" in node else called(node),
            )


def module() -> str:
    lines = dict.fromkeys(line for name in options("experiment") for line in statements(name))
    body = [f"part_{n}: {kind} = {value}" for n, (kind, value) in enumerate(lines)]
    files = sorted((CONFIG_FOLDER.parent / "src").glob("recolab/*/**/[!_]*.py"))
    modules = [".".join(file.with_suffix("").parts[len(CONFIG_FOLDER.parts) :]) for file in files]
    head = ["from typing import Any", "from recolab.runs import contracts", "ANY: Any"]
    return "\n".join([*(f"import {name}" for name in modules), *head, *body, ""])


if __name__ == "__main__":
    Path(sys.argv[1]).parent.mkdir(exist_ok=True)
    Path(sys.argv[1]).write_text(module(), encoding="utf-8")
