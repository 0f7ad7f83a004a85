"""Spectral jet clustering, with readers and an evaluation beside FastJet."""

from typing import TYPE_CHECKING

from recolab.lazy import lazy_names
from recolab.sources.extras import require_extra

if TYPE_CHECKING:
    from recolab.jets.data.events import Events
    from recolab.jets.data.reading import read
    from recolab.jets.evaluation.report import evaluate
    from recolab.jets.export import export_onnx
    from recolab.jets.models.baselines import Baseline, Rivals
    from recolab.jets.models.clustering import MAX_PARTICLES
    from recolab.jets.models.learnt import LearntDefinition
    from recolab.jets.models.published import PublishedDefinition
    from recolab.jets.models.spectral import SpectralDefinition
    from recolab.jets.models.talk import TalkDefinition
    from recolab.jets.models.variable_r import VariableR
    from recolab.jets.outputs import predict
    from recolab.jets.sequence import ClusterSequence

require_extra("jets", "awkward", "vector")

__all__ = [
    "MAX_PARTICLES",
    "Baseline",
    "ClusterSequence",
    "Events",
    "LearntDefinition",
    "PublishedDefinition",
    "Rivals",
    "SpectralDefinition",
    "TalkDefinition",
    "VariableR",
    "evaluate",
    "export_onnx",
    "predict",
    "read",
]
__getattr__, __dir__ = lazy_names(__name__)
