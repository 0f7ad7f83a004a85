"""Arrays as users give them, with NumPy's masks turned into awkward's missing values."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from recolab.errors import InputError
from recolab.jets.data.arrays import momentum_fields


def as_awkward(given: Any) -> ak.Array:
    """Convert a user's particles to an awkward array, with None for what NumPy has masked.

    `given` is anything that `ak.Array` takes, or NumPy masked arrays: alone, in a dict or in a
    list. A particle with one masked coordinate has all four missing in the result.

    Raises:
        InputError: If `given` makes no awkward array.
    """
    try:
        return ak.Array(_converted(given))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The given {type(given).__name__} is no array of particles, and no path or list of "
            f"paths: {str(error).splitlines()[0]}"
        ) from error


def is_masked_out(particles: ak.Array) -> np.ndarray:
    """Return a mask of the records, in a flat array, whose four coordinates are all missing."""
    if (fields := momentum_fields(particles.fields)) is None:
        return np.zeros(len(particles), bool)  # `flatten_momenta` refuses these
    return np.all([ak.to_numpy(ak.is_none(particles[name])) for name in fields.values()], axis=0)


def _converted(given: Any) -> Any:
    if isinstance(given, np.ma.MaskedArray) and given.dtype.names:
        fields = {name: given[name] for name in given.dtype.names}
        return ak.zip(_converted(fields), depth_limit=given.ndim)
    if isinstance(given, np.ma.MaskedArray):
        return ak.from_numpy(np.ma.array(np.array(given.data), mask=np.ma.getmaskarray(given)))
    if isinstance(given, Mapping):
        return {name: _converted(values) for name, values in _with_shared_mask(given).items()}
    if isinstance(given, list | tuple) and any(map(_holds_mask, given)):
        return [ak.to_list(_converted(each)) for each in given]
    return given


def _holds_mask(given: Any) -> bool:
    parts = given.values() if isinstance(given, dict) else [given]
    return any(isinstance(part, np.ma.MaskedArray) for part in parts)


def _with_shared_mask(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """Mask all coordinates where one is, as a cut like `np.ma.masked_less(pt, 1)` intends."""
    shared = dict(columns)
    rows = columns.get("p4")
    if isinstance(rows, np.ma.MaskedArray) and not rows.dtype.names:
        hidden = np.ma.getmaskarray(rows).any(axis=-1, keepdims=True)
        shared["p4"] = np.ma.array(rows.data, mask=np.broadcast_to(hidden, rows.shape))
    names = (momentum_fields([*map(str, columns)]) or {}).values()
    parts = {name: columns[name] for name in names if isinstance(columns[name], np.ndarray)}
    if _holds_mask(parts) and len({part.shape for part in parts.values()}) == 1:
        hidden = np.any([np.ma.getmaskarray(part) for part in parts.values()], axis=0)
        shared |= {name: np.ma.array(part, mask=hidden) for name, part in parts.items()}
    return shared
