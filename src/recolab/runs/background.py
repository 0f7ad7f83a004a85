"""Working ahead in a second process, while the caller uses the results.

A second thread would gain little: both would run many short operations, and wait for Python's
global lock between them.
"""

import gc
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_PROCESS = 0.1  # seconds of work, which repay the fork
PATIENCE = 30.0  # seconds to wait for a result, beyond ten times what the first one took
AHEAD = 3  # results that may wait for the caller, each in a file in memory


def computed_ahead(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, computed by a forked process where that pays.

    The caller's process computes the first result. If the rest is enough work, a fork computes it,
    a few results ahead of their use. Should the fork fail or hang, the caller's process takes over,
    so an error in `work` is raised there as usual. The fork is made only on Linux.

    Args:
        work: Its result must depend on the item alone, and be picklable. It must not use a GPU, and
            what it changes in the fork does not reach the caller.
        items: What to work on.
    """
    if not items:
        return
    start = time.perf_counter()
    first = work(items[0])
    seconds, done = time.perf_counter() - start, 1
    yield first
    if hasattr(os, "memfd_create") and seconds * (len(items) - 1) > WORTH_A_PROCESS:
        with closing(_from_a_fork(work, items[1:], PATIENCE + 10 * seconds)) as results:
            for result in results:
                done += 1
                if done == len(items):  # the caller may never ask again
                    results.close()
                yield result
    yield from map(work, items[done:])


def _from_a_fork(
    work: Callable[[Any], Any], items: Sequence[Any], patience: float
) -> Generator[Any, None, None]:
    """Yield the fork's results until it has no more to give, for whatever reason."""
    # An OSError means that there is no memory or process to spare, or that the fork is gone.
    with suppress(EOFError, OSError), ExitStack() as afterwards:
        files = [
            afterwards.enter_context(os.fdopen(os.memfd_create("recolab"), "r+b", buffering=0))
            for _ in range(AHEAD)
        ]
        ours, theirs = Pipe()
        afterwards.callback(ours.close)
        with theirs:
            if (fork := os.fork()) == 0:
                ours.close()  # so that the fork notices when the caller is gone
                _serve(work, items, files, theirs)
        afterwards.callback(_end, fork)
        for place in range(len(items)):
            if not ours.poll(patience):
                return
            ours.recv_bytes()
            (file := files[place % AHEAD]).seek(0)
            result = pickle.load(file)
            if place + AHEAD < len(items):
                ours.send_bytes(b"read")
            yield result


def _serve(
    work: Callable[[Any], Any], items: Sequence[Any], files: list[Any], caller: Connection
) -> NoReturn:
    """Be the fork: write the results into the files in turn, and end without any tidying."""
    try:
        gc.freeze()  # the caller's garbage is not this process's to finalise
        if torch := sys.modules.get("torch"):  # reading files needs none
            torch.set_num_threads(1)
        for place, item in enumerate(items):
            result = work(item)
            if place >= AHEAD:
                caller.recv_bytes()
            (file := files[place % AHEAD]).seek(0)
            _Pickler(file, protocol=5).dump(result)
            caller.send_bytes(b"written")
    finally:
        os._exit(0)


def _end(fork: int) -> None:
    with suppress(ChildProcessError):  # as in a later fork, which inherits the generator
        if os.waitpid(fork, os.WNOHANG) == (0, 0):
            os.kill(fork, signal.SIGKILL)
            os.waitpid(fork, 0)


class _Pickler(pickle.Pickler):
    """Sends tensors as NumPy arrays, which is many times faster."""

    def reducer_override(self, value: Any) -> Any:
        if (torch := sys.modules.get("torch")) and type(value) is torch.Tensor:
            return torch.from_numpy, (value.numpy(),)
        return NotImplemented
