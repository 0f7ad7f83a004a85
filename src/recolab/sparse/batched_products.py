"""The products of `plain_products` for a GPU: one batched multiplication for all offsets.

Each offset's pairs are cut into tiles of equal length, the last one padded. The launches do not
depend on the number of offsets, and the host waits for nothing.
"""

import torch

from recolab.sparse.sites import KernelMap


def apply_kernel(features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    offsets, inputs, outputs = pairs.tiles
    products = _with_zero_row(features)[inputs] @ kernel[offsets]
    result = _sums(
        (pairs.output_count + 1, kernel.shape[2]), outputs.ravel(), products.flatten(0, 1)
    )
    return result[:-1]


def kernel_gradient(
    features: torch.Tensor, gradient: torch.Tensor, pairs: KernelMap
) -> torch.Tensor:
    offsets, inputs, outputs = pairs.tiles
    products = _with_zero_row(features)[inputs].mT @ _with_zero_row(gradient)[outputs]
    return _sums((len(pairs.starts) - 1, *products.shape[1:]), offsets, products)


def _with_zero_row(matrix: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(matrix, (0, 0, 0, 1))


def _sums(shape: tuple[int, ...], rows: torch.Tensor, terms: torch.Tensor) -> torch.Tensor:
    """Half precision would lose the small terms, so they are added in float32 at least."""
    wide = terms.to(torch.promote_types(terms.dtype, torch.float32))
    return wide.new_zeros(shape).index_add_(0, rows, wide).to(terms.dtype)
