"""The whole report, from Python."""

from collections.abc import Sequence
from typing import Any

from recolab.errors import InputError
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
from recolab.jets.models.baselines.algorithms import Algorithm, Rivals
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.jets.readers.reading import Source
from recolab.jets.source import JetData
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
    source: Source | None = None,
    definition: Algorithm | None = None,
    *,
    evaluators: str | Sequence[str | Study] | None = None,
    rivals: Rivals | None = None,
    **settings: Any,
) -> Results:
    """What the command reports, as one `Results`.

    Args:
        source: What `read` takes or gives. Without it, events are simulated.
        evaluators: Names such as "peaks", or instances such as `Safety(events=50)`, which bring
            their own rivals. By default, all that apply to the events.
        settings: The command's under `data.`, such as `processes`, `events` and `min_jet_pt`, and
            `skip_bad_events`.
    """
    data, model = JetData.of(source, "evaluate", settings), definition or SpectralDefinition()
    named = [evaluators] if isinstance(evaluators, str) else evaluators
    studies = [_study(each, rivals or Rivals()) for each in (STUDIES if named is None else named)]
    for study in studies if named else ():
        if why := study.idle_settings("evaluate", data).get(""):
            raise InputError(f"The evaluator {type(study).__name__.lower()} has no effect {why}.")
    sections = [section for study in studies if (section := study(model, data)) is not None]
    sections.append(reading_results(data.read_log))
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
