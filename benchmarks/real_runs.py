"""Classifiers on runs that differ from their training in ordinary ways.

    python -m benchmarks.real_runs REFERENCE_DATA [CHECKPOINT ...] [--tuning]

The protons are real, from run 273, and the alphas are simulated with its readout. A probe on the
shipped encoder, and that encoder fine-tuned, each get 30 labels from other events of the same mix.
`--tuning` takes the even rows of run 273 and other seeds, which are those that chose the settings.
"""

import argparse
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from pytorch_lightning import Trainer

import recolab
from recolab.tpc import Classifier, TpcData, adapted, fit_probe, read
from recolab.tpc.models.base import EventNetwork

RUN_273 = {"gain": 27500, "pedestal": 361, "threshold": 135, "z_scale": 1}
LABELS = 30
Clouds = list[np.ndarray]


def simulated(particle: str, energy: object, count: int, seed: int, **readout: object) -> Clouds:
    branch = {"label": particle, "share": 1, "particles": [[particle, energy]]}
    changes = {"source": {"branches": [branch]}, "readout": RUN_273 | readout}
    return list(TpcData(simulation={"events": count, "seed": seed, **changes}).events)


def pads() -> np.ndarray:
    return TpcData().simulation.readout.pads.centres


def with_hot_hits(clouds: Clouds, rng: np.random.Generator) -> Clouds:
    """Two on any pads: one within 10 mm of the track's z, and one anywhere."""
    centres = pads()
    return [
        np.vstack([cloud, np.column_stack([rng.choice(centres, 2), z, rng.uniform(3500, 4095, 2)])])
        for cloud in clouds
        for z in [[cloud[:, 2].mean() + rng.uniform(-10, 10), rng.uniform(10, 500)]]
    ]


def with_gain(clouds: Clouds, factors: np.ndarray | float) -> Clouds:
    """Each event's charges times its factor, up to the readout's saturation."""
    pairs = zip(clouds, np.broadcast_to(factors, len(clouds)), strict=True)
    return [np.column_stack([c[:, :3], (c[:, 3] * factor).clip(max=4095)]) for c, factor in pairs]


def junk(rng: np.random.Generator, count: int = 100) -> Clouds:
    """Noise of 2 to 60 hits, sparks of 5 to 30 mm, and single hits."""
    centres, clouds = pads(), []
    for size in (*rng.integers(2, 61, count), *[1] * count):
        z, charge = rng.uniform(10, 500, size), rng.uniform(60, rng.choice([500, 2000, 4095]), size)
        clouds.append(np.column_stack([rng.choice(centres, size), z, charge]))
    for radius in rng.uniform(5, 30, count):
        patch = centres[np.hypot(*(centres - rng.normal(0, 12, 2).clip(-20, 20)).T) < radius]
        z = rng.normal(85, 0.5, len(patch))
        clouds.append(np.column_stack([patch, z, np.full(len(patch), 4095)]))
    return clouds


def protons_of_attpcroot(folder: Path, charge_per_mev: float) -> Clouds:
    """Its proton-plus-alpha events, less the hits of the alpha: that leaves the protons' ends."""
    clouds = []
    for name, energy in (("mp-tuned-test0-1200p500a", 1.7), ("testpa-tuned0-1566p561a", 2.127)):
        with h5py.File(folder / f"{name}.h5") as file:
            events = [file[key][()] for key in file if key.startswith("Event")]
        factor = charge_per_mev * energy / np.median([hits["A"].sum() for hits in events])
        protons = (hits[hits["ZMC"] == 1] for hits in events)
        found = (np.array([hits[field] for field in "xyzA"]).T for hits in protons)
        clouds += [cloud * (1, 1, 1, factor) for cloud in found if len(cloud) >= 30]
    return clouds


