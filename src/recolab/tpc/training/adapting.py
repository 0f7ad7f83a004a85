"""Starting a training from trained weights, for the commands and for Python alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import torch

from recolab.runs.model import Model
from recolab.tpc.data.calibration import Charges
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.variants import with_detector

Network = TypeVar("Network", bound=Model)


def adapt(
    parent: Model, of_data: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Return the constructor arguments and weights that a new network takes from a trained one.

    The TPC's configs name this function as their `adapter`. The new `seen` joins the fingerprints
    of both trainings. An `EventNetwork` also loses its abstention, and keeps its head only if the
    classes are the same. If both the parent and the data have `charges`, it keeps the parent's
    trained calibration and assumes the data's; otherwise it takes the data's `charges`.

    Args:
        parent: A trained `EventNetwork` or `TrackFinder`.
        of_data: The `model_arguments()` of the DataModule that the new training uses.

    Returns:
        The constructor arguments that replace the parent's, and the weights to load.
    """
    seen = torch.cat([torch.tensor(parent.seen), of_data["seen"]]).unique()
    arguments, weights = {**of_data, "seen": seen}, parent.state_dict()
    if not isinstance(parent, EventNetwork):
        return arguments, weights

    parent = with_detector(parent, of_data["detector"])
    arguments["abstention"] = None
    if parent.charges and of_data["charges"]:  # the weights know the parent's units
        assumed = Charges.of(of_data["charges"]).assumed
        arguments["charges"] = replace(parent.charges, assumed=assumed)
    if getattr(parent.inputs, "always_from_lowest_z", None) is False:  # one transform from now on
        arguments["inputs"] = {**parent.arguments["inputs"], "always_from_lowest_z": True}
    if parent.classes != of_data["classes"]:
        weights = {name: value for name, value in weights.items() if not name.startswith("final.")}
    return arguments, weights


def adapted(parent: Network, of_data: Mapping[str, Any]) -> Network:
    """Build a new network from a trained one, for fine-tuning on other data; see `adapt`.

    Give it to the task with `pretrained=True`, as in `Classifier(adapted(encoder,
    data.model_arguments()), pretrained=True)`.

    Args:
        parent: A trained `EventNetwork` or `TrackFinder`. It is left as it is.
        of_data: The `model_arguments()` of the DataModule that the new training uses.

    Returns:
        A new network in evaluation mode. A head for new classes has random weights.
    """
    arguments, weights = adapt(parent, of_data)
    template: Any = parent
    if isinstance(parent, EventNetwork):  # so that its checkpoints name the new detector's config
        template = with_detector(parent, arguments["detector"])
    with torch.random.fork_rng(devices=[]):  # `fit_probe` must not use up the user's random numbers
        network = template.rebuilt(**arguments)
    network.load_state_dict(network.state_dict() | weights)
    return network.eval()
