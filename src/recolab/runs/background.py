"""Working ahead in a second process, while the caller uses the results.

A second thread would gain little: both would run many short operations, and wait for Python's
global lock between them.
"""

import gc
import io
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, NoReturn, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_PROCESS = 0.1  # seconds of work, which repay the fork
PATIENCE = 30.0  # seconds to wait for a result, beyond ten times what the first one took
PIPE_BYTES = 1 << 20  # the most that Linux allows without privileges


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
    if sys.platform == "linux" and seconds * (len(items) - 1) > WORTH_A_PROCESS:
        with closing(_from_a_fork(work, items[1:], PATIENCE + 10 * seconds)) as results:
            for result in results:
                done += 1
                if done == len(items):  # the caller may never ask again
                    results.close()
                yield result
    yield from map(work, items[done:])


def _from_a_fork(work: Callable[[Any], Any], items: Sequence[Any], patience: float) -> Any:
    """Yield the fork's results until it has no more to give, for whatever reason."""
    import fcntl

    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        try:
            with suppress(OSError):
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            if (child := os.fork()) == 0:
                _serve(work, items, reading, writing)
        except OSError:  # no memory, or too many processes
            return
        finally:
            os.close(writing)
        try:
            with suppress(EOFError):
                while True:
                    size = int.from_bytes(_read(pipe, 8, patience), "little")
                    yield pickle.loads(_read(pipe, size, patience))
        finally:
            with suppress(ChildProcessError):  # as in a later fork, which inherits this generator
                if os.waitpid(child, os.WNOHANG) == (0, 0):
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _read(pipe: io.FileIO, size: int, patience: float) -> memoryview:
    """Read exactly `size` bytes, or raise `EOFError` if the pipe ends or stays silent."""
    content, waiting = memoryview(bytearray(size)), select.poll()
    waiting.register(pipe, select.POLLIN)
    filled = 0
    while filled < size:
        if not (waiting.poll(1000 * patience) and (count := pipe.readinto(content[filled:]))):
            raise EOFError
        filled += count
    return content


def _serve(
    work: Callable[[Any], Any], items: Sequence[Any], reading: int, writing: int
) -> NoReturn:
    """Be the fork: write each result after its size, and end without the parent's tidying."""
    try:
        gc.freeze()  # the parent's garbage is not this process's to finalise
        os.close(reading)  # so that writing fails once the parent is gone
        torch.set_num_threads(1)
        with os.fdopen(writing, "wb") as pipe:
            for item in items:
                _Pickler(content := io.BytesIO(), protocol=5).dump(work(item))
                pipe.write(content.tell().to_bytes(8, "little"))
                pipe.write(content.getbuffer())
                pipe.flush()
    finally:
        os._exit(0)


class _Pickler(pickle.Pickler):
    """Sends tensors as NumPy arrays, which is many times faster."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is torch.Tensor:
            return torch.from_numpy, (value.numpy(),)
        return NotImplemented
