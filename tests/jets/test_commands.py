"""The commands, from the shipped configs to the files in the run folder."""

import pkgutil
import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("fastjet")

import awkward as ak
import fastjet
import pandas as pd

from jets.toys import event, partition, spray
from jets.toys import records as as_events
from recolab import jets as package
from recolab.errors import InputError
from recolab.jets import (
    MAX_PARTICLES,
    Baseline,
    ClusterSequence,
    LearntDefinition,
    Rivals,
    SpectralDefinition,
    VariableR,
    evaluate,
    predict,
    read,
)
from recolab.jets.data.arrays import as_records
from recolab.jets.evaluation.report import STUDIES
from recolab.jets.evaluation.tags import Tags
from recolab.jets.models.sample import Sample
from recolab.jets.readers.reading import Reader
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
    assert settings("spectral_talk") == asdict(SpectralDefinition.talk())
    assert settings("learnt") == asdict(LearntDefinition())
    assert settings("variable_r") == asdict(VariableR())
    assert settings("anti_kt") == asdict(Baseline())
    assert settings("spectral_paper") == asdict(SpectralDefinition.published())
    assert settings("spectral") | settings("plane") == asdict(SpectralDefinition.plane())


def test_the_configs_are_the_defaults_in_python():
    def plain(settings):
        return {k: list(v) if isinstance(v, tuple) else v for k, v in settings.items()}

    configs = yaml.safe_load((MODELS.parent / "evaluator/jets.yaml").read_text())
    assert list(configs) == list(STUDIES)
    for name, config in configs.items():
        defaults = plain(vars(STUDIES[name]()))
        for key in config.keys() - {"_target_", "_convert_", "rivals", "seed"}:
            assert config[key] == defaults[key]
    reader = yaml.safe_load((MODELS.parent / "data/jets.yaml").read_text())["reader"]
    assert plain(vars(Reader())).items() < reader.items()
    rivals = yaml.safe_load((MODELS.parent / "experiment/jets.yaml").read_text())["rivals"]
    assert all(plain(vars(Rivals()))[key] == rivals[key] for key in rivals.keys() - {"_target_"})


@pytest.fixture(scope="module")
def evaluation(recolab):
    short = [f"evaluator.{name}.events=30" for name in ("shapes", "safety")]
    short += [f"evaluator.{name}.events=10" for name in ("radius", "fakes", "response")]
    short += ["evaluator.response.collisions=[50]"]
    short += ["evaluator.scan.events=100", "evaluator.pileup.events=8"]
    short += ["evaluator.pileup.collisions=20", "evaluator.pileup.radii=[]", "logger=wandb"]
    return recolab("evaluate", "experiment=jets", *LIGHT_HIGGS, *FEW_RIVALS, *SHORT_SAFETY, *short)


def share_in_window(sequence, partons):
    """The manual's rule for light_higgs in plain loops, with `vector`'s kinematics."""
    all_jets, sizes = sequence.inclusive_jets(), ak.num(sequence.constituent_index(), axis=2)
    jets, quarks = (
        ak.zip({"pt": x.pt, "y": x.rapidity, "phi": x.phi, "E": x.E, "pz": x.pz, **more}).tolist()
        for x, more in (
            (all_jets, {"size": sizes}),
            (partons, {"boson": partons.boson, "mass": partons.boson_mass}),
        )
    )

    def gap(a, b):
        return np.hypot(a["y"] - b["y"], (a["phi"] - b["phi"] + np.pi) % (2 * np.pi) - np.pi)

    inside = []
    for found, made in zip(jets, quarks, strict=True):
        scored = [jet for jet in found if jet["pt"] > 15 and jet["size"] > 1]
        for boson in {quark["boson"] for quark in made}:
            pair = [quark for quark in made if quark["boson"] == boson]
            inside.append(False)
            if not scored or max(jet["pt"] for jet in found) <= 20:
                continue
            a, b = (min(scored, key=lambda jet, q=quark: gap(jet, q)) for quark in pair)
            if a is not b and max(gap(a, pair[0]), gap(b, pair[1])) < 0.8:
                across = abs(sum(jet["pt"] * np.exp(1j * jet["phi"]) for jet in (a, b)))
                mass = np.sqrt((a["E"] + b["E"]) ** 2 - (a["pz"] + b["pz"]) ** 2 - across**2)
                inside[-1] = abs(mass / pair[0]["mass"] - 1) < 0.15
    return np.mean(inside)


