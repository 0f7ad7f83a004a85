"""Toy events in ACTS's CSV layout: helices through ten barrel layers, with duplicates and fakes."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from recolab.tracking.data.tracks import Tracks

RADII = (32.0, 72.0, 116.0)  # mm, of the layers that make seeds
LAYERS = 10
NOISE = 1_000_000  # hits from here on belong to no particle
BRIEF = (
    "trainer.max_epochs=6",
    "data.batch_size=16",
    "optimizer.lr=0.01",
    "trainer.enable_progress_bar=false",
)


def tracks_of(hit_lists, chi2=None):
    """`Tracks` whose every hit is a measurement, with the given chi2/ndf."""
    lengths = np.array([len(hits) for hits in hit_lists], int)
    features = np.zeros((len(lengths), 8))
    features[:, 0], features[:, 1], features[:, 4] = lengths + 10, lengths, 2 * lengths
    features[:, 5] = 1.0 if chi2 is None else chi2
    ids = np.array([hit for hits in hit_lists for hit in hits], np.int64)
    return Tracks.from_arrays(features, ids, lengths)


def toy_event(seed, particles=40):
    """The track and seed tables. Particles below 1 GeV leave seeds but no track."""
    rng = np.random.default_rng(seed)
    tracks, seeds = [], []
    for number in range(2 * particles):
        found = number < particles
        pt = rng.uniform(1.1, 4) if found else rng.uniform(0.5, 0.8)
        path = {"pT": pt, "eta": rng.uniform(-2, 2), "phi": rng.uniform(-3, 3)}
        name = f"vp=1|vs=0|p={number}|g=0|sp=0"
        hits = list(range(LAYERS * number, LAYERS * (number + 1)))
        z0, first_seed = rng.normal(0, 50), len(seeds)
        for label in ("good", "duplicate"):
            seeds.append(_seed(rng, len(seeds), name, path, z0, hits[:3], label))
        if not found:
            continue
        chi2 = rng.uniform(10, 25)
        candidates = [
            (first_seed, hits, 10, chi2, "good"),
            (first_seed + 1, hits, 10, chi2 + 0.01, "duplicate"),
            (first_seed + 1, hits[:8], 8, rng.uniform(8, 20), "duplicate"),
            (first_seed + 1, [*hits[:9], NOISE + 10 * number], 9, chi2 + 12, "duplicate"),
        ]
        if number % 8 == 0:
            stray = range(NOISE + 10 * number + 1, NOISE + 10 * number + 7)
            candidates.append((first_seed + 1, [hits[0], *stray], 1, rng.uniform(55, 75), "fake"))
        for candidate in candidates:
            tracks.append(_track(len(tracks), name, path, *candidate))
    return pd.DataFrame(tracks), pd.DataFrame(seeds)


def write_event(folder, number, tracks=None, seeds=None):
    """Returns the track file, or the seed file where there are no tracks."""
    folder.mkdir(parents=True, exist_ok=True)
    for stem, table in (("seed", seeds), ("tracks_ckf", tracks)):
        if table is not None:
            file = folder / f"event{number:09d}-{stem}.csv"
            table.to_csv(file, index=False, float_format="%.6g")
    return file


def write_events(folder, count, first_seed=0):
    for number in range(count):
        write_event(folder, number, *toy_event(first_seed + number))
    return folder


def check_acts_interface(file, width):
    model = onnx.load(file)
    onnx.checker.check_model(model, full_check=True)
    # The limits of ONNX Runtime 1.12.
    assert model.ir_version <= 8
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 17)]
    session = onnxruntime.InferenceSession(file)
    nodes = [(node.type, node.shape) for node in session.get_inputs() + session.get_outputs()]
    assert nodes == [("tensor(float)", ["batch", width]), ("tensor(float)", ["batch", 1])]
    assert b".py" not in file.read_bytes()

    extremes = [0, 1, -1, 1e-30, 1e9, 3e38, -3e38, np.inf, -np.inf, np.nan]
    mixed = np.random.default_rng(0).choice(extremes, (5000, width))
    scores = session.run(None, {"x": np.float32([*mixed, *np.tile(extremes, (width, 1)).T])})[0]
    assert np.all((scores > 0) & (scores <= 1))


def hit_text(hits):
    return "[" + "".join(f"{hit}," for hit in hits) + "]"


def _track(number, particle, path, seed, hits, majority, chi2, label):
    return {
        "track_id": number,
        "seed_id": seed,
        "particleId": particle,
        "nStates": 2 * LAYERS,
        "nMajorityHits": majority,
        "nMeasurements": len(hits),
        "nOutliers": 0,
        "nHoles": LAYERS - len(hits),
        "nSharedHits": 0,
        "chi2": chi2,
        "ndf": 2 * len(hits),
        "chi2/ndf": chi2 / (2 * len(hits)),
        **path,
        "truthMatchProbability": majority / len(hits),
        "good/duplicate/fake": label,
        "Measurements_ID": hit_text(hits),
    }


def _seed(rng, number, particle, path, z0, hits, label):
    points = {}
    for point, radius in zip("bmt", RADII, strict=True):
        angle = path["phi"] + 3e-4 * radius / path["pT"] + rng.normal(0, 1e-4)
        points[f"{point}X"], points[f"{point}Y"] = radius * np.cos(angle), radius * np.sin(angle)
        points[f"{point}Z"] = z0 + radius * np.sinh(path["eta"]) + rng.normal(0, 0.1)
    return {
        "seed_id": number,
        "particleId": particle,
        **{name: value + rng.normal(0, 1e-3) for name, value in path.items()},
        **points,
        "good/duplicate/fake": label,
        "vertexZ": z0 + rng.normal(0, 0.1),
        "quality": rng.uniform(0, 200),
        "Hits_ID": hit_text(hits),
    }
