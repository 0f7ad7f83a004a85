"""Batches in an order that depends on the seed and the epoch alone, so that a run can go on."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler, Sampler

from recolab.runs.background import computed_ahead
from recolab.settings import check_number

MakeSampler = Callable[[np.ndarray], Sampler[int]]  # called with one label an example


class EpochSampler(DistributedSampler[int]):
    """The order of the training examples in each epoch, which depends on seed and epoch alone.

    Lightning calls `set_epoch` before each epoch. Several processes draw the same order, and take
    turns in it. The base class tells Lightning not to share the order out a second time.

    Args:
        labels: (examples,), each example's class.
        seed: With the epoch, it seeds the order.
        balanced: True draws with replacement, so that every class is equally likely. False
            shuffles.
        shortest_epoch: An epoch has as many draws as there are examples, but at least this many.
            That gives a small set enough steps to learn from.
    """

    def __init__(
        self, labels: ArrayLike, seed: int = 0, balanced: bool = True, shortest_epoch: int = 0
    ) -> None:
        check_number("sampler.shortest_epoch", shortest_epoch, 0, 10**9)
        _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self.chances = 1 / (counts[classes] * len(counts))
        self.draws = max(len(classes), int(shortest_epoch))
        self.seed = seed
        self.balanced = balanced
        self.epoch = 0

    def __len__(self) -> int:
        return -(-self.draws // _place()[1])

    def __iter__(self) -> Iterator[int]:
        rng = np.random.default_rng([self.seed, self.epoch])
        count, (rank, processes) = len(self.chances), _place()
        if self.balanced:
            order = rng.choice(count, self.draws, p=self.chances)
        else:
            order = np.concatenate([rng.permutation(count) for _ in range(0, self.draws, count)])
        # Every process must take equally many steps, so the last turns start the order again.
        return iter(np.resize(order, len(self) * processes)[rank::processes].tolist())


def batches(
    count: int,
    batch_size: int,
    collate: Callable[[list[int]], Any],
    sampler: Sampler[int] | None = None,
) -> DataLoader[Any]:
    """Make a `DataLoader` over the rows 0 to `count` - 1, which can resume within an epoch.

    It keeps a last batch that is smaller. A `Task` that `prepares_ahead` has it make the next
    batches in a second process.

    Args:
        count: The number of examples.
        batch_size: The number of examples in a batch.
        collate: Makes a batch from the list of its row numbers.
        sampler: The order of the rows. None takes them in ascending order.
    """
    rows: Any = range(count)
    return _ResumableLoader(rows, batch_size, sampler=sampler, collate_fn=collate)


class _ResumableLoader(DataLoader[Any]):
    """Lightning keeps its state in a checkpoint, and restores that only within an epoch."""

    _given = 0
    _skipped = 0
    _preparation: tuple[Callable[[Any], Any], Sequence[int], bool] | None = None

    def prepare_with(self, prepare: Callable[[Any], Any], seed: Sequence[int], ahead: bool) -> None:
        """Pass each batch through `prepare` from now on, and if `ahead` in a second process.

        While a batch is collated and prepared, PyTorch's generator is seeded from `seed` and the
        batch's place in the epoch. So neither the process nor a resumption changes the batch.
        """
        self._preparation = prepare, seed, ahead

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        assert self.batch_sampler is not None
        self._given, self._skipped = self._skipped, 0
        remaining = list(enumerate(self.batch_sampler))[self._given :]
        is_ahead = self._preparation is not None and self._preparation[2]
        for batch in (computed_ahead if is_ahead else map)(self._batch, remaining):
            self._given += 1
            yield batch

    def _batch(self, place_and_rows: tuple[int, Any]) -> Any:
        place, rows = place_and_rows
        if self._preparation is None:
            return self.collate_fn(rows)
        prepare, seed, _ = self._preparation
        entropy = np.random.SeedSequence(seed, spawn_key=[place]).generate_state(1)[0]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(entropy))
            return prepare(self.collate_fn(rows))

    def state_dict(self) -> dict[str, int]:
        return {"batches": self._given}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._skipped = state["batches"] % len(self)


def _place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
