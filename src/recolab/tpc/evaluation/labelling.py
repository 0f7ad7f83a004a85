"""The report's viewer of whole events, in which a reader judges and labels them."""

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recolab.runs.results import Step, percent
from recolab.runs.viewer import Plane, Viewer
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.data.range_energy import main_clusters
from recolab.tpc.evaluation.displays import Window
from recolab.tpc.evaluation.plots import range_energy_corner
from recolab.tpc.evaluation.ranking import most_useful, principal_components
from recolab.tpc.models.abstention import REASON_MEANINGS, Reason
from recolab.tpc.source import TpcSource

VIEWED_EVENTS = 2000
OFFERED = 120  # events, the most useful to label first
LEAST_NEED = 0.01  # of a label, which junk has


def event_viewer(
    events: Events,
    embeddings: np.ndarray,
    table: pd.DataFrame,
    groups: np.ndarray,
    colours: Mapping[str, str],
    galleries: Mapping[str, np.ndarray],
    labels: pd.DataFrame,
) -> Viewer:
    """Make a viewer with a map of the embeddings, and the range-energy plane.

    Args:
        events: The events to show. Memory grows as the square of their number, so choose a few
            thousand at most.
        embeddings: (events, width).
        table: The events' `event_table`.
        groups: For each event, the name by which its dot is coloured, or "".
        colours: The colour of each class and group.
        galleries: By title, rows of `events` to show together. A gallery of the events that are
            most useful to label is put first.
        labels: The user's labels so far, of these events or others, as `labels_table` gives them.
    """
    keys, probabilities = events.identity(), table.filter(regex="^p_")
    everything = pd.concat([keys, labels.drop(columns="label")], ignore_index=True).fillna("")
    is_labelled = everything.duplicated(keep="last").to_numpy()[: len(keys)]
    need = None
    if "prediction" in table:  # a label is most needed where the classifier is least sure
        is_junk = table["reason"] == Reason.JUNK.words
        need = (1.1 - probabilities.max(axis=1)).mask(is_junk, LEAST_NEED).to_numpy()
    useful = most_useful(embeddings, OFFERED, np.flatnonzero(is_labelled), need)
    classes = [column.removeprefix("p_") for column in probabilities]
    return Viewer(
        f"{len(events):,} events, with their hits coloured by charge.",
        keys,
        [cloud[cloud[:, 3].argsort()] for cloud in events],
        _frames(events),
        _facts(table, classes),
        [
            Plane("embedding: PC 1", "PC 2", principal_components(embeddings)[0]),
            _range_energy_plane(table, groups),
        ],
        {"most useful to label": useful, **galleries},
        groups.tolist(),
        colours,
        labels,
        [*dict.fromkeys([*classes, *labels["label"]])],
    )


def labels_table(events: Events, labels: np.ndarray | None) -> pd.DataFrame:
    """Make a row for each labelled event: its `file`, any `run` and `lumi`, `event` and `label`.

    Args:
        events: The events.
        labels: (events,) each event's label, or "" if it has none. With None, the table is empty.
    """
    if labels is None:
        return events[:0].identity().assign(label="")
    table = events.identity().assign(label=labels)
    return table[table["label"] != ""]


def labelling_steps(source: TpcSource) -> list[Step]:
    """Say how to get from the viewer to a classifier. A simulation has its labels already."""
    if source.is_simulated:
        return []
    data = ["data=attpc"] if source.detector.name == "attpc" else []
    path = str(source.path)
    if not re.fullmatch(r"[\w./-]+", path, re.ASCII):
        path = f'"{path}"'  # for Hydra
    settings = [*data, f"data.path={path}", "data.labels=labels.csv"]
    more = "more events" if source.given_labels else "a dozen events of each class"
    return [
        Step(f"Label {more} in the viewer, and download labels.csv."),
        Step(
            "Make a classifier of those labels with the shipped encoder. Add any other settings "
            "of the data that this run had.",
            f"recolab evaluate experiment=tpc_encoder {shlex.join(settings)}",
        ),
    ]


def _frames(events: Events) -> np.ndarray:
    """Give all events one window, and widen it for those whose main cluster would not fit."""
    window = Window.of(events)
    halves = np.array([window.across, window.across, window.along_z])
    tracks = main_clusters(events)
    low, high = (
        end.reduceat(tracks.points[:, :3], tracks.starts[:-1]) for end in (np.minimum, np.maximum)
    )
    halves = halves * (0.55 * (high - low) / halves).max(axis=1, keepdims=True).clip(min=1)
    return (low + high)[:, None] / 2 + np.stack([-halves, halves], axis=1)


def _facts(table: pd.DataFrame, classes: Sequence[str]) -> list[dict[str, str]]:
    listed = []
    for row in table.to_dict("records"):
        facts = {}
        if classes:
            likeliest = max(classes, key=lambda name: row[f"p_{name}"])
            facts["class"] = row["prediction"]
            facts["probability"] = f"{percent(row[f'p_{likeliest}'])} {likeliest}"
            if row["reason"]:
                facts["reason"] = f"{row['reason']}: {REASON_MEANINGS[row['reason']]}"
        energy = f"{row['energy']:.3g}" if row["energy_unit"] == "MeV" else f"{row['energy']:,.0f}"
        facts["energy"] = f"{energy} {row['energy_unit']}"
        listed.append(facts | {"range": f"{row['range']:.1f} mm", "hits": f"{row['hits']:,}"})
    return listed


def _range_energy_plane(table: pd.DataFrame, groups: np.ndarray) -> Plane:
    """Events in counts have no place among others that are in MeV."""
    unit = "MeV" if (table["energy_unit"] == "MeV").any() else "counts"
    plane = table[["energy", "range"]].where(table["energy_unit"] == unit)
    corner = range_energy_corner(plane[groups != UNKNOWN])
    return Plane(f"energy ({unit})", "range (mm)", plane.to_numpy(float), corner)
