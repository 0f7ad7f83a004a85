"""The report on a run, gathered a chunk at a time: its calibration, classes, spectra and events."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from recolab.cores import sharing_cores
from recolab.runs.colours import class_colours
from recolab.runs.results import Headline, Plot, Results, Step, Table, percent
from recolab.runs.viewer import Viewer
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.calibrations import calibration_results, stretch_table
from recolab.tpc.evaluation.labelling import labels_table
from recolab.tpc.evaluation.run_sample import ALL, RunSample
from recolab.tpc.evaluation.spectra import FWHM, find_peaks
from recolab.tpc.models.abstention import REASON_MEANINGS, REASON_NAMES, Reason
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import Inferred, infer
from recolab.tpc.models.tables import event_table
from recolab.tpc.models.variants import with_detector_of

log = logging.getLogger(__name__)

SPECTRUM_BINS = 150
WIDEST_PEAK = 0.15  # its sigma over its energy; anything wider is a continuum


@sharing_cores()
def summarise(network: EventNetwork, events: Events) -> Results:
    """Apply a network to events, and return the report of `recolab predict` without writing it.

    Args:
        network: An encoder or a classifier.
        events: Hits as `recolab.tpc.read` returns them.

    Returns:
        The share, spectrum and gallery of each class, the range-energy plane, the calibration, and
        a viewer of the events. For an encoder, all events form one group.
    """
    summary, inferred = RunSummary(with_detector_of(network, events)), infer(network, events)
    summary.add(events, inferred, event_table(events, inferred, network.classes))
    return summary.results("", labels_table(events, None))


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
        else:
            groups = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), self.groups)
        facts = pd.DataFrame(
            {
                "group": groups,
                "reason": inferred.reasons.astype(np.int8),
                "in_mev": rows["energy_unit"] == "MeV",
                **rows[["range", "energy"]].astype(np.float32),
            }
        )
        self._facts.append(facts)
        self._sample.add(events, inferred.embeddings, facts, rows)

    def results(self, summary: str, labels: pd.DataFrame, steps: Sequence[Step] = ()) -> Results:
        """Make the report's section "Prediction" of all that was added.

        Args:
            summary: The words with which the section starts.
            labels: The user's labels as `labels_table` gives them, for the viewer's download.
            steps: What the reader can do with the viewer.
        """
        facts = pd.concat(self._facts, ignore_index=True)
        metrics: dict[str, float] = {"predict/events": len(facts)}
        viewer = self._sample.viewer(labels)
        exhibits: list[Table | Plot | Viewer] = [viewer] if viewer else []
        headlines = [Headline("Events", f"{len(facts):,}")]
        if self.network.classes:
            tally = _tally(facts, self.groups)
            shares = tally.groupby("prediction")["share"].sum()
            metrics |= {f"predict/share/{name}": share for name, share in shares.items()}
            reasons = filter(None, tally["reason"].unique())
            meanings = "".join(f" “{why}”: {REASON_MEANINGS[why]}." for why in reasons)
            caption = f"Events by class.{meanings}"
            exhibits.append(Table("predictions", caption, tally, shares=["share"]))
            for name in self.groups:
                headlines.append(Headline(f"Events called {name}", percent(shares[name])))

        # Runs in counts have no place in a spectrum of others that are in MeV.
        in_mev = bool(facts["in_mev"].any())
        unit = "MeV" if in_mev else "ADC counts"
        shown = facts[(facts["in_mev"] == in_mev) & (facts["energy"] > 0)]
        spectra = _spectra(shown, self.groups)
        peaks = _peaks(shown, spectra)
        for name, own in peaks.groupby("class", sort=False):
            peak = own.loc[(own["events"] / own["sigma"]).idxmax()]
            energy = f"{peak['energy']:.3g}" if in_mev else f"{peak['energy']:,.0f}"
            words = f"{energy} {unit}, {percent(peak['FWHM'])} wide (FWHM)"
            headlines.append(Headline(f"Highest peak of {name}", words))
            if name != ALL:
                metrics[f"predict/peak/{name}"] = peak["energy"]
        if len(shown):
            left_out = int((facts["in_mev"] != in_mev).sum())
            remark = f" {left_out:,} events with no calibration are left out." if left_out else ""
            of_spectra = plots.spectra(spectra, peaks, unit)
            groups, colours = shown["group"].to_numpy(object), class_colours(self.groups)
            of_plane = plots.range_energy(shown, groups, colours, {}, unit)
            caption = (
                f"Each peak, fitted as a Gaussian on a straight background. Its energy and sigma "
                f"are in {unit}, and its full width at half maximum is a share of its energy."
            )
            exhibits += [
                Plot("spectra", f"The energy of each event's main cluster.{remark}", of_spectra),
                Table("peaks", caption, peaks, in_report=bool(len(peaks)), shares=["FWHM"]),
                Plot("range_energy", f"The range-energy plane.{remark}", of_plane),
            ]

        calibration = calibration_results(pd.concat(self._stretches))
        exhibits += [*calibration.exhibits, *self._sample.figures()]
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
            next_steps=steps if viewer else (),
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


def _peaks(facts: pd.DataFrame, spectra: pd.DataFrame) -> pd.DataFrame:
    """List the peaks that lie within `spectra`, for each group that is not "unknown"."""
    top = spectra.index[0] + spectra.index[-1]
    rows = [
        (name, centre, sigma, FWHM * sigma / centre, count)
        for name in spectra.columns.drop(UNKNOWN, errors="ignore")
        for centre, sigma, count in find_peaks(
            facts["energy"][facts["group"] == name].to_numpy(), 0, top
        ).itertuples(index=False)
        if sigma < WIDEST_PEAK * centre
    ]
    return pd.DataFrame(rows, columns=["class", "energy", "sigma", "FWHM", "events"])
