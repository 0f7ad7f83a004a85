"""Our cluster files in the real Spyral, which has an environment of its own."""

import os

import h5py
import numpy as np
import pandas as pd
import pytest
from benchmarks import excitation

pytestmark = pytest.mark.skipif(
    not os.environ.get("RECOLAB_SPYRAL"),
    reason="RECOLAB_SPYRAL does not name the folder of scripts/install_spyral.sh",
)


def test_spyrals_later_phases_run_on_our_clusters(recolab, reference_data, tmp_path):
    folder, clouds = reference_data / "tpc/attpc_c16", tmp_path / "run_0001.h5"
    truth = pd.read_csv(folder / "truth.csv")
    truth = truth.query("ejectile == 'p' and 2 < kinetic_energy < 4 and 104 < polar < 116")[:8]
    excitation.copy_clouds(folder / "run_0001.h5", truth["event"], clouds)
    with h5py.File(clouds, "r+") as file:
        for number in truth["event"]:
            file[f"cloud/cloud_{number}"].attrs["ic_amplitude"] = 1000.0 + number
    workspace = recolab("predict", "experiment=tpc_tracks", "logger=none", f"data.path={clouds}")

    mesh = {"p": excitation.mesh((1.7, 4.3), (102, 118))}
    excitation.run_spyral(clouds, truth, workspace, None, mesh)
    estimates, tracks = (pd.read_csv(workspace / f"{name}.csv") for name in ("estimates", "solved"))
    np.testing.assert_array_equal(estimates["ic_amplitude"], 1000 + truth["event"])
    np.testing.assert_array_equal(tracks["event"], truth["event"])
    np.testing.assert_allclose(np.degrees(tracks["polar"]), truth["polar"], atol=1.5)
    np.testing.assert_allclose(tracks["ke"], truth["kinetic_energy"], rtol=0.05)

    with h5py.File(clouds) as source, h5py.File(workspace / "Cluster/run_0001.h5") as ours:
        number = truth["event"].iloc[0]
        hits = pd.read_parquet(workspace / "hits.parquet").query(f"event == {number}")
        own = source[f"cloud/cloud_{number}"][()][hits["track"] == 0]
        written = ours[f"cluster/event_{number}/cluster_0"]
        np.testing.assert_array_equal(written["cloud"], own[:, [0, 1, 2, 4, 7]])
        assert written.attrs["direction"] == 1  # backward, for Spyral 1.1
