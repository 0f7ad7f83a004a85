"""Classifiers on runs whose gain changes, or that tell little of it.

    python -m benchmarks.gains REFERENCE_DATA [CHECKPOINT ...] [--tuning]

The events are simulated protons and alphas with the readout of run 273, in equal numbers. The
probe is that of `benchmarks.real_runs`. `--tuning` takes the seeds that chose the settings.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import recolab
from benchmarks.real_runs import RUN_273, Clouds, from_labels, junk, main, simulated, with_gain
from recolab.tpc import Events, read
from recolab.tpc.data.calibration import Calibration
from recolab.tpc.data.range_energy import range_and_energy

EVENTS = 3000
FEW = 400  # of them are read a few at a time, which is slower


def after_noise(clouds: Clouds) -> Events:
    noise = junk(np.random.default_rng(0), 400)
    return read([*noise, *clouds])[len(noise) :]


def in_runs_of(size: int, clouds: Clouds) -> Events:
    hits = read(clouds).to_frame()
    return read(hits.assign(run=hits["event"] // size))


def one_at_a_time(clouds: Clouds) -> Events:
    return Events.concatenate([read([cloud]) for cloud in clouds])


def runs(rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, Callable[[Clouds], Events]]]:
    """Each run's name, the factor on each event's gain, and how its events are read."""
    row = np.arange(EVENTS)
    steady, doubled = np.ones(EVENTS), np.full(EVENTS, 2.0)
    yield "steady", steady, read
    yield "doubles after 1,000 events", np.where(row < 1000, 1, 2), read
    yield "halves after 1,700 events", np.where(row < 1700, 1, 0.5), read
    yield "doubles for 100 events", np.where(row // 100 == 14, 2, 1), read
    yield "drifts from 1 to 2", 1 + row / EVENTS, read
    yield "x2, after 1,200 events of noise", doubled, after_noise
    yield "x2, in runs of ten events", doubled, partial(in_runs_of, 10)
    yield "x2, in runs of one event", doubled, partial(in_runs_of, 1)
    each_its_own = 2 ** rng.uniform(-1, 1, EVENTS // 10).repeat(10)
    yield "x0.5 to x2, another in each run of ten", each_its_own, partial(in_runs_of, 10)
    yield "steady, one event a call", steady[:FEW], one_at_a_time
    yield "x2, one event a call", doubled[:FEW], one_at_a_time


def measure(data: Path, checkpoints: list[str], tuning: bool) -> pd.DataFrame:
    seed = 100 if tuning else 200
    rng = np.random.default_rng(seed)
    protons = simulated("proton", [0.6, 1.8], EVENTS // 2, seed + 2)
    alphas = simulated("alpha", [1.5, 5.5], EVENTS // 2, seed + 3)
    order = rng.permutation(EVENTS)
    clouds = [[*protons, *alphas][row] for row in order]
    truth = np.repeat(["proton", "alpha"], EVENTS // 2)[order]
    real = read(data / "tpc/gadget2_run273/273_800p_original.h5")
    models = {name: recolab.load(name) for name in checkpoints}
    models["probe"] = from_labels(list(real[1 if tuning else 0 :: 2]), seed)["probe"]
    rows = {}
    for run, factors, reading in runs(rng):
        events = reading(with_gain(clouds[: len(factors)], factors))
        classes, rows[run] = truth[: len(events)], {}
        for name, model in models.items():
            table = model.predict(events)
            right = table["prediction"] == classes
            rows[run][name, "% right"] = 100 * right.mean()
            rows[run][name, "% wrong"] = 100 * (~right & (table["prediction"] != "unknown")).mean()
        true = Calibration(RUN_273["gain"] * factors, RUN_273["pedestal"] * factors, 1)
        in_mev = table["energy_unit"] == "MeV"
        errors = abs(table["energy"] / range_and_energy(events, true)["energy"] - 1)[in_mev]
        rows[run]["energy", "% in MeV"] = 100 * in_mev.mean()
        rows[run]["energy", "median error, %"] = 100 * errors.median()
        rows[run]["energy", "95th percentile"] = 100 * errors.quantile(0.95)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    main(measure, __doc__)
