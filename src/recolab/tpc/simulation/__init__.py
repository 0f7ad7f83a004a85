"""One simulator for both detectors: a source of nuclei, their tracks in gas, and a pad readout."""

from recolab.tpc.simulation.gas import Gas
from recolab.tpc.simulation.pads import SquarePads, TrianglePads
from recolab.tpc.simulation.readout import Readout
from recolab.tpc.simulation.simulator import JUNK, Sample, Simulator
from recolab.tpc.simulation.sources import Decays, Reactions
from recolab.tpc.simulation.transport import Chamber

__all__ = [
    "JUNK",
    "Chamber",
    "Decays",
    "Gas",
    "Reactions",
    "Readout",
    "Sample",
    "Simulator",
    "SquarePads",
    "TrianglePads",
]
