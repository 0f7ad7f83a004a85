"""From hits to particles, energies and excitation spectra, against independent answers."""

import json

import numpy as np
import pandas as pd
import pycatima
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from recolab import InputError, load, tpc
from recolab.tpc.readers import checks
from recolab.tpc.simulation.nuclei import Nucleus, TwoBodyReaction
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.models import measuring

TRACKS = {"field": 2.85, "electric_field": 45_000, "gas": "D2", "pressure": 600}
TRACKS |= {"particles": ["p", "d"]}
C16 = TRACKS | {"beam": "16C", "beam_energy": 184.1, "target": "d"}


def settings(setup):
    return [f"data.setup.{name}={value}".replace(" ", "") for name, value in setup.items()]


def sigma(values):
    return np.diff(np.nanquantile(values, [0.16, 0.84]))[0] / 2


@pytest.fixture(scope="module")
def finder():
    return load("tpc_tracks")


@pytest.fixture(scope="module")
def c16(reference_data):
    return reference_data / "tpc/attpc_c16"


@pytest.fixture(scope="module")
def predicted(recolab, c16):
    file = f"data.path={c16 / 'run_0001.h5'}"
    return recolab("predict", "experiment=tpc_tracks", "logger=none", file, *settings(C16))


@pytest.fixture(scope="module")
def beside_truth(predicted, c16):
    tracks = pd.read_csv(predicted / "tracks.csv").dropna(subset="excitation")
    truth = pd.read_csv(c16 / "truth.csv")
    return truth.merge(tracks.drop_duplicates("event"), "left", "event", suffixes=("_true", ""))


def integrated(charge, mass, energy, polar, field=2.85):
    """Hits every 3 mm on a path in deuterium at 600 Torr, from SciPy and CATIMA's dE/dx."""
    gas, density, rest = pycatima.Material([[2.0141, 1, 2]]), 1.3221e-4, 931.494 * mass

    def kinetic(momentum):
        return np.hypot(np.linalg.norm(momentum, axis=0), rest) - rest

    def change(_, state):
        heading, own = state[3:] / np.linalg.norm(state[3:]), kinetic(state[3:])
        loss = pycatima.dedx(pycatima.Projectile(mass, charge, T=own / mass), gas) * density / 10
        drag = loss * (own + rest) / np.linalg.norm(state[3:])
        return [*heading, *(0.299792 * charge * np.cross(heading, [0, 0, field]) - drag * heading)]

    def stopped(_, state):
        return kinetic(state[3:]) - 0.03

    stopped.terminal = True
    momentum = np.sqrt(energy * (energy + 2 * rest))
    start = [
        2,
        -1,
        500,
        momentum * np.sin(np.radians(polar)),
        0,
        momentum * np.cos(np.radians(polar)),
    ]
    way = np.arange(0, 1500, 3.0)
    path = solve_ivp(change, (0, 1500), start, t_eval=way, events=stopped, rtol=1e-7).y
    hits = np.column_stack([path[:3].T, -3e4 * np.gradient(kinetic(path[3:]))])
    hits[:, :3] += np.random.default_rng(0).normal(0, 0.7, (len(hits), 3))
    radii = np.hypot(*hits.T[:2])
    return hits[(radii > 20) & (radii < 270) & (abs(hits[:, 2] - 500) < 500)]


PROTON, DEUTERON, ALPHA = (1, 1.00728), (1, 2.01355), (2, 4.00151)


@pytest.mark.parametrize("field", [2.85, -2.85])
def test_the_fit_finds_what_another_integrator_made(finder, field):
    made = [("p", PROTON, 3, 110), ("p", PROTON, 5, 88), ("d", DEUTERON, 1.6, 78)]
    made += [("d", DEUTERON, 4, 60)]
    clouds = [integrated(*kind, energy, polar, field) for _, kind, energy, polar in made]
    tracks = finder.find(tpc.read(clouds, detector="attpc"), TRACKS | {"electric_field": 0}).tracks
    names, _, energies, polars = zip(*made, strict=True)
    assert tracks["particle"].tolist() == list(names) and "excitation" not in tracks
    np.testing.assert_allclose(tracks["energy"], energies, rtol=0.02)
    np.testing.assert_allclose(tracks["beam_angle"], polars, atol=0.5)


def test_a_particle_that_is_no_candidate_is_unknown(finder):
    events = tpc.read([integrated(*ALPHA, 9, 70), integrated(*PROTON, 3, 110)], detector="attpc")
    tracks = finder.find(events, C16 | {"particles": ["d"]}).tracks
    assert tracks["particle"][1] == "unknown" and tracks[["energy", "excitation"]][1:].isna().all(
        axis=None
    )
    assert finder.find(events, C16 | {"particles": ["p", "alpha"]}).tracks["particle"].tolist() == [
        "alpha",
        "p",
    ]


def test_a_beam_that_flies_towards_lower_z_gives_the_same_physics(finder):
    hits = integrated(*PROTON, 3, 110)
    usual = finder.find(tpc.read([hits], detector="attpc"), C16).tracks
    detector = {"name": "attpc", "beam_line": [[0, 0, 1200], [0, 0, 0]]}
    mirrored = tpc.read([hits * [1, 1, -1, 1] + [0, 0, 1200, 0]], detector=detector)
    tracks, same = finder.find(mirrored, C16).tracks, ["energy", "beam_angle", "excitation"]
    np.testing.assert_allclose(tracks[same], usual[same], rtol=0.003, atol=0.03)
    np.testing.assert_allclose(tracks["polar"], 180 - usual["polar"], atol=0.3)


