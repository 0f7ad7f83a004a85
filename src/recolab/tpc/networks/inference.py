"""Running a network over many events."""

from typing import NamedTuple

import numpy as np
import torch

from recolab.errors import InputError
from recolab.sparse import CoordinateRangeError
from recolab.tpc.events import Events
from recolab.tpc.networks.base import EventNetwork

BATCH_EVENTS = 1024
BATCH_HITS = 20_000


class Inferred(NamedTuple):
    embeddings: np.ndarray
    logits: np.ndarray


@torch.inference_mode()
def infer(network: EventNetwork, events: Events) -> Inferred:
    """Row i is event i. The network must be in evaluation mode, and runs on its own device."""
    device = next(network.parameters()).device
    embeddings = np.empty((len(events), network.width), np.float32)
    logits = np.empty((len(events), len(network.classes)), np.float32)
    done = 0
    for batch in events.batches(BATCH_EVENTS, BATCH_HITS):
        points, lengths = (torch.from_numpy(a).to(device) for a in (batch.points, batch.lengths))
        try:
            output = network(points, lengths)
        except CoordinateRangeError as error:
            raise InputError(
                f"{batch.name(error.event)} has a hit too far out for this network's voxels. "
                "Check that its lengths are in mm."
            ) from error
        rows = slice(done, done + len(batch))
        embeddings[rows], logits[rows] = output.embedding.cpu(), output.logits.cpu()
        done = rows.stop
    return Inferred(embeddings, logits)
