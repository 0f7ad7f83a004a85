"""Our seed filter and track solver as algorithms for any ACTS Sequencer."""

from copy import copy
from typing import Any

import acts
import numpy as np
from acts import examples
from typing_extensions import override

from recolab.errors import InputError
from recolab.settings import check_number
from recolab.tracking.data.seeds import PT, QUALITY, VERTEX_Z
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
    """Add a seed filter to a Sequencer. Call this between `addSeeding` and `addCKFTracks`.

    Python cannot write track parameters, so ACTS estimates those of the kept seeds again.

    Args:
        sequencer: ACTS's Sequencer, to which `addSeeding` has been applied.
        geometry: The tracking geometry.
        field: The magnetic field.
        model: The filter. The default is the shipped one.
        prefix: The start of the names under which the kept seeds and their estimates are stored.
        min_pt: The CKF's pT cut in GeV, which replaces the model's. Without either, the filter
            keeps seeds for tracks down to the lowest pT of its training, and saves less time.
        estimation: For ACTS's `TrackParamsEstimationAlgorithm`: give the `initialSigmas` and the
            like that `addSeeding` got.

    Returns:
        `prefix`, to be passed to `addCKFTracks` and to what follows it.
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
    """An ACTS algorithm that copies the seeds which a filter keeps. `add_seed_filter` adds one.

    Args:
        model: The filter. The default is the shipped one.
        input_seeds: The name of the seeds on ACTS's whiteboard, by default that of `addSeeding`.
        input_estimates: The name of the tracks that hold each seed's estimated parameters.
        input_points: The name of the space points.
        output_seeds: The name under which the kept seeds are stored.
        min_pt: The CKF's pT cut in GeV, which replaces the model's for this algorithm alone.

    Attributes:
        unjudged: How many seeds were kept so far for being out of the training's domain.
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
        if min_pt is not None:
            check_number("min_pt", min_pt, 0)
            self.model.min_pt = min_pt
        self.unjudged = 0
        self._seeds = _reader(self, acts.SeedContainer, input_seeds)
        self._estimates = _reader(self, examples.ConstTrackContainer, input_estimates)
        self._points = _reader(self, acts.SpacePointContainer, input_points)
        self._output = _writer(self, acts.SeedContainer, output_seeds)

    @override
    def execute(self, context: Any) -> Any:
        """Run the filter on one event, and put the kept seeds on the whiteboard in their order."""
        store = context.eventStore
        seeds, estimates, points = self._seeds(store), self._estimates(store), self._points(store)
        if len(estimates) != seeds.size:
            raise InputError("The filter needs one estimate for each seed, in the same order.")
        kept = acts.SeedContainer()
        kept.assignSpacePointContainer(points)
        if seeds.size:
            indices, features = self._select(seeds, np.column_stack(_kinematics(estimates)), points)
            columns = indices, features[:, VERTEX_Z], features[:, QUALITY]
            for triplet, vertex_z, quality in zip(*(c.tolist() for c in columns), strict=True):
                seed = kept.createSeed()
                seed.assignSpacePointIndices(triplet)
                seed.vertexZ, seed.quality = vertex_z, quality
        self._output(context, kept)
        return examples.ProcessCode.SUCCESS

    def _select(
        self, seeds: Any, kinematics: np.ndarray, points: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the kept seeds' space point indices (seeds, 3), and their features (seeds, 14)."""
        positions = np.column_stack([points.x, points.y, points.z])
        # ACTS gives up its seeds only one by one, so those that the sieve would drop stay there,
        # unless the others show that the event is out of the filter's domain.
        is_fast = kinematics[:, PT] >= self.model.slowest_pt
        for places in (np.flatnonzero(is_fast), np.arange(seeds.size)):
            indices, vertex_z, quality = _seed_columns(seeds, places)
            coordinates = positions.take(indices, axis=0).reshape(-1, 9)
            columns = [kinematics[places], coordinates, vertex_z[:, None], quality[:, None]]
            features = np.hstack(columns, dtype=np.float32)
            verdict = self.model.judge(features, Stopwatch())
            if is_fast.all() or (len(places) and not verdict.unjudged):
                break
        self.unjudged += verdict.unjudged_count
        return indices[verdict.kept], features[verdict.kept]


class TrackSolverAlgorithm(examples.IAlgorithm):
    """An ACTS algorithm that copies the tracks which a solver keeps. Add it after `addCKFTracks`.

    Args:
        model: The solver. The default is the shipped one.
        input_tracks: The name of the CKF's tracks on ACTS's whiteboard.
        output_tracks: The name under which the kept tracks are stored.
    """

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

    @override
    def execute(self, context: Any) -> Any:
        """Run the solver on one event, and put the kept tracks on the whiteboard in their order."""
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
    """Copy the tracks of an ACTS container into arrays, as they would stand in its CSV file.

    Returns:
        The three arguments of `Tracks.from_arrays`: the features, the hit ids and the lengths.
    """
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


def _seed_columns(container: Any, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copy some seeds' space point indices (seeds, 3), `vertexZ` and `quality` into arrays."""
    seeds = list(map(container.__getitem__, places.tolist()))
    triplets = [seed.spacePointIndices for seed in seeds]
    others = {len(triplet) for triplet in triplets} - {3}
    if others:
        raise InputError(f"The filter needs seeds of three space points, not {others.pop()}.")
    return (
        np.concatenate([np.zeros(0, np.uint32), *triplets]).reshape(-1, 3),
        np.array([seed.vertexZ for seed in seeds], np.float32),
        np.array([seed.quality for seed in seeds], np.float32),
    )


def _kinematics(container: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the tracks' pT in GeV, eta and phi, for unit charge."""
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
