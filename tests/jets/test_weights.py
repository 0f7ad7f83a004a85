"""Events' weights: which are read, and how they enter the scores."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("fastjet")

import awkward as ak

from jets.files import EVENTS, NO_RIVALS, POLAR, WEIGHTS, assert_same, table
from jets.toys import records, spray
from recolab.errors import InputError
from recolab.jets import Baseline, VariableR, evaluate, predict, read
from recolab.jets.data.arrays import flatten_momenta


def test_every_score_follows_the_weights():
    """An event of weight n scores as n copies do, and one of weight -1 takes a copy away."""
    events = records(*(spray(seed, 25) for seed in range(6)))
    weighted = ak.Array({"particles": events[[0, 1, 2, 3, 4, 5, 5]]})
    weighted["weight"] = [3, 1, 2, 0, 1, 2, -1]
    options = {"evaluators": ["overview", "shapes"], "rivals": NO_RIVALS}
    ours, copies = (
        evaluate(each, VariableR(), **options)
        for each in (weighted, events[[0, 0, 0, 1, 2, 2, 4, 5]])
    )
    scores = [name for name in copies.metrics if not name.endswith(("_error", "events"))]
    assert len(scores) > 20
    assert [ours.metrics[k] for k in scores] == pytest.approx([copies.metrics[k] for k in scores])
    drawn = [x.figures["shapes_files"].axes[0].patches[0].get_data()[0] for x in (ours, copies)]
    np.testing.assert_allclose(*drawn)


def test_weights_and_ids_in_tables():
    table = pd.DataFrame(flatten_momenta(EVENTS)[0], columns=["px", "py", "pz", "E"])
    table = table.assign(event=np.repeat([4, 5, 6], 8), genWeight=np.repeat(WEIGHTS, 8))
    assert predict(table).weight.tolist() == WEIGHTS
    assert "weight" not in read(table.assign(genWeight=np.arange(24))).labels
    assert_same(read(table.assign(pdgId=[22, -14] * 12)).particles, EVENTS[:, ::2])
    for other in ({"pid": np.arange(24)}, {"pdg_id": "pion"}, {"pdg_id": 22, "status": 23}):
        assert_same(read(table.assign(**other)).particles)
    assert_same(read(table.assign(PID=22, status=[1, 2] * 12)).particles, EVENTS[:, ::2])
    with pytest.raises(InputError, match="has no PDG ids"):
        read(table, invisible=[13])
    with pytest.raises(InputError, match="event 5 has a weight that is missing"):
        read(table.assign(genWeight=np.repeat([1, np.nan, 1], 8)))


def test_particles_weights_do_not_hide_the_events():
    assert read(table(**POLAR, weight=EVENTS.pt, genWeight=WEIGHTS)).weights.tolist() == WEIGHTS
    rows = ak.to_dataframe(table(**POLAR, weight=EVENTS.pt, genWeight=WEIGHTS, event=[0, 1, 2]))
    assert read(rows.reset_index(drop=True)).weights.tolist() == WEIGHTS


def test_one_choice_of_weight_holds_for_a_whole_file(tmp_path):
    numbers = np.arange(240_000) // 40
    rows = pd.DataFrame(
        {"event": numbers, "pt": 1.0, "eta": 0.0, "phi": 0.0, "m": 0.0, "weight": 2.5}
    )
    rows.loc[len(rows) - 50, "weight"], rows.loc[len(rows) - 1, "weight"] = 2.5000002, 7
    rows.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=r"event 5999 .*differ in weight"):
        read(tmp_path / "rows.parquet")
    weights = read(tmp_path / "rows.parquet", skip_bad_events=True).weights
    np.testing.assert_allclose(weights, np.full(5999, 2.5), rtol=1e-6)


def test_weights_that_cancel_but_for_rounding_are_refused():
    with pytest.raises(InputError, match="add up to zero"):
        evaluate(
            table(**POLAR, weight=[0.1, 0.2, -0.3]), Baseline("anti-kT", 0.4), rivals=NO_RIVALS
        )
