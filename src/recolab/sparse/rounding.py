"""Convolutions in 8 bits, for inference.

Weights are rounded by output channel, to -127..127. Features are rounded site by site, between
their lowest and highest value, to 0..127: an event's result then does not depend on the rest of its
batch, and the CPU's byte instructions cannot overflow.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

LEVELS = 127  # the highest whole number that a weight or a feature is rounded to
FEWEST_CHANNELS = 32  # the input layers have fewer: they are cheap, and rounding would harm most


@dataclass(frozen=True, eq=False)
class RoundedKernel:
    """A convolution's weights in 8 bits: the float weights are about `whole * scales`.

    Attributes:
        whole: (offsets, in, out) int8.
        scales: (out,) the step of each output channel.
        totals: (offsets, out) the sums of `whole` over the input channels.
        layouts: A cache in which an engine keeps the weights once it has rearranged them for its
            loops.
    """

    whole: np.ndarray
    scales: np.ndarray
    totals: np.ndarray
    layouts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, kernel: torch.Tensor) -> "RoundedKernel | None":
        """Round a `Convolution.kernel`, or return None if its shape would gain nothing.

        The number of input channels must be at least 32 and a multiple of 4, and the number of
        output channels a multiple of 16.
        """
        weights = kernel.numpy(force=True).reshape(-1, *kernel.shape[-2:])
        _, depth, width = weights.shape
        if depth < FEWEST_CHANNELS or depth % 4 or width % 16:
            return None
        scales = (abs(weights).max(axis=(0, 1)) / LEVELS).clip(np.finfo(np.float32).tiny)
        whole = np.rint(weights / scales).astype(np.int8)
        return cls(whole, scales, whole.sum(axis=1, dtype=np.float32))
