"""How many processes share the events."""

import os

import joblib

from recolab.jets.settings import check_count


def count_workers(workers: int | None) -> int:
    """`workers` if given, else OMP_NUM_THREADS if set, else one a core."""
    if workers is not None:
        check_count("workers", workers)
        return workers
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) else joblib.cpu_count()
