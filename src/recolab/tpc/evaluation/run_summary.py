"""What a run holds, gathered a chunk at a time: its calibration, classes, spectra and events."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from recolab.runs.results import Headline, Plot, PointMap, Results, Table
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.evaluation import displays, plots
from recolab.tpc.evaluation.calibrations import calibration_results, stretch_table
from recolab.tpc.models.abstention import REASON_NAMES, Reason, sizes_of
from recolab.tpc.models.base import EventNetwork, Inferred

log = logging.getLogger(__name__)

GALLERY_EVENTS = 12
MOST_GALLERIES = 12
SPECTRUM_BINS = 150
ALL = "all events"

Exhibits = list[Table | Plot | PointMap]


def summarise(network: EventNetwork, events: Events) -> Results:
    """The report of `recolab predict`."""
    summary, inferred = RunSummary(network.suited_to(events)), network.infer(events)
    summary.add(events, inferred, network.describe(events, inferred))
    return summary.results("", displays.labels_table(events, None))


class RunSummary:
    """It keeps a few numbers of every event, and the hits of a random sample."""

    def __init__(self, network: EventNetwork) -> None:
        self.network = network
        self.groups = [*dict.fromkeys([*network.classes, UNKNOWN])] if network.classes else [ALL]
        self._stretches: list[pd.DataFrame] = []
        self._columns: list[pd.DataFrame] = []
        self._sample: tuple[Events, np.ndarray, pd.DataFrame] | None = None
        self._rng = np.random.default_rng(0)

    def add(self, events: Events, inferred: Inferred, rows: pd.DataFrame) -> None:
        """`rows` are as the network describes them."""
        self._stretches.append(stretch_table(events))
        columns = pd.DataFrame(
            {
                "group": pd.Categorical(rows.get("prediction", [ALL] * len(rows)), self.groups),
                "reason": inferred.reasons.astype(np.int8),
                "in_mev": rows["energy_unit"] == "MeV",
                **rows[["range", "energy"]].astype(np.float32),
            }
        )
        self._columns.append(columns)
        chances = rows[[f"p_{name}" for name in self.network.classes]].max(axis=1).fillna(0)
        # The lowest lots stay: of all events, and of each class and reason.
        lots = columns.assign(lot=self._rng.random(len(rows)), confidence=chances)
        lots = lots.assign(lot=lots["lot"].where(events.lengths > 0))
        embeddings = inferred.embeddings
        if self._sample is not None:
            earlier, their_embeddings, their_lots = self._sample
            events, embeddings = (
                Events.concatenate([earlier, events]),
                np.vstack([their_embeddings, embeddings]),
            )
            lots = pd.concat([their_lots, lots], ignore_index=True)
        lots["is_random"] = lots["lot"].rank() <= displays.MAP_EVENTS
        in_group = lots.groupby(["group", "reason"], observed=True)["lot"].rank()
        kept = (lots["is_random"] | (in_group <= 2 * GALLERY_EVENTS)).to_numpy()
        self._sample = events[kept], embeddings[kept], lots[kept].reset_index(drop=True)

    def results(self, summary: str, labels: pd.DataFrame) -> Results:
        table = pd.concat(self._columns, ignore_index=True)
        metrics: dict[str, float] = {"predict/events": len(table)}
        exhibits: Exhibits = []
        headlines = []
        # Runs in counts have no place in a spectrum of others that are in MeV.
        unit = "MeV" if table["in_mev"].any() else "ADC counts"
        shown = table[(table["in_mev"] == (unit == "MeV")) & (table["energy"] > 0)]
        spectra = _spectra(shown, self.groups)
        found = {name: _peak(spectra[name]) for name in self.groups if name != UNKNOWN}
        peaks = {name: peak for name, peak in found.items() if peak is not None}
        if self.network.classes:
            tally = _tally(table, self.groups)
            metrics |= {
                f"predict/share/{k}": v
                for k, v in tally.groupby("prediction")["share"].sum().items()
            }
            exhibits.append(Table("predictions", "Events by class.", tally, headline=True))
            headlines += [
                Headline(f"Events called {name}", f"{metrics[f'predict/share/{name}']:.1%}")
                for name in self.groups
            ]
        metrics |= {f"predict/peak/{name}": peak for name, peak in peaks.items() if name != ALL}
        headlines += [
            Headline(f"Highest peak of {name}", f"{peak:.3g} {unit}")
            for name, peak in peaks.items()
        ]
        calibrations = calibration_results(pd.concat(self._stretches))
        if len(shown):
            left_out = int((~table["in_mev"]).sum()) * (unit == "MeV")
            remark = f" {left_out:,} events with no calibration are left out." * bool(left_out)
            groups = shown["group"].to_numpy(object)
            exhibits += [
                Plot(
                    "spectra",
                    f"The energy of each event's main cluster.{remark}",
                    plots.spectra(spectra, peaks, unit),
                ),
                Plot(
                    "range_energy",
                    f"The range-energy plane.{remark}",
                    plots.range_energy(shown, groups, {}, unit),
                ),
            ]
        exhibits += [*calibrations.exhibits, *self._of_sample(labels)]
        exhibits.append(
            Table(
                "spectra",
                f"Events in bins of energy, by their middle ({unit}).",
                spectra.reset_index(),
                in_report=False,
            )
        )
        advice = ""
        if unclear := int((table["reason"] == Reason.GAIN_UNCLEAR).sum()):
            advice = (
                f"{unclear:,} events are unknown because their class depends on a gain that their "
                "run does not tell. Give it with data.calibration.counts_per_mev= and "
                "data.calibration.pedestal= (in Python, with calibration=)."
            )
            log.warning(advice)
        return Results(
            "Prediction",
            " ".join(filter(None, [summary, calibrations.summary, advice])),
            metrics | calibrations.metrics,
            exhibits,
            [*headlines, *calibrations.headlines],
        )

    def _of_sample(self, labels: pd.DataFrame) -> Exhibits:
        assert self._sample is not None
        events, embeddings, lots = self._sample
        if len(events) == 0:
            return []
        is_random, has_class = lots["is_random"].to_numpy(), (lots["reason"] == 0).to_numpy()
        window, galleries = displays.Window.of(events[has_class] if has_class.any() else events), {}
        exhibits: Exhibits = []
        # Each reason takes its turn among the unknown.
        turns = lots.assign(turn=lots.groupby(["group", "reason"], observed=True)["lot"].rank())
        for number, name in enumerate(self.groups):
            galleries[name] = rows = (
                turns[turns["group"] == name]
                .sort_values("turn")
                .index.to_numpy()[: displays.OFFERED]
            )
            if len(rows := rows[:GALLERY_EVENTS]) and (number < MOST_GALLERIES or name == UNKNOWN):
                reasons = REASON_NAMES[lots["reason"][rows]]
                titles = [
                    f"{n}: {why}" if why else f"event {n}"
                    for n, why in zip(events.numbers[rows], reasons, strict=True)
                ]
                file = "gallery_" + re.sub(r"\W+", "_", name, flags=re.ASCII)[:40]
                file += f"_{number}" * any(file == getattr(shown, "name", "") for shown in exhibits)
                caption = "A random choice of events" + f" that are called {name}." * (name != ALL)
                exhibits.append(
                    Plot(file, caption, displays.show(events[rows], titles, window=window))
                )
        if abstention := self.network.abstention:
            ours = pd.DataFrame(sizes_of(events[is_random]))
            ours["distance"] = abstention.distances(embeddings[is_random])
            ours["confidence"] = lots["confidence"][is_random].to_numpy()
            theirs = abstention.profile
            exhibits += [
                Plot(
                    "beside_training",
                    "This run beside held-out events of the training, as both were read. "
                    "An event beyond a distance of 1 is unlike the training's.",
                    plots.beside_training(ours, theirs),
                ),
                Plot(
                    "reliability",
                    "On held-out events of the training: how often the likeliest class is right, "
                    "against its probability.",
                    plots.reliability(
                        theirs["confidence"].to_numpy(), theirs["correct"].to_numpy() > 0
                    ),
                ),
            ]
        if len(events) >= 3:
            need = (1.1 - lots["confidence"]).where(lots["reason"] != Reason.JUNK, 0.01).to_numpy()
            groups = lots["group"].astype(object).replace(ALL, "").fillna("").to_numpy()
            filled = {name: rows for name, rows in galleries.items() if len(rows)}
            exhibits.append(
                displays.labelling_map(
                    events, embeddings, groups, filled, labels, self.network.classes, need
                )
            )
        return exhibits


def _tally(table: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    counts = table.groupby(["group", "reason"], observed=True).size().to_dict()
    found = {name for name, _ in counts}
    counts |= {(name, 0): 0 for name in groups if name not in found}
    rows = [
        (name, REASON_NAMES[reason], count, count / len(table))
        for (name, reason), count in counts.items()
    ]
    return pd.DataFrame(rows, columns=["prediction", "reason", "events", "share"])


def _spectra(table: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    """Sparks have any energy, so the classes set the range."""
    known = table["energy"][table["reason"] == 0]
    top = 1.15 * (known if len(known) else table["energy"]).quantile(0.999) if len(table) else 1
    edges = np.linspace(0, top, SPECTRUM_BINS + 1)
    counts = {
        name: np.histogram(table["energy"][table["group"] == name], edges)[0] for name in groups
    }
    return pd.DataFrame(counts, pd.Index((edges[1:] + edges[:-1]) / 2, name="energy"))


def _peak(spectrum: pd.Series) -> float | None:
    """The mean in a window of 10% about the highest bin, if that stands out from its sides."""
    energies, counts = spectrum.index.to_numpy(), spectrum.to_numpy(float)
    bell = np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2)  # two bins wide
    peak = energies[np.convolve(np.pad(counts, 8, "symmetric"), bell, "valid").argmax()]
    for _ in range(5):
        weights = counts * np.exp(-0.5 * ((energies / peak - 1) / 0.1) ** 2) + 1e-300
        peak = np.average(energies, weights=weights)
    offsets = abs(energies / peak - 1)
    inside, beside = counts[offsets < 0.12].sum(), counts[(offsets > 0.2) & (offsets < 0.32)].sum()
    return float(peak) if inside - 1.5 * beside > 3 * np.sqrt(inside + beside) else None
