"""Pooling over a kernel map, and sums over sites in general."""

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


def winners_by_scanning(features: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    """Find the same rows as `winners_by_scattering`, in one compiled pass on the CPU."""
    return _scanned(features, pairs, name_winners=True)[1]


def _scanned(features: torch.Tensor, pairs: KernelMap, name_winners: bool) -> list[torch.Tensor]:
    """Return the maxima and, if `name_winners`, the input rows that have them."""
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
    """Fill `best` with the maxima and, unless it has no rows, `winners` with their input rows."""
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
