import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from recolab.cache_folders import cache_root
from recolab.sources.cache import cached_folder


def test_a_recipe_is_made_once_even_by_parallel_jobs():
    calls = []

    def fill(folder):
        calls.append(folder)
        time.sleep(0.05)
        (folder / "data").write_text("whole")

    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(lambda n: cached_folder("once", {"n": n}, fill), [1, 1, 1, 2]))
    assert len(calls) == len(set(folders)) == 2
    assert {(folder / "data").read_text() for folder in folders} == {"whole"}


def test_an_interrupted_fill_leaves_nothing():
    def fill(folder):
        (folder / "data").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder("interrupted", {}, fill)
    assert not [path for path in cache_root().glob("*interrupted*") if path.is_dir()]


def test_a_complete_cache_is_only_read(monkeypatch):
    folder = cached_folder("complete", {}, lambda folder: (folder / "data").touch())
    for lock in cache_root().glob("complete*.lock"):
        lock.unlink()
    before = sorted(cache_root().iterdir())
    monkeypatch.setattr("os.open", None)  # root could write all the same, so the call is taken away
    again = cached_folder("complete", {}, None)
    monkeypatch.undo()
    assert again == folder and sorted(cache_root().iterdir()) == before