def test_evaluate_scores_the_window(evaluation, light_higgs):
    metrics, events = metrics_in(evaluation), light_higgs.events
    particles = as_records(light_higgs.momenta, light_higgs.counts)
    anti_kt = fastjet.JetDefinition(fastjet.antikt_algorithm, 0.6)
    ours = share_in_window(ClusterSequence(particles, SpectralDefinition()), events.partons)
    theirs = share_in_window(fastjet.ClusterSequence(particles, anti_kt), events.partons)
    assert metrics["bosons/light_higgs/anti-kT_0.6/in_window"] == pytest.approx(theirs)
    assert metrics["bosons/light_higgs/spectral/in_window"] == pytest.approx(ours)
    variable_r = metrics["bosons/light_higgs/variable_r/in_window"]
    assert metrics["peaks/objective"] == pytest.approx(ours - max(theirs, variable_r))
    assert ours > theirs > 0.1
    for rival in ("tuned_plane", "kT_0.6", "CA_0.6"):
        assert 0 < metrics[f"bosons/light_higgs/{rival}/lead_error"] < 0.03
    assert 100 < metrics["cascades/light_higgs/spectral/median"] < 170


def test_python_gives_the_commands_results(evaluation):
    rivals = Rivals(radii=[0.6], other_radii=[0.6], drawn_radii=[0.6])
    safety = replace(STUDIES["safety"](), rivals=rivals, events=30, soft_pts=[0.1], angles=[0.01])
    settings = {"processes": "light_higgs", "events": 300, "workers": 1}
    results = evaluate(evaluators=["peaks", safety], rivals=rivals, **settings)
    metrics = metrics_in(evaluation)
    assert {"peaks/objective", "safety/rotated/spectral"} < results.metrics.keys()
    assert results.metrics == pytest.approx({name: metrics[name] for name in results.metrics})

    shares = {k.split("/")[2]: v for k, v in metrics.items() if re.match("bosons/.*/in_window$", k)}
    window, ours = results.headlines[0], shares.pop("spectral")
    assert window.value.startswith(f"{100 * ours:.1f} ± ")
    assert shares[window.baseline.replace(" ", "_")] == max(shares.values())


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
    assert abs(metrics["pileup/anti-kT_0.6/area/response"] - 1) < bias[0] / 2
    assert metrics["radius/20_to_30/anti-kT_0.6"] == pytest.approx(0.6, abs=0.04)
    at_the_cut = metrics["thresholds/light_higgs/15/lead_over_variable_r"]
    assert at_the_cut == pytest.approx(metrics["peaks/light_higgs/lead_over_variable_r"])
    assert (
        metrics["thresholds/light_higgs/30/in_window"] < metrics["peaks/light_higgs/spectral"] / 2
    )
    figures = {file.stem for file in (evaluation / "figures").iterdir()}
    assert figures >= {"inclusive", "radius", "fakes", "thresholds", "response", "pileup_response"}
    assert figures >= {"bosons", "purity", "scan", "event_light_higgs", "eigenspace_light_higgs"}


def test_the_dashboard_shows_only_what_a_run_logs(recolab, evaluation):
    not_simulated = ["peaks/heavy_higgs/lead", "peaks/top/lead"]
    assert missing_from_dashboard(recolab, evaluation, "jets") == not_simulated


@pytest.mark.parametrize("sweep", ["jets", "jets_plane", "jets_variable_r"])
def test_the_sweep_returns_its_best_trial(recolab, tmp_path, sweep):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    trials = [f"hydra.sweep.dir={tmp_path}", "hydra.sweeper.n_trials=2", "data.seed=0"]
    recolab("evaluate", f"+sweep={sweep}", *trials, *LIGHT_HIGGS, "rivals.radii=[0.6]", QUIET)
    objectives = [metrics_in(tmp_path / trial)["peaks/objective"] for trial in "01"]
    result = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert result["best_value"] == pytest.approx(max(objectives))


def test_simulated_files_read_back_as_the_same_events(recolab, light_higgs):
    folder = recolab("simulate", "experiment=jets", LIGHT_HIGGS[0], "data.events=20", QUIET)
    again = Sample("read", read(folder / "light_higgs.hepmc.gz"), light_higgs.cuts)
    made = light_higgs.head(20)
    np.testing.assert_allclose(again.momenta, made.momenta, rtol=1e-9)
    ours, theirs = (Tags(each, each.jets(SpectralDefinition())) for each in (again, made))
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
    assert predict(tmp_path, definition).tolist() == written.tolist()


