"""How many processes may work at once."""

import os

import joblib


def usable_cores() -> int:
    """OMP_NUM_THREADS if that is set, as in a sweep's parallel jobs; else all."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) else joblib.cpu_count()
