"""The commands, from the shipped configs to the files in the run folder."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("fastjet")

import awkward as ak

from jets.toys import event, partition, spray
from jets.toys import records as as_events
from recolab.jets import ClusterSequence, SpectralDefinition
from recolab.jets.baselines import Baseline
from recolab.jets.data.readers import read_events
from recolab.jets.data.sample import Sample
from recolab.jets.scoring.tagging import Tags
from runs.folders import metrics as metrics_in
from runs.folders import missing_from_dashboard

MODELS = Path(__file__).parents[2] / "conf" / "model"
QUIET = "logger.mode=disabled"
# The same Pythia run as the fixture `light_higgs`.
LIGHT_HIGGS = ["data.processes=[light_higgs]", "data.events=300", "data.workers=1"]
FEW_RIVALS = ["rivals.radii=[0.6]", "rivals.other_radii=[0.6]", "rivals.drawn_radii=[0.6]"]
SHORT_SAFETY = ["evaluator.safety.soft_pts=[0.1]", "evaluator.safety.angles=[0.01]"]


def test_the_configs_are_the_definitions():
    def settings(name):
        content = yaml.safe_load((MODELS / f"{name}.yaml").read_text())
        return {key: value for key, value in content.items() if key not in ("_target_", "defaults")}

    assert settings("spectral") == asdict(SpectralDefinition())
    assert settings("spectral") | settings("spectral_talk") == asdict(SpectralDefinition.talk())
    assert settings("spectral_paper") == asdict(SpectralDefinition.published())


@pytest.fixture(scope="module")
def evaluation(recolab):
    short = [f"evaluator.{name}.events=30" for name in ("shapes", "safety")]
    short += ["evaluator.scan.events=100", "evaluator.pileup.events=8"]
    short += ["evaluator.pileup.collisions=20"]
    return recolab("evaluate", "experiment=jets", *LIGHT_HIGGS, *FEW_RIVALS, *SHORT_SAFETY, *short)


def test_evaluate_scores_the_window(evaluation, light_higgs):
    metrics = metrics_in(evaluation)
    ours, theirs = (
        Tags(light_higgs, light_higgs.jets(algorithm)).bosons.in_window.mean()
        for algorithm in (SpectralDefinition(), Baseline("anti-kT", 0.6))
    )
    assert metrics["bosons/light_higgs/spectral/in_window"] == pytest.approx(ours)
    assert metrics["peaks/objective"] == pytest.approx(ours - theirs)
    assert ours > theirs > 0.1
    for rival in ("plane", "tuned_plane", "kT_0.6", "CA_0.6"):
        assert 0 < metrics[f"bosons/light_higgs/{rival}/lead_error"] < 0.03
    assert 100 < metrics["cascades/light_higgs/spectral/median"] < 170


def test_evaluate_reports_every_study(evaluation):
    metrics = metrics_in(evaluation)
    assert 2 < metrics["tags/light_higgs/spectral/b_jets"] < 3
    assert metrics["safety/1_particle_of_1e-10_GeV/spectral"] == 0
    assert 0.5 < metrics["shapes/light_higgs/spectral_jets/thrust"] < 1
    scan = [v for k, v in metrics.items() if k.startswith("scan/") and k.endswith("/in_window")]
    assert len(scan) == 7
    assert 0 < np.abs(np.diff(scan)).max() < 0.1
    bias = [abs(metrics[f"pileup/anti-kT_0.6/{way}/response"] - 1) for way in ("none", "chs")]
    assert bias[0] > bias[1] > 0
    figures = {file.stem for file in (evaluation / "figures").iterdir()}
    assert figures >= {"bosons", "purity", "scan", "event_light_higgs", "eigenspace_light_higgs"}


def test_the_dashboard_shows_only_what_a_run_logs(recolab, evaluation):
    not_simulated = ["peaks/heavy_higgs/lead", "peaks/top/lead"]
    assert missing_from_dashboard(recolab, evaluation, "jets") == not_simulated


def test_the_sweep_returns_its_best_trial(recolab, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    trials = [f"hydra.sweep.dir={tmp_path}", "hydra.sweeper.n_trials=2", "data.seed=0"]
    recolab("evaluate", "+sweep=jets", *trials, *LIGHT_HIGGS, "rivals.radii=[0.6]", QUIET)
    objectives = [metrics_in(tmp_path / trial)["peaks/objective"] for trial in "01"]
    result = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert result["best_value"] == pytest.approx(max(objectives))


def test_simulated_files_read_back_as_the_same_events(recolab, light_higgs):
    folder = recolab("simulate", "experiment=jets", *LIGHT_HIGGS, "data.events=20", QUIET)
    read = Sample("read", read_events(folder / "light_higgs.hepmc.gz"), light_higgs.cuts)
    made = light_higgs.head(20)
    np.testing.assert_allclose(read.momenta, made.momenta, rtol=1e-9)
    ours, theirs = (Tags(each, each.jets(SpectralDefinition())) for each in (read, made))
    np.testing.assert_allclose(ours.bosons.mass, theirs.bosons.mass)
    np.testing.assert_allclose(ours.loss_and_background(), theirs.loss_and_background(), atol=1e-4)


@pytest.mark.parametrize(
    ("experiment", "definition"),
    [("jets", SpectralDefinition()), ("jets_paper", SpectralDefinition.published())],
)
def test_predict_numbers_constituents_as_the_file_does(recolab, tmp_path, experiment, definition):
    cut_away = event((0.1, 0, 0), (50, 4, 0))
    particles = as_events(np.vstack([cut_away, spray(1, 40)]), event(), cut_away, spray(2, 30))
    ak.to_parquet(particles, tmp_path / "in.parquet")
    folder = recolab("predict", f"experiment={experiment}", f"data.path={tmp_path}", QUIET)
    written = ak.from_parquet(folder / "jets.parquet")

    accepted = (particles.pt > 0.5) & (abs(particles.eta) < 2.5)
    numbered = ak.with_field(particles, ak.local_index(particles), "number")[accepted]
    sequence = ClusterSequence(numbered, definition)
    assert written.event.tolist() == [0, 1, 2, 3]
    assert ak.num(written.jets).tolist()[1:3] == [0, 0]
    expected = sequence.constituents(min_pt=15).number.tolist()
    assert list(map(partition, written.jets.constituents.tolist())) == list(
        map(partition, expected)
    )
    np.testing.assert_allclose(
        ak.flatten(written.jets.E), ak.flatten(sequence.inclusive_jets(15).E)
    )


@pytest.mark.parametrize("experiment", ["jets", "jets_paper"])
def test_evaluate_needs_no_truth_and_no_jets(recolab, tmp_path, experiment):
    soft = event(*[(1, 0.3 * k, k) for k in range(5)])
    ak.to_parquet(as_events(event(), soft, soft[:1]), tmp_path / "in.parquet")
    arguments = [f"experiment={experiment}", f"data.path={tmp_path}", "evaluator.shapes=null"]
    metrics = metrics_in(recolab("evaluate", *arguments, *FEW_RIVALS, *SHORT_SAFETY, QUIET))
    assert metrics["data/files/particles"] == 2
    assert metrics["jets/files/spectral/jets"] == 0


def test_puppi_recovers_the_true_jets_of_a_cms_file(recolab, reference_data):
    file = reference_data / "jets" / "coffea_pfnano.root"
    others = [f"evaluator.{name}=null" for name in ("matching", "shapes", "safety", "display")]
    arguments = [f"data.path={file}", "data.mitigation=[puppi]", *others, *FEW_RIVALS, QUIET]
    metrics = metrics_in(recolab("evaluate", "experiment=jets", *arguments))
    true, raw, puppi = (
        metrics[f"pileup/spectral/{way}/jets"] for way in ("truth", "none", "puppi")
    )
    assert abs(puppi - true) < abs(raw - true) / 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "nothing to train"),
        (["evaluate", "data.processes=[zz]"], "no process 'zz'"),
        (["evaluate", "model.cutoff=-1"], "cutoff must be"),
        (["evaluate", "rivals.radii=0.4"], "must be a list"),
        (["evaluate", *LIGHT_HIGGS, "data.mitigation=[puppi]"], "puppi_weight"),
    ],
)
def test_refusals_name_the_cause(recolab, arguments, message):
    with pytest.raises(SystemExit, match=message):
        recolab(*arguments, "experiment=jets", QUIET)
