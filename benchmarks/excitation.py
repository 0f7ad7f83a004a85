"""From ¹⁶C + d point clouds to excitation energies, beside Spyral.

python -m benchmarks.excitation table FOLDER WORKSPACE   the manual's table, for `attpc_c16`
python -m benchmarks.excitation tune FOLDER              Spyral's clusterings, on some events
python -m benchmarks.excitation simulated                our fits on recolab's own simulation

RECOLAB_SPYRAL names the folder of scripts/install_spyral.sh. Spyral takes some minutes to make its
mesh of trajectories, which the workspace keeps.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd
import torch

import recolab
from recolab import tpc

SETUP = tpc.Setup(2.85, "D2", 600, ["p", "d"], 45_000, beam="16C", beam_energy=184.1, target="d")
OTHER_REACTIONS = [  # with the residual's states for each ejectile, in MeV
    (SETUP, {"p": [0, 2.763], "d": [0, 1.766]}),
    (
        tpc.Setup(2.0, "D2", 300, ["p", "d"], beam="12B", beam_energy=140, target="d"),
        {"p": [0, 3.5], "d": [0, 2.6]},
    ),
    (
        tpc.Setup(3.0, "He", 700, ["p", "alpha"], beam="16O", beam_energy=160, target="alpha"),
        {"alpha": [0, 6.1]},
    ),
]
RUN = "run_0001.h5"
TUNING_EVENTS = 75
CLUSTERINGS = [
    {"min_size_scale_factor": size, "cluster_selection_epsilon": gap}
    for size, gap in itertools.product((0.0, 0.01, 0.05), (10.0, 15.0, 25.0))
]
JOINS = [
    {"continuity_join": {"join_radius_fraction": 0.4, "join_z_fraction": 0.2}},
    {"overlap_join": {"min_cluster_size_join": 15, "circle_overlap_ratio": 0.25}},
]
TUNED = CLUSTERINGS[0] | JOINS[0]  # the best of `tune`


def mesh(energies: tuple[float, float], angles: tuple[float, float]) -> dict[str, float]:
    """Steps of 0.2 MeV and 0.5°, as in Spyral's example, over one particle's kinematics."""
    settings = {"n_time_steps": 1000}
    for name, (low, high), step in (("ke", energies, 0.2), ("polar", angles, 0.5)):
        bins = round((high - low) / step) + 1
        settings |= {
            f"interp_{name}_min": low,
            f"interp_{name}_max": high,
            f"interp_{name}_bins": bins,
        }
    return settings


MESHES = {"p": mesh((0.5, 13.5), (72, 157)), "d": mesh((0.5, 16.5), (55, 87))}


def run_spyral(
    clouds: Path, truth: pd.DataFrame, workspace: Path, clustering: dict | None, meshes: dict
) -> float:
    """Run Spyral from its clustering on or, with None, from the workspace's cluster file.

    Returns:
        Its CPU time in seconds. `spyral_peer` describes the files that it leaves.
    """
    known = truth[["event", "ejectile"]].assign(true_polar=truth["polar"], true_brho=truth["brho"])
    job = {"workspace": str(workspace), "clouds": str(clouds), "truth": known.to_dict("list")}
    job |= {
        "field": SETUP.field,
        "electric_field": SETUP.electric_field,
        "pressure": SETUP.pressure,
    }
    job |= {"compound": [[1, 2, 2]], "particles": {"p": [1, 1], "d": [1, 2]}}
    job |= {"clustering": clustering, "mesh": meshes}
    workspace.mkdir(parents=True, exist_ok=True)
    (workspace / "job.json").write_text(json.dumps(job))
    python = Path(os.environ["RECOLAB_SPYRAL"], "bin", "python")
    peer = Path(__file__).with_name("spyral_peer.py")
    command = [python, "-W", "ignore::FutureWarning", peer, workspace / "job.json"]
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS"), "1")
    subprocess.run(command, check=True, env=os.environ | one_thread, stdout=subprocess.DEVNULL)
    return sum(json.loads((workspace / "seconds.json").read_text()).values())


def spyrals_answers(workspace: Path, truth: pd.DataFrame) -> pd.DataFrame:
    """Give the tracks of Spyral's solver their true particle, and the excitation that follows."""
    tracks = pd.read_csv(workspace / "solved.csv")
    tracks["particle"] = truth.set_index("event")["ejectile"][tracks["event"]].to_numpy()
    for name, own in tracks.groupby("particle"):
        entering = SETUP.beam_energy_at(1000 * own["vertex_z"])
        excitation = SETUP.reactions[name].excitation(entering, own["ke"], own["polar"])
        tracks.loc[own.index, "excitation"] = excitation
    return tracks