def test_kinematics_and_the_beams_energy_are_another_simulators(c16):
    truth, setup = pd.read_csv(c16 / "truth.csv"), tpc.Setup.of(C16)
    losses = 184.1 - setup.beam_energy_at(truth["vertex_z"]), 184.1 - truth["beam_energy"]
    np.testing.assert_allclose(*losses, rtol=0.01, atol=0.02)
    for name, own in truth.groupby("ejectile"):
        given = own["beam_energy"], own["kinetic_energy"], np.radians(own["polar"])
        np.testing.assert_allclose(
            setup.reactions[name].excitation(*given), own["excitation"], atol=0.005
        )


@given(
    st.floats(60, 400), st.floats(0, 4), st.floats(0.01, 3.1), st.sampled_from(["p", "d", "3He"])
)
def test_an_ejectile_gives_back_its_excitation(beam_energy, excitation, angle, name):
    reaction = TwoBodyReaction(*map(Nucleus.named, ("12C", "d", name)))
    energy, polar = reaction.ejected(beam_energy + 100, excitation, angle)
    assert reaction.excitation(beam_energy + 100, energy, polar) == pytest.approx(
        excitation, abs=1e-5
    )


def test_one_predict_resolves_the_states(predicted, beside_truth):
    rows = beside_truth
    errors = (rows["excitation"] - rows["excitation_true"]).where(
        rows["particle"] == rows["ejectile"]
    )
    assert (errors.abs() < 0.25).mean() >= 0.9
    assert sigma(errors[rows["ejectile"] == "p"]) < 0.05
    peaks = pd.read_csv(predicted / "tables/excitation_peaks.csv")
    assert peaks["particle"].tolist() == ["d", "d", "p", "p"]
    np.testing.assert_allclose(peaks["excitation"], [0, 1.766, 0, 2.763], atol=0.05)
    assert json.loads((predicted / "metrics.json").read_text())["data/events"] == 300


def test_the_proton_band_is_narrow(beside_truth):
    protons = beside_truth.query("ejectile == 'p' and dedx > 0")
    logs = np.log(protons["brho"]), np.log(protons["dedx"])
    assert sigma(logs[1] - np.polyval(np.polyfit(*logs, 1), logs[0])) < 0.12


def test_with_no_setup_the_rigidity_of_slow_tracks_is_as_the_manual_says(finder, c16):
    truth = pd.read_csv(c16 / "truth.csv").query("ejectile == 'd' and kinetic_energy < 4")
    events = tpc.read(c16 / "run_0001.h5", detector="attpc")[truth["event"].to_numpy()]
    tracks = finder.find(events).tracks.query("track == 0")
    assert "particle" not in tracks
    rigidity = 2.85e-3 * tracks["radius"] / np.sin(np.radians(tracks["polar"]))
    ratios = (rigidity.to_numpy() / truth["brho"]).groupby(truth["kinetic_energy"] < 2).median()
    assert abs(ratios[False] - 1) < 0.025 and abs(ratios[True] - 1) < 0.085


def test_a_stream_gives_what_one_call_gives(finder, c16, monkeypatch):
    monkeypatch.setattr(measuring, "SAMPLE", 20)
    events = tpc.read(c16 / "run_0001.h5", detector="attpc")[:32]
    monkeypatch.setattr(checks, "CHUNK_EVENTS", 6)
    parts = list(finder.stream(tpc.stream(events), C16))
    assert [len(part.events) for part in parts] == [24, 6, 2]
    streamed, whole = FoundTracks.concatenate(parts), finder.find(events, C16)
    pd.testing.assert_frame_equal(streamed.tracks, whole.tracks, atol=0.02)


def test_no_events_and_no_tracks_give_empty_tables(finder):
    events = tpc.read([np.ones((1, 4))], detector="attpc")
    for found in (finder.find(events, C16), finder.find(events[:0], C16)):
        assert found.tracks.empty and "excitation" in found.tracks


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pressure": None}, "also needs data.setup.pressure"),
        ({"target": None}, "also needs data.setup.target"),
        ({"gas": "deuterium"}, "'deuterium' is no gas"),
        ({"particles": ["p", "1H"]}, "each candidate once"),
        ({"particles": ["pion"]}, "'pion' is no nucleus"),
        ({"beam": "99C"}, "No nucleus has Z = 6 and A = 99"),
        ({"field": 0}, "needs a field"),
        ({"field": 28500}, "field, in T"),
        ({"beam_energy": 184100}, "beam_energy, in MeV"),
        ({"presure": 600}, "presure"),
    ],
)
def test_a_wrong_setup_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        tpc.Setup.of(C16 | change)


def test_gases_have_their_published_densities():
    mixed = {"Ar": 90, "CH4": 10}
    for gas, density in (("He", 0.1664), ("P10", 1.561), (mixed, 1.561), ("iC4H10", 2.416)):
        setup = tpc.Setup.of(TRACKS | {"gas": gas, "pressure": 760})
        assert setup.medium.density == pytest.approx(density, rel=0.003)  # mg/cm³, as ideal gases


def test_a_setup_is_refused_where_nothing_is_fitted(recolab):
    with pytest.raises(SystemExit, match="no effect outside `predict`"):
        recolab("evaluate", "experiment=tpc_tracks", *settings(TRACKS))
