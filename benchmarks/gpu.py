"""`make gpu`: the CUDA path against per-offset gather, product and scatter in plain PyTorch."""

import itertools
from collections.abc import Callable
from unittest import mock

import torch

from benchmarks import configs
from benchmarks.timing import in_turns
from recolab.sparse.builtin import convolution


def measure(device: str = "cuda") -> dict[str, float]:
    ratios = {}
    cases = itertools.product(("tpc_paper", "tpc"), ("gadget2", "attpc"), ("float32", "bfloat16"))
    for experiment, detector, precision in cases:
        steps = (
            _stepper(experiment, detector, precision, products, device)
            for products in (convolution.PlainProducts(), convolution.BatchedProducts())
        )
        plain, batched = in_turns(*steps)
        name = f"gpu/step/{experiment}/{detector}/{precision}"
        ratios[name] = plain.median / batched.median
        print(f"{name}: {ratios[name]:.2f}; plain {plain}, batched {batched}")
    return ratios


def _stepper(
    experiment: str, detector: str, precision: str, products: convolution.Products, device: str
) -> Callable[[], float]:
    network = configs.new_network(f"experiment={experiment}", f"data={detector}").to(device)
    events = configs.data(f"data={detector}", "data.simulation.events=64").events
    points, lengths = (torch.from_numpy(a).to(device) for a in (events.points, events.lengths))

    def step() -> float:
        network.zero_grad()
        with mock.patch.object(convolution, "products_for", return_value=products):
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
                loss = network(points, lengths).logits.square().mean()
            loss.backward()
        return loss.item()  # waits for the device

    return step


if __name__ == "__main__":
    measure()
