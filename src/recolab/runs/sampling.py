"""The order of training examples, which depends on the seed and the epoch alone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from torch import distributed
from torch.utils.data import Sampler


class EpochSampler(Sampler[int]):
    """One epoch is as long as `labels`. Lightning calls `set_epoch` before each.

    Balanced, it draws with replacement so that every label is equally likely. Otherwise it
    shuffles. Several processes draw the same order, and take turns in it.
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
        return -(-len(self.chances) // _place()[1])

    def __iter__(self) -> Iterator[int]:
        rng = np.random.default_rng([self.seed, self.epoch])
        count, (rank, processes) = len(self.chances), _place()
        order = (
            rng.choice(count, count, p=self.chances) if self.balanced else rng.permutation(count)
        )
        # Every process must take equally many steps, so the last turns start the order again.
        return iter(np.resize(order, len(self) * processes)[rank::processes].tolist())


def _place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
