"""A convolution's products in plain PyTorch: gather, multiply and scatter, offset by offset.

This runs on any device and in any precision, and is the reference for `cpu_products`.
"""

import itertools
from collections.abc import Iterator

import torch

from recolab.sparse.sites import KernelMap


def apply_kernel(features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    """result[output] += features[input] @ kernel[offset], for every pair."""
    result = features.new_zeros(pairs.output_count, kernel.shape[2])
    for offset, inputs, outputs in _used_offsets(pairs):
        result.index_add_(0, outputs, features.index_select(0, inputs) @ kernel[offset])
    return result


def kernel_gradient(
    features: torch.Tensor, gradient: torch.Tensor, pairs: KernelMap
) -> torch.Tensor:
    """result[offset] += outer(features[input], gradient[output]), for every pair."""
    result = features.new_zeros(len(pairs.starts) - 1, features.shape[1], gradient.shape[1])
    for offset, inputs, outputs in _used_offsets(pairs):
        result[offset] = features.index_select(0, inputs).T @ gradient.index_select(0, outputs)
    return result


def _used_offsets(pairs: KernelMap) -> Iterator[tuple[int, torch.Tensor, torch.Tensor]]:
    for offset, (start, stop) in enumerate(itertools.pairwise(pairs.starts.tolist())):
        if stop > start:
            yield offset, pairs.inputs[start:stop], pairs.outputs[start:stop]
