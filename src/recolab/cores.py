"""How many processes may work at once, and how threads share the cores with other programs.

The threads of OpenMP and OpenBLAS spin for milliseconds when they run out of work. Beside another
busy program, a spinning thread then holds the core that its own team is waiting for, and a job
takes many times as long. `sharing_cores` prevents that for as long as recolab works.
"""

import ctypes
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from recolab.forks import lost_pools


def usable_cores(wanted: int | None = None) -> int:
    """Return how many worker processes to start.

    That is `wanted`, even if there are fewer cores; or, without it, OMP_NUM_THREADS if that is set,
    as in a sweep's parallel jobs; or else one for each core. It is 1 in a process that can have no
    workers, such as one of a `multiprocessing.Pool`.
    """
    if "joblib" in lost_pools or multiprocessing.current_process().daemon:
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return wanted or (int(limit) if limit.isdecimal() else 0) or joblib.cpu_count()


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Keep idle threads from spinning within this block, or in the function that it decorates.

    GNU OpenMP, which PyTorch, Numba and scikit-learn use on Linux, keeps its number of threads, but
    they sleep when they wait. NumPy's and SciPy's BLAS, whose threads cannot be told to sleep,
    works on one. Both hold for the whole process, and are undone when the last such block ends.

    Blocks may be nested, and run on several threads. Each acts on the libraries that are loaded
    when it starts.
    """
    restraints = _restraints
    try:
        restraints.enter()
        yield
    finally:
        restraints.leave()


class _Restraints:
    """What the open `sharing_cores` blocks have changed, by the library's file."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.blocks = 0
        self.blas_threads: dict[str, tuple[Any, int]] = {}
        self.idle_teams: dict[str, _IdleTeam] = {}

    def enter(self) -> None:
        with self.lock:
            self.blocks += 1
            for library in _libraries(len(sys.modules)):
                file, threads = library.filepath, library.num_threads or 1
                if threads == 1 or file in self.idle_teams:
                    continue
                if library.prefix == "libgomp":
                    self.idle_teams[file] = _IdleTeam(library.dynlib)
                # An OpenBLAS that runs on OpenMP would pass the limit on to PyTorch.
                elif (
                    library.user_api == "blas" and library.info().get("threading_layer") != "openmp"
                ):
                    self.blas_threads.setdefault(file, (library, threads))
                    library.set_num_threads(1)

    def leave(self) -> None:
        with self.lock:
            self.blocks -= 1
            if self.blocks:
                return
            while self.blas_threads:
                library, threads = self.blas_threads.popitem()[1]
                library.set_num_threads(threads)
            while self.idle_teams:
                self.idle_teams.popitem()[1].end()


class _IdleTeam:
    """Sleeping OpenMP threads, one more than there are cores, which make all others sleep too.

    GNU OpenMP reads `OMP_WAIT_POLICY` only as it is loaded, which may be long before recolab is.
    But it spins 100 times, in place of 300,000, while it has more threads than there are cores (see
    `GOMP_SPINCOUNT` in its manual). A team lasts as long as the thread that started it.
    """

    def __init__(self, openmp: ctypes.CDLL) -> None:
        self._ended = threading.Event()
        self._leader = threading.Thread(target=self._lead, args=(openmp,), daemon=True)
        self._leader.start()

    def _lead(self, openmp: ctypes.CDLL) -> None:
        do_nothing, size = openmp.omp_get_thread_num, openmp.omp_get_num_procs() + 1
        openmp.GOMP_parallel(do_nothing, None, size, 0)  # as `#pragma omp parallel` compiles to
        self._ended.wait()

    def end(self) -> None:
        self._ended.set()
        self._leader.join()


@lru_cache(maxsize=1)
def _libraries(imported_modules: int) -> list[Any]:
    """Find the loaded libraries that have threads. That is slow, so only an import repeats it."""
    return ThreadpoolController().lib_controllers


def _forget_restraints() -> None:
    """A fork has none of its parent's other threads, one of which may have held the lock."""
    global _restraints
    _restraints.lock, _restraints.idle_teams = threading.Lock(), {}
    _restraints = _Restraints()


_restraints = _Restraints()
if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_forget_restraints)
