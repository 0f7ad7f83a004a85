"""Convolution over a kernel map, and its gradients."""

from types import ModuleType
from typing import Any

import torch

from recolab.sparse import batched_products, cpu_products, plain_products
from recolab.sparse.sites import KernelMap


def convolve(features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    device = features.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else kernel.dtype
    if features.shape[1] != kernel.shape[1]:  # the CPU's loops check no bounds
        raise ValueError(f"A kernel for {kernel.shape[1]} channels got {features.shape[1]}.")
    features, kernel = features.to(dtype), kernel.to(dtype)
    if not torch.is_grad_enabled():
        return products_for(features, kernel.shape[2]).apply_kernel(features, kernel, pairs)
    return _Convolution.apply(features, kernel, pairs)


def products_for(matrix: torch.Tensor, width: int) -> ModuleType:
    """The fastest way to multiply `matrix` into a result with `width` columns."""
    if cpu_products.handles(matrix, width):
        return cpu_products
    return plain_products if matrix.is_cpu else batched_products


class _Convolution(torch.autograd.Function):
    """Autograd would keep every gathered copy, and make a whole kernel's gradient per offset."""

    @staticmethod
    def forward(
        ctx: Any, features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap
    ) -> torch.Tensor:
        ctx.save_for_backward(features, kernel)
        ctx.pairs = pairs
        return products_for(features, kernel.shape[2]).apply_kernel(features, kernel, pairs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(
        ctx: Any, gradient: torch.Tensor
    ) -> tuple[torch.Tensor | None, torch.Tensor | None, None]:
        features, kernel = ctx.saved_tensors
        to_features = to_kernel = None
        if ctx.needs_input_grad[0]:
            products = products_for(gradient, kernel.shape[1])
            to_features = products.apply_kernel(gradient, kernel.mT, ctx.pairs.reversed)
        if ctx.needs_input_grad[1]:
            products = products_for(features, kernel.shape[2])
            to_kernel = products.kernel_gradient(features, gradient, ctx.pairs)
        return to_features, to_kernel, None
