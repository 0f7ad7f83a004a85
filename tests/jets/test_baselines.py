"""Variable-R and area subtraction, against FastJet's own C++."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("fastjet")

import fastjet

from jets.toys import event, partition, spray
from recolab import InputError
from recolab.jets import Baseline, Rivals, SpectralDefinition, VariableR
from recolab.jets.data.grid import median_densities
from recolab.jets.data.kinematics import mass, massless
from recolab.jets.models.areas import subtracted_jets

FJCONTRIB = """
#include <iostream>
#include "fastjet/contrib/VariableRPlugin.hh"
int main() {
  using namespace fastjet;
  ClusterSequence::set_fastjet_banner_stream(nullptr);
  double rho, least, most, x, y, z, e;
  for (int count; std::cin >> rho >> least >> most >> count; std::cout << "\\n") {
    std::vector<PseudoJet> particles;
    while (count-- && std::cin >> x >> y >> z >> e) particles.emplace_back(x, y, z, e);
    contrib::VariableRPlugin plugin(rho, least, most, contrib::VariableRPlugin::AKTLIKE);
    ClusterSequence sequence(particles, JetDefinition(&plugin));
    for (int k : sequence.particle_jet_indices(sequence.inclusive_jets())) std::cout << k << " ";
  }
}
"""


def groups(labels):
    return partition(np.flatnonzero(labels == label).tolist() for label in set(labels))


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++, to call fjcontrib")
def test_variable_r_makes_the_jets_of_fjcontrib(tmp_path):
    wheel = Path(fastjet.__file__).parent
    libraries = next(wheel.glob("lib*/libfastjetcontribfragile.*")).parent
    build = ["g++", "-xc++", "-", f"-I{wheel}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    build += ["-lfastjetcontribfragile", "-lfastjettools", "-lfastjet", "-o", tmp_path / "vr"]
    subprocess.run(build, input=FJCONTRIB, text=True, check=True)

    events = [spray(seed, count) for seed, count in enumerate([1, 2, 600, *[60] * 40])]
    for momenta in events:
        momenta[:, 3] = np.hypot(momenta[:, 3], 0.14)
    counts = np.array([len(momenta) for momenta in events])
    for definition in (VariableR(), VariableR(rho=40, min_radius=0.05, max_radius=2)):
        settings = [definition.rho, definition.min_radius, definition.max_radius]
        text = " ".join(str(x) for each in events for x in [*settings, len(each), *each.ravel()])
        lines = subprocess.check_output(tmp_path / "vr", input=text, text=True).splitlines()
        ours = np.split(definition.labels(np.concatenate(events), counts), np.cumsum(counts)[:-1])
        assert list(map(groups, ours)) == [groups(np.array(line.split())) for line in lines]


def test_variable_r_leaves_the_beam_and_empty_events_alone():
    momenta = np.vstack([event((50, 0, 0), (5, 0.3, 0)), [0, 0, 9, 9], [0, 0, 9, 9], np.zeros(4)])
    assert VariableR().labels(momenta, np.array([0, 5, 0])).tolist() == [0, 0, 2, 3, 4]


def crowded(seed):
    """Three hard jets over 1,500 soft particles with mass."""
    rng = np.random.default_rng(seed)
    soft = massless(rng.exponential(0.7, 1500), *rng.uniform(-1, 1, (2, 1500)) * [[2.5], [np.pi]])
    soft[:, 3] = np.hypot(soft[:, 3], 0.3)
    return np.vstack([soft, event((90, 0, 0), (9, 0.2, 0), (70, 1, 3), (60, -2.3, -2))])


@pytest.mark.parametrize(
    "algorithm", [Baseline("anti-kT", 0.5), VariableR(rho=1, min_radius=0.5, max_radius=0.5)]
)
def test_area_subtraction_is_fastjets(algorithm):
    events, counts = [crowded(1), crowded(2)], np.array([1504, 0, 1504])
    jets = subtracted_jets(np.concatenate(events), counts, algorithm, 2.5)
    densities = median_densities(np.concatenate(events), counts, 2.5)
    for position, momenta in zip((0, 2), events, strict=True):
        particles = [fastjet.PseudoJet(*row) for row in momenta.tolist()]
        estimator = fastjet.GridMedianBackgroundEstimator(2.5, 0.55)
        estimator.set_particles(particles)
        assert densities[:, position] == pytest.approx([estimator.rho(), estimator.rho_m()])
        subtractor = fastjet.Subtractor(estimator)
        subtractor.set_use_rho_m(True)
        subtractor.set_safe_mass(True)
        sequence = fastjet.ClusterSequenceArea(
            particles,
            fastjet.JetDefinition(fastjet.antikt_algorithm, 0.5),
            fastjet.AreaDefinition(fastjet.active_area, fastjet.GhostedAreaSpec(2.5, 1, 0.003)),
        )
        theirs = fastjet.sorted_by_pt([subtractor(jet) for jet in sequence.inclusive_jets(50)])
        ours = jets.momenta[jets.event == position][:3]
        # 26 GeV is subtracted. The two sets of ghosts differ, which moves an area by a few percent.
        assert np.hypot(*ours[:, :2].T) == pytest.approx([j.pt() for j in theirs[:3]], abs=1.5)
        assert mass(ours)[0] ** 2 == pytest.approx(theirs[0].m2(), rel=0.06)


def test_no_baseline_may_take_the_models_name():
    with pytest.raises(InputError, match="the report's name for the model"):
        Rivals(definitions={"spectral": VariableR()}).with_model(SpectralDefinition())
