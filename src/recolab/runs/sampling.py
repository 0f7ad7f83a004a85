"""The order of training examples, which depends on the seed and the epoch alone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import Sampler


class EpochSampler(Sampler[int]):
    """One epoch is as long as `labels`. Lightning calls `set_epoch` before each.

    Balanced, it draws with replacement so that every label is equally likely. Otherwise it
    shuffles.
    """

    def __init__(self, labels: ArrayLike, seed: int, balanced: bool) -> None:
        _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self.chances = 1 / (counts[classes] * len(counts))
        self.seed = seed
        self.balanced = balanced
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.chances)

    def __iter__(self) -> Iterator[int]:
        rng = np.random.default_rng([self.seed, self.epoch])
        if self.balanced:
            return iter(rng.choice(len(self), len(self), p=self.chances).tolist())
        return iter(rng.permutation(len(self)).tolist())
