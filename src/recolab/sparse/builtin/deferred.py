"""Kernels' gradients on a second thread, while the backward pass goes on through earlier layers.

Nothing in a backward pass needs a kernel's gradient before the end. So a small network, whose
products are too short to split, can still keep a second core busy with them.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch

Work = Callable[[], torch.Tensor]


class Deferral(NamedTuple):
    """What one convolution needs to hand over its kernel's gradient.

    Attributes:
        token: An input for the convolution, in place of the kernel, so that autograd collects the
            gradients only after the convolution's own backward step.
        defer: Takes the function that computes the gradient, and returns at once.
    """

    token: torch.Tensor
    defer: Callable[[Work], None]


_deferrals: ContextVar[dict[int, Deferral]] = ContextVar("deferrals")


@contextmanager
def deferred_gradients(kernels: Sequence[torch.Tensor]) -> Iterator[None]:
    """Let a second thread compute the gradients of `kernels`, for a forward pass in this block.

    The backward pass may follow after the block. It gives the same gradients, bit for bit, and
    returns only when all are complete. This acts on the built-in engine in float32 on the CPU.
    """
    queue = _Queue()
    token = _Collection.apply(queue, *kernels)
    before = _deferrals.set(
        {
            id(kernel): Deferral(token, queue.for_kernel(place))
            for place, kernel in enumerate(kernels)
            if kernel.requires_grad and kernel.is_cpu and kernel.dtype == torch.float32
        }
    )
    try:
        yield
    finally:
        _deferrals.reset(before)


def take_deferral(kernel: torch.Tensor) -> Deferral | None:
    """Return the kernel's `Deferral`, at its first use within `deferred_gradients`; else None."""
    return _deferrals.get({}).pop(id(kernel), None)


class _Queue:
    """The gradients that one backward pass has handed over, by their kernels' places."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)  # which starts with the first work, and ends with this
        self._jobs: dict[int, tuple[Future[torch.Tensor], Work]] = {}

    def for_kernel(self, place: int) -> Callable[[Work], None]:
        def defer(work: Work) -> None:
            self._jobs[place] = self._thread.submit(work), work

        return defer

    def finish(self) -> dict[int, torch.Tensor]:
        """Compute from the back what the thread has not begun, so a busy core delays little."""
        jobs, self._jobs = self._jobs, {}
        return {
            place: work() if future.cancel() else future.result()
            for place, (future, work) in reversed(jobs.items())
        }


class _Collection(torch.autograd.Function):
    """Comes first in the forward pass, and so last in the backward pass."""

    @staticmethod
    def forward(ctx: Any, queue: _Queue, *kernels: torch.Tensor) -> torch.Tensor:
        ctx.queue, ctx.count = queue, len(kernels)
        return torch.empty(0)

    @staticmethod
    def backward(ctx: Any, _: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, *map(ctx.queue.finish().get, range(ctx.count))
