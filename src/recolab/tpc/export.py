"""A network as an ONNX file for one detector."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from recolab.errors import InputError
from recolab.runs.onnx_export import Case, OnnxExport, is_rounded, write_exports
from recolab.runs.results import Results
from recolab.tpc.calibration import Calibration
from recolab.tpc.data.module import TpcData
from recolab.tpc.events import Events
from recolab.tpc.networks.base import EventNetwork
from recolab.tpc.networks.doubt import REASON_NAMES, Reason

CHECKED_EVENTS = 32


def export_onnx(network: EventNetwork, events: Events, file: str | Path = "model.onnx") -> Results:
    """Write `file` for the detector of `events`, once ONNX Runtime agrees with PyTorch on them.

    A calibration that was given to `read` goes into the file, and an estimated one does not.
    """
    file, given = Path(file).expanduser(), events.runs()[0][1].given
    graph = replace(_with_cases(network.suited_to(events), events, given), file_names=[file.name])
    return write_exports([graph], file.parent, is_rounded(network))


def export(network: EventNetwork, data: TpcData) -> list[OnnxExport]:
    """Checked on a few of the user's events, or else on simulated ones."""
    return [_with_cases(network.on(data.detector), checking_sample(data), data.calibration)]


def checking_sample(data: TpcData) -> Events:
    sample = None
    if not data.is_simulated:
        sample = next(data.stream(), None)
    elif data.simulation is not None:
        sample = replace(data.simulation, events=CHECKED_EVENTS).run().events
    if sample is None:
        raise InputError(
            f"Give data.path=, with {data.detector.title} events to check the export on."
        )
    return sample


def edge_batches(sample: list[np.ndarray]) -> list[list[np.ndarray]]:
    """The events together, and batches with one event, one hit and none."""
    longest = max(sample, key=len, default=np.empty((0, 4)))
    nothing, lone = longest[:0], longest[:1]
    return [sample, [longest], [lone], [nothing], [nothing, longest, lone, nothing]]


def _with_cases(network: EventNetwork, events: Events, given: Calibration) -> OnnxExport:
    if network.charges is None and given.in_mev:
        raise InputError(
            "The calibration cannot go into the file: this network was trained at no known one, or "
            "has another detector or typical charge. Leave it out."
        )
    network = network.assuming(given)
    sample = list(events[~network.too_far(events)][:CHECKED_EVENTS])
    cases = []
    for clouds in edge_batches(sample):
        batch = Events.from_clouds(clouds)
        embeddings, logits, reasons = network.infer(batch)
        expected = {"embedding": embeddings} | ({"logits": logits} if network.classes else {})
        if network.doubt:
            expected |= {"prediction": np.where(reasons, -1, logits.argmax(1)), "reason": reasons}
        cases.append(Case({"points": batch.points, "lengths": batch.lengths}, expected))
    metadata = {
        "detector": network.detector.name,
        "transform": json.dumps(
            {"detector": asdict(network.detector), "inputs": repr(network.inputs)}
        ),
        "calibration": json.dumps(network.charges and asdict(network.charges.assumed)),
        "classes": json.dumps(network.classes),
        "reasons": json.dumps(REASON_NAMES[: Reason.GAIN_UNCLEAR].tolist()),
    }
    return OnnxExport(network.to_onnx(), cases, metadata)
