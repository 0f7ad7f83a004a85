"""Which columns are taken for the particles' momenta, and in which unit."""

import numpy as np
import pytest

pytest.importorskip("fastjet")

import awkward as ak

from jets.files import EVENTS, POLAR, assert_same, table
from jets.toys import records, spray
from recolab.errors import InputError
from recolab.jets import Baseline, predict, read
from recolab.jets.data.arrays import flatten_momenta


@pytest.mark.parametrize("rows", [spray(1, 3) * 2, spray(1, 60) / 10], ids=["hard", "soft"])
def test_mev_are_noticed(rows):
    with pytest.raises(InputError, match=r"no collider makes.*unit=MeV"):
        read(records(1e3 * rows), skip_bad_events=True)
    assert_same(read(records(1e3 * rows), unit="MeV").particles, records(rows))
    assert_same(read(records(1e3 * rows), unit="GeV").particles, records(1e3 * rows))
    with pytest.raises(InputError, match="event 1 has a pT over 100 TeV"):
        read(records(rows, 1e9 * rows, rows))


def test_a_long_list_of_columns_starts_with_those_like_momenta():
    others = {f"hit{k}": EVENTS.E for k in range(60)}
    with pytest.raises(InputError, match=r"It has: calo_pt, calo_eta, hit0.* and 22 more"):
        read(table(**others, calo_pt=EVENTS.pt, calo_eta=EVENTS.eta))


def test_a_vertex_beside_a_rapidity_is_no_momentum():
    vertex = dict.fromkeys("xyz", 0.01 + 0 * EVENTS.pt)
    given = {"pt": EVENTS.pt, "rapidity": EVENTS.rapidity, "phi": EVENTS.phi, "E": EVENTS.E}
    found, _ = flatten_momenta(ak.zip(given | vertex))
    np.testing.assert_allclose(found, flatten_momenta(EVENTS)[0], atol=1e-9)


def test_jets_are_not_taken_for_particles_that_lack_a_column():
    jets = {f"jet_{name}": values[:, :2] for name, values in POLAR.items()}
    particles = {f"part_{name}": POLAR[name] for name in ("pt", "eta", "phi")}
    with pytest.raises(InputError, match="part_pt, part_eta, part_phi make no four-momenta"):
        read(table(**jets, **particles))
    assert ak.all(ak.num(read(table(**jets, **particles), collection="jet").particles) == 2)


def test_padding_is_no_particle_and_deeper_lists_are_refused():
    plain, padded = (
        predict(each, Baseline("anti-kT", 0.4)).jets for each in (EVENTS, ak.pad_none(EVENTS, 40))
    )
    assert padded.tolist() == plain.tolist()
    with pytest.raises(InputError, match="nested more deeply"):
        predict(EVENTS[:, None], Baseline("anti-kT", 0.4))
