"""Timing rivals in turns, so that a drifting machine treats them alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PAUSE = 0.15  # seconds; OpenBLAS's threads spin for about 0.1


@dataclass(frozen=True)
class Timing:
    seconds: np.ndarray

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    def __str__(self) -> str:
        low, high = 1e3 * np.percentile(self.seconds, [25, 75])
        return f"{1e3 * self.median:.4g} ms ({low:.4g} to {high:.4g})"


def in_turns(*rivals: Callable[[], object], seconds: float = 4, fewest: int = 3) -> list[Timing]:
    """One call of each to warm up, then rounds until `seconds` have passed."""
    rounds: list[list[float]] = []
    while len(rounds) <= fewest or np.sum(rounds[1:]) < seconds:
        rounds.append([])
        for rival in rivals:
            start = time.perf_counter()
            rival()
            rounds[-1].append(time.perf_counter() - start)
    return [Timing(column) for column in np.transpose(rounds[1:])]


def in_rested_turns(*rivals: Callable[[], object], turns: int = 2) -> list[Timing]:
    """Turns of 0.25 s or more, each after a pause in which the last one's threads stop spinning."""
    seconds: list[list[float]] = [[] for _ in rivals]
    for rival in rivals:
        time.sleep(PAUSE)
        rival()
    for rival, own in list(zip(rivals, seconds, strict=True)) * turns:
        time.sleep(PAUSE)
        end = time.perf_counter() + 0.25
        while (start := time.perf_counter()) < end:
            rival()
            own.append(time.perf_counter() - start)
    return [Timing(np.array(own)) for own in seconds]
