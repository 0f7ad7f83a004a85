import gc
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

from recolab.cli import main
from runs.folders import without_wandb

# The slowest files go first, so that no worker is left alone with one at the end. Neighbours are of
# different fields, so that two workers do not compile the same loops at the same time.
FIRST = (
    "jets/test_soundness.py",
    "tpc/test_encoder.py",
    "tracking/test_commands.py",
    "tpc/test_commands.py",
    "jets/test_commands.py",
    "tpc/test_tracks.py",
    "tracking/test_in_acts.py",
    "test_docs.py",
    "tpc/test_physics.py",
    "runs/test_sweeps.py",
    "tpc/test_viewer.py",
    "runs/test_settings.py",
    "runs/test_lightning.py",
    "tpc/test_python.py",
    "jets/test_training.py",
    "tpc/test_gains.py",
    "tpc/test_data.py",
    "tracking/test_recipe.py",
    "tracking/test_shipped.py",
    "test_compiling.py",
    "runs/test_users_process.py",
    "sparse/test_products.py",
    "tpc/test_real_runs.py",
    "tpc/test_readers.py",
    "test_stored.py",
)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """Compiled loops outlast the tests' private cache, so that they are not compiled each time."""
    os.environ.setdefault("NUMBA_CACHE_DIR", str(config.rootpath / "build/numba"))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imports make millions of objects that stay. No search for garbage need visit them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path, len(FIRST)))


def pytest_runtest_setup(item):
    import torch  # not at the top, where the workers' start would wait for it

    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI has the reference data and every peer, so a skip there hides a broken set-up."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("cuda"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One for all workers of a run, so that each sample is simulated once."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECOLAB_CACHE", str(root / "cache"))
        yield


@pytest.fixture(scope="session")
def reference_data():
    """Real and third-party files, which are not ours to ship."""
    folder = os.environ.get("RECOLAB_REFERENCE_DATA")
    if not folder:
        pytest.skip("RECOLAB_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def shell(tmp_path_factory):
    """Run a command as a user does: in a process of its own, from an empty folder."""

    def run(*arguments, prefix=(), environment=None, succeeds=True):
        command = [*prefix, sys.executable, "-m", "recolab", *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=tmp_path_factory.mktemp("shell"),
            env=environment,
            capture_output=True,
            text=True,
            timeout=500,
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def recolab(tmp_path_factory):
    """Run a command in this process and return its run folder. A refusal is a `SystemExit`."""

    def run(command, *arguments):
        folder = tmp_path_factory.mktemp(command)
        arguments += without_wandb(command, *arguments)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["recolab", command, f"hydra.run.dir={folder}", *arguments])
            patch.chdir(Path.cwd())  # resume= changes it
            main()
        return folder

    return run
