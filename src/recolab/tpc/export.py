"""`recolab export` for event networks: an ONNX file for one detector and one calibration."""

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
from recolab.tpc.models.abstention import REASON_NAMES, named_classes
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import calibrations_for, infer, too_far
from recolab.tpc.models.onnx_graph import to_onnx
from recolab.tpc.models.variants import with_detector, with_detector_of
from recolab.tpc.source import TpcSource

log = logging.getLogger(__name__)

CHECKED_EVENTS = 32


def export_onnx(network: EventNetwork, events: Events, file: str | Path = "model.onnx") -> Results:
    """Write a network as an ONNX file, once ONNX Runtime agrees with PyTorch on some events.

    Args:
        network: An encoder or a classifier.
        events: They fix the detector and the calibration that are built into the file. The
            calibration is chosen as in `predict`, whether it is given, estimated or unknown. The
            check uses the first 32 events.
        file: Where to write.

    Returns:
        A report section with the largest difference from PyTorch, as the metric `onnx/difference`.
        For a classifier, its summary names the calibration that is built in.

    Raises:
        InputError: `file` exists already; `events` is empty or has several gains; or a gain is
            given, and the network was not trained at a known one.
        ExportMismatchError: ONNX Runtime disagrees with PyTorch. No file is written.
    """
    file, network = Path(file).expanduser(), with_detector_of(network, events)
    stretch = _common_stretch(network, [events])
    graph = replace(_with_cases(network, events, stretch), file_names=[file.name])
    results = write_exports([graph], file.parent, is_rounded(network))
    return replace(results, summary=f"{results.summary} {_assumption(network, stretch)}".strip())


def export(network: EventNetwork, source: TpcSource) -> list[OnnxExport]:
    """Build a network's ONNX graph and its test cases, for `recolab export` to verify and write.

    One calibration is built into the graph. It is the source's given calibration or, with none, the
    one that the network assumes. The exception is a classifier with files that it was not trained
    on and no given gain: the files are read through, and their commonest estimated calibration is
    built in.

    Returns:
        A list of one export. Nothing is written yet.

    Raises:
        InputError: The events have several gains; there are no events to check on; or a gain is
            given, and the network was not trained at a known one.
    """
    network, sample = with_detector(network, source.detector), checking_sample(source)
    stretch = Stretch(source.calibration.or_else(AS_TRAINED.given))
    follows_estimates = network.classes and network.charges and not source.calibration.in_mev
    if follows_estimates and not source.is_simulated and not network.has_seen(sample).any():
        stretch = _common_stretch(network, source.stream())
    if assumption := _assumption(network, stretch):
        log.info(assumption)
    return [_with_cases(network, sample, stretch)]


def checking_sample(source: TpcSource) -> Events:
    """Return events to verify an export on: the files' first chunk, or 32 simulated ones.

    Raises:
        InputError: The source's files hold no event, or it has neither files nor a simulation.
    """
    sample = None
    if not source.is_simulated:
        sample = next(source.stream(), None)
    elif source.simulation is not None:
        sample = replace(source.simulation, events=CHECKED_EVENTS).run().events
    if sample is None:
        raise InputError(
            f"Give data.path=, with {source.detector.title} events to check the export on."
        )
    return sample


def edge_batches(sample: list[np.ndarray]) -> list[list[np.ndarray]]:
    """List five batches that test an export on edge cases, each a list of (hits, 4) arrays.

    In order, they are: all events of `sample`; the event with the most hits; an event of one hit;
    an empty event; and the last three kinds together.
    """
    longest = max(sample, key=len, default=np.empty((0, 4)))
    nothing, lone = longest[:0], longest[:1]
    return [sample, [longest], [lone], [nothing], [nothing, longest, lone, nothing]]


def _common_stretch(network: EventNetwork, chunks: Iterable[Events]) -> Stretch:
    """Find the stretch whose calibration most events have, and refuse any that is far from it."""
    counts: dict[object, int] = {}
    stretches: dict[object, Stretch] = {}
    for events in chunks:
        for rows, stretch in events.by_stretch():
            calibrations = calibrations_for(network, stretch)
            counts[calibrations] = counts.get(calibrations, 0) + len(rows)
            stretches.setdefault(calibrations, stretch)
    if not counts:
        raise InputError("The export needs events to be checked on, and these are none.")
    common = stretches[max(counts, key=counts.__getitem__)]
    if others := sum(counts.values()) - max(counts.values()):
        log.warning(
            "An ONNX file holds one calibration, and `predict` takes %d of these events at another "
            "or at none. For those, the answers of the two may differ.",
            others,
        )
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
    """Say in words which calibration a classifier's file is for."""
    first, *others = calibrations_for(network, stretch)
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
    """Build the graph for a stretch, with PyTorch's answers on the `edge_batches` of `events`."""
    if network.charges is None and stretch.given.in_mev:
        raise InputError(
            "The calibration cannot go into the file: this network was trained at no known one, or "
            "has another detector or typical charge. Leave it out."
        )
    sample = list(events[~too_far(network, events)][:CHECKED_EVENTS])
    cases = []
    for clouds in edge_batches(sample):
        batch = replace(Events.from_clouds(clouds), stretches=np.full(len(clouds), stretch))
        embeddings, logits, reasons = infer(network, batch)
        expected = {"embedding": embeddings}
        if network.classes:
            expected["logits"] = logits
        if network.abstention:
            expected |= {"prediction": named_classes(logits, reasons), "reason": reasons}
        cases.append(Case({"points": batch.points, "lengths": batch.lengths}, expected))
    charges = calibrations_for(network, stretch)[0]
    metadata = {
        "detector": network.detector.name,
        "transform": json.dumps(
            {"detector": asdict(network.detector), "inputs": repr(network.inputs)}
        ),
        "calibration": json.dumps(charges and asdict(charges.assumed)),
        "classes": json.dumps(network.classes),
        "reasons": json.dumps(REASON_NAMES.tolist()),
    }
    return OnnxExport(to_onnx(network, stretch), cases, metadata)
