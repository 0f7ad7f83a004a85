"""Running a network over many events."""

from recolab.tpc.networks.base import EventNetwork

infer = EventNetwork.infer