def test_bad_events_are_listed_and_the_rest_is_kept(recolab, tmp_path):
    pair = event((50, 0, 0), (30, 0.1, 0))
    momenta = [pair, pair * np.nan, np.tile(pair, (MAX_PARTICLES // 2 + 1, 1)), 2 * pair]
    table = ak.Array({"run": [1, 2, 3, 4], "event": [7] * 4, "particles": as_events(*momenta)})
    ak.to_parquet(table, tmp_path / "in.parquet")
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    arguments = ["experiment=jets", f"data.path={tmp_path}", QUIET]
    with pytest.raises(SystemExit, match=r"data\.reader\.skip_bad_events=true"):
        recolab("predict", *arguments)
    with pytest.raises(InputError, match=r"run 3, event 7 has 50,002 particles.*skip_bad_events"):
        predict(table[2:])

    arguments.append("data.reader.skip_bad_events=true")
    folder = recolab("predict", *arguments)
    written = ak.from_parquet(folder / "jets.parquet")
    assert written.run.tolist() == [1, 4]
    assert ak.flatten(written.jets.pt).tolist() == pytest.approx([80, 160])
    problems = pd.read_csv(folder / "tables/skipped_events.csv")["problem"]
    assert all(map(re.search, ["cut off", "NaN", "limit is 50,000"], problems))
    slow = [f"evaluator.{name}=null" for name in ("shapes", "safety", "display")]
    metrics = metrics_in(recolab("evaluate", *arguments, *FEW_RIVALS, *slow))
    assert (metrics["data/skipped_events"], len(problems)) == (3, 3)
    assert metrics["jets/files/spectral/pt"] == pytest.approx(120)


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
        (["train"], "nothing to train.*experiment=jets_affinity"),
        (["evaluate", "data.processes=[zz]"], "no process 'zz'"),
        (["evaluate", "model.cutoff=-1"], "cutoff must be"),
        (["evaluate", "rivals.radii=0.4"], "must be a list"),
        (["evaluate", *LIGHT_HIGGS, "data.mitigation=[puppi]"], "puppi_weight"),
    ],
)
def test_refusals_name_the_cause(recolab, arguments, message):
    with pytest.raises(SystemExit, match=message):
        recolab(*arguments, "experiment=jets", QUIET)


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("predict data.path=FILE", "data.events=5"),
        ("predict data.path=FILE", "data.min_leading_jet_pt=50"),
        ("predict data.path=FILE model.soft_radius=0", "model.soft_pt=29.0"),
        ("evaluate data.path=FILE", "evaluator.fakes.events=5"),
        ("evaluate data.path=FILE", "evaluator.response.events=5"),
        ("evaluate data.path=FILE", "data.pileup=5"),
        ("evaluate data.path=FILE", "evaluator.scan.events=5"),
        ("evaluate data.path=FILE", "evaluator.pileup.events=5"),
        ("evaluate", "data.reader.skip_bad_events=true"),
        ("evaluate data.pileup=5", "evaluator.pileup.collisions=9"),
        ("evaluate data.processes=[qcd]", "evaluator.scan.events=5"),
        ("simulate", "data.min_jet_pt=5"),
        ("evaluate data.processes=[top]", "data.masses.light_higgs=[200,60]"),
    ],
)
def test_a_setting_that_would_not_act_is_refused(recolab, tmp_path, command, setting):
    ak.to_parquet(as_events(spray(1)), tmp_path / "in.parquet")
    arguments = command.replace("FILE", str(tmp_path)).split()
    with pytest.raises(SystemExit, match=f"{setting.partition('=')[0]} has no effect"):
        recolab(*arguments, setting, "experiment=jets", QUIET)


def test_studies_leave_out_what_valid_settings_do_not_allow(simulated):
    uncut = replace(simulated, max_eta=100)
    studies = {name: STUDIES[name](events=2) for name in ("radius", "fakes", "response", "scan")}
    model = LearntDefinition(scale=1.5)
    for name in ("fakes", "response"):
        with pytest.raises(InputError, match="has no effect here: area subtraction needs"):
            studies.pop(name)(model, uncut)
    results = {name: study(model, uncut) for name, study in studies.items()}
    assert results["radius"].metrics["radius/20_to_30/anti-kT_0.4"] == pytest.approx(0.4, abs=0.04)
    assert "does not take a scale of 2.1" in results["scan"].summary
    assert len(results["scan"].tables["scan"]) == 6


def test_python_refuses_them_too():
    for settings in ({"pileup": 5}, {"evaluators": "peaks"}):
        with pytest.raises(InputError, match="has no effect"):
            evaluate(as_events(spray(1)), **settings)
    with pytest.raises(InputError, match="not 'min_pt'"):
        predict(as_events(spray(1)), min_pt=5)


def test_no_module_hides_a_public_name():
    modules = {each.name for each in pkgutil.iter_modules(package.__path__)}
    assert "prediction" in modules
    assert not modules & {*package.__all__}
