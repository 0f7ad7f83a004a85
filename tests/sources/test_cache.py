import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from recolab.sources.cache import cache_root, cached_folder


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
