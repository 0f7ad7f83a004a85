"""Overlays: they hold what their amounts say, and a classifier learns from them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from recolab import tpc
from recolab.tpc.data.detector import Detector
from recolab.tpc.training.overlays import AMOUNT_WEIGHTS, Overlays
from tpc import samples

GADGET = Detector.of("gadget2")


@pytest.fixture(scope="module")
def overlays():
    return Overlays.of(tpc.Events.from_clouds(samples.tracks("proton")), GADGET, seed=0)


def tables(batch):
    """The hits in the detector's units, and the amounts."""
    units = [GADGET.cell] * 3 + [GADGET.typical_charge]
    hits = pd.DataFrame(batch.points / units, columns=[*"xyzq"])
    hits["overlay"] = np.arange(len(batch.lengths)).repeat(batch.lengths)
    return hits, pd.DataFrame(batch.amounts, columns=list(AMOUNT_WEIGHTS))


@settings(max_examples=10)
@given(count=st.integers(1, 6), seed=st.integers(0, 1000))
def test_the_amounts_are_those_of_the_hits(overlays, count, seed):
    hits, amounts = tables(overlays.draw(count, np.random.default_rng(seed)))
    each = hits.assign(r=np.hypot(hits.x, hits.y), log_q=np.log(hits.q)).groupby("overlay")
    expected = {
        "hits": each.size(),
        "total charge": each.q.sum(),
        "highest charge": each.q.max(),
        "mean charge": each.q.mean(),
        "geometric mean charge": np.exp(each.log_q.mean()),
        "spread in z": 1 + each.z.std(ddof=0),
        "distance from the axis": 1 + each.r.mean(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(np.exp(amounts[name]), values, rtol=1e-4, err_msg=name)


def test_an_overlay_knows_the_ray_of_each_hit():
    """Strands with no width make each track a ray, and noise is told by lying on none."""
    line = np.column_stack([np.zeros((40, 2)), np.linspace(0, 30, 40), np.full(40, 900)])
    overlays = Overlays.of(tpc.Events.from_clouds([line]), GADGET, seed=0)
    batch = overlays.draw(30, np.random.default_rng(1))
    hits = tables(batch)[0].assign(track=batch.tracks)
    rays = []
    for _, of_one in hits.groupby("overlay"):
        positions = of_one[[*"xyz"]].to_numpy()
        directions = positions / np.linalg.norm(positions, axis=1, keepdims=True)
        found = DBSCAN(eps=1e-3, min_samples=10).fit_predict(directions)
        assert adjusted_rand_score(found, of_one.track) == 1
        assert ((found < 0) == (of_one.track < 0)).all() and found.max() == of_one.track.max()
        rays.append(found.max() + 1)
    assert set(rays) == {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    "cloud", [[[1, 2, 3, 500]], [[1, 2, 3, 0], [1, 2, 3, 0]], [[0, 0, 0, -5], [1, 1, 900, 1e9]]]
)
def test_degenerate_events_give_finite_overlays(cloud):
    events = tpc.Events.from_clouds([np.array(cloud), np.empty((0, 4)), np.empty((0, 4))])
    overlays = Overlays.of(events, GADGET, seed=0)
    batch = overlays.draw(4, np.random.default_rng(0))
    assert np.isfinite(batch.points).all()
    assert np.isfinite(overlays.standardised(batch.amounts)).all()


def test_a_classifier_learns_the_tracks_and_amounts_of_overlays(overlays):
    data = tpc.TpcData(simulation=300, rough_runs=None, batch_size=16)
    torch.manual_seed(0)
    network = tpc.MultiScaleResNet(16, [16, 16], [1, 1], **data.model_arguments())
    task = tpc.Classifier(network, overlay_share=1, optimizer=partial(torch.optim.Adam, lr=0.02))
    samples.quiet_trainer(max_epochs=10, limit_val_batches=0).fit(task, data)
    new = overlays.draw(200, np.random.default_rng(5))
    with torch.no_grad():
        embedding, _ = network(torch.from_numpy(new.points), torch.from_numpy(new.lengths))
        errors = task.amounts(embedding).numpy() - overlays.standardised(new.amounts)
        counted = task.tracks.number(embedding).argmax(dim=1).numpy()
    assert np.mean(errors**2) < 0.5  # the best constant guess has 1
    tracks = 1 + np.maximum.reduceat(new.tracks, new.lengths.cumsum() - new.lengths)
    assert np.mean((counted - tracks) ** 2) < 0.7 * tracks.var()
