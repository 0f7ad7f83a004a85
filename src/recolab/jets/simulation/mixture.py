"""The events that training uses: bosons of many masses, so that no mass can be learnt."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import awkward as ak
import numpy as np

from recolab.errors import InputError
from recolab.jets.data.arrays import column, flatten_momenta, split_events
from recolab.jets.data.kinematics import azimuth, rapidity
from recolab.jets.simulation.processes import BLOCK, Block, find_process, plan_blocks
from recolab.settings import check_number

FIRST_SEED = 1_000_000  # so that no evaluation meets the training's events
GOLDEN = (5**0.5 - 1) / 2  # steps of this size cover the range from 0 to 1 evenly

Mixture = Mapping[str, Mapping[str, Any] | None]


def plan_mixture(
    mixture: Mixture, events: int, seed: int, pythia: Sequence[str]
) -> list[tuple[Block, float]]:
    """Plan the runs of Pythia for a training, with different resonance masses in each run.

    The masses of an entry's runs are spread evenly in their logarithm.

    Args:
        mixture: Named entries, of which those that are None are left out. Each has a `process`,
            its relative `share` of the events, the range of `boson` masses in GeV, and the range
            of the `parent`'s mass over the boson's.
        events: How many events to make in all, but for rounding.
        seed: The seed of the simulation.
        pythia: Further settings of Pythia.

    Returns:
        A pair for each run: its block, and its process's default cut on jet pT in GeV.

    Raises:
        InputError: If the mixture is empty, or an entry is invalid.
    """
    entries = {name: entry for name, entry in mixture.items() if entry is not None}
    if not entries:
        raise InputError("data.mixture is empty. Keep at least one entry.")
    for name, entry in entries.items():
        check_number(f"data.mixture.{name}.share", entry.get("share"), 1e-6)
        for key in ("boson", "parent"):
            check_range(f"data.mixture.{name}.{key}", entry.get(key), 1)

    total_share = sum(entry["share"] for entry in entries.values())
    planned: list[tuple[Block, float]] = []
    for entry in entries.values():
        process = str(entry.get("process"))
        count = max(round(events * entry["share"] / total_share), 1)
        blocks = math.ceil(count / BLOCK)
        for k in range(blocks):
            boson_mass = log_interpolate(entry["boson"], (k + 0.5) / blocks)
            mass_ratio = log_interpolate(entry["parent"], (0.5 + k * GOLDEN) % 1)
            masses = round(boson_mass * mass_ratio), round(boson_mass)
            size = min(BLOCK, count - k * BLOCK)
            block_seed = FIRST_SEED * (seed + 1) + len(planned)
            (block,) = plan_blocks(process, size, block_seed, pythia, masses)
            planned.append((block, find_process(process).min_jet_pt))
    return planned


def boson_rows(partons: ak.Array) -> list[np.ndarray]:
    """Describe each event's bosons that decay to two quarks, given the events' partons.

    Returns:
        For each event, an array (bosons, 5). A row holds the boson's mass in GeV, the rapidity and
        azimuth of one quark, and those of the other.
    """
    quarks = partons[partons["boson"] >= 0]
    quarks = quarks[ak.argsort(quarks["boson"])]
    momenta, counts = flatten_momenta(quarks)
    directions = np.stack([rapidity(momenta), azimuth(momenta)], axis=1).reshape(-1, 4)
    masses = column(quarks["boson_mass"])[::2]
    return split_events(np.column_stack([masses, directions]), counts // 2)


def log_interpolate(limits: Sequence[float], fraction: float) -> float:
    """Return the value that lies `fraction` of the way between two limits, on a log scale."""
    return float(limits[0] * np.power(limits[1] / limits[0], fraction))


def check_range(name: str, limits: Any, least: float) -> None:
    """Raise an `InputError` that names `name`, unless `limits` is two numbers >= `least`."""
    if not isinstance(limits, Sequence) or len(limits) != 2:
        raise InputError(f"{name} must be a range such as [2,5], not {limits!r}.")
    for limit in limits:
        check_number(f"Each end of {name}", limit, least)