def scores(tracks: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Score each event's largest track that has an excitation energy."""
    answers = tracks.dropna(subset="excitation").drop_duplicates("event")
    both = truth.merge(answers, "left", "event", suffixes=("_true", ""))
    is_right = both["particle"] == both["ejectile"]
    errors = 1000 * (both["excitation"] - both["excitation_true"])[is_right]
    result = {"% within 250 keV": 100 * (errors.abs() < 250).sum() / len(truth)}
    centred = errors - errors.groupby(both["ejectile"]).transform("median")
    result["% with no bias"] = 100 * (centred.abs() < 250).sum() / len(truth)
    for name, own in errors.groupby(both["ejectile"]):
        low, middle, high = own.quantile([0.16, 0.5, 0.84])
        result |= {f"{name}: bias": middle, f"{name}: sigma": (high - low) / 2}
    return result | {"% wrong particle": 100 * (both["particle"].notna() & ~is_right).mean()}


def table(folder: Path, workspace: Path) -> pd.DataFrame:
    """Score and time our fits, Spyral's, and Spyral's solver on our tracks."""
    truth, finder = pd.read_csv(folder / "truth.csv"), recolab.load("tpc_tracks", device="cpu")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    finder.find(tpc.read(folder / RUN, detector="attpc")[:5], SETUP)  # compiles
    start = time.process_time()
    found = finder.find(tpc.read(folder / RUN, detector="attpc"), SETUP)
    rows = {"recolab": scores(found.tracks, truth) | {"seconds": time.process_time() - start}}
    torch.set_num_threads(threads)
    for name, clustering in {"Spyral": TUNED, "our tracks, Spyral's solver": None}.items():
        if clustering is None:
            shutil.rmtree(workspace / "Cluster")
            tpc.ClusterWriter(workspace).append(found)
        seconds = run_spyral(folder / RUN, truth, workspace, clustering, MESHES)
        rows[name] = scores(spyrals_answers(workspace, truth), truth) | {"seconds": seconds}
    result = pd.DataFrame(rows).T
    result["ms an event"] = 1000 * result.pop("seconds") / len(truth)
    print(result.round(1).to_string())
    return result


def simulated() -> None:
    """Score our fits on events with straggling and scattering, and a readout as in training."""
    finder = recolab.load("tpc_tracks")
    trained = tpc.TrackFindingData(detector="attpc").mixture["transfers"]["simulation"]
    for setup, states in OTHER_REACTIONS:
        reaction = {name: getattr(setup, name) for name in ("beam", "beam_energy", "target")}
        chamber = {"field": setup.field, "electric_field": setup.electric_field}
        chamber["gas"] = {"atoms": setup.medium.atoms, "density": setup.medium.density}
        source = trained["source"] | reaction | {"states": states, "energies": [1, 12]}
        simulation = {"events": 300, "seed": 9001, "source": source, "chamber": chamber}
        simulation["readout"] = trained["readout"] | {"z_scale": 1, "z_offset": 0}
        simulation["readout"] |= {"flipped_share": 0}
        data = tpc.TpcTrackSource(detector="attpc", simulation=simulation)
        truth = data.sample.truth["process"].str.split(expand=True)
        truth = truth.set_axis(["ejectile", "excitation"], axis=1).astype({"excitation": float})
        result = scores(finder.find(data.events, setup).tracks, truth.assign(event=truth.index))
        print(setup.beam, setup.gas, pd.Series(result).round(1).to_dict())


def copy_clouds(source: Path, numbers: Iterable[int], target: Path) -> None:
    """Write a file of Spyral's point clouds that has only some of another's events."""
    with h5py.File(source) as whole, h5py.File(target, "w") as part:
        group = part.create_group("cloud")
        group.attrs.update(whole["cloud"].attrs)
        for number in numbers:
            whole.copy(f"cloud/cloud_{number}", group)


def tune(folder: Path) -> None:
    """Count for each clustering the events whose estimate is near enough to start the solver."""
    truth = pd.read_csv(folder / "truth.csv")
    truth = truth[:: len(truth) // TUNING_EVENTS]
    for (i, clustering), (j, join) in itertools.product(enumerate(CLUSTERINGS), enumerate(JOINS)):
        with TemporaryDirectory() as workspace:
            copy_clouds(folder / RUN, truth["event"], clouds := Path(workspace, RUN))
            seconds = run_spyral(clouds, truth, Path(workspace), clustering | join, {})
            rows = pd.read_csv(Path(workspace, "estimates.csv"))
        is_near = (np.degrees(rows["polar"]) - rows["true_polar"]).abs() < 5
        is_near &= (rows["brho"] / rows["true_brho"] - 1).abs() < 0.15
        print(
            f"clustering {i}, join {j}: {is_near.sum()} of {len(truth)}, {seconds:.0f} s",
            flush=True,
        )


def measure() -> dict[str, float]:
    """Spyral's CPU time over ours, where Spyral and the reference data are at hand."""
    folder = Path(os.environ.get("RECOLAB_REFERENCE_DATA", "../shared/data"), "tpc", "attpc_c16")
    if not (folder.is_dir() and os.environ.get("RECOLAB_SPYRAL")):
        print(f"tpc_tracks/spyral is left out. It needs RECOLAB_SPYRAL, and {folder}.")
        return {}
    times = table(folder, Path("outputs/spyral"))["ms an event"]
    return {"tpc_tracks/spyral": times["Spyral"] / times["recolab"]}


if __name__ == "__main__":
    commands = {"table": table, "tune": tune, "simulated": simulated}
    commands[sys.argv[1]](*map(Path, sys.argv[2:]))
