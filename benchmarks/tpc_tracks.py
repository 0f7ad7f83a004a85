"""The track finder beside TriplClust and DBSCAN.

python -m benchmarks.tpc_tracks scores FOLDER        its hits.parquet and events.csv; odd events
python -m benchmarks.tpc_tracks draw FIGURE FILE...  ours beside TriplClust's
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import recolab
from benchmarks.timing import in_turns
from recolab.tpc.track_finding.evaluation import scores
from recolab.tpc.track_finding.models import baselines

triplclust = partial(baselines.triplclust, z_scale=0.5, dnn=5.0)
dbscan = partial(baselines.dbscan, z_scale=0.3, eps=12.0)


def measure() -> dict[str, float]:
    """On simulated events like those of the accuracy table, with the fits and both tables."""
    thin = recolab.tpc.TrackFindingData(detector="attpc").mixture["clean"]["simulation"]
    simulation = {**thin, "events": 100, "seed": 1}
    events = recolab.tpc.TrackFindingData(detector="attpc", simulation=simulation).events
    return {"tpc_tracks/triplclust": speed_ratio(events)}


def speed_ratio(events: recolab.tpc.Events) -> float:
    finder, threads = recolab.load("tpc_tracks", device="cpu"), torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        ours, theirs = in_turns(lambda: finder.find(events), lambda: triplclust(events))
    torch.set_num_threads(threads)
    print(f"{len(events)} events: recolab {ours}, TriplClust {theirs}")
    return theirs.median / ours.median


def print_scores(folder: str) -> None:
    hits = pd.read_parquet(Path(folder, "hits.parquet")).query("event % 2 == 1")
    truth = pd.read_csv(Path(folder, "events.csv")).query("event % 2 == 1")
    events = recolab.tpc.read(hits, detector="attpc")
    found = recolab.load("tpc_tracks").find(events)
    ways = {"recolab": found.labels, "TriplClust": triplclust(events), "DBSCAN": dbscan(events)}
    for name, labels in ways.items():
        scored = scores.score(events, hits["track"].to_numpy(), labels)
        totals = np.sum([scored.true, scored.found, scored.matched], axis=1)
        print(name, pd.Series(scores.summary(scored)).round(4).to_dict(), totals)
    errors = np.abs(found.events["vertex_z"].fillna(np.inf) - truth["vertex_z"].to_numpy())
    print("Vertex z, mm:", errors[truth["tracks"].to_numpy() >= 2].quantile([0.5, 0.9]).to_dict())
    print(f"TriplClust's time over ours: {speed_ratio(events[:100]):.2f}")


def draw(figure: str, *files: str) -> None:
    events = recolab.tpc.read(files, detector="attpc")
    found = recolab.load("tpc_tracks").find(events)
    recolab.tpc.show_tracks(found, {"TriplClust": triplclust(events)}).savefig(figure, dpi=80)


if __name__ == "__main__":
    {"scores": print_scores, "draw": draw}[sys.argv[1]](*sys.argv[2:])
