"""Simulated 800 keV protons beside real ones: python -m benchmarks.realism REAL.h5 FIGURE.png

The simulation is tuned to the even rows of the real file. This shows the odd ones.
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import configs
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import largest_distance, main_clusters


def shapes(events: Events) -> dict[str, np.ndarray]:
    tracks = [cloud.astype(float) for cloud in main_clusters(events)]
    variances = [np.linalg.eigvalsh(np.cov(t[:, :3].T, aweights=t[:, 3])) for t in tracks]
    return {
        "hits": events.lengths,
        "width (mm)": np.sqrt([variance[:2].sum() for variance in variances]),
        "length (mm)": np.array([largest_distance(track[:, :3].copy()) for track in tracks]),
        "amplitude": events.points[:, 3],
    }


def main(real_file: str, figure_file: str) -> None:
    samples = {
        "real": shapes(configs.data(f"data.path={real_file}").events[1::2]),
        "simulated": shapes(configs.decays(2000, 5, "[[proton,0.8]]").events),
    }
    figure = Figure(figsize=(10, 2.4), layout="constrained")
    for axes, quantity in zip(figure.subplots(1, 4), samples["real"], strict=True):
        both = np.concatenate([sample[quantity] for sample in samples.values()])
        bins = np.linspace(*np.percentile(both, [0.2, 99.8]), 21)
        bins = np.arange(9.5, 56, 2) if quantity == "hits" else bins
        for name, sample in samples.items():
            axes.hist(sample[quantity], bins, density=True, histtype="step", label=name)
        axes.set(xlabel=quantity, yticks=[])
    axes.legend()
    figure.savefig(figure_file, dpi=90)
    percentiles = {
        name: {key: np.percentile(values, [5, 50, 95]).round(1) for key, values in sample.items()}
        for name, sample in samples.items()
    }
    print(pd.DataFrame(percentiles))


if __name__ == "__main__":
    main(*sys.argv[1:])
