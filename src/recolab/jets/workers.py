"""How many processes share the events."""

from recolab.cores import usable_cores
from recolab.settings import check_count


def count_workers(workers: int | None) -> int:
    """`workers` if given, else one for each usable core."""
    if workers is not None:
        check_count("workers", workers)
        return workers
    return usable_cores()
