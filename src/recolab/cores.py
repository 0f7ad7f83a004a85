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
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from recolab.forks import lost_pools

WATCH_SECONDS = 0.05  # between two looks at how long this process's threads have waited for a core
CROWDED_SHARE = 0.2  # of that time; a thread that has waited longer shows that cores are short
CROWDED_SECONDS = 3.0  # for which they then count as short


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
    """Keep spinning threads from holding up other work, in this block or decorated function.

    GNU OpenMP, which PyTorch, Numba and scikit-learn use on Linux, keeps its threads. They spin as
    usual while cores are free, since waking them would slow each operation, and sleep while cores
    are short. That changes no result. NumPy's and SciPy's BLAS, whose threads cannot be told to
    sleep, works on one. All this holds for the whole process, until the last such block ends.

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
    """What the open `sharing_cores` blocks have changed, and a thread that watches the cores."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.blocks = 0
        self.blas_threads: dict[str, tuple[Any, int]] = {}  # each of these by its library's file
        self.openmps: dict[str, ctypes.CDLL] = {}
        self.idle_teams: dict[str, _IdleTeam] = {}
        self.is_watching = False
        self.crowded_until = 0.0

    def enter(self) -> None:
        with self.lock:
            self.blocks += 1
            for library in _libraries(len(sys.modules)):
                if (threads := library.num_threads or 1) == 1:
                    continue
                if library.prefix == "libgomp":
                    self.openmps[library.filepath] = library.dynlib
                # An OpenBLAS that runs on OpenMP would pass its limit on to PyTorch.
                elif library.user_api == "blas" and "openmp" not in library.info().values():
                    self.blas_threads.setdefault(library.filepath, (library, threads))
                    library.set_num_threads(1)
            self._adjust_teams()
            if self.openmps and not self.is_watching:
                threading.Thread(target=self._watch, name="recolab watch", daemon=True).start()
                self.is_watching = True

    def leave(self) -> None:
        with self.lock:
            self.blocks -= 1
            if self.blocks:
                return
            while self.blas_threads:
                library, threads = self.blas_threads.popitem()[1]
                library.set_num_threads(threads)
            self.openmps.clear()
            self._adjust_teams()

    def _adjust_teams(self) -> None:
        """Have an idle team in each OpenMP while cores are short, and none otherwise."""
        wanted = self.openmps if time.monotonic() < self.crowded_until else {}
        for file in self.idle_teams.keys() - wanted.keys():
            self.idle_teams.pop(file).end()
        for file in wanted.keys() - self.idle_teams.keys():
            self.idle_teams[file] = _IdleTeam(wanted[file])

    def _watch(self) -> None:
        """Notice when cores are short. The last look follows the last block, to see brief ones."""
        waits, now = _waits_for_a_core(), time.monotonic()
        while True:
            time.sleep(WATCH_SECONDS)
            (earlier, before), waits, now = (waits, now), _waits_for_a_core(), time.monotonic()
            growths = (wait - earlier.get(thread, 0) for thread, wait in waits.items())
            with self.lock:
                if not any(waits.values()) or max(growths) > CROWDED_SHARE * (now - before):
                    self.crowded_until = now + CROWDED_SECONDS  # also if the system does not tell
                self._adjust_teams()
                if not self.blocks:
                    self.is_watching = False
                    return


def _waits_for_a_core() -> dict[str, float]:
    """Read how many seconds each other thread of this process has been ready to run, in vain."""
    waits, own = {}, str(threading.get_native_id())
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError, IndexError):  # it has just ended
            waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    waits.pop(own, None)
    return waits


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
    _restraints.lock, _restraints.idle_teams = threading.Lock(), {}  # for the blocks that are open
    _restraints = _Restraints()


_restraints = _Restraints()
if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_forget_restraints)
