"""Convolution over a kernel map: gather, multiply and scatter, for the offsets that have pairs."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch

from recolab.sparse.sites import KernelMap


def convolve(features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    device = features.device.type
    if torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        features, kernel = features.to(dtype), kernel.to(dtype)
    return _Convolution.apply(features, kernel, pairs)


class _Convolution(torch.autograd.Function):
    """Autograd would keep every gathered copy, and make a whole kernel's gradient per offset."""

    @staticmethod
    def forward(
        ctx: Any, features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap
    ) -> torch.Tensor:
        ctx.save_for_backward(features, kernel)
        ctx.pairs = pairs
        result = features.new_zeros(pairs.output_count, kernel.shape[2])
        for offset, inputs, outputs in _used_offsets(pairs):
            _add_product(result, outputs, _rows(features, inputs), kernel[offset])
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(
        ctx: Any, gradient: torch.Tensor
    ) -> tuple[torch.Tensor | None, torch.Tensor | None, None]:
        features, kernel = ctx.saved_tensors
        to_features = torch.zeros_like(features) if ctx.needs_input_grad[0] else None
        to_kernel = torch.zeros_like(kernel) if ctx.needs_input_grad[1] else None
        for offset, inputs, outputs in _used_offsets(ctx.pairs):
            incoming = _rows(gradient, outputs)
            if to_features is not None:
                _add_product(to_features, inputs, incoming, kernel[offset].T)
            if to_kernel is not None:
                torch.mm(_rows(features, inputs).T, incoming, out=to_kernel[offset])
        return to_features, to_kernel, None


def _used_offsets(pairs: KernelMap) -> Iterator[tuple[int, torch.Tensor, torch.Tensor]]:
    for offset, (start, stop) in enumerate(itertools.pairwise(pairs.starts.tolist())):
        if stop > start:
            yield offset, pairs.inputs[start:stop], pairs.outputs[start:stop]


def _rows(matrix: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    # Rows ascend without repeats, so as many rows as the matrix has are all of them, in order.
    return matrix if len(rows) == len(matrix) else matrix.index_select(0, rows)


def _add_product(
    target: torch.Tensor, rows: torch.Tensor, left: torch.Tensor, right: torch.Tensor
) -> None:
    if len(rows) == len(target):
        target.addmm_(left, right)
    else:
        target.index_add_(0, rows, left @ right)
