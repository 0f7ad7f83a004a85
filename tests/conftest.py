import os
import sys
from pathlib import Path

import hypothesis
import pytest

from recolab.cli import main

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
hypothesis.settings.load_profile("seeded")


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
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECOLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    """Real and third-party files, which are not ours to ship."""
    folder = os.environ.get("RECOLAB_REFERENCE_DATA")
    if not folder:
        pytest.skip("RECOLAB_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def recolab(tmp_path_factory):
    """Run a command in this process and return its run folder. A refusal is a `SystemExit`."""

    def run(command, *arguments):
        folder = tmp_path_factory.mktemp(command)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["recolab", command, f"hydra.run.dir={folder}", *arguments])
            main()
        return folder

    return run
