"""A track finder's network as an ONNX file for one detector."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from recolab.runs.onnx_export import Case, OnnxExport, is_rounded, write_exports
from recolab.runs.results import Results
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events
from recolab.tpc.export import CHECKED_EVENTS, checking_sample, edge_batches
from recolab.tpc.track_finding.data.peaks import peaks_of
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.models.linking import choose_pairs
from recolab.tpc.track_finding.source import TpcTrackSource


def export_finder(finder: TrackFinder, events: Events, file: str | Path = "model.onnx") -> Results:
    """Write the finder's networks as an ONNX file, once ONNX Runtime agrees with PyTorch.

    `TrackFinder.to_onnx` describes the file's inputs and outputs.

    Args:
        finder: A trained track finder.
        events: The first 32 are used to check the file. The file is valid only for their detector
            or, if they name none, for the finder's.
        file: The ONNX file to write. It must not exist yet.

    Returns:
        A section of a report, with the file's size and its largest difference from PyTorch.

    Raises:
        ExportMismatchError: If ONNX Runtime disagrees with PyTorch. No file is then written.
    """
    file = Path(file).expanduser()
    graph = _graph_with_cases(finder, events, events.detector or finder.detector)
    return write_exports([replace(graph, file_names=[file.name])], file.parent, is_rounded(finder))


def export(finder: TrackFinder, source: TpcTrackSource) -> list[OnnxExport]:
    """Give `recolab export` the finder's ONNX graph, with the cases on which to check it.

    Nothing is checked or written here. The cases are a few of the user's events, or simulated ones
    if `source` has no path.
    """
    return [_graph_with_cases(finder, checking_sample(source), source.detector)]


def _graph_with_cases(finder: TrackFinder, events: Events, detector: Detector) -> OnnxExport:
    sample = list(finder.within_limits(events[:CHECKED_EVENTS]))
    cases = [_case(finder, Events.from_clouds(clouds), detector) for clouds in edge_batches(sample)]
    metadata = {"detector": detector.name, "transform": json.dumps({"detector": asdict(detector)})}
    return OnnxExport(finder.to_onnx(detector), cases, metadata)


def _case(finder: TrackFinder, events: Events, detector: Detector) -> Case:
    """Return the graph's inputs for these events, and the outputs that PyTorch gives."""
    peaks = peaks_of(events, detector)
    places = peaks.points[:, :3] / np.float32(detector.cell)
    pairs = choose_pairs(places, np.append(0, peaks.lengths.cumsum()))
    first, second = torch.from_numpy(pairs).to(finder.device)
    with finder.inferring() as view:
        (hits,) = view.read_together([(peaks.points, peaks.lengths, detector)])
        verdicts = view.judge(hits, first, second, detector)
    outputs = {
        "centre": hits.centre,
        "axis": hits.axis,
        "flight": hits.flight,
        "on_track": hits.on_track.sigmoid(),
        "same_track": verdicts.sigmoid(),
    }
    expected = {name: value.numpy(force=True) for name, value in outputs.items()}
    return Case({"points": peaks.points, "lengths": peaks.lengths, "pairs": pairs}, expected)
