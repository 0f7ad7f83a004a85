"""What the default and the learnt jets share: cells, the diffuse flow, and exclusive jets."""

import numpy as np
import pytest

pytest.importorskip("fastjet")

import fastjet

from jets.toys import cambridge_aachen, even, partition
from recolab.jets import ClusterSequence, LearntDefinition, SpectralDefinition
from recolab.jets.data.kinematics import rapidity
from recolab.jets.models.cells import find_cells
from recolab.jets.models.diffuse import diffuse_flow


def test_dense_cells_are_fastjets():
    momenta = even(1, 3000, reach=0.5)
    theirs, _ = cambridge_aachen(momenta, 0.08)
    cell = find_cells(momenta).of_particle
    assert partition(theirs) == partition(np.flatnonzero(cell == k) for k in set(cell))


@pytest.mark.parametrize("kind", [SpectralDefinition, LearntDefinition])
def test_exclusive_jets_are_kts(light_higgs, kind):
    particles = light_higgs.events.particles[:20]
    theirs = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.kt_algorithm, 100.0))
    ours = ClusterSequence(particles, kind())
    found, wanted = (each.exclusive_jets_constituent_index(4).tolist() for each in (ours, theirs))
    assert list(map(partition, found)) == list(map(partition, wanted))


@pytest.mark.parametrize("reach", [1.0, 2.5, 5.0])
def test_the_diffuse_flow_is_found_in_any_acceptance(reach):
    places = find_cells(even(2, round(100 * 4 * np.pi * reach), reach)).places
    flow = diffuse_flow(places)  # the quieter patches lie under the mean, most of all at the edge
    assert 75 < np.median(flow) < 100
    assert 60 < flow.min() < flow.max() < 110


def test_the_diffuse_flow_follows_the_rapidity():
    momenta = even(3, 6000, reach=5.0)
    momenta[rapidity(momenta) > 0] *= 0.3
    places = find_cells(momenta).places
    flow = diffuse_flow(places)
    assert flow[places[1] > 2.5].mean() / flow[places[1] < -2.5].mean() == pytest.approx(0.3, 0.1)
