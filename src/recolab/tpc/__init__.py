"""Events of time projection chambers: reading, embedding, classifying and searching them."""

from typing import TYPE_CHECKING

from recolab.lazy import lazy_names

if TYPE_CHECKING:
    from recolab.tpc.calibration import Calibration
    from recolab.tpc.data.augmentation import Augmentation
    from recolab.tpc.data.corpus import CorpusData
    from recolab.tpc.data.labels import align_labels
    from recolab.tpc.data.module import TpcData
    from recolab.tpc.detector import Detector
    from recolab.tpc.evaluation.classification import classification
    from recolab.tpc.evaluation.displays import show
    from recolab.tpc.evaluation.probe import probe
    from recolab.tpc.evaluation.run_summary import summarise
    from recolab.tpc.evaluation.saved_probe import fit_probe
    from recolab.tpc.evaluation.search import search
    from recolab.tpc.events import Events
    from recolab.tpc.export import export_onnx
    from recolab.tpc.networks.encoder import Encoder
    from recolab.tpc.networks.pointnet import PointNet
    from recolab.tpc.networks.resnet import ResNet
    from recolab.tpc.readers.loading import read, stream
    from recolab.tpc.training.adapting import adapted
    from recolab.tpc.training.classifier import Classifier
    from recolab.tpc.training.pretraining import Pretraining

__all__ = [
    "Augmentation",
    "Calibration",
    "Classifier",
    "CorpusData",
    "Detector",
    "Encoder",
    "Events",
    "PointNet",
    "Pretraining",
    "ResNet",
    "TpcData",
    "adapted",
    "align_labels",
    "classification",
    "export_onnx",
    "fit_probe",
    "probe",
    "read",
    "search",
    "show",
    "stream",
    "summarise",
]
__getattr__, __dir__ = lazy_names(__name__)
