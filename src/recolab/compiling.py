"""Loops that Numba compiles at their first use, and keeps on disk.

Numba's own `cache=True` notices a change only in a function's own file, mixes the code of different
CPUs in one folder, and fails where it cannot write. Use `cached_njit` in its place.
"""

import inspect
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba.core.codegen import get_host_cpu_features

from recolab.cache_folders import compiled_folder

_njit: Any = numba.njit
_config: Any = numba.config
_choosing_folder = threading.Lock()

# Of the processor that Numba compiles for, which NUMBA_CPU_FEATURES can make an older one.
CPU_FEATURES: str = (
    get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
)
_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_TARGET = repr((_config.CPU_NAME or get_host_cpu_name(), CPU_FEATURES, _VERSIONS))


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(cache=True, **options)`, with the cache in recolab's folder.

    That is inside `NUMBA_CACHE_DIR` if the user has set it. Where nothing is writable, the
    function is compiled in each process.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba reads the setting once, as it wraps a function, so the user's own never see ours.
        with _choosing_folder:
            users = _config.CACHE_DIR
            folder = compiled_folder(Path(inspect.getfile(function)), _TARGET, users)
            if folder is None:
                return _njit(**options)(function)
            _config.CACHE_DIR = str(folder)
            try:
                return _njit(cache=True, **options)(function)
            finally:
                _config.CACHE_DIR = users

    return decorate


# Each wrapper that is left out shortens the first run.
compiled = cached_njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
# For those that only other compiled loops call. Called from Python, they would crash.
inner = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
