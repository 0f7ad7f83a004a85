"""Convolution over a kernel map, and its gradients."""

import itertools
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Protocol

import torch

from recolab.sparse.builtin import cpu_products
from recolab.sparse.builtin.deferred import take_deferral
from recolab.sparse.builtin.pooling import widened
from recolab.sparse.builtin.sites import KernelMap, Neighbours

Pairs = KernelMap | Neighbours
MOST_FOR_TRITON = 7e9, 2e11  # multiplications in float32, and in half precision


class Products(Protocol):
    """The two matrix products of a convolution, as each of the fast modules provides them.

    `pairs` is a `KernelMap` or, for `gpu_products`, `Neighbours`.
    """

    def apply_kernel(
        self, features: torch.Tensor, kernel: torch.Tensor, pairs: Any
    ) -> torch.Tensor:
        """Compute `result[output] += features[input] @ kernel[offset]` over all pairs.

        `features` is (inputs, in), `kernel` is (offsets, in, out), and the result (outputs, out).
        """

    def kernel_gradient(
        self, features: torch.Tensor, gradient: torch.Tensor, pairs: Any
    ) -> torch.Tensor:
        """Compute `result[offset] += outer(features[input], gradient[output])` over all pairs.

        `features` is (inputs, in), `gradient` is (outputs, out), and the result (offsets, in, out).
        """


def convolve(features: torch.Tensor, kernel: torch.Tensor, pairs: Pairs) -> torch.Tensor:
    """Convolve features over a kernel map, with gradients, in autocast's precision if it is on.

    Args:
        features: (inputs, in).
        kernel: (offsets, in, out).
        pairs: Which input row each offset connects to which output row.

    Returns:
        (outputs, out).

    Raises:
        ValueError: If the features and the kernel differ in their input channels.
    """
    device = features.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else kernel.dtype
    if features.shape[1] != kernel.shape[1]:  # the compiled loops check no bounds
        raise ValueError(f"A kernel for {kernel.shape[1]} channels got {features.shape[1]}.")
    features, kernel = features.to(dtype), kernel.to(dtype)
    if not torch.is_grad_enabled():
        return products_for(features, kernel.shape[2], pairs).apply_kernel(features, kernel, pairs)
    if deferral := take_deferral(kernel):
        return _Convolution.apply(features, kernel.detach(), pairs, *deferral)
    return _Convolution.apply(features, kernel, pairs, None, None)


def suits_triton(kernel: torch.Tensor, sites: int) -> bool:
    """Return whether to apply `kernel` with `gpu_products`, given the number of output `sites`.

    That needs a CUDA kernel that is not float64, Triton, and an Ampere or later GPU. Those products
    also multiply the zeros of absent neighbours, so they are slower for very large work.
    """
    if not kernel.is_cuda or kernel.dtype == torch.float64:
        return False
    is_half = torch.is_autocast_enabled("cuda") or kernel.element_size() == 2
    return sites * kernel.numel() <= MOST_FOR_TRITON[is_half] and _has_triton(kernel.device)


@cache
def _has_triton(device: torch.device) -> bool:
    """Tell whether Triton is installed, and the GPU is an Ampere or a later one."""
    return find_spec("triton") is not None and torch.cuda.get_device_capability(device) >= (8, 0)


def products_for(matrix: torch.Tensor, width: int, pairs: Pairs) -> Products:
    """Choose the fastest `Products` for the input `matrix` and a result of `width` columns."""
    if isinstance(pairs, Neighbours):
        from recolab.sparse.builtin import gpu_products

        return gpu_products
    return cpu_products if cpu_products.handles(matrix, width) else PlainProducts()


class _Convolution(torch.autograd.Function):
    """Spares autograd from keeping each gathered copy, and a whole gradient for each offset."""

    @staticmethod
    def forward(
        ctx: Any, features: torch.Tensor, kernel: torch.Tensor, pairs: Pairs, token: Any, defer: Any
    ) -> torch.Tensor:
        ctx.save_for_backward(features, kernel)
        ctx.pairs, ctx.defer = pairs, defer
        return products_for(features, kernel.shape[2], pairs).apply_kernel(features, kernel, pairs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        features, kernel = ctx.saved_tensors
        to_features = to_kernel = None
        if ctx.defer or ctx.needs_input_grad[1]:
            products = products_for(features, kernel.shape[2], ctx.pairs)
            work = partial(products.kernel_gradient, features.detach(), gradient, ctx.pairs)
            to_kernel = ctx.defer(work) if ctx.defer else work()
        if ctx.needs_input_grad[0]:
            products = products_for(gradient, kernel.shape[1], ctx.pairs)
            to_features = products.apply_kernel(gradient, kernel.mT, ctx.pairs.reversed)
        return to_features, to_kernel, None, None, None


class PlainProducts:
    """The `Products` in plain PyTorch, offset by offset: for any input, and as the reference."""

    def apply_kernel(
        self, features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap
    ) -> torch.Tensor:
        """Compute `Products.apply_kernel` by gathering, multiplying and scattering."""
        result = widened(features.new_zeros(pairs.output_count, kernel.shape[2]))
        for offset, inputs, outputs in _used_offsets(pairs):
            result.index_add_(
                0, outputs, widened(features.index_select(0, inputs) @ kernel[offset])
            )
        return result.to(features.dtype)

    def kernel_gradient(
        self, features: torch.Tensor, gradient: torch.Tensor, pairs: KernelMap
    ) -> torch.Tensor:
        """Compute `Products.kernel_gradient` by gathering and multiplying."""
        result = features.new_zeros(len(pairs.starts) - 1, features.shape[1], gradient.shape[1])
        for offset, inputs, outputs in _used_offsets(pairs):
            result[offset] = features.index_select(0, inputs).T @ gradient.index_select(0, outputs)
        return result


def _used_offsets(pairs: KernelMap) -> Iterator[tuple[int, torch.Tensor, torch.Tensor]]:
    for offset, (start, stop) in enumerate(itertools.pairwise(pairs.starts.tolist())):
        if stop > start:
            yield offset, pairs.inputs[start:stop], pairs.outputs[start:stop]
