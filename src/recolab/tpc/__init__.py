"""Events of time projection chambers: reading, embedding, classifying and searching them.

`read` gives `Events`, and an `EventNetwork` such as `recolab.load("tpc_encoder")` embeds or
classifies them. `track_finding` finds the tracks within each event. The names below are imported at
their first use.
"""

from typing import TYPE_CHECKING

from recolab.lazy import lazy_names

if TYPE_CHECKING:
    from recolab.tpc.data.augmentation import Augmentation
    from recolab.tpc.data.calibration import Calibration
    from recolab.tpc.data.detector import Detector
    from recolab.tpc.data.events import Events
    from recolab.tpc.evaluation.classification import classification
    from recolab.tpc.evaluation.displays import show
    from recolab.tpc.evaluation.probe import probe
    from recolab.tpc.evaluation.regression import regress
    from recolab.tpc.evaluation.run_summary import summarise
    from recolab.tpc.evaluation.saved_probe import fit_probe
    from recolab.tpc.evaluation.search import search
    from recolab.tpc.export import export_onnx
    from recolab.tpc.models.base import EventNetwork
    from recolab.tpc.models.encoder import Encoder
    from recolab.tpc.models.multiscale import MultiScaleResNet
    from recolab.tpc.models.pointnet import PointNet
    from recolab.tpc.models.resnet import ResNet
    from recolab.tpc.readers.labels import align_labels
    from recolab.tpc.readers.loading import read, stream
    from recolab.tpc.source import TpcSource
    from recolab.tpc.track_finding.data.setup import Setup
    from recolab.tpc.track_finding.evaluation.comparison import score_tracks
    from recolab.tpc.track_finding.evaluation.displays import show_tracks
    from recolab.tpc.track_finding.evaluation.probe import probe_hits
    from recolab.tpc.track_finding.export import export_finder
    from recolab.tpc.track_finding.models.finder import TrackFinder
    from recolab.tpc.track_finding.source import TpcTrackSource
    from recolab.tpc.track_finding.spyral import ClusterWriter
    from recolab.tpc.track_finding.training.datamodule import TrackFindingData
    from recolab.tpc.track_finding.training.task import TrackFinding
    from recolab.tpc.training.adapting import adapted
    from recolab.tpc.training.classifier import Classifier
    from recolab.tpc.training.corpus import CorpusData
    from recolab.tpc.training.datamodule import TpcData
    from recolab.tpc.training.pretraining import Pretraining

__all__ = [
    "Augmentation",
    "Calibration",
    "Classifier",
    "ClusterWriter",
    "CorpusData",
    "Detector",
    "Encoder",
    "EventNetwork",
    "Events",
    "MultiScaleResNet",
    "PointNet",
    "Pretraining",
    "ResNet",
    "Setup",
    "TpcData",
    "TpcSource",
    "TpcTrackSource",
    "TrackFinder",
    "TrackFinding",
    "TrackFindingData",
    "adapted",
    "align_labels",
    "classification",
    "export_finder",
    "export_onnx",
    "fit_probe",
    "probe",
    "probe_hits",
    "read",
    "regress",
    "score_tracks",
    "search",
    "show",
    "show_tracks",
    "stream",
    "summarise",
]
__getattr__, __dir__ = lazy_names(__name__)
