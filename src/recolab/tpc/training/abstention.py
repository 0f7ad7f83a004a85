"""Teaching a trained classifier when to decline: junk, events unlike its own, and calibration."""

from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import randomized_svd

from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.models.abstention import Abstention, distances, sizes_of
from recolab.tpc.models.base import EventNetwork

FEWEST_FAMILIAR, MOST_FAMILIAR = 600, 4000  # events; few labels are made up by views of them
JUNK_EVENTS = 250  # of each kind
FOLDS = 3
# The shares of familiar events, views included, that may pass for junk and for unlike the rest.
FALSE_JUNK, FALSE_UNLIKE = 3e-4, 1e-3
MARGIN = 1.1  # on the distance of the furthest familiar events
CHARGE_MARGIN = 2.0  # the factor by which an event's mean charge may lie beyond theirs
JUNK_FEATURES = 64
PROFILED_EVENTS = 3000
# What a run may do to an event and leave its class, whatever the classes are.
HARMLESS_VIEWS = Augmentation(dropped_share=0.04, noise_hits=2, hot_share=0.4, clipped_share=0.3)
FAMILIAR_VIEWS = replace(HARMLESS_VIEWS, mirror=True, gain=1.2)


def fit_abstention(
    network: EventNetwork, known: Labelled, held_out: Labelled, logits: np.ndarray, seed: int
) -> Abstention:
    """`known` are events of the classes. `logits` are for `held_out`, from weights that were not
    fitted to those. The network's present abstention plays no part."""
    rng = np.random.default_rng(seed)
    known = known[known.events.lengths > 0]
    known = known[np.sort(rng.permutation(len(known))[:MOST_FAMILIAR])]
    origins = np.resize(np.arange(len(known)), max(len(known) * 5 // 4, FEWEST_FAMILIAR))
    views = FAMILIAR_VIEWS.of_events(known.events[origins[len(known) :]], seed)
    familiar = np.vstack([network.embed(known.events), network.embed(views)]).astype(float)
    classes = np.searchsorted(network.classes, known.labels)[origins]
    # A fold holds an event with all its views, and has some of every class.
    folds = np.lexsort((rng.random(len(known)), known.labels)).argsort()[origins] % FOLDS

    junk = [make(known.events, network.detector, rng) for make in (_noise, _sparks, _flooded)]
    heads = [_junk_head(familiar, network.embed(events), folds) for events in junk]
    whitening, centres = _whitened(familiar, classes)
    unseen = [
        distances(
            familiar[folds == fold], *_whitened(familiar[folds != fold], classes[folds != fold])
        )
        for fold in np.unique(folds)
    ]
    # Of few events, the furthest says little about the next one.
    limit = MARGIN * (1 + 10 / len(known)) * np.quantile(np.concatenate(unseen), 1 - FALSE_UNLIKE)
    targets = np.searchsorted(network.classes, held_out.labels)
    charges = network.mean_charges(known.events)
    abstention = Abstention(
        sharpness=_sharpness(logits, targets),
        fewest_hits=int(min(known.events.lengths.min(), 4)),
        junk=np.column_stack(heads),
        whitening=whitening / limit,
        centres=centres / limit,
        held_out=np.empty(0),
        least_charge=float(min(charges.min(), charges.min() / CHARGE_MARGIN)),
        most_charge=float(charges.max() * CHARGE_MARGIN),
    )
    rows = np.sort(rng.permutation(len(held_out))[:PROFILED_EVENTS])
    events, chances = held_out.events[rows], softmax(abstention.sharpness * logits[rows], axis=1)
    columns = [chances.max(axis=1), chances.argmax(axis=1) == targets[rows]]
    columns += [abstention.distances(network.embed(events)), *sizes_of(events).values()]
    return Abstention.of(replace(abstention, held_out=np.column_stack(columns)).stored())


def _sharpness(logits: np.ndarray, targets: np.ndarray) -> float:
    """Temperature scaling. The prior keeps a few events, all right, from making it certain."""

    def loss(log_factor: float) -> float:
        chances = log_softmax(np.exp(log_factor) * logits.astype(float), axis=1)
        return -chances[np.arange(len(targets)), targets].sum() + 0.5 * (log_factor / 0.3) ** 2

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 1), method="bounded").x))


