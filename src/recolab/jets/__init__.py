"""Spectral jet clustering, with readers and an evaluation beside FastJet."""

from recolab.sources.extras import require_extra

require_extra("jets", "awkward", "vector")

from recolab.jets.clustering import MAX_PARTICLES  # noqa: E402
from recolab.jets.sequence import ClusterSequence  # noqa: E402
from recolab.jets.spectral import PublishedDefinition, SpectralDefinition  # noqa: E402

__all__ = ["MAX_PARTICLES", "ClusterSequence", "PublishedDefinition", "SpectralDefinition"]
