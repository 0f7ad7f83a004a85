"""How many processes may work at once."""

import multiprocessing
import os

import joblib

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
