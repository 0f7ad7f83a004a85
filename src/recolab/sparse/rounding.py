"""Convolutions in 8 bits, for inference.

Weights are rounded by output channel, to -127..127. Features are rounded site by site, between
their lowest and highest value, to 0..127: no event then depends on its batch, and no processor's
byte products saturate.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

LEVELS = 127
FEWEST_CHANNELS = 32  # the input layers have fewer: they are cheap, and rounding would harm most


@dataclass(frozen=True, eq=False)
class RoundedKernel:
    whole: np.ndarray  # (offsets, in, out) int8
    scales: np.ndarray  # (out,)
    totals: np.ndarray  # (offsets, out): of `whole`, over the input channels
    layouts: dict[str, Any] = field(default_factory=dict)  # what an engine has made of it

    @classmethod
    def of(cls, kernel: torch.Tensor) -> "RoundedKernel | None":
        """None for a shape that would gain nothing."""
        weights = kernel.numpy(force=True).reshape(-1, *kernel.shape[-2:])
        _, depth, width = weights.shape
        if depth < FEWEST_CHANNELS or depth % 4 or width % 16:
            return None
        scales = (abs(weights).max(axis=(0, 1)) / LEVELS).clip(np.finfo(np.float32).tiny)
        whole = np.rint(weights / scales).astype(np.int8)
        return cls(whole, scales, whole.sum(axis=1, dtype=np.float32))
