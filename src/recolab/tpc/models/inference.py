"""Applying a network to `Events`: in batches, and at each calibration that their run may have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.runs.threads import on_threads
from recolab.sparse import MAX_COORDINATE, CoordinateRangeError
from recolab.tpc.data.calibration import Charges, Stretch
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import sum_by_event
from recolab.tpc.models.abstention import Reason, named_classes, vetoed
from recolab.tpc.models.calibrations import CHARGE, candidate_calibrations, converted_charges
from recolab.tpc.models.variants import with_detector_of
from recolab.tpc.models.voxel_network import VoxelNetwork

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_EVENTS = 1024
BATCH_HITS = 20_000
TOO_FAR = "has a hit too far out for this network's voxels; check that its lengths are in mm"


class Inferred(NamedTuple):
    """A network's answers for some events.

    Attributes:
        embeddings: (events, width).
        logits: (events, classes). If the network has an abstention, they are already multiplied by
            its `sharpness`, so that their softmax is a calibrated probability.
        reasons: (events,): the number of each event's `Reason` to get no class, or 0.
    """

    embeddings: np.ndarray
    logits: np.ndarray
    reasons: np.ndarray


@sharing_cores()
def infer(network: VoxelNetwork, events: Events, every_calibration: bool = True) -> Inferred:
    """Embed and classify events, with their hits converted to the network's units.

    The network runs on its own device and in evaluation mode, and is left as it was.

    Args:
        network: An encoder or a classifier. It is applied as `with_detector_of(network, events)`.
        events: Hits as `recolab.tpc.read` returns them.
        every_calibration: Where a run's gain is uncertain, a classifier also runs at the other
            candidate gains, and an event whose class differs gets `Reason.GAIN_UNCLEAR`. False
            skips those passes. The embeddings and logits are the same either way.

    Returns:
        NumPy arrays with a row for each event, in the order of `events`.

    Raises:
        InputError: An event has a hit too far out for the network's voxels.
    """
    if not isinstance(events, Events):
        raise InputError(f"Give what recolab.tpc.read returns, not a {type(events).__name__}.")
    network = with_detector_of(network, events)
    rows_by_calibrations = defaultdict(list)
    for rows, stretch in events.by_stretch():
        rows_by_calibrations[calibrations_for(network, stretch)].append(rows)

    embeddings, logits, reasons = _unfilled(network, len(events))
    for (first, *others), parts in rows_by_calibrations.items():
        rows = np.sort(np.concatenate(parts))
        group = events if len(rows) == len(events) else events[rows]
        embeddings[rows], logits[rows], reasons[rows] = _infer_at(network, group, first)
        for calibration in others if every_calibration else ():
            rows = rows[reasons[rows] == Reason.NONE]  # only these have a class to lose
            other = _infer_at(network, events[rows], calibration)
            classes = named_classes(logits[rows], reasons[rows])
            other_classes = named_classes(other.logits, other.reasons)
            reasons[rows] = vetoed(reasons[rows], classes, other_classes)
    return Inferred(embeddings, logits, reasons)


def calibrations_for(network: VoxelNetwork, stretch: Stretch) -> tuple[Charges | None, ...]:
    """List the conversions that this network tries for a stretch; see `candidate_calibrations`."""
    return candidate_calibrations(stretch, network.charges, network.classes, network.detector)


def mean_charges(network: VoxelNetwork, events: Events) -> np.ndarray:
    """Compute the mean charge of each event's hits in the network's units, as (events,).

    The charges are converted at the first candidate calibration, and are not capped.
    """
    means = _mean_charges_as_read(events)
    for rows, stretch in events.by_stretch():
        means[rows] = converted_charges(means[rows], calibrations_for(network, stretch)[0])
    return means


def too_far(network: VoxelNetwork, events: Events) -> np.ndarray:
    """Return an (events,) mask of the events with a hit beyond the range of voxel coordinates.

    `infer` refuses such events.
    """
    detector = with_detector_of(network, events).detector
    # Voxels count from 0 or from one of the event's hits, so only distant hits need a closer look.
    finest_voxel = network.inputs.voxel * min(detector.cell, 1) / max(*detector.paper_scale, 1)
    is_distant = np.abs(events.points) > 0.4 * MAX_COORDINATE * finest_voxel
    distant_hits = np.flatnonzero(is_distant[:, 0] | is_distant[:, 1] | is_distant[:, 2])
    is_too_far = np.zeros(len(events), bool)
    for row in np.unique(events.starts.searchsorted(distant_hits, "right") - 1):
        try:
            network.voxelize(*_tensors(events[row : row + 1], network.device), detector)
        except CoordinateRangeError:
            is_too_far[row] = True
    return is_too_far


def map_on_threads(
    network: Model, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, where `work` applies a network with an `engine`.

    On the CPU with the built-in engine, the items are worked on in parallel, one on each of
    PyTorch's threads. Otherwise they are worked on one after another.
    """
    shares_threads = network.device.type == "cpu" and network.engine == "builtin"
    return on_threads(work, items) if shares_threads else map(work, items)


def _infer_at(network: VoxelNetwork, events: Events, calibration: Charges | None) -> Inferred:
    """Apply the network at one calibration, a batch at a time."""
    embeddings, logits, reasons = _unfilled(network, len(events))
    with network.inferring() as view:

        def apply(batch: Events) -> list[np.ndarray]:
            try:
                output = view(*_tensors(batch, network.device), calibration=calibration)
            except CoordinateRangeError as error:
                raise InputError(f"{batch.name(error.event)} {TOO_FAR}.") from error
            return [part.float().numpy(force=True) for part in output]

        first = 0
        batches = events.batches(BATCH_EVENTS, BATCH_HITS)
        for batch_embeddings, batch_logits in map_on_threads(network, apply, batches):
            rows = slice(first, first + len(batch_embeddings))
            embeddings[rows], logits[rows] = batch_embeddings, batch_logits
            first = rows.stop
    if abstention := network.abstention:
        logits *= abstention.sharpness
        hits = sum_by_event(events, events.points[:, CHARGE] > 0)
        charges = converted_charges(_mean_charges_as_read(events), calibration)
        reasons = abstention.reasons(embeddings, logits, hits, charges, network.confidence)
    return Inferred(embeddings, logits, reasons)


def _mean_charges_as_read(events: Events) -> np.ndarray:
    return sum_by_event(events, events.points[:, CHARGE]) / events.lengths.clip(1)


def _unfilled(network: VoxelNetwork, count: int) -> Inferred:
    return Inferred(
        embeddings=np.empty((count, network.width), np.float32),
        logits=np.empty((count, len(network.classes)), np.float32),
        reasons=np.zeros(count, np.int64),
    )


def _tensors(events: Events, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(events.points).to(device), torch.from_numpy(events.lengths).to(device)
