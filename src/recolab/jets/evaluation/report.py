"""The whole report, from Python."""

from collections.abc import Sequence
from typing import Any

from recolab.jets.evaluation.baselines import Rivals
from recolab.jets.evaluation.dijets import Dijets
from recolab.jets.evaluation.fakes import Extremes, Fakes
from recolab.jets.evaluation.inclusive import Inclusive, Radius
from recolab.jets.evaluation.matching import Matching
from recolab.jets.evaluation.overview import Display, Overview
from recolab.jets.evaluation.peaks import Peaks, Scan
from recolab.jets.evaluation.pileup import Pileup
from recolab.jets.evaluation.response import Response
from recolab.jets.evaluation.safety import Safety
from recolab.jets.evaluation.shapes import Shapes
from recolab.jets.evaluation.study import Study
from recolab.jets.evaluation.thresholds import Thresholds
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.jets.readers.reading import EventInput
from recolab.jets.source import JetSource
from recolab.runs.reporting.report import reading_results
from recolab.runs.results import Results, metrics_of
from recolab.settings import check_choice

STUDIES: dict[str, type[Study]] = {
    study.__name__.lower(): study
    for study in (
        *(Overview, Peaks, Thresholds, Inclusive, Radius, Fakes, Response, Extremes, Safety),
        *(Matching, Scan, Dijets, Shapes, Pileup, Display),
    )
}


def evaluate(
    source: EventInput | None = None,
    definition: Algorithm | None = None,
    *,
    evaluators: str | Sequence[str | Study] | None = None,
    rivals: Rivals | None = None,
    **settings: Any,
) -> Results:
    """Compare a jet algorithm with the baselines, as the `evaluate` command does.

    No report is written to disk.

    Args:
        source: Anything that `read` takes or gives. With None, events are simulated.
        definition: The jet algorithm; by default `SpectralDefinition()`.
        evaluators: Keys of `STUDIES` such as "peaks", or instances such as `Safety(events=50)`. By
            default, all that apply to the events.
        rivals: The baselines of the evaluators that are given by name. An instance keeps the
            `rivals` that it was made with.
        **settings: The command's settings under `data.` and `data.reader.`, such as `processes`,
            `events`, `min_jet_pt` and `skip_bad_events`.

    Returns:
        All sections of the report as one, with its `metrics`, `tables` and `figures`.

    Raises:
        InputError: If the input is bad, or a setting or a chosen evaluator would have no effect.
    """
    jet_source = JetSource.from_settings(source, "evaluate", settings)
    model, rivals = definition or SpectralDefinition(), rivals or Rivals()
    if evaluators is None:
        studies = [_study(name, rivals) for name in STUDIES]
        studies = [study for study in studies if not study.skip_reason(jet_source)]
    else:
        chosen = [evaluators] if isinstance(evaluators, str) else evaluators
        studies = [_study(each, rivals) for each in chosen]
        for study in studies:  # before any long work
            study.check_applies(jet_source)
    sections = [study(model, jet_source) for study in studies]
    sections.append(reading_results(jet_source.read_log))
    return Results(
        "Spectral jets",
        " ".join(section.summary for section in sections).strip(),
        metrics_of(sections),
        [exhibit for section in sections for exhibit in section.exhibits],
        [headline for section in sections for headline in section.headlines],
    )


def _study(chosen: str | Study, rivals: Rivals) -> Study:
    if isinstance(chosen, Study):
        return chosen
    check_choice("An evaluator", chosen, STUDIES)
    return STUDIES[chosen](rivals=rivals)
