"""A network as an ONNX file for one detector, and networks saved by MinkowskiEngine."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from recolab.errors import InputError
from recolab.runs.checkpoints import load_plain, load_weights
from recolab.runs.onnx_export import Case, OnnxExport
from recolab.tpc.data.module import TpcData
from recolab.tpc.events import Events
from recolab.tpc.networks.base import EventNetwork
from recolab.tpc.networks.inference import infer
from recolab.tpc.networks.resnet import ResNet

CHECKED_EVENTS = 32


def export(network: EventNetwork, data: TpcData) -> list[OnnxExport]:
    network = network.on(data.detector)
    sample = _sample(data)
    longest = sample.cloud(int(sample.lengths.argmax()))
    nothing, lone = longest[:0], longest[:1]
    edge_cases = ([longest], [lone], [nothing], [nothing, longest, lone, nothing])
    cases = []
    for events in (sample, *map(Events.from_clouds, edge_cases)):
        embeddings, logits = infer(network, events)
        expected = {"embedding": embeddings} | ({"logits": logits} if network.classes else {})
        cases.append(Case({"points": events.points, "lengths": events.lengths}, expected))
    metadata = {
        "detector": network.detector.name,
        "transform": json.dumps(
            {"detector": asdict(network.detector), "inputs": repr(network.inputs)}
        ),
        "classes": json.dumps(network.classes),
    }
    return [OnnxExport(network.to_onnx(), cases, metadata)]


def _sample(data: TpcData) -> Events:
    """A few of the user's events, or else simulated ones."""
    if not data.is_simulated:
        first = next(data.stream(), None)
        if first is None:
            raise InputError(f"{data.path} has no events to check the export on.")
        return first[np.arange(min(len(first), CHECKED_EVENTS))]
    if data.simulation is None:
        raise InputError(
            f"Give data.path=, with {data.detector.title} events to check the export on."
        )
    return replace(data.simulation, events=CHECKED_EVENTS).run().events


def import_state_dict(file: Path, arguments: dict[str, Any], detector: Mapping[str, Any]) -> ResNet:
    """A ResNet from the bare state dict that the paper's code saves."""
    weights = load_plain(file)
    if "final.linear.bias" not in weights:
        raise InputError(f"{file} is neither a recolab checkpoint nor the paper's state dict.")
    count = len(weights["final.linear.bias"])
    classes = ["alpha", "proton"] if count == 2 else [str(index) for index in range(count)]
    network = ResNet(**arguments, classes=classes, detector=detector)
    load_weights(network, weights, file)
    return network.eval()
