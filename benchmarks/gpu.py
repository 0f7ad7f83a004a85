"""`make gpu`: Triton's products against gather, product and scatter for each offset in PyTorch.

Both start from raw hits on the GPU, and build their own kernel maps.
"""

import itertools
from collections.abc import Callable
from unittest import mock

import torch

from benchmarks import configs
from benchmarks.timing import in_turns
from recolab.sparse.builtin import engine
from recolab.tpc.data.events import Events
from recolab.tpc.models.base import EventNetwork

BATCHES = (64, 1024)


def measure() -> dict[str, float]:
    print(torch.cuda.get_device_name())
    ratios = {}
    for experiment, detector in itertools.product(("tpc_paper", "tpc"), ("gadget2", "attpc")):
        network = configs.new_network(f"experiment={experiment}", f"data={detector}").cuda()
        events = configs.data(f"data={detector}", f"data.simulation.events={BATCHES[-1]}").events
        for batch, kind, precision in itertools.product(
            BATCHES, ("inference", "step"), ("float32", "bfloat16")
        ):
            work = _work(network, events[:batch], kind == "step", precision)
            in_pytorch = mock.patch.object(engine, "suits_triton", lambda *_: False)(work)
            plain, ours = in_turns(in_pytorch, work, seconds=0.5)
            name = f"gpu/{kind}/{experiment}/{detector}/{batch}/{precision}"
            ratios[name] = plain.median / ours.median
            print(f"{name}: {ratios[name]:.2f}; plain {plain}, ours {ours}", flush=True)
    return ratios


def _work(
    network: EventNetwork, events: Events, trains: bool, precision: str
) -> Callable[[], None]:
    points, lengths = (torch.from_numpy(a).cuda() for a in (events.points, events.lengths))
    optimizer = torch.optim.Adam(network.train(trains).parameters(), 1e-4, fused=True)
    reduced = torch.autocast("cuda", torch.bfloat16, enabled=precision == "bfloat16")

    def work() -> None:
        with torch.set_grad_enabled(trains), reduced:
            logits = network(points, lengths).logits
        if trains:
            optimizer.zero_grad()
            logits.square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()

    return work


if __name__ == "__main__":
    measure()
