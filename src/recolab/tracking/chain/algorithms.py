"""Our seed filter and track solver as algorithms for any ACTS Sequencer."""

from copy import copy
from typing import Any

import acts
import numpy as np
from acts import examples

from recolab.errors import InputError
from recolab.tracking.data.tracks import Tracks
from recolab.tracking.loading import load_filter, load_solver
from recolab.tracking.models.seeds.filters import SeedFilter
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.solvers import TrackSolver

_LEVEL = acts.logging.WARNING


def add_seed_filter(
    sequencer: Any,
    geometry: Any,
    field: Any,
    model: SeedFilter | None = None,
    prefix: str = "filtered_",
    min_pt: float | None = None,
    **estimation: Any,
) -> str:
    """Call after `addSeeding`, and pass the returned prefix to `addCKFTracks` and what follows.

    `min_pt` is the CKF's pT cut in GeV. Python cannot write track parameters, so ACTS estimates
    those of the kept seeds again. Give `estimation` the `initialSigmas` that `addSeeding` got.
    """
    sequencer.addAlgorithm(SeedFilterAlgorithm(model, output_seeds=f"{prefix}seeds", min_pt=min_pt))
    sequencer.addAlgorithm(
        examples.TrackParamsEstimationAlgorithm(
            level=_LEVEL,
            inputSeeds=f"{prefix}seeds",
            outputSeeds=f"{prefix}estimatedseeds",
            outputTrackParameters=f"{prefix}estimatedparameters",
            trackingGeometry=geometry,
            magneticField=field,
            **estimation,
        )
    )
    sequencer.addWhiteboardAlias(f"{prefix}measurement_subset", "measurement_subset")
    return prefix


class SeedFilterAlgorithm(examples.IAlgorithm):
    """Reads what `addSeeding` writes. `model` defaults to the shipped one.

    `min_pt`, the CKF's pT cut in GeV, replaces the model's. `unjudged` counts the seeds that were
    kept for being unlike the training.
    """

    def __init__(
        self,
        model: SeedFilter | None = None,
        input_seeds: str = "estimatedseeds",
        input_estimates: str = "seed-tracks",
        input_points: str = "spacepoints",
        output_seeds: str = "filtered_seeds",
        min_pt: float | None = None,
    ) -> None:
        super().__init__("RecolabSeedFilter", _LEVEL)
        self.model = load_filter() if model is None else copy(model)
        self.model.min_pt = self.model.min_pt if min_pt is None else min_pt
        self.unjudged = 0
        self._seeds = _reader(self, acts.SeedContainer, input_seeds)
        self._estimates = _reader(self, examples.ConstTrackContainer, input_estimates)
        self._points = _reader(self, acts.SpacePointContainer, input_points)
        self._output = _writer(self, acts.SeedContainer, output_seeds)

    def execute(self, context: Any) -> Any:
        store = context.eventStore
        points = self._points(store)
        indices, vertex_z, quality = _seed_columns(self._seeds(store))
        estimates = self._estimates(store)
        if len(estimates) != len(indices):
            raise InputError("The filter needs one estimate for each seed, in the same order.")
        kept = acts.SeedContainer()
        kept.assignSpacePointContainer(points)
        if len(indices):
            positions = np.column_stack([points.x, points.y, points.z]).take(indices, axis=0)
            columns = [*_kinematics(estimates), positions.reshape(-1, 9), vertex_z, quality]
            verdict = self.model.judge(np.column_stack(columns), Stopwatch())
            self.unjudged += verdict.unjudged_count
            chosen = (column[verdict.kept].tolist() for column in (indices, vertex_z, quality))
            for triplet, *values in zip(*chosen, strict=True):
                seed = kept.createSeed()
                seed.assignSpacePointIndices(triplet)
                seed.vertexZ, seed.quality = values
        self._output(context, kept)
        return examples.ProcessCode.SUCCESS


class TrackSolverAlgorithm(examples.IAlgorithm):
    """Reads what `addCKFTracks` writes. `model` defaults to the shipped one."""

    def __init__(
        self,
        model: TrackSolver | None = None,
        input_tracks: str = "ckf_tracks",
        output_tracks: str = "ambiML_tracks",
    ) -> None:
        super().__init__("RecolabTrackSolver", _LEVEL)
        self.model = load_solver() if model is None else model
        self._tracks = _reader(self, examples.ConstTrackContainer, input_tracks)
        self._output = _writer(self, examples.ConstTrackContainer, output_tracks)

    def execute(self, context: Any) -> Any:
        container = self._tracks(context.eventStore)
        kept = examples.TrackContainer()
        kept.ensureDynamicColumns(container)
        if len(container):
            tracks = Tracks.from_arrays(*track_arrays(container))
            for index in self.model.select(tracks).tolist():
                kept.makeTrack().copyFrom(container[index])
        self._output(context, kept.makeConst())
        return examples.ProcessCode.SUCCESS


def track_arrays(container: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For `Tracks.from_arrays`: what ACTS's CSV would hold, as that is what a model learns from."""
    hits, lengths, states = [], [], []
    for track in container:
        links = [
            state.uncalibratedSourceLink
            for state in track.trackStatesReversed
            if state.typeFlags.hasMeasurement
        ]
        hits += [examples.IndexSourceLink.fromSourceLink(link).index() for link in links[::-1]]
        lengths.append(len(links))
        states.append(track.nTrackStates)
    _, eta, phi = _kinematics(container)
    counts = [states, container.nMeasurements, container.nOutliers, container.nHoles, container.ndf]
    features = np.column_stack([*counts, container.chi2 / np.maximum(container.ndf, 1), eta, phi])
    return features, np.array(hits), np.array(lengths)


def _seed_columns(container: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The space points' indices (seeds, 3), `vertexZ` and `quality`. ACTS has no view of these."""
    seeds = list(map(container.__getitem__, range(container.size)))
    triplets = [seed.spacePointIndices for seed in seeds]
    if others := set(map(len, triplets)) - {3}:
        raise InputError(f"The filter needs seeds of three space points, not {others.pop()}.")
    return (
        np.concatenate([np.zeros(0, np.uint32), *triplets]).reshape(-1, 3),
        np.array([seed.vertexZ for seed in seeds], np.float32),
        np.array([seed.quality for seed in seeds], np.float32),
    )


def _kinematics(container: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """pT in GeV, eta and phi, for unit charge."""
    phi, theta, charge_over_p = np.asarray(container.parameters)[:, 2:5].T
    return np.sin(theta) / np.maximum(np.abs(charge_over_p), 1e-9), -np.log(np.tan(theta / 2)), phi


def _reader(algorithm: Any, kind: type, key: str) -> Any:
    handle = examples.ReadDataHandle(algorithm, kind, key)
    handle.initialize(key)
    return handle


def _writer(algorithm: Any, kind: type, key: str) -> Any:
    handle = examples.WriteDataHandle(algorithm, kind, key)
    handle.initialize(key)
    return handle
