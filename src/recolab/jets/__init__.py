"""Spectral jet clustering, with readers and an evaluation beside FastJet.

`read` gives the events of files or tables, `ClusterSequence` clusters them as FastJet's class of
that name does, and `predict` and `evaluate` do what the commands do. Momenta are in GeV.
"""

from typing import TYPE_CHECKING

from recolab.lazy import lazy_names
from recolab.sources.extras import require_extra

if TYPE_CHECKING:
    from recolab.jets.data.events import Events
    from recolab.jets.evaluation.baselines import Rivals
    from recolab.jets.evaluation.report import evaluate
    from recolab.jets.export import export_onnx
    from recolab.jets.models.baselines.fixed_radius import Baseline
    from recolab.jets.models.baselines.variable_r import VariableR
    from recolab.jets.models.clustering import MAX_PARTICLES
    from recolab.jets.models.learnt.definition import LearntDefinition
    from recolab.jets.models.sequence import ClusterSequence
    from recolab.jets.models.spectral.default import SpectralDefinition
    from recolab.jets.models.spectral.published import PublishedDefinition
    from recolab.jets.models.spectral.talk import TalkDefinition
    from recolab.jets.prediction import predict
    from recolab.jets.readers.reading import read

require_extra("jets", "awkward", "vector", "fastjet", "pyhepmc", "pythia8mc", "uproot")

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
