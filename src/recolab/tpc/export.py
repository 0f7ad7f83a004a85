"""A network as an ONNX file for one detector."""

import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from recolab.errors import InputError
from recolab.runs.onnx_export import Case, OnnxExport, is_rounded, write_exports
from recolab.runs.results import Results
from recolab.tpc.data.calibration import ALIKE, AS_TRAINED, Stretch
from recolab.tpc.data.events import Events
from recolab.tpc.models.abstention import REASON_NAMES
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import TpcSource

log = logging.getLogger(__name__)

CHECKED_EVENTS = 32


def export_onnx(network: EventNetwork, events: Events, file: str | Path = "model.onnx") -> Results:
    """Write `file` for the detector of `events`, once ONNX Runtime agrees with PyTorch on them.

    The file takes their calibration as `predict` does, whether it is given, estimated or unknown.
    It holds only one, so events of several gains are refused.
    """
    file, network = Path(file).expanduser(), network.suited_to(events)
    stretch = _common_stretch(network, [events])
    graph = replace(_with_cases(network, events, stretch), file_names=[file.name])
    results = write_exports([graph], file.parent, is_rounded(network))
    return replace(results, summary=f"{results.summary} {_assumption(network, stretch)}".strip())


def export(network: EventNetwork, data: TpcSource) -> list[OnnxExport]:
    """Checked on a few of the user's events, or else on simulated ones.

    The file is for the calibration of the user's events. For simulated ones, and for those that the
    network was trained on, it is for the given calibration, or else the training's.
    """
    network, sample = network.on(data.detector), checking_sample(data)
    stretch = Stretch(data.calibration.or_else(AS_TRAINED.given))
    follows_estimates = network.classes and network.charges and not data.calibration.in_mev
    if follows_estimates and not data.is_simulated and not network.has_seen(sample).any():
        stretch = _common_stretch(network, data.stream())
    if assumption := _assumption(network, stretch):
        log.info(assumption)
    return [_with_cases(network, sample, stretch)]


def checking_sample(data: TpcSource) -> Events:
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


def _common_stretch(network: EventNetwork, chunks: Iterable[Events]) -> Stretch:
    """The one that most events are read as. The others must not tell another calibration."""
    counts: dict[object, int] = {}
    stretches: dict[object, Stretch] = {}
    for rows, stretch in (pair for events in chunks for pair in events.by_stretch()):
        readings = network.readings(stretch)
        counts[readings] = counts.get(readings, 0) + len(rows)
        stretches.setdefault(readings, stretch)
    if not counts:
        raise InputError("The export needs events to be checked on, and these are none.")
    common = stretches[max(counts, key=counts.__getitem__)]
    known = [stretch for stretch in stretches.values() if stretch.best.in_mev]
    if network.charges and common.best.in_mev:
        charge = network.charges.in_units_of(common.best, network.detector.typical_charge)
        if not all(common.best.is_near(other.best, charge, ALIKE) for other in known):
            gains = [stretch.best.counts_per_mev for stretch in known]
            raise InputError(
                f"These events have several calibrations, from {min(gains):,.0f} to "
                f"{max(gains):,.0f} counts a MeV, and an ONNX file holds one. Export with the "
                "events of one gain, or give the calibration."
            )
    return common


def _assumption(network: EventNetwork, stretch: Stretch) -> str:
    """What the file takes its events' calibration to be."""
    first, *others = network.readings(stretch)
    if first is None or not network.classes:
        return ""
    if others:
        return (
            "These events tell no one gain, so the file names a class only where it holds at "
            "several. Give the calibration, or more events, for a faster file that names more."
        )
    return (
        f"The file is for runs of about {first.assumed.counts_per_mev:,.0f} counts a MeV, with a "
        f"pedestal of {first.assumed.pedestal:,.0f}. Export again for another gain."
    )


def _with_cases(network: EventNetwork, events: Events, stretch: Stretch) -> OnnxExport:
    if network.charges is None and stretch.given.in_mev:
        raise InputError(
            "The calibration cannot go into the file: this network was trained at no known one, or "
            "has another detector or typical charge. Leave it out."
        )
    sample = list(events[~network.too_far(events)][:CHECKED_EVENTS])
    cases = []
    for clouds in edge_batches(sample):
        batch = replace(Events.from_clouds(clouds), stretches=np.full(len(clouds), stretch))
        embeddings, logits, reasons = network.infer(batch)
        expected = {"embedding": embeddings} | ({"logits": logits} if network.classes else {})
        if network.abstention:
            expected |= {"prediction": np.where(reasons, -1, logits.argmax(1)), "reason": reasons}
        cases.append(Case({"points": batch.points, "lengths": batch.lengths}, expected))
    charges = network.readings(stretch)[0]
    metadata = {
        "detector": network.detector.name,
        "transform": json.dumps(
            {"detector": asdict(network.detector), "inputs": repr(network.inputs)}
        ),
        "calibration": json.dumps(charges and asdict(charges.assumed)),
        "classes": json.dumps(network.classes),
        "reasons": json.dumps(REASON_NAMES.tolist()),
    }
    return OnnxExport(network.to_onnx(stretch), cases, metadata)
