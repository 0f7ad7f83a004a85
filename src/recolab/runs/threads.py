"""Inference on all cores. A batch for each thread is faster than all threads on each small step."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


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
