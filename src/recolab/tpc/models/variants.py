"""Copies of a network: for another detector, or with random weights as a baseline."""

import copy
from dataclasses import replace
from typing import TypeVar

import torch

from recolab.tpc.data.detector import Detector, DetectorLike, known_detectors
from recolab.tpc.data.events import Events
from recolab.tpc.models.voxel_network import VoxelNetwork

Network = TypeVar("Network", bound=VoxelNetwork)


def with_detector(network: Network, detector: DetectorLike) -> Network:
    """Return a network that shares the weights of `network`, and preprocesses for `detector`.

    If the detector has another name or typical charge, the result takes hits as they were read: its
    `charges`, the conversion of hits to the calibration of the training, is None. If the detector
    has another name, a classifier with an abstention answers "unknown" for every event, since it
    learnt its classes on another detector.

    Args:
        network: It is not changed, and is itself returned if it has this detector already.
        detector: A `Detector`, a name such as "attpc", or a dict of fields; see `Detector.of`.
    """
    detector, own = Detector.of(detector), network.detector
    if detector == own:
        return network
    # Another typical charge says what the units are, and a calibration must not say so again.
    same_units = (detector.name, detector.typical_charge) == (own.name, own.typical_charge)
    variant = copy.copy(network)
    variant.detector = detector
    variant.charges = network.charges if same_units else None
    variant.arguments = network.arguments | {"detector": detector, "charges": variant.charges}
    if detector.name != own.name:
        if network.abstention:
            variant.set_abstention(replace(network.abstention, limit=0.0))
        if detector.name in known_detectors():
            variant.card = replace(network.card, data=detector.name)
    return variant


def with_detector_of(network: Network, events: Events) -> Network:
    """Return a network that preprocesses for the detector of `events`, as `with_detector` does.

    `network` itself is returned if the events have no detector, or have the shipped settings of the
    detector that the network names. A custom radius, cell or typical charge that the network was
    trained with is thus kept.
    """
    name = network.detector.name
    is_stock = name in known_detectors() and events.detector == Detector.of(name)
    if events.detector is None or is_stock:
        return network
    return with_detector(network, events.detector)


def untrained_twin(network: Network, seed: int) -> Network:
    """Return a copy with the same layers and preprocessing, and random weights from `seed`.

    The copy is in evaluation mode, and has no abstention.
    """
    twin = copy.deepcopy(network)
    twin.set_abstention(None)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for module in twin.modules():
            if callable(reset := getattr(module, "reset_parameters", None)):
                reset()
    return twin.eval()
