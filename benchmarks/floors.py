"""The least time that this machine could take for a network's convolutions."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import torch

from benchmarks.timing import in_turns
from recolab.sparse import TorchTensor
from recolab.sparse.builtin import cpu_products, engine
from recolab.sparse.builtin.sites import KernelMap
from recolab.tpc.models.base import EventNetwork

# Passes over the parameters: the gradient is written, clipping reads it twice and writes it, and
# Adam reads four arrays and writes three.
OPTIMISER_PASSES = 11


@dataclass(frozen=True)
class Machine:
    operations: float  # a second: the best of MKL, OpenBLAS and our own loop, on dense matrices
    bandwidth: float  # bytes a second, read plus written

    @classmethod
    def measure(cls) -> "Machine":
        left, right = torch.randn(2048, 512), torch.randn(1, 512, 512)
        rows = torch.arange(len(left))
        dense = KernelMap(rows, rows, np.array([0, len(left)]), len(left), len(left))
        products = (
            lambda: left @ right[0],
            lambda: left.numpy() @ right[0].numpy(),
            lambda: cpu_products.apply_kernel(left, right, dense),
        )
        fastest = min(in_turns(product, seconds=0.4)[0].seconds.min() for product in products)
        large = torch.ones(1 << 26)
        (scaling,) = in_turns(lambda: large.mul_(1.0), seconds=0.4)
        return cls(2 * left.numel() * 512 / fastest, 2 * large.nbytes / scaling.seconds.min())

    def floors(self, network: EventNetwork, voxels: TorchTensor) -> dict[str, float]:
        """Seconds. Each convolution is bound by its useful operations or by its used weights."""
        with (
            mock.patch.object(engine, "convolve", wraps=engine.convolve) as spy,
            torch.no_grad(),
        ):
            network.eval().forward_voxels(voxels)
        forward = 0.0
        for _, kernel, pairs in (call.args for call in spy.call_args_list):
            operations = 2 * len(pairs.inputs) * kernel[0].numel()
            weights = np.count_nonzero(np.diff(pairs.starts)) * kernel[0].nbytes
            forward += max(operations / self.operations, weights / self.bandwidth)
        parameters = sum(weight.nbytes for weight in network.parameters())
        optimiser = OPTIMISER_PASSES * parameters / self.bandwidth
        return {"inference": forward, "step": 3 * forward + optimiser}
