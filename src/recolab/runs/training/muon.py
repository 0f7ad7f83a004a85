"""Muon (Jordan et al., 2024), for matrices and for the kernels of sparse convolutions.

PyTorch's own takes matrices alone, and would need a second optimiser for all other weights.
"""

from collections import defaultdict
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from typing_extensions import override

MOMENTUM = 0.9
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
ADAMS_SIZE = 0.2  # the root mean square of its steps, over the learning rate


class Muon(torch.optim.AdamW):
    """The Muon optimiser for weights of two or more dimensions, with AdamW for all others.

    A matrix steps along its Nesterov momentum, after that is orthogonalised and scaled to the size
    of a typical Adam step. The arguments are AdamW's; only `lr` and `weight_decay` act on matrices,
    whose momentum is fixed at 0.9.
    """

    @override
    def step(self, closure: Any = None) -> Any:
        """Update all weights. The gradients of the matrices are None afterwards."""
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                matrices = [p for p in group["params"] if p.ndim > 1 and p.grad is not None]
                if matrices:
                    self._step_matrices(matrices, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _step_matrices(self, weights: list[Any], rate: float, decay: float) -> None:
        gradients = [weight.grad for weight in weights]
        for weight in weights:
            if not self.state[weight]:  # AdamW loads no state without a step
                self.state[weight] = {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, MOMENTUM)  # Nesterov's look ahead
        by_width = defaultdict(list)  # one batch for each, since a GPU waits for launches
        for weight in weights:
            matrix = weight.grad.flatten(0, -2)
            tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
            by_width[tall.shape[1]].append(tall)
        for talls in by_width.values():
            steps = _orthogonalised(pad_sequence(talls, batch_first=True))
            for tall, step in zip(talls, steps, strict=True):
                torch.mul(step[: len(tall)], ADAMS_SIZE * len(tall) ** 0.5, out=tall)
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, gradients, alpha=-rate)
        for weight in weights:
            weight.grad = None  # so that AdamW passes it over


def _orthogonalised(talls: torch.Tensor) -> torch.Tensor:
    a, b, c = NEWTON_SCHULZ
    talls = talls / (talls.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = talls.mT @ talls
        talls = talls.baddbmm(talls, gram.baddbmm(gram, gram, beta=b, alpha=c), beta=a)
    return talls
