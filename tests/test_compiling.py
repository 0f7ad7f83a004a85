"""The cache of compiled loops, on a small copy of the package with a loop of its own."""

import ast
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import recolab
from recolab.cache_folders import MOST_FOLDERS, compiled_folder, sources_behind

PACKAGE = Path(recolab.__file__).parent
LOOP = """
from recolab.compiling import cached_njit
from recolab.middle import NUMBER

@cached_njit()
def number():
    return NUMBER
"""
REPORT = """
from recolab.loop import number
print(number(), len(number.stats.cache_hits), number.stats.cache_path)
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "site/recolab"
    folder.mkdir(parents=True)
    for name in ("compiling.py", "cache_folders.py"):
        shutil.copy(PACKAGE / name, folder)
    modules = {"loop": LOOP, "middle": "from recolab.last import NUMBER", "last": "NUMBER = 31"}
    for name, source in {**modules, "__init__": "", "unrelated": ""}.items():
        (folder / f"{name}.py").write_text(source)
    (tmp_path / "tmp").mkdir()
    return folder


@pytest.fixture
def run(package, tmp_path):
    """Runs a script beside the copy, with a home of its own, and returns the printed words."""

    def run(script=REPORT, **variables):
        (tmp_path / "script.py").write_text(script)
        environment = {
            "PYTHONPATH": str(package.parent),
            "HOME": str(tmp_path / "home"),
            "TMPDIR": str(tmp_path / "tmp"),
        }
        command = [sys.executable, "-B", tmp_path / "script.py"]
        return subprocess.check_output(command, env=environment | variables, text=True).split()

    return run


def test_an_upgrade_runs_the_new_code_and_an_unrelated_one_compiles_nothing(package, run):
    assert run()[:2] == ["31", "0"]
    (package / "unrelated.py").write_text("OTHER = 1")
    assert run()[:2] == ["31", "1"]
    (package / "last.py").write_text("NUMBER = 48")
    assert run()[:2] == ["48", "0"]


def test_two_kinds_of_cpu_share_no_folder(run):
    assert run()[2] != run(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")[2]


def test_with_no_writable_home_or_install_a_private_temporary_folder_serves(package, run, tmp_path):
    # Permissions would not stop root, but no folder can be made where a file is.
    (tmp_path / "home").touch()
    (package / "__pycache__").touch()
    number, _, folder = run()
    assert number == "31" and Path(folder).is_relative_to(tmp_path / "tmp")
    (private,) = (tmp_path / "tmp").iterdir()
    private.chmod(0o777)
    assert run() == ["31", "0", "None"]


def test_the_users_own_functions_are_cached_where_they_were(run, tmp_path):
    script = f"""
import os, numba
before = dict(os.environ)
{REPORT}
own = numba.njit(cache=True)(lambda: 1)
print(own(), own.stats.cache_path, dict(os.environ) == before)
"""
    *_, ours, _, own, is_unchanged = run(script)
    assert Path(ours).is_relative_to(tmp_path / "home")
    assert (Path(own), is_unchanged) == (tmp_path / "__pycache__", "True")


def test_the_folders_that_were_used_last_stay_and_no_more(tmp_path):
    def use(target):
        return compiled_folder(PACKAGE / "errors.py", target, str(tmp_path))

    folders = [use(f"CPU {number}") for number in range(MOST_FOLDERS)]
    for age, folder in enumerate(folders):
        os.utime(folder, (1e9 - age, 1e9 - age))
    newest = use("one more")
    assert set(newest.parent.iterdir()) == {newest, *folders[:-1]}


def test_every_import_of_a_module_is_in_its_key_and_none_uses_numbas_own_cache():
    for file in PACKAGE.rglob("*.py"):
        names = []
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names.append(node.module)
                if node.module.startswith("recolab") and is_package(node.module):
                    names += [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.keyword) and node.arg == "cache":
                is_true = getattr(node.value, "value", None) is True
                assert not is_true or file.name == "compiling.py", f"{file} needs cached_njit"
        specs = [find_spec(name) for name in names if name.partition(".")[0] == "recolab"]
        assert {Path(spec.origin) for spec in specs if spec} <= sources_behind(file), file


def is_package(name):
    return find_spec(name).submodule_search_locations is not None
