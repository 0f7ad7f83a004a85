"""A network as an ONNX file for one detector."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from recolab.errors import InputError
from recolab.runs.onnx_export import Case, OnnxExport, write_exports
from recolab.runs.results import Results
from recolab.tpc.data.module import TpcData
from recolab.tpc.events import Events
from recolab.tpc.networks.base import EventNetwork

CHECKED_EVENTS = 32


def export_onnx(network: EventNetwork, events: Events, file: str | Path = "model.onnx") -> Results:
    """Write `file` for the detector of `events`, once ONNX Runtime agrees with PyTorch on them."""
    file = Path(file).expanduser()
    graph = replace(_with_cases(network.suited_to(events), events), file_names=[file.name])
    return write_exports([graph], file.parent)


def export(network: EventNetwork, data: TpcData) -> list[OnnxExport]:
    """Checked on a few of the user's events, or else on simulated ones."""
    sample = None
    if not data.is_simulated:
        sample = next(data.stream(), None)
    elif data.simulation is not None:
        sample = replace(data.simulation, events=CHECKED_EVENTS).run().events
    if sample is None:
        raise InputError(
            f"Give data.path=, with {data.detector.title} events to check the export on."
        )
    return [_with_cases(network.on(data.detector), sample)]


def _with_cases(network: EventNetwork, events: Events) -> OnnxExport:
    sample = list(events[~network.too_far(events)][:CHECKED_EVENTS])
    longest = max(sample, key=len, default=np.empty((0, 4)))
    nothing, lone = longest[:0], longest[:1]
    cases = []
    for clouds in (sample, [longest], [lone], [nothing], [nothing, longest, lone, nothing]):
        batch = Events.from_clouds(clouds)
        embeddings, logits = network.infer(batch)
        expected = {"embedding": embeddings} | ({"logits": logits} if network.classes else {})
        cases.append(Case({"points": batch.points, "lengths": batch.lengths}, expected))
    metadata = {
        "detector": network.detector.name,
        "transform": json.dumps(
            {"detector": asdict(network.detector), "inputs": repr(network.inputs)}
        ),
        "classes": json.dumps(network.classes),
    }
    return OnnxExport(network.to_onnx(), cases, metadata)
