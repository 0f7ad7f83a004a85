"""Locks between processes, also on the file systems of a cluster that have no `flock`."""

import errno
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, SoftFileLease

# How Lustre, NFS and others refuse `flock`. 524 is Linux's own ENOTSUPP.
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, 524)
LEASE_SECONDS = 30.0


def take_lock(file: Path, wait: bool = True) -> AbstractContextManager[object]:
    """Take the lock `file` now, and return a context manager whose end releases it.

    If another process holds the lock, this waits for it or, with `wait=False`, raises
    `filelock.Timeout`. On a file system without `flock`, that error takes 36 seconds, in which a
    dead process's lock would lapse.
    """
    try:
        return FileLock(file, blocking=wait, fallback_to_soft=False).acquire()
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
    # A plain marker file would outlive a job killed on another machine, and block its resuming.
    # A lease lapses once its holder no longer renews it, which takes this long to see.
    lease = SoftFileLease(f"{file}.lease", lease_duration=LEASE_SECONDS)
    return lease.acquire(timeout=-1 if wait else 1.2 * LEASE_SECONDS)
