"""The test of a newly trained affinity network."""

from dataclasses import dataclass

from recolab.jets.evaluation.baselines import Rivals
from recolab.jets.evaluation.peaks import Peaks
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.models.learnt.network import Affinity
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.jets.source import BosonSource
from recolab.runs.results import Results


@dataclass(frozen=True)
class AffinityPeaks:
    """Scores the mass peaks that a network's jets give on the source's test events.

    The baselines are the shipped network, the default spectral jets, Variable-R and anti-kT.
    """

    def __call__(self, model: Affinity, source: BosonSource) -> Results:
        """Cluster the test events with the network, and return the section that `Peaks` makes."""
        baselines: dict[str, Algorithm] = {
            "shipped": LearntDefinition(),
            "spectral": SpectralDefinition(),
            "variable_r": VariableR(),
        }
        peaks = Peaks(rivals=Rivals(other_radii=(), definitions=baselines))
        return peaks(LearntDefinition(weights=model), source.test)

    def skip_reason(self, source: BosonSource) -> str:
        """Return why the test events have no bosons, which `data.pythia` can cause; else ""."""
        return Peaks().skip_reason(source.test)
