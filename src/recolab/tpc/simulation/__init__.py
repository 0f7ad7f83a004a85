"""One simulator for both detectors: a source of nuclei, their tracks in gas, and a pad readout.

A `Simulator` makes each event in three steps. Its source (`Decays`, `Reactions` or `Transfers`)
emits nuclei, its `Chamber` traces them through the `Gas`, and its `Readout` turns the energy that
they leave into hits. The files in conf/data hold the settings of each detector.
"""

from recolab.tpc.simulation.gas import Gas
from recolab.tpc.simulation.pads import SquarePads, TrianglePads
from recolab.tpc.simulation.readout import Readout
from recolab.tpc.simulation.simulator import JUNK, Sample, Simulator
from recolab.tpc.simulation.sources import Decays, Reactions, Transfers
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
    "Transfers",
    "TrianglePads",
]
