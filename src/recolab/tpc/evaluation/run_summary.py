"""The report on a run, gathered a chunk at a time: its calibration, classes, spectra and events."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from recolab.cores import sharing_cores
from recolab.runs.results import Headline, Plot, PointMap, Results, Table
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.evaluation import displays, plots
from recolab.tpc.evaluation.calibrations import calibration_results, stretch_table
from recolab.tpc.evaluation.run_sample import ALL, RunSample
from recolab.tpc.models.abstention import REASON_NAMES, Reason
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import Inferred, infer
from recolab.tpc.models.tables import event_table
from recolab.tpc.models.variants import with_detector_of

log = logging.getLogger(__name__)

SPECTRUM_BINS = 150


@sharing_cores()
def summarise(network: EventNetwork, events: Events) -> Results:
    """Apply a network to events, and return the report of `recolab predict` without writing it.

    Args:
        network: An encoder or a classifier.
        events: Hits as `recolab.tpc.read` returns them.

    Returns:
        The share, spectrum and gallery of each class, the range-energy plane, the calibration, and
        a map of the embeddings. For an encoder, all events form one group.
    """
    summary, inferred = RunSummary(with_detector_of(network, events)), infer(network, events)
    summary.add(events, inferred, event_table(events, inferred, network.classes))
    return summary.results("", displays.labels_table(events, None))


class RunSummary:
    """Collects what a report needs of a run that may not fit in memory.

    It keeps a few numbers of every event, and the hits of a random sample. Call `add` for each
    chunk, and then `results`.

    Args:
        network: The network whose answers are added.

    Attributes:
        groups: The names by which events are grouped: a classifier's classes and "unknown", or for
            an encoder a single name.
    """

    def __init__(self, network: EventNetwork) -> None:
        self.network = network
        self.groups = [*dict.fromkeys([*network.classes, UNKNOWN])] if network.classes else [ALL]
        self._stretches: list[pd.DataFrame] = []
        self._facts: list[pd.DataFrame] = []
        self._sample = RunSample(network, self.groups)

    def add(self, events: Events, inferred: Inferred, rows: pd.DataFrame) -> None:
        """Take in a chunk of events, the network's answers for them, and their `event_table`."""
        self._stretches.append(stretch_table(events))
        if self.network.classes:
            groups = pd.Categorical(rows["prediction"], self.groups)
            probabilities = rows[[f"p_{name}" for name in self.network.classes]].to_numpy()
            confidence = np.nan_to_num(probabilities.max(axis=1))
        else:
            groups = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), self.groups)
            confidence = np.zeros(len(rows))
        facts = pd.DataFrame(
            {
                "group": groups,
                "reason": inferred.reasons.astype(np.int8),
                "in_mev": rows["energy_unit"] == "MeV",
                **rows[["range", "energy"]].astype(np.float32),
            }
        )
        self._facts.append(facts)
        self._sample.add(events, inferred.embeddings, facts.assign(confidence=confidence))

    def results(self, summary: str, labels: pd.DataFrame) -> Results:
        """Make the report's section "Prediction" of all that was added.

        Args:
            summary: The words with which the section starts.
            labels: The user's labels as `labels_table` gives them, for the map's download.
        """
        facts = pd.concat(self._facts, ignore_index=True)
        metrics: dict[str, float] = {"predict/events": len(facts)}
        exhibits: list[Table | Plot | PointMap] = []
        headlines = []
        if self.network.classes:
            tally = _tally(facts, self.groups)
            shares = tally.groupby("prediction")["share"].sum()
            metrics |= {f"predict/share/{name}": share for name, share in shares.items()}
            exhibits.append(Table("predictions", "Events by class.", tally))
            for name in self.groups:
                headlines.append(Headline(f"Events called {name}", f"{shares[name]:.1%}"))

        # Runs in counts have no place in a spectrum of others that are in MeV.
        in_mev = bool(facts["in_mev"].any())
        unit = "MeV" if in_mev else "ADC counts"
        shown = facts[(facts["in_mev"] == in_mev) & (facts["energy"] > 0)]
        spectra = _spectra(shown, self.groups)
        found = {name: _peak(spectra[name]) for name in self.groups if name != UNKNOWN}
        peaks = {name: peak for name, peak in found.items() if peak is not None}
        for name, peak in peaks.items():
            headlines.append(Headline(f"Highest peak of {name}", f"{peak:.3g} {unit}"))
            if name != ALL:
                metrics[f"predict/peak/{name}"] = peak
        if len(shown):
            left_out = int((facts["in_mev"] != in_mev).sum())
            remark = f" {left_out:,} events with no calibration are left out." if left_out else ""
            of_spectra = plots.spectra(spectra, peaks, unit)
            of_plane = plots.range_energy(shown, shown["group"].to_numpy(object), {}, unit)
            exhibits += [
                Plot("spectra", f"The energy of each event's main cluster.{remark}", of_spectra),
                Plot("range_energy", f"The range-energy plane.{remark}", of_plane),
            ]

        calibration = calibration_results(pd.concat(self._stretches))
        exhibits += [*calibration.exhibits, *self._sample.figures(labels)]
        caption = f"Events in bins of energy, by their middle ({unit})."
        exhibits.append(Table("spectra", caption, spectra.reset_index(), in_report=False))
        advice = _advice_on_gain(facts)
        if advice:
            log.warning(advice)
        return Results(
            "Prediction",
            " ".join(filter(None, [summary, calibration.summary, advice])),
            {**metrics, **calibration.metrics},
            exhibits,
            [*headlines, *calibration.headlines],
        )


