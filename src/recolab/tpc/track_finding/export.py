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
from recolab.tpc.track_finding.source import TrackData


def export_finder(finder: TrackFinder, events: Events, file: str | Path = "model.onnx") -> Results:
    """Write `file` for the detector of `events`, once ONNX Runtime agrees with PyTorch on them."""
    file, graph = (
        Path(file).expanduser(),
        _with_cases(finder, events, events.detector or finder.detector),
    )
    return write_exports([replace(graph, file_names=[file.name])], file.parent, is_rounded(finder))


def export(finder: TrackFinder, data: TrackData) -> list[OnnxExport]:
    """Checked on a few of the user's events, or else on simulated ones."""
    return [_with_cases(finder, checking_sample(data), data.detector)]


def _with_cases(finder: TrackFinder, events: Events, detector: Detector) -> OnnxExport:
    sample = list(finder.within_limits(events[:CHECKED_EVENTS]))
    cases = []
    for clouds in edge_batches(sample):
        points, lengths, *_ = peaks_of(Events.from_clouds(clouds), detector.cell)
        places = points[:, :3] / np.float32(detector.cell)
        pairs = choose_pairs(places, np.append(0, lengths.cumsum()))
        with finder.inferring() as view:
            (hits,) = view.read_together([(points, lengths, detector)])
            verdicts = view.judge(hits, *torch.from_numpy(pairs).to(finder.device), detector)
        outputs = {name: getattr(hits, name) for name in ("centre", "axis", "flight")}
        outputs |= {
            name: odds.sigmoid()
            for name, odds in [("on_track", hits.on_track), ("same_track", verdicts)]
        }
        expected = {name: value.numpy(force=True) for name, value in outputs.items()}
        cases.append(Case({"points": points, "lengths": lengths, "pairs": pairs}, expected))
    metadata = {"detector": detector.name, "transform": json.dumps({"detector": asdict(detector)})}
    return OnnxExport(finder.to_onnx(detector), cases, metadata)
