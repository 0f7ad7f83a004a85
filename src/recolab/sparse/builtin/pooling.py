"""Pooling over a kernel map, and sums over sites in general."""

from typing import Any

import numpy as np
import torch

from recolab.compiling import cached_njit, compiled
from recolab.sparse.builtin.sites import KernelMap
from recolab.sparse.tensor import Reduction


def pool(features: torch.Tensor, pairs: KernelMap, reduction: Reduction) -> torch.Tensor:
    """Reduce, for each output row, the features of the input rows that are paired with it.

    Args:
        features: (inputs, channels).
        pairs: Which inputs each output has.
        reduction: "max", "mean" or "sum", channel by channel.

    Returns:
        (outputs, channels), with zeros in a row that has no input.
    """
    wide = widened(features)  # before gathering, whose gradient is a sum too
    if reduction == "max" and features.is_cpu:
        is_for_gradient = features.requires_grad and torch.is_grad_enabled()
        largest = _Largest.apply(wide, pairs) if is_for_gradient else _scanned(wide, pairs)[0]
        return largest.to(features.dtype)
    if reduction == "max" and len(pairs.inputs):
        winners = winners_by_scattering(wide.detach(), pairs)
        largest = wide.gather(0, winners.clamp(min=0)).masked_fill(winners[:, :1] < 0, 0)
        return largest.to(features.dtype)
    if features.is_cpu:
        totals = _Totals.apply(wide, pairs)
    else:
        totals = sum_rows(wide.index_select(0, pairs.inputs), pairs.outputs, pairs.output_count)
    if reduction != "sum":
        totals = totals / pairs.outputs.bincount(minlength=len(totals)).clamp(min=1)[:, None]
    elif torch.is_autocast_enabled(features.device.type):
        return totals  # as torch.sum does, since a sum over an event can overflow float16
    return totals.to(features.dtype)


def widened(values: torch.Tensor) -> torch.Tensor:
    """Convert half precision to float32, in which a running sum keeps its small terms.

    Float32 and float64 stay as they are.
    """
    return values.to(torch.promote_types(values.dtype, torch.float32))


def sum_rows(terms: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    """Add each `terms[i]` to row `rows[i]` of a result with `count` rows, in float32 or wider."""
    wide = widened(terms)
    return wide.new_zeros(count, *wide.shape[1:]).index_add_(0, rows, wide)


def winners_by_scattering(features: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    """Find which input row gives each value of a max pooling, with PyTorch on any device.

    Of equal values the earliest pair wins and takes the whole gradient, as in MinkowskiEngine.

    Returns:
        (outputs, channels) row numbers in `features`; -1 for an output with no input.
    """
    values = features[pairs.inputs]
    outputs = pairs.outputs[:, None].expand_as(values)
    shape = (pairs.output_count, features.shape[1])
    best = values.new_zeros(shape).scatter_reduce_(0, outputs, values, "amax", include_self=False)
    none = len(values)
    order = torch.arange(none, device=values.device)[:, None]
    contenders = torch.where((values == best[pairs.outputs]) | values.isnan(), order, none)
    earliest = contenders.new_full(shape, none).scatter_reduce_(0, outputs, contenders, "amin")
    return torch.cat([pairs.inputs, pairs.inputs.new_full((1,), -1)])[earliest]


class _Totals(torch.autograd.Function):
    """Sum pooling on the CPU. Its gradient is the same sum along the reversed pairs."""

    @staticmethod
    def forward(ctx: Any, features: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
        ctx.pairs, terms = pairs, features.detach().contiguous().numpy()
        totals = np.zeros((pairs.output_count, terms.shape[1]), terms.dtype)
        _add_rows(terms, pairs.inputs.numpy(), pairs.outputs.numpy(), totals)
        return torch.from_numpy(totals)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Totals.apply(gradient, ctx.pairs.reversed), None


class _Largest(torch.autograd.Function):
    """Max pooling on the CPU, with the winners that `winners_by_scattering` would find."""

    @staticmethod
    def forward(ctx: Any, features: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
        ctx.input_count = len(features)
        largest, ctx.winners = _scanned(features, pairs, name_winners=True)
        return largest

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        given = gradient.contiguous().numpy()
        spread = np.zeros((ctx.input_count + 1, given.shape[1]), given.dtype)  # the last for -1
        _add_to_winners(given, ctx.winners, spread)
        return torch.from_numpy(spread[:-1]), None


def _scanned(
    features: torch.Tensor, pairs: KernelMap, name_winners: bool = False
) -> tuple[torch.Tensor, np.ndarray]:
    """Return the maxima and, if `name_winners`, the input rows that have them, or -1."""
    values = features.detach().contiguous().numpy()
    best = np.zeros((pairs.output_count, values.shape[1]), values.dtype)
    winners = np.full((len(best) * name_winners, best.shape[1]), -1, np.int32)
    is_reached = np.zeros(len(best), bool)
    _scan(values, pairs.inputs.numpy(), pairs.outputs.numpy(), best, winners, is_reached)
    return torch.from_numpy(best), winners


# These loops index whole matrices: a view of each row would cost as much as its arithmetic.


@compiled
def _add_rows(
    terms: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, totals: np.ndarray
) -> None:
    for pair in range(len(inputs)):
        row, output = np.uint64(inputs[pair]), np.uint64(outputs[pair])
        for channel in range(terms.shape[1]):
            totals[output, channel] += terms[row, channel]


@compiled
def _add_to_winners(gradient: np.ndarray, winners: np.ndarray, spread: np.ndarray) -> None:
    for output in range(len(gradient)):
        for channel in range(gradient.shape[1]):
            spread[winners[output, channel], channel] += gradient[output, channel]


@compiled
def _scan(
    features: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    best: np.ndarray,
    winners: np.ndarray,
    is_reached: np.ndarray,
) -> None:
    """Fill `best` with the maxima and, unless it has no rows, `winners` with their input rows."""
    for pair in range(len(inputs)):
        row, output = np.uint64(inputs[pair]), np.uint64(outputs[pair])
        first, is_reached[output] = not is_reached[output], True
        if len(winners):
            for channel in range(features.shape[1]):
                wins = _wins(features[row, channel], best[output, channel], first)
                winners[output, channel] = np.int32(row) if wins else winners[output, channel]
        for channel in range(features.shape[1]):
            value, leading = features[row, channel], best[output, channel]
            best[output, channel] = value if _wins(value, leading, first) else leading


@cached_njit(inline="always")
def _wins(value: float, leading: float, first: bool) -> bool:
    return first | (value > leading) | (value != value)  # NaN must not be hidden
