"""Keeping subnormal numbers, which Intel's processors multiply very slowly, out of a training.

Three things shrink by a constant factor in each step, until they pass the least normal float32,
about 1e-38: a weight that only weight decay moves, such as that of a kernel offset which no event
reaches; the optimiser's averages for a weight with no gradient; and the running statistics of a
channel that is always zero. They are set to zero long before that.
"""

from collections.abc import Iterable

import torch

STEPS_BETWEEN = 32  # in which a running average with a factor of 0.5 falls by 2e-10
NEGLIGIBLE_WEIGHT = 1e-12  # Adam squares it, so it must vanish far above 1e-19
NEGLIGIBLE_AVERAGE = NEGLIGIBLE_WEIGHT**2


@torch.no_grad()
def zero_negligible(model: torch.nn.Module, optimizers: Iterable[torch.optim.Optimizer]) -> None:
    """Set the tiniest of the weights, their optimisers' averages and the buffers to zero, in place.

    Call this every `STEPS_BETWEEN` steps. A weight that is set to zero loses its averages too,
    since its momentum would move it again.
    """
    for optimizer in optimizers:
        for weight, state in optimizer.state.items():
            is_left = weight.abs().gt_(NEGLIGIBLE_WEIGHT)  # 1 or 0
            for average in state.values():
                if torch.is_tensor(average) and average.shape == weight.shape and weight.ndim:
                    _zero_below(average.mul_(is_left), NEGLIGIBLE_AVERAGE)
        for group in optimizer.param_groups:
            for weight in group["params"]:
                if weight.requires_grad:
                    _zero_below(weight, NEGLIGIBLE_WEIGHT)
    for buffer in model.buffers():
        _zero_below(buffer, NEGLIGIBLE_AVERAGE)


def _zero_below(values: torch.Tensor, limit: float) -> None:
    if values.is_floating_point() and not values.is_sparse:
        torch.hardshrink(values, limit, out=values)