def _whitened(embeddings: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A matrix that makes the spread within classes round, and the classes' centres after it."""
    present, members = np.unique(classes, return_inverse=True)
    means = np.array([embeddings[classes == each].mean(axis=0) for each in present])
    covariance, _ = ledoit_wolf(embeddings - means[members], assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    # Along the least directions lies only what tells one simulation or run from another.
    whitening = axes / np.sqrt(variances.clip(0) + 0.05 * variances.mean() + 1e-12)
    return whitening, means @ whitening


def _junk_head(familiar: np.ndarray, junk: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Weights and an offset. Where the classes themselves look like this junk, it finds none."""
    both = np.vstack([familiar, junk])
    mean, is_junk = both.mean(axis=0), np.arange(len(both)) >= len(familiar)
    _, sizes, axes = randomized_svd(both - mean, JUNK_FEATURES, n_iter=1, random_state=0)
    basis = axes.T * np.sqrt(len(both)) / np.sqrt(sizes * sizes[0] + 1e-12)
    features = (both - mean) @ basis

    def fitted(rows: np.ndarray) -> LogisticRegression:
        return LogisticRegression(solver="newton-cholesky").fit(features[rows], is_junk[rows])

    folds = np.append(folds, np.full(len(junk), -1))
    unseen = [
        fitted(folds != fold).decision_function(features[folds == fold])
        for fold in np.unique(folds[~is_junk])
    ]
    threshold = max(np.quantile(np.concatenate(unseen), 1 - FALSE_JUNK), 0)
    model = fitted(np.full(len(both), True))
    weights = basis @ model.coef_[0]
    return np.append(weights, model.intercept_[0] - mean @ weights - threshold)


def _noise(events: Events, detector: Detector, rng: np.random.Generator) -> Events:
    """A few hits or many, with no order among them."""
    clouds = []
    for _ in range(JUNK_EVENTS):
        count = round(10 ** rng.uniform(0, 2))
        hits = np.column_stack([rng.choice(column, count) for column in events.points.T]).astype(
            float
        )
        if rng.random() < 0.7:  # over all pads, and not only where tracks are
            hits[:, :2] = rng.choice(_pads(detector), count)
        hits[:, 2] += rng.uniform(-1, 1, count) * detector.cell * 10 ** rng.uniform(0, 2.2)
        hits[:, 3] *= 10 ** rng.uniform(-0.8, 0.5)
        hits[:, 3] = hits[:, 3].clip(max=events.points[:, 3].max())
        clouds.append(hits)
    return _like(events, clouds)


def _sparks(events: Events, detector: Detector, rng: np.random.Generator) -> Events:
    """Patches of pads that fire at once, at or near the highest charge."""
    clouds, pads, highest = [], _pads(detector), events.points[:, 3].max()
    for _ in range(JUNK_EVENTS):
        radius = detector.cell * 10 ** rng.uniform(0.3, 1.2)
        patch = pads[np.hypot(*(pads - rng.choice(pads)).T) < radius]
        z = rng.normal(rng.choice(events.points[:, 2]), rng.uniform(0, detector.cell), len(patch))
        charges = highest * rng.lognormal(rng.uniform(-0.5, 1.5), 0.3, len(patch)).clip(max=1)
        clouds.append(np.column_stack([patch, z, charges]))
    return _like(events, clouds)


def _flooded(events: Events, detector: Detector, rng: np.random.Generator) -> Events:
    """Wide sparks that fade from their centre, mostly over an event."""
    clouds, pads, highest = [], _pads(detector), events.points[:, 3].max()
    for cloud, _ in zip(cycle(events), range(JUNK_EVENTS)):
        radius = detector.cell * 10 ** rng.uniform(0.6, 1.1)
        offsets = np.hypot(*(pads - rng.choice(pads)).T) / radius
        patch, offsets = pads[offsets < 1], offsets[offsets < 1]
        z = rng.normal(np.median(cloud[:, 2]), rng.uniform(0, detector.cell), len(patch))
        charges = highest * np.exp(rng.uniform(-0.7, 3) - rng.uniform(0, 3) * offsets**2)
        spark = np.column_stack([patch, z, charges.clip(max=highest)])
        beside = np.hypot(*(cloud[:, :2] - patch.mean(axis=0)).T) > radius
        clouds.append(np.vstack([spark, cloud[beside & (rng.random() < 0.7)]]))
    return _like(events, clouds)


def _pads(detector: Detector) -> np.ndarray:
    """The cells of its pad plane."""
    half = np.arange(0.5, detector.radius / detector.cell) * detector.cell
    grid = np.stack(np.meshgrid(*[np.append(-half, half)] * 2), axis=-1).reshape(-1, 2)
    return grid[np.hypot(*grid.T) <= detector.radius]


def _like(events: Events, clouds: list[np.ndarray]) -> Events:
    """As if they came from the runs of `events`, whose calibrations then apply."""
    made, rows = Events.from_clouds(clouds), np.resize(np.arange(len(events)), len(clouds))
    return replace(events[rows], points=made.points, lengths=made.lengths)
