"""Starting a training from a network that is trained already."""

from typing import Any

import torch

from recolab.tpc.networks.base import EventNetwork


def adapt(
    parent: EventNetwork, of_data: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The new network's arguments, and the weights that it takes over: the head's only if it has
    the same classes. It remembers the events that either training saw."""
    arguments = of_data | {"seen": torch.cat([torch.tensor(parent.seen), of_data["seen"]]).unique()}
    if getattr(parent.inputs, "always_from_lowest_z", None) is False:  # one transform from now on
        arguments["inputs"] = {**parent.arguments["inputs"]} | {"always_from_lowest_z": True}
    same_head = parent.classes == of_data["classes"]
    weights = parent.state_dict().items()
    return arguments, {name: w for name, w in weights if same_head or not name.startswith("final.")}
