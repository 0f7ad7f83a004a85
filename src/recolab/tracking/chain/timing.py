"""CPU time between two places in a Sequencer. ACTS's own table has wall time, by class name."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import acts
import numpy as np
from acts import examples
from typing_extensions import override


class _Clock(examples.IAlgorithm):
    def __init__(self) -> None:
        super().__init__("RecolabClock", acts.logging.WARNING)
        self.readings: list[float] = []

    @override
    def execute(self, context: Any) -> Any:
        self.readings.append(time.process_time())
        return examples.ProcessCode.SUCCESS


class Laps:
    """Times the algorithms that are added to a Sequencer under `with laps("name"):`.

    Args:
        sequencer: ACTS's Sequencer, which must run on one thread.
    """

    def __init__(self, sequencer: Any) -> None:
        self._sequencer = sequencer
        self._clocks: dict[str, tuple[_Clock, _Clock]] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        """Put a clock before and after the algorithms that the `with` block adds."""
        start, end = self._clocks[name] = _Clock(), _Clock()
        self._sequencer.addAlgorithm(start)
        yield
        self._sequencer.addAlgorithm(end)

    def seconds(self) -> dict[str, np.ndarray]:
        """Return the CPU seconds of each named block, (events,), once the Sequencer has run."""
        return {
            name: np.subtract(end.readings, start.readings)
            for name, (start, end) in self._clocks.items()
        }
