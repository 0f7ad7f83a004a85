"""Simulated bosons of many masses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recolab.errors import InputError
from recolab.jets.simulation.processes import BLOCK, Block, find_process, plan_blocks
from recolab.settings import check_number

FIRST_SEED = 1_000_000  # so that no evaluation meets the training's events
GOLDEN = (5**0.5 - 1) / 2


def plan_mixture(
    mixture: Mapping[str, Mapping[str, Any] | None], events: int, seed: int, pythia: Sequence[str]
) -> list[tuple[Block, float]]:
    """Pythia's runs, each with its process's cut on jet pT. Masses are even in their logarithm."""
    entries = {name: entry for name, entry in mixture.items() if entry is not None}
    if not entries:
        raise InputError("data.mixture is empty. Keep at least one entry.")
    for name, entry in entries.items():
        check_number(f"data.mixture.{name}.share", entry.get("share"), 1e-6)
        for key in ("boson", "parent"):
            check_range(f"data.mixture.{name}.{key}", entry.get(key), 1)
    total, planned = sum(entry["share"] for entry in entries.values()), list[Any]()
    for entry in entries.values():
        count, process = max(round(events * entry["share"] / total), 1), str(entry.get("process"))
        blocks = -(-count // BLOCK)
        for k in range(blocks):
            boson = between(entry["boson"], (k + 0.5) / blocks)
            masses = round(boson * between(entry["parent"], (0.5 + k * GOLDEN) % 1)), round(boson)
            size, own_seed = min(BLOCK, count - k * BLOCK), FIRST_SEED * (seed + 1) + len(planned)
            (block,) = plan_blocks(process, size, own_seed, pythia, masses)
            planned.append((block, find_process(process).min_jet_pt))
    return planned


def between(limits: Sequence[float], place: float) -> float:
    """On a logarithmic scale, from `place` 0 to 1."""
    return float(limits[0] * np.power(limits[1] / limits[0], place))


def check_range(name: str, limits: Any, least: float) -> None:
    if not isinstance(limits, Sequence) or len(limits) != 2:
        raise InputError(f"{name} must be a range such as [2,5], not {limits!r}.")
    for limit in limits:
        check_number(f"Each end of {name}", limit, least)