def runs(
    protons: Clouds, data: Path, seed: int
) -> Iterator[tuple[str, Clouds, list[str], dict[str, float]]]:
    """Each run's name, its events and their classes, and the calibration that is given."""
    rng = np.random.default_rng(seed)
    mixed = [*protons, *simulated("alpha", [1.1, 5.5], len(protons), seed)]
    truth = ["proton"] * len(protons) + ["alpha"] * len(protons)
    yield "unchanged", mixed, truth, {}
    yield "two stray saturated hits", with_hot_hits(mixed, rng), truth, {}
    for factor in (0.7, 1.45, 0.5, 2):
        yield f"gain x{factor}", with_gain(mixed, factor), truth, {}
    for factor in (0.5, 2):
        given = {"counts_per_mev": 27500 * factor, "pedestal": 361 * factor}
        yield f"gain x{factor}, calibration given", with_gain(mixed, factor), truth, given
    yield "protons alone, gain x2", with_gain(protons, 2), truth[: len(protons)], {}
    # Run 273's charge, pedestal included, for each MeV.
    charge = 1.44 * float(np.median([cloud[:, 3].sum() for cloud in protons])) / 0.8
    others = protons_of_attpcroot(data / "tpc/gadget2_attpcroot_sim", charge)
    yield "ATTPCROOT's protons at 1.44 times the charge", others, ["proton"] * len(others), {}
    low = {"gain": charge, "pedestal": 0, "threshold": 25, "spread": 1.4, "saturation": 1e4}
    ours = simulated("proton", 0.8, 300, seed, **low)
    yield "our protons, likewise, with no pedestal", ours, ["proton"] * 300, {}
    yield "alphas of 0.5 MeV", simulated("alpha", 0.5, 300, seed), ["alpha"] * 300, {}
    yield "noise, sparks, single hits", junk(rng), ["unknown"] * 300, {}
    sparked = simulated("proton", 0.8, 300, seed, spark_share=1, spark_radius=[8, 25])
    yield "sparks that fade, over a proton", sparked, ["unknown"] * 300, {}


def from_labels(protons: Clouds, seed: int) -> dict[str, EventNetwork]:
    half = LABELS // 2
    events = read([*protons, *simulated("alpha", [1.1, 5.5], len(protons), seed + 1)])
    rows = np.random.default_rng(seed).choice(len(protons), half, replace=False)
    labels = dict.fromkeys(rows, "proton") | dict.fromkeys(rows + len(protons), "alpha")
    encoder = recolab.load("tpc_encoder")
    data = TpcData(events, labels=labels, batch_size=16, validation_share=0.15)
    tuned = adapted(encoder, data.model_arguments())
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    Trainer(max_epochs=5, **quiet).fit(Classifier(tuned, pretrained=True), data)
    return {"probe": fit_probe(encoder, events, labels), "fine-tuned": tuned}


def measure(data: Path, checkpoints: list[str], tuning: bool) -> pd.DataFrame:
    real = read(data / "tpc/gadget2_run273/273_800p_original.h5")
    protons, labelled = (list(real[first::2]) for first in ((0, 1) if tuning else (1, 0)))
    seed = 100 if tuning else 200
    models = {name: recolab.load(name) for name in checkpoints} | from_labels(labelled, seed)
    rows = []
    for run, clouds, truth, calibration in runs(protons, data, seed):
        events = read(clouds, calibration=calibration)
        for name, model in models.items():
            answers = model.predict(events)["prediction"]
            right = answers == truth
            shares = {"right": right.mean(), "wrong": (~right & (answers != "unknown")).mean()}
            rows += [(run, name, kind, 100 * share) for kind, share in shares.items()]
    table = pd.DataFrame(rows, columns=["run", "model", "%", "share"])
    return table.pivot_table("share", "run", ["model", "%"], sort=False)


def main(measure: Callable[[Path, list[str], bool], pd.DataFrame], description: str | None) -> None:
    """Print the table that `measure` makes of the command line's data and checkpoints."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoints", nargs="*")
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print(measure(given.data, given.checkpoints, given.tuning).round(1).to_string())


if __name__ == "__main__":
    main(measure, __doc__)
