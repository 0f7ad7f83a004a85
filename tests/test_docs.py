"""The manual's commands, run in order on small simulations."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from recolab.cli import main
from runs.folders import record
from tpc.samples import NARROW, QUICK_PROBES, only

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "docs/tpc.md", "docs/runs.md", "docs/export.md", "docs/architecture.md")
CORPUS = tuple(
    f"data.corpus.{name}.simulation.events=8" for name in ("gadget2", "attpc", "attpc_clean")
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def smaller(command, *arguments):
    """Settings that make a command quick without changing what it does."""
    text = " ".join(arguments)
    if command not in ("train", "evaluate", "simulate") or "resume=" in text:
        return []
    settings = ["data.simulation.events=200", *QUICK_PROBES, "trainer.max_epochs=1"]
    settings += only("saved_probe", "search") if command == "evaluate" else only()
    settings += CORPUS if "tpc_encoder" in text else []
    settings += [] if re.search("experiment=|model=", text) else NARROW
    return settings + (["seed=0", "model.inputs.voxel=1,2"] if "+sweep" in text else [])


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "")  # to be restored after --config-dir
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("recolab ")]
    for command in commands:
        monkeypatch.setattr(sys, "argv", [*command, *smaller(*command[1:])])
        main()
    for example in blocks(page, "python"):
        exec(example, {})
    assert {record(file.parent)["status"] for file in tmp_path.rglob("run.json")} == {"finished"}


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
