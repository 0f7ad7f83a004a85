"""Removing pile-up."""

import numpy as np
import pytest

pytest.importorskip("fastjet")

import awkward as ak

from jets.toys import event, records
from recolab.errors import InputError
from recolab.jets import read, source
from recolab.jets.data import pileup
from recolab.jets.simulation.pileup import overlay


def mitigate(particles, method, max_eta):
    return pileup.mitigate(read(particles), method, max_eta).particles


def test_softkiller_empties_half_of_the_cells():
    # Within |y| < 0.4 there are 2 by 16 cells. Each gets a pT of 1 to 32, and a softer one.
    centres = [(y, 2 * np.pi * (k + 0.5) / 16) for y in (-0.2, 0.2) for k in range(16)]
    rows = [(pt * share, *at) for pt, at in enumerate(centres, start=1) for share in (1, 0.01)]
    kept = mitigate(records(event(*rows), event(*rows[:6]), event()), "softkiller", max_eta=0.4)
    np.testing.assert_allclose(kept[0].pt, np.arange(17, 33))
    assert ak.num(kept).tolist() == [16, 6, 0]


def test_puppi_scales_momenta_and_needs_weights():
    particles = records(event((10, 1, 0), (10, 0, 1), (10, 0, 2)))
    with pytest.raises(InputError, match="puppi_weight"):
        mitigate(particles, "puppi", 2.5)
    particles["puppi_weight"] = [[1, 0, 0.5]]
    assert mitigate(particles, "puppi", 2.5)[0].pt.tolist() == pytest.approx([10, 5])


def test_chs_removes_only_the_charged_pileup(light_higgs):
    pool = records(event((7, 0, 0), (9, 1, 0)))
    pool["charged"], pool["pdg_id"] = [[True, False]], [[211, 22]]
    crowded = overlay(light_higgs.events, pool, 5, np.random.default_rng(0))
    added = ak.to_numpy(ak.num(crowded.particles)) - light_higgs.counts
    assert added.mean() == pytest.approx(10, rel=0.1)
    left = mitigate(crowded.particles, "chs", 2.5)
    extra_pt = ak.sum(left.pt, axis=1) - ak.sum(light_higgs.events.particles.pt, axis=1)
    np.testing.assert_allclose(extra_pt, 9 * added / 2, atol=1e-6)


def test_simulated_pileup_shares_the_beams_and_not_the_hard_process(monkeypatch, light_higgs):
    pool, asked = records(event((7, 0, 0))), []
    pool["charged"], pool["pdg_id"] = [[True]], [[211]]
    monkeypatch.setattr(source, "simulate", lambda blocks, _: asked.extend(blocks) or (pool, None))
    settings = ["beams:eCM = 900", "PartonLevel:MPI = off", "Beams:frameType = 4", "Beams:LHEF = a"]
    source.JetSource(pythia=settings).add_pileup("top", light_higgs.events[:2], 3)
    assert {*asked[0].settings} & {*settings} == {"beams:eCM = 900"}
    assert asked[0].settings[-1] == "beams:eCM = 900"  # Pythia takes the last value
