"""Loops that Numba compiles at their first use, and keeps on disk."""

from typing import Any

import numba

_njit: Any = numba.njit

# Each wrapper that is left out shortens the first run.
compiled = _njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
# For those that only other compiled loops call. Called from Python, they would crash.
inner = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
