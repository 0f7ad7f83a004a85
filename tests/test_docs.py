"""The manual's commands, run in order on small inputs."""

import re
import shlex
import sys
from pathlib import Path

import jupytext
import pandas as pd
import pytest
from benchmarks.excitation import copy_clouds

from recolab.cli import main
from runs.folders import metrics, record, without_wandb
from tpc.samples import NARROW, only
from tracking import samples as toys

ROOT = Path(__file__).parents[1]
GENERAL_PAGES = ("docs/runs.md", "docs/export.md", "docs/architecture.md")
CORPUS = tuple(
    f"data.corpus.{name}.simulation.events=8" for name in ("gadget2", "attpc", "attpc_clean")
)
JET_STUDIES = (
    *("thresholds", "inclusive", "radius", "fakes", "response", "extremes"),
    *("matching", "scan", "shapes", "safety", "pileup", "display"),
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def check_named_outputs(page):
    """Each path that the page's text names inside a command's run folder must be there."""
    text = (ROOT / page).read_text()
    folders = "|".join(re.findall(r"hydra\.run\.dir=(\w+)", text))
    paths = re.findall(rf"`((?:{folders})/[^`]+)`", text)
    assert paths and [path for path in paths if not Path(path).exists()] == []


@pytest.fixture
def run_commands(tmp_path, monkeypatch):
    """Runs a page in `tmp_path`. `smaller` gives settings that make a command quick.

    A command that an earlier page of the same test has run is not run again, unless it names a
    new run folder.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "")  # to be restored after --config-dir
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = set()

    def run(page, smaller):
        lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
        for line in (line for line in lines if line.startswith("recolab ")):
            words = shlex.split(line, comments=True)
            words += [*smaller(words[1], " ".join(words[2:])), *without_wandb(*words[1:])]
            if frozenset(words) in done:
                continue
            done.add(frozenset(words))
            done.add(frozenset(word for word in words if not word.startswith("hydra.run.dir=")))
            monkeypatch.setattr(sys, "argv", words)
            main()
        statuses = {record(file.parent)["status"] for file in tmp_path.rglob("run.json")}
        assert statuses == {"finished"}

    return run


def smaller_tpc(command, text):
    if command not in ("train", "evaluate", "simulate") or "resume=" in text:
        return []
    settings = [] if "data.path" in text else ["data.simulation.events=200"]
    if command != "simulate":
        settings += only("saved_probe", "search") if command == "evaluate" else only()
    if command == "train":
        settings += ["trainer.max_epochs=1", "trainer.devices=1"]  # test_processes has two
        settings += ["sampler.shortest_epoch=0"]
        settings += [] if "data.path" in text or "experiment=" in text else ["data.rough_runs=null"]
        settings += CORPUS if "tpc_encoder" in text and "data.path" not in text else []
        settings += [] if re.search("experiment=|model=", text) else NARROW
    return settings + (["seed=0", "model.inputs.voxel=1,2"] if "+sweep" in text else [])


def smaller_hits(command, text):
    if command == "train":
        sizes = [] if "data.path" in text else ["data.mixture_events=10", "model.widths=[8,8]"]
        return [*sizes, "trainer.max_epochs=1", "evaluator=[]", "exporter=null"]
    if probe := re.search("evaluator=tpc_(regression|hit_probe)", text):
        return [f"evaluator.{probe[1]}.label_budgets=[]"]
    return ["data.simulation.events=12"] if command == "simulate" else []


def smaller_tracking(command, text):
    simulates = "data.path" not in text and command != "export"
    settings = ["data.simulation.events=2", "data.simulation.pileup=0"] if simulates else []
    return [*settings, *toys.BRIEF, "exporter=null"] if command == "train" else settings


def smaller_jets(command, text):
    settings = [] if "data.path" in text else ["data.processes=[light_higgs]", "data.events=20"]
    if command == "evaluate":
        settings += ["data.workers=1", "rivals.radii=[0.4,0.8]"]
        settings += [f"evaluator.{name}=null" for name in JET_STUDIES]
    if "hydra.run.dir=compared" in text:  # the tutorial goes on to read this study's table
        settings[settings.index("evaluator.safety=null")] = "evaluator.safety.events=2"
    return settings + (["hydra.sweeper.n_trials=2"] if "+sweep" in text else [])


def run_examples(page):
    """Run a page's Python blocks as the cells of one notebook."""
    names = {}
    for example in blocks(page, "python"):
        exec(example, names)


def test_the_tpc_tutorial_and_the_pages_that_share_its_commands(run_commands):
    for page in ("docs/tutorials/tpc.md", "README.md", "docs/tpc.md", "docs/python.md"):
        run_commands(page, smaller_tpc)
        run_examples(page)
    check_named_outputs("docs/tutorials/tpc.md")


@pytest.mark.parametrize("page", GENERAL_PAGES)
def test_the_general_pages(page, run_commands):
    run_commands(page, smaller_tpc)
    run_examples(page)


def test_the_page_on_tracks_in_a_tpc(run_commands):
    run_commands("docs/tpc-tracks.md", smaller_hits)
    for example in blocks("docs/tpc-tracks.md", "python"):
        exec(example.replace("events[:8]", "events[:1]"), {})


def test_the_page_on_excitation_spectra(run_commands, reference_data):
    source = reference_data / "tpc/attpc_c16/run_0001.h5"
    copy_clouds(source, range(40), Path(source.name))
    run_commands("docs/tpc-physics.md", smaller_hits)
    check_named_outputs("docs/tpc-physics.md")
    for example in blocks("docs/tpc-physics.md", "python"):
        exec(example.replace("find(events,", "find(events[:2],"), {})


def test_the_tracking_tutorial(run_commands):
    pytest.importorskip("acts")
    run_commands("docs/tutorials/tracking.md", smaller_tracking)
    check_named_outputs("docs/tutorials/tracking.md")


def test_the_tracking_page(run_commands, reference_data, tmp_path):
    pytest.importorskip("acts")
    toys.write_events(tmp_path / "csv", 3)
    toys.write_events(tmp_path / "other_csv", 2, first_seed=3)
    for network in (reference_data / "acts/models").glob("*.onnx"):
        (tmp_path / network.name).symlink_to(network)
    run_commands("docs/tracking.md", smaller_tracking)

    # The page trains the default seed recipe. Half of the toy seeds lead to no track.
    losses = pd.read_csv("outputs/seeds/tables/history.csv")["train/loss"]
    learnt = metrics(Path("outputs/seeds"))
    assert losses.iloc[-1] < 0.6 * losses[0]
    assert learnt["seeds/model/surviving"] == 1 and learnt["seeds/model/kept"] <= 0.5


def test_the_jets_tutorial_and_page(run_commands, reference_data, tmp_path, capsys):
    pytest.importorskip("fastjet")
    pytest.importorskip("optuna")
    (tmp_path / "events.hepmc").symlink_to(reference_data / "jets/authors_mini.hepmc")
    (tmp_path / "events.root").symlink_to(reference_data / "jets/authors_mini_delphes.root")
    run_commands("docs/tutorials/jets.md", smaller_jets)
    run_examples("docs/tutorials/jets.md")
    check_named_outputs("docs/tutorials/jets.md")

    run_commands("docs/jets.md", smaller_jets)
    example = "".join(blocks("docs/jets.md", "python"))
    capsys.readouterr()
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# (\[.*)", example)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda file: file.stem)
def test_an_example_opens_as_a_notebook_and_runs(example, tmp_path, monkeypatch):
    pytest.importorskip({"jets": "fastjet", "tracking": "acts"}.get(example.stem, "recolab"))
    monkeypatch.chdir(tmp_path)
    cells, names = jupytext.read(example).cells, {}
    assert cells[0].cell_type == "markdown" and len(cells) > 2
    for cell in cells:
        if cell.cell_type == "code":
            exec(cell.source, names)


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
