"""PyTorch's threads. A batch for each thread is faster than all threads on each small operation."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep PyTorch to the caller's thread within this block, for work that is too small to share.

    Waking a thread takes as long as an operation on some 100,000 numbers.
    """
    threads = torch.get_num_threads()
    if threads == 1:
        yield
        return
    try:
        torch.set_num_threads(1)
        yield
    finally:
        torch.set_num_threads(threads)


def on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, computed in parallel in inference mode.

    The pool has `torch.get_num_threads()` threads, in each of which PyTorch uses one core. The
    caller's thread draws the next items meanwhile, at most two for each thread. With one thread,
    one item or CPU autocast, all the work runs in the caller's thread.
    """
    threads, autocasts = torch.get_num_threads(), torch.is_autocast_enabled("cpu")
    alone = torch.inference_mode()(work)
    if threads == 1 or autocasts:  # which holds only in its own thread
        yield from map(alone, items)
        return
    items = iter(items)
    first = list(itertools.islice(items, 2))
    if len(first) < 2:
        yield from map(alone, first)
        return
    pool = ThreadPoolExecutor(threads, initializer=_use_one_thread)
    try:
        futures = (pool.submit(alone, item) for item in itertools.chain(first, items))
        waiting = deque(itertools.islice(futures, 2 * threads - 1))
        while waiting:
            waiting.extend(itertools.islice(futures, 1))
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # which later threads start with


def _use_one_thread() -> None:
    torch.get_num_threads()  # a thread's first call would undo the next line
    torch.set_num_threads(1)
