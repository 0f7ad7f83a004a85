"""Arrays whose memory is used again once nothing refers to them."""

import weakref
from collections import defaultdict

import numpy as np

_spare: defaultdict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)


def recycled(shape: tuple[int, ...]) -> np.ndarray:
    """Uninitialised float32. Only for shapes that recur, since the memory is never given back.

    A kernel's gradient is dropped and made anew in every step, and the system's fresh pages cost
    more than the arithmetic does.
    """
    spare = _spare[shape]
    # Views of an array that wraps a buffer refer to that array, and so keep it from being recycled.
    memory = spare.pop() if spare else np.empty(shape, np.float32)
    array = np.asarray(memory.data)
    weakref.finalize(array, spare.append, memory)
    return array
