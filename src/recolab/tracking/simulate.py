"""What `recolab simulate` does for seeds and tracks."""

from pathlib import Path
from typing import Any

from recolab.runs.results import Results
from recolab.tracking.source import EventSource


def write_events(source: EventSource[Any], folder: Path) -> Results:
    """Simulate the source's events with ACTS, and write their CSV files into `folder/events`.

    Returns:
        A section of the report that says what was written.
    """
    settings = source.simulation
    settings.write(folder / "events")
    return Results(
        "Simulation",
        f"{settings.events} top-pair events with {settings.pileup} pile-up collisions, simulated "
        "and reconstructed by ACTS, are in the run folder's `events`. Give that as data.path.",
        {"events": settings.events},
    )
