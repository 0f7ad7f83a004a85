from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from recolab.errors import InputError
from recolab.tpc.data.range_energy import main_clusters
from recolab.tpc.simulation import Chamber, Gas, SquarePads, simulator
from recolab.tpc.simulation.nuclei import ATOMIC_MASS, NUCLEI
from recolab.tpc.simulation.transport import Particle
from tpc import samples

# The GADGET group's SRIM tables are for this composition and density.
SRIM_GAS = Gas([[18, 90], [6, 2], [1, 8]], density=1.56)


def launch(name, energy, direction, origin=(0, 0, 500)):
    momentum = np.sqrt(2 * NUCLEI[name].mass * ATOMIC_MASS * energy) * np.array(direction)
    return Particle(NUCLEI[name], np.array(origin, float), momentum)


@pytest.mark.parametrize(
    ("name", "energy", "srim_range"),
    [("proton", 0.8, 19.6), ("proton", 1.6, 57.3), ("alpha", 2, 12.2)],
)
def test_tracks_have_srims_range_and_leave_all_their_energy(name, energy, srim_range):
    chamber, rng = Chamber(SRIM_GAS, 100, 1000, field=0, step=0.25), np.random.default_rng(0)
    tracks = [chamber.trace(launch(name, energy, (1, 0, 0)), rng) for _ in range(100)]
    ends = np.array([track.positions[-1, 0] for track in tracks])
    assert ends.mean() == pytest.approx(srim_range, rel=0.07)
    assert 0.005 < ends.std() / ends.mean() < 0.06
    assert [track.deposits.sum() for track in tracks] == pytest.approx([energy] * 100)


def test_the_bragg_peak_is_near_the_end():
    chamber = Chamber(SRIM_GAS, 100, 1000, field=0, step=0.25)
    deposits = chamber.trace(launch("proton", 1.6, (1, 0, 0)), np.random.default_rng(0)).deposits
    assert deposits.argmax() > 0.9 * len(deposits)
    assert deposits.max() > 2.5 * deposits[0]


def test_a_track_circles_with_the_textbook_radius():
    chamber = Chamber(Gas([[2, 1]], density=1e-4), 1000, 1000, field=3, step=1)
    track = chamber.trace(launch("alpha", 10, (1, 0, 0)), np.random.default_rng(0))
    radius = 1000 * np.sqrt(2 * 6.6447e-27 * 10 * 1.6022e-13) / (2 * 1.6022e-19 * 3)
    distances = np.linalg.norm(track.positions[:900, :2] - (0, -radius), axis=1)
    np.testing.assert_allclose(distances, radius, rtol=0.01)


def test_every_real_gadget_pad_is_simulated(reference_data):
    real = np.loadtxt(reference_data / "tpc/gadget2_pads/padxy.txt", delimiter=",")
    distances, _ = KDTree(SquarePads(2.2, 39.39).centres).query(real)
    assert (distances < 1e-3).sum() >= 1012


def test_an_event_depends_on_its_seed_and_number_alone():
    few, many = samples.simulated("gadget2", 8).events, samples.simulated("gadget2", 600).events
    np.testing.assert_array_equal(many[:8].points, few.points)
    other = samples.simulated("gadget2", 8, "data.simulation.seed=2").events
    assert not np.isin(other.fingerprints(), many.fingerprints()).any()


def test_gates_label_the_true_particle_and_leave_the_overlap_out():
    data = samples.data("data.simulation.events=600")
    truth, gated = data.source.sample.truth, data.labels != ""
    assert (data.labels[gated] == truth["process"][gated]).mean() > 0.98
    assert set(truth["process"][~gated & (truth["energy"] < 0.7)]) == {"alpha", "proton"}


def test_attpc_events_have_up_to_five_tracks_and_more_tracks_fire_more_pads():
    sample = samples.simulated("attpc", 200)
    assert set(sample.truth["tracks"]) == set(range(6))
    hits = [np.median(sample.events.lengths[sample.truth["tracks"] == n]) for n in (0, 2, 5)]
    assert hits == sorted(hits)


def test_the_breakup_into_an_alpha_a_proton_and_boron_keeps_the_charge():
    simulation = samples.data("data=attpc").simulation
    source = replace(simulation.source, shares={"alpha_proton": 1})
    tracks, _ = source.emit(simulation.chamber, np.random.default_rng(0))
    assert sorted(track.nucleus.charge for track in tracks) == [1, 2, 2, 5]  # ¹⁶O + alpha has 10


def test_shaping_lowers_the_peak_of_charge_that_arrives_slowly():
    chamber = Chamber(Gas([[2, 1]], density=0.153), 275, 1000, field=0, step=1)
    plain = {"gain": 2e4, "threshold": 20, "saturation": 1e9, "pedestal_scatter": 0}
    plain |= {"halo_share": 0, "noisy_share": 0, "dead_share": 0, "spread": 0.1, "diffusion": 0}
    readout = replace(samples.data("data=attpc").simulation.readout, **plain)

    def kept_share(direction):
        track = chamber.trace(
            launch("alpha", 30, direction, (50, 1, 500)), np.random.default_rng(0)
        )
        along = slice(0, 100)
        track = replace(track, positions=track.positions[along], deposits=track.deposits[along])
        shaped, whole = (
            replace(readout, shaping=width).read([track], 1000, np.random.default_rng(0)).hits[:, 3]
            for width in (3, 0)
        )
        return shaped.max() / whole.max()

    assert kept_share((1, 0, 0)) == pytest.approx(1, abs=0.01)
    # Charge that is even over 100 mm has a standard deviation of 100 / √12 mm.
    assert kept_share((0, 0, 1)) == pytest.approx(3 / np.hypot(3, 100 / 12**0.5), rel=0.1)


def test_simulated_protons_resemble_the_real_ones_that_tuned_nothing(reference_data):
    def medians(events):
        tracks = [cloud.astype(float) for cloud in main_clusters(events)]
        widths = [
            np.linalg.eigvalsh(np.cov(t[:, :3].T, aweights=t[:, 3]))[:2].sum() for t in tracks
        ]
        lengths = [pdist(track[:, :3]).max() for track in tracks]
        return [
            np.median(q) for q in (events.lengths, np.sqrt(widths), lengths, events.points[:, 3])
        ]

    real = samples.data(f"data.path={reference_data}/tpc/gadget2_run273/*original.h5").events
    ours = samples.line("proton", 0.8, 400, *samples.RUN_273).events
    np.testing.assert_allclose(medians(ours), medians(real[1::2]), rtol=0.1)


def test_workers_make_the_same_events(monkeypatch):
    simulation = samples.data("data.simulation.events=40").simulation
    alone = simulation.run()
    monkeypatch.setattr(simulator, "BLOCK", 2)
    monkeypatch.setattr(simulator, "SECONDS_PER_WORKER", 1e-9)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    shared = simulation.run()
    np.testing.assert_array_equal(shared.events.points, alone.events.points)
    assert shared.truth.equals(alone.truth)


def test_a_track_that_a_spark_floods_is_not_counted():
    flood = {"spark_share": 1, "spark_radius": 200}
    sample = replace(samples.data().simulation, per_hit=True)
    sample = sample.varied({"events": 10, "readout": flood}).run()
    assert (sample.hits[:, 0] < 0).all() and not sample.truth["tracks"].any()


def test_only_decays_take_further_branches():
    branch = {"label": "alpha", "share": 1, "particles": [["alpha", 1.0]]}
    with pytest.raises(InputError, match="further_branches has no effect on a source of Reactions"):
        samples.data("data=attpc").simulation.varied({"further_branches": [branch]})
