"""NumPy's pickled object arrays, read without calling anything that the file names.

Even NumPy's own constructors are not safe with a stranger's arguments. So the pickle builds inert
records of the calls that it wants, and only arrays of numbers, text and lists are made from them.
"""

import math
import pickle
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from typing_extensions import override

from recolab.errors import InputError

MAX_DEPTH = 4  # rows, cells, and lists of hits


class _Record:
    """The arguments and the state of one call that a pickle asks for."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_Record):
    """A pickled array, whose `state` has its shape, type and content."""


class _Scalar(_Record):
    """A pickled NumPy scalar, whose `arguments` are its type and its bytes."""


# The names in NumPy that a pickle may call, and the record that stands in for each.
_KINDS = {"_reconstruct": _Array, "scalar": _Scalar, "ndarray": _Record, "dtype": _Record}


class _Reader(pickle.Unpickler):
    @override
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy" or name not in _KINDS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return lambda *arguments: _KINDS[name](*arguments)  # a class could be altered by the file


def read_object_array(file: BinaryIO, path: Path) -> list[Any]:
    """Read a pickled array of objects as nested lists of numbers, text and numeric arrays.

    Args:
        file: The open .npy file, positioned just after its header.
        path: The file's name, for messages.

    Raises:
        InputError: If the pickle is damaged, or asks to call anything but NumPy's constructors.
    """
    try:
        return list(_value(_Reader(file).load(), 0))
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{path} is cut off, or holds more than arrays, numbers and text: {error}"
        ) from error


def _value(item: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(item, list | tuple):
        return [_value(part, depth + 1) for part in item]
    if isinstance(item, _Scalar):
        return np.frombuffer(item.arguments[1], _dtype(item.arguments[0])).item()
    if not isinstance(item, _Array):
        return item if isinstance(item, int | float | str) else None
    _, shape, dtype, fortran_order, content = item.state
    if isinstance(content, bytes):
        flat = np.frombuffer(content, _dtype(dtype))
        return flat.reshape(shape, order="F" if fortran_order else "C")
    if len(shape) not in (1, 2) or math.prod(shape) != len(content) or not content:
        raise ValueError(f"an array of objects has the shape {shape}")
    cells = [_value(part, depth + 1) for part in content]
    if len(shape) == 1:
        return cells
    return [cells[start : start + shape[1]] for start in range(0, len(cells), shape[1])]


def _dtype(record: _Record) -> np.dtype:
    dtype = np.dtype(str(record.arguments[0])).newbyteorder(record.state[1])
    if dtype.kind not in "biufU":
        raise ValueError(f"an array has the type {dtype}")
    return dtype
