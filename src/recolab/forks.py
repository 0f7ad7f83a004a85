"""Work in a forked process, such as a worker of `multiprocessing.Pool`.

A fork copies the records of a pool of threads or of processes, but not the threads that serve it.
A child that hands work to such a pool waits for ever.
"""

import os
import sys
from contextlib import suppress
from typing import Any

_OMP_PAUSE_SOFT = 1  # ends the threads, and keeps the settings

# Of "numba" and "joblib", those whose pool this process has from its parent, and may not use.
lost_pools: set[str] = set()
_unpaused: list[Any] = []


def prepare_for_forks() -> None:
    """Make recolab safe to use in every later fork of this process.

    `import recolab` calls this. Before each fork, GNU OpenMP's threads are ended; they start again
    when needed. The child notes in `lost_pools` the pools of Numba and joblib that it must not use.
    """
    if hasattr(os, "register_at_fork"):  # Windows does not fork
        os.register_at_fork(before=_end_openmp_threads, after_in_child=_give_up_pools)


def _end_openmp_threads() -> None:
    """Parent and child then start as many new ones as before, when they need them.

    PyTorch and scikit-learn each bring a copy of GNU's OpenMP. LLVM's and Intel's survive a fork.
    """
    from threadpoolctl import ThreadpoolController

    _unpaused.clear()
    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if pause := getattr(library.dynlib, "omp_pause_resource_all", None):
            pause(_OMP_PAUSE_SOFT)
        else:  # it is older than GCC 9
            _unpaused.append(library)


def _give_up_pools() -> None:
    for library in _unpaused:
        library.set_num_threads(1)
    with suppress(KeyError, AttributeError, ValueError):  # then Numba has started no threads
        sys.modules["numba"].threading_layer()
        lost_pools.add("numba")
    loky = sys.modules.get("joblib.externals.loky.reusable_executor")
    if loky and getattr(loky, "_executor", "unknown") is not None:
        lost_pools.add("joblib")
