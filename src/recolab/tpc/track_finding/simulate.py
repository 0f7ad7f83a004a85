"""What `recolab simulate` writes for track finding: hits with their true tracks."""

from pathlib import Path

from recolab.runs.results import Results
from recolab.tpc.simulation.hit_truth import HIT_TRUTH
from recolab.tpc.track_finding.source import TpcTrackSource


def write_sample(source: TpcTrackSource, folder: Path) -> Results:
    """Write the simulated events of `source` as tables that `predict` and `train` can read.

    Args:
        source: A source with no `path`, which therefore simulates.
        folder: Gets `hits.parquet`, with each hit's true `track` (-1 for noise), and `truth.csv`,
            with each event's vertex and other truth. Events with no hit are in neither file.

    Returns:
        The report's section on the files.
    """
    tracks = source.sample.hits[:, HIT_TRUTH.index("track")].astype(int)
    hits = source.events.to_frame().drop(columns="file").assign(track=tracks)
    hits.to_parquet(folder / "hits.parquet", index=False)
    truth = source.sample.truth[source.events.lengths > 0]  # a table cannot hold an empty event
    truth.rename_axis("event").to_csv(folder / "truth.csv")
    return Results(
        "Simulation",
        f"{len(truth):,} simulated {source.detector.title} events are in hits.parquet, with "
        "each hit's true track. truth.csv has their vertices.",
        {"data/events": len(truth)},
    )
