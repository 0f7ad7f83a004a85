"""File systems that refuse `flock`, as Lustre and NFS can."""

import errno
import fcntl
import os
import subprocess
import sys

import h5py
import pytest

from recolab import locks, tpc
from recolab.errors import InputError
from recolab.runs.record import RunRecord, claim
from recolab.sources.cache import cached_folder


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def refusal(monkeypatch, request):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    return refuse


def claimed(folder):
    return claim(folder, RunRecord("train", {}, []), "seed: 0", resume=False)


def test_a_run_folder_has_one_writer(tmp_path):
    with claimed(tmp_path), pytest.raises(InputError, match="Another run"), claimed(tmp_path):
        pass
    assert RunRecord.read(tmp_path).status == "finished"


def test_a_killed_runs_folder_is_free_again(tmp_path):
    script = "import filelock, os; held = filelock.SoftFileLease('.lock.lease', lease_duration=0.5)"
    subprocess.run([sys.executable, "-c", f"{script}; held.acquire(); os._exit(0)"], cwd=tmp_path)
    assert (tmp_path / ".lock.lease").exists()
    with claimed(tmp_path):
        pass


def test_the_cache_is_filled(tmp_path):
    folder = cached_folder("unlocked", {"in": str(tmp_path)}, lambda new: (new / "data").touch())
    assert (folder / "data").exists()


def test_hdf5_is_read(tmp_path, monkeypatch, refusal):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["cloud/cloud_3"] = [[1, 2, 80, 500] * 2]
    start = h5py.File.__init__

    def locking_fails(file, name, *given, **named):
        if isinstance(name, os.PathLike) and named.get("locking") is not False:
            refusal()
        start(file, name, *given, **named)

    monkeypatch.setattr(h5py.File, "__init__", locking_fails)
    assert tpc.read(tmp_path / "run.h5").numbers.tolist() == [3]
