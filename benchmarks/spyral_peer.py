"""Spyral's own phases on one run, as the peer of our fits. Run it with Spyral's interpreter:

    python benchmarks/spyral_peer.py JOB.json

`excitation.run_spyral` writes the job. The results are in its workspace: `estimates.csv` and
`solved.csv`, with a row for each event that Spyral answers, and `seconds.json`, with each phase's
CPU time. Spyral is told each event's particle, and which of its clusters is nearest to the truth.
Making the solver's mesh and compiling the solver's loops are not timed.
"""

import json
import queue
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import spyral

RUN = 1


def clustering(settings: dict) -> spyral.ClusterParameters:
    """Make the settings of Spyral's clustering, with one of its two ways to join."""
    kinds = {
        "overlap_join": spyral.OverlapJoinParameters,
        "continuity_join": spyral.ContinuityJoinParameters,
    }
    joins = {
        name: kind(**settings[name]) if name in settings else None for name, kind in kinds.items()
    }
    plain = {"min_cloud_size": 50, "min_points": 3, "min_size_lower_cutoff": 10}
    plain |= {"min_size_scale_factor": 0.05, "cluster_selection_epsilon": 10.0}
    return spyral.ClusterParameters(**(plain | {"outlier_scale_factor": 0.05} | settings | joins))


def solver(job: dict, particle: str, detector: spyral.DetectorParameters) -> spyral.PhaseLike:
    """The solver of one particle, with a gate that holds every estimate that it is given."""
    workspace, (charge, nucleons) = Path(job["workspace"]), job["particles"][particle]
    gas, gate = workspace / "gas.json", workspace / f"{particle}.json"
    gas.write_text(json.dumps({"compound": job["compound"], "pressure(Torr)": job["pressure"]}))
    corners = [[-9, -9], [9, -9], [9, 1e9], [-9, 1e9], [-9, -9]]
    cut = {"name": particle, "xaxis": "polar", "yaxis": "brho", "vertices": corners}
    gate.write_text(json.dumps({**cut, "Z": charge, "A": nucleons}))
    free = {"fit_vertex_rho": True, "fit_vertex_phi": True, "fit_azimuthal": True}
    settings = spyral.SolverParameters(
        gas, gate, -9, 1e9, **job["mesh"][particle], **free, fit_method="lbfgsb"
    )
    return spyral.InterpSolverPhase(settings, detector)


def main(job: dict) -> None:
    workspace, seconds = Path(job["workspace"]), {}
    detector = spyral.DetectorParameters(
        job["field"], job["electric_field"], 1000.0, 25.0, 10.0, 560.0, 6.25, Path(), False
    )

    def run(name: str, phase: spyral.PhaseLike, given: spyral.PhaseResult) -> spyral.PhaseResult:
        phase.get_artifact_path(workspace).mkdir(exist_ok=True)
        start = time.process_time()
        result = phase.run(given, workspace, queue.SimpleQueue(), np.random.default_rng(0))
        seconds[name] = time.process_time() - start
        return result

    clouds = spyral.PhaseResult({"pointcloud": Path(job["clouds"])}, True, RUN)
    phase = spyral.ClusterPhase(clustering(job["clustering"] or {}), detector)
    if job["clustering"]:
        clusters = run("cluster", phase, clouds)
    else:  # as Spyral's pipeline treats a phase that is switched off
        clusters = phase.construct_artifact(clouds, workspace)
    phase = spyral.EstimationPhase(spyral.EstimateParameters(30, 100.0), detector)
    estimates = run("estimate", phase, clusters)
    miss = (pl.col("polar").degrees() - pl.col("true_polar")).abs() / 5
    miss += (pl.col("brho") / pl.col("true_brho") - 1).abs() / 0.1
    truth = pl.DataFrame(job["truth"])
    table = pl.read_parquet(estimates.artifacts["estimation"]).join(truth, on="event")
    table = table.sort(miss).unique("event", keep="first").sort("event")
    table.write_csv(workspace / "estimates.csv")

    solved = []
    for particle in job["mesh"]:
        phase, memory = solver(job, particle, detector), {}
        phase.get_asset_storage_path(workspace).mkdir(exist_ok=True)
        phase.create_assets(workspace)
        phase.create_shared_data(workspace, memory)
        own = table.filter(pl.col("ejectile") == particle)
        for rows in (own[:1], own):  # the first compiles
            rows.write_parquet(estimates.artifacts["estimation"])
            result = run(f"solve {particle}", phase, estimates)
        for block in memory.values():
            block.unlink()
        fitted = pl.read_parquet(result.artifacts["interp_solver"])
        solved.append(fitted)
    if solved:
        pl.concat(solved).write_csv(workspace / "solved.csv")
    (workspace / "seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
