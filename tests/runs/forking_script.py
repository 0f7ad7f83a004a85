"""A user's script that works on two threads and two processes, and then in forks of itself."""

import multiprocessing

import numba
import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans

import recolab
from recolab import jets, tpc
from recolab.jets.models import clustering
from recolab.sparse.builtin import cpu_products

# So that even this little work goes to Numba's threads and to joblib's processes.
cpu_products.SHORT_JOB = cpu_products.SMALL_WORK = clustering.PAIRS_WORTH_A_POOL = 1

rng = np.random.default_rng(0)
events = tpc.read([rng.uniform([-9, -9, 80, 500], [9, 9, 99, 900], (300, 4)) for _ in range(3)])
particles = pd.DataFrame(rng.uniform(1, 2, (40, 4)), columns=["pt", "eta", "phi", "mass"])
particles = jets.read(particles.assign(event=np.arange(40) // 10))
encoder, ranker = recolab.load("tpc_encoder", "cpu"), recolab.load("tracks", "cpu")
rows, points = rng.uniform(0, 9, (5000, 8)), rng.normal(size=(2000, 2))


def work():
    sequence = jets.ClusterSequence(particles, jets.SpectralDefinition(), workers=2)
    return [
        encoder.embed(events),
        ranker.network.score(np.tile(rows, 9)),
        np.concatenate(sequence.inclusive_jets().pt.tolist()),
        KMeans(2, random_state=0).fit(points).cluster_centers_,
        torch.get_num_threads(),
    ]


def check():
    for found, expected in zip(work(), in_parent, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


in_parent = work()
assert in_parent[-1] == 2 and numba.threading_layer()
for is_daemon in (True, False):  # as the workers of Pool, and of ProcessPoolExecutor
    child = multiprocessing.get_context("fork").Process(target=check, daemon=is_daemon)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0, "the child hangs or fails"
check()
