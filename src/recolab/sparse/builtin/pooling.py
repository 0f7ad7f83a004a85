"""Pooling over a kernel map, and sums over sites in general."""

import numpy as np
import torch

from recolab.compiling import cached_njit, compiled
from recolab.sparse.builtin.sites import KernelMap
from recolab.sparse.tensor import Reduction


def pool(features: torch.Tensor, pairs: KernelMap, reduction: Reduction) -> torch.Tensor:
    """An output row that no input reaches is zero."""
    wide = widened(features)  # before gathering, whose gradient is a sum too
    if reduction == "max" and features.is_cpu and not features.requires_grad:
        return _scanned(wide, pairs, name_winners=False)[0].to(features.dtype)
    if reduction == "max" and len(pairs.inputs):
        find_winners = winners_by_scanning if features.is_cpu else winners_by_scattering
        winners = find_winners(wide.detach(), pairs)
        largest = wide.gather(0, winners.clamp(min=0)).masked_fill(winners[:, :1] < 0, 0)
        return largest.to(features.dtype)
    totals = sum_rows(wide.index_select(0, pairs.inputs), pairs.outputs, pairs.output_count)
    if reduction != "sum":
        totals = totals / pairs.outputs.bincount(minlength=len(totals)).clamp(min=1)[:, None]
    elif torch.is_autocast_enabled(features.device.type):
        return totals  # as torch.sum does, since a sum over an event can overflow float16
    return totals.to(features.dtype)


def widened(values: torch.Tensor) -> torch.Tensor:
    """In float32 at least. In half precision a running sum loses its small terms."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def sum_rows(terms: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    """result[rows[i]] += terms[i], with `count` rows. The result is `widened`."""
    wide = widened(terms)
    return wide.new_zeros(count, *wide.shape[1:]).index_add_(0, rows, wide)


def winners_by_scattering(features: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    """(outputs, channels): the input row with the largest value, or -1 where there is none.

    Of equal values the earliest pair wins and takes the whole gradient, as in MinkowskiEngine.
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


def winners_by_scanning(features: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    """The same rows, in one pass on the CPU."""
    return _scanned(features, pairs, name_winners=True)[1]


def _scanned(features: torch.Tensor, pairs: KernelMap, name_winners: bool) -> list[torch.Tensor]:
    best = np.zeros((pairs.output_count, features.shape[1]), features.numpy().dtype)
    winners = np.full((len(best) * name_winners, best.shape[1]), -1)
    given = features.contiguous().numpy(), pairs.inputs.numpy(), pairs.outputs.numpy()
    _scan(*given, best, winners, np.zeros(len(best), bool))
    return [torch.from_numpy(best), torch.from_numpy(winners)]


@compiled
def _scan(
    features: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    best: np.ndarray,
    winners: np.ndarray,
    is_reached: np.ndarray,
) -> None:
    """`winners` may have no rows."""
    for pair, row in enumerate(inputs):
        output = outputs[pair]
        values, leading, first = features[row], best[output], not is_reached[output]
        is_reached[output] = True
        if len(winners):
            rows = winners[output]
            for channel in range(len(values)):
                wins = _wins(values[channel], leading[channel], first)
                rows[channel] = row if wins else rows[channel]
        for channel in range(len(values)):
            wins = _wins(values[channel], leading[channel], first)
            leading[channel] = values[channel] if wins else leading[channel]


@cached_njit(inline="always")
def _wins(value: float, leading: float, first: bool) -> bool:
    return first | (value > leading) | (value != value)  # NaN must not be hidden