def _advice_on_gain(facts: pd.DataFrame) -> str:
    unclear = int((facts["reason"] == Reason.GAIN_UNCLEAR).sum())
    if not unclear:
        return ""
    return (
        f"{unclear:,} events are unknown because their class depends on a gain that their "
        "run does not tell. Give it with data.calibration.counts_per_mev= and "
        "data.calibration.pedestal= (in Python, with calibration=)."
    )


def _tally(facts: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    """Count the events of each group and reason. A group with none gets a row too."""
    counts = facts.groupby(["group", "reason"], observed=True).size().to_dict()
    found = {name for name, _ in counts}
    counts |= {(name, 0): 0 for name in groups if name not in found}
    rows = [
        (name, REASON_NAMES[reason], count, count / len(facts))
        for (name, reason), count in counts.items()
    ]
    return pd.DataFrame(rows, columns=["prediction", "reason", "events", "share"])


def _spectra(facts: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    """Histogram the energies of each group, with the middles of the bins as the index."""
    energies = facts["energy"]
    # Sparks have any energy, so the events that have a class set the range.
    with_class = energies[facts["reason"] == Reason.NONE]
    bulk = with_class if len(with_class) else energies
    top = 1.15 * bulk.quantile(0.999) if len(bulk) else 1
    edges = np.linspace(0, top, SPECTRUM_BINS + 1)
    counts = {name: np.histogram(energies[facts["group"] == name], edges)[0] for name in groups}
    return pd.DataFrame(counts, pd.Index((edges[1:] + edges[:-1]) / 2, name="energy"))


def _peak(spectrum: pd.Series) -> float | None:
    """Find the energy of the highest peak, or None if it does not stand out from its sides."""
    energies, counts = spectrum.index.to_numpy(), spectrum.to_numpy(float)
    bell = np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2)  # two bins wide
    smoothed = np.convolve(np.pad(counts, 8, "symmetric"), bell, "valid")
    peak = energies[smoothed.argmax()]
    for _ in range(5):  # move to the mean in a window of 10%
        weights = counts * np.exp(-0.5 * ((energies / peak - 1) / 0.1) ** 2) + 1e-300
        peak = np.average(energies, weights=weights)
    offsets = abs(energies / peak - 1)
    inside = counts[offsets < 0.12].sum()
    beside = counts[(offsets > 0.2) & (offsets < 0.32)].sum()
    return float(peak) if inside - 1.5 * beside > 3 * np.sqrt(inside + beside) else None
