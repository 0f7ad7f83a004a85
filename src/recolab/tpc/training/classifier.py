"""The LightningModule that trains a classifier, and fits when it answers "unknown"."""

import copy
import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional
from torchmetrics import CatMetric, MetricCollection
from torchmetrics.classification import (
    MulticlassAccuracy,
    MulticlassF1Score,
    MulticlassPrecision,
    MulticlassRecall,
)
from typing_extensions import override

from recolab.errors import InputError
from recolab.runs.checkpoints import content_of
from recolab.runs.task import Task
from recolab.settings import check_number
from recolab.sparse.builtin.sites import Sites
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.models.abstention import Abstention, Reason
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import infer
from recolab.tpc.training.abstention import fit_abstention
from recolab.tpc.training.datamodule import TpcData
from recolab.tpc.training.examples import NO_CLASS, Batch, Examples
from recolab.tpc.training.linear_probe import fit_head, log_losses, make_probe
from recolab.tpc.training.overlays import AMOUNT_WEIGHTS, Overlays
from recolab.tpc.training.scores import classification_scores
from recolab.tpc.training.track_loss import TrackLoss, voxel_truth

log = logging.getLogger(__name__)

PROBED_EVENTS = 5000  # of the training and of the validation, for a fine-tuning's probe
FEWEST_TO_JUDGE = 30  # validation events; a lead on fewer is chance
SMALL_NETWORK, SMALL_BATCH = 5_000_000, 40_000  # weights and hits, below which threads only cost
TRACK_WEIGHT = 0.3  # of the overlays' `TrackLoss`
USUAL_AUGMENTATION = Augmentation(mirror=True, gain=1.15, hot_share=0.15, clipped_share=0.15)


@dataclass
class _BaselineProbe:
    """The linear probe that a fine-tuning starts from, and has to beat."""

    network: EventNetwork  # fitted to the training and the validation events
    losses: np.ndarray  # on each validation event, of the fit to the training events alone
    is_beaten: bool = False  # in the latest validation
    is_saved: bool = False  # as the best checkpoint


class Classifier(Task):
    """Trains an `EventNetwork` to classify the events of a `TpcData`.

    The loss is the cross-entropy, plus an auxiliary linear regression of range and energy from the
    embedding. Without that term, training on two classes would drop all else from the embedding.
    For an event of no class, such as a simulated spark, the target is equal probabilities. Each
    validation during `fit` ends by fitting the network's abstention, so every checkpoint can answer
    `unknown`.

    Each training batch can also get `Overlays` of the training events. They have no class. Linear
    heads must find their tracks (see `TrackLoss`) and estimate their sizes and charges, which makes
    the embedding useful on busier events than those of the training. Their error is logged as
    `train/overlay_error`, and is no part of `train/loss`, which thus compares with `val/loss`.

    A `pretrained` network first gets a linear probe: a head fitted to its frozen embeddings. All
    weights are then fine-tuned, but they are kept only if they beat the probe's validation loss by
    two standard errors, on at least 30 events. Otherwise the probe is what training returns and
    saves as the best checkpoint.

    `trainer.test` logs the scores of `classification_scores` on the test events, under `test/`.
    `trainer.predict` returns the table of `EventNetwork.predict` for each batch of all events.

    Args:
        model: A network with two or more classes, built with `**data.model_arguments()`.
        augmentation: How each training event is changed at random.
        plane_weight: The weight in the loss of the regression of range and energy. 0 leaves it out.
        overlay_share: The number of overlays in a step, over the number of events. 0 makes none.
        **recipe: The arguments of `Task`: `optimizer`, `scheduler`, `seed` and `pretrained`.
    """

    model: EventNetwork
    prepares_ahead = True

    def __init__(
        self,
        model: EventNetwork,
        augmentation: Augmentation = USUAL_AUGMENTATION,
        plane_weight: float = 1.0,
        overlay_share: float = 0.0,
        **recipe: Any,
    ) -> None:
        if len(model.classes) < 2:
            raise InputError("The model needs classes: build it with **data.model_arguments().")
        check_number("task.overlay_share", overlay_share, 0, 10)
        super().__init__(model, **recipe)
        self.plane_weight = plane_weight
        self.plane = torch.nn.Linear(model.width, 2) if plane_weight else None
        self.overlay_share = overlay_share
        self.amounts = torch.nn.Linear(model.width, len(AMOUNT_WEIGHTS)) if overlay_share else None
        self.tracks = TrackLoss(model) if overlay_share else None
        self.augmentation = augmentation
        self.train_metrics = _metrics(len(model.classes), "train/")
        self.val_metrics = _metrics(len(model.classes), "val/")
        self.test_answers = CatMetric()  # a row an event: its class, its likeliest, its reason
        self._probe: _BaselineProbe | None = None
        self._overlays: Overlays | None = None
        self._earlier_sites: Sites | None = None
        weights = sum(weight.numel() for weight in model.parameters())
        self._is_small = weights < SMALL_NETWORK and model.engine == "builtin"

    @property
    def data(self) -> TpcData:
        """The DataModule that the Trainer was given."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, TpcData):
            raise InputError("Give the Trainer a TpcData, as in trainer.fit(task, data).")
        return data

    @override
    def setup(self, stage: str) -> None:
        """Check the classes, set up any overlays, and fit a pretrained network's probe."""
        data = self.data  # in every stage, so that loaders without a TpcData are refused early
        if stage in ("fit", "validate") and self.model.classes != data.labelled.classes:
            raise InputError(
                f"The model has the classes {self.model.classes}, and the data have "
                f"{data.labelled.classes}. Build it with **data.model_arguments(), or with "
                "adapted(model, data.model_arguments())."
            )
        if stage == "fit" and self.overlay_share:
            self._overlays = Overlays.of(data.events[data.split.train], data.detector, self.seed)
        if stage != "fit" or not self.pretrained:
            return
        train = self._events_to_probe(self.data.split.train)
        validation = self._events_to_probe(self.data.split.validation)
        probe = copy.deepcopy(self.model)
        make_probe(probe, Labelled.concatenate([train, validation]), self.seed)
        fit_head(self.model, train, self.seed)
        self._probe = _BaselineProbe(probe, self._losses(validation))

    @override
    def prepare_batch(self, batch: Batch, training: bool) -> Batch:
        """Augment a training batch and add its overlays; give any batch voxels and kernel maps."""
        points, lengths, amounts, tracks = batch.points, batch.lengths, None, None
        if training:
            points, lengths = self.augmentation(points, lengths)
        if training and self._overlays is not None:
            rng = np.random.default_rng(int(torch.randint(2**62, ())))
            drawn = self._overlays.draw(math.ceil(self.overlay_share * len(lengths)), rng)
            tracks = lengths.new_tensor(drawn.tracks)
            points = torch.cat([points, points.new_tensor(drawn.points)])
            lengths = torch.cat([lengths, lengths.new_tensor(drawn.lengths)])
            amounts = points.new_tensor(self._overlays.standardised(drawn.amounts))
        voxels = self.model.voxelize(points, lengths, self.model.detector, fitting=True)
        if tracks is not None:
            voxels = voxels.concatenate(voxel_truth(voxels, tracks))
        if self._earlier_sites is not None:
            voxels.sites.build_maps_like(self._earlier_sites)
        self._earlier_sites = voxels.sites
        return batch._replace(points=points, lengths=lengths, voxels=voxels, amounts=amounts)

    @override
    def is_small_step(self, batch: Batch) -> bool:
        """Tell whether both the network and the batch are small, on the built-in engine."""
        return self._is_small and len(batch.points) < SMALL_BATCH

    @override
    def training_step(self, batch: Batch) -> torch.Tensor:
        """Log the `train/` metrics of the augmented batch, and return the loss."""
        return self._step(batch, "train/loss", self.train_metrics)

    @override
    def validation_step(self, batch: Batch) -> torch.Tensor:
        return self._step(batch, "val/loss", self.val_metrics)

    @override
    def on_validation_epoch_end(self) -> None:
        """During `fit`, compare the network with any probe, and fit its abstention anew."""
        if self.trainer.sanity_checking or self.trainer.state.fn != "fit":
            return
        self.model.set_abstention(None)
        if self._probe:
            self._compare_with(self._probe)
        learnt = _with_a_class(self.data.training_examples())
        held_out = _with_a_class(self.data.held_out_examples())
        logits = infer(self.model, held_out.events).logits
        self.model.set_abstention(fit_abstention(self.model, learnt, held_out, logits, self.seed))

    @override
    def test_step(self, batch: Labelled) -> None:
        """Collect the network's answers on the events that it was not trained or validated on."""
        if others := sorted(set(batch.classes) - set(self.model.classes)):
            raise InputError(
                f"The test events have the class '{others[0]}', and the network knows only "
                f"{', '.join(self.model.classes)}."
            )
        batch = batch[~self.model.has_seen(batch.events)]
        if not len(batch):
            return
        targets = pd.Index(self.model.classes).get_indexer(pd.Index(batch.labels))
        _, logits, reasons = infer(self.model, batch.events)
        answers = np.column_stack([targets, logits.argmax(axis=1), reasons])
        self.test_answers.update(torch.tensor(answers, dtype=torch.float32, device=self.device))

    @override
    def on_test_epoch_end(self) -> None:
        """Log the `classification_scores` of the collected answers under `test/`."""
        if not self.test_answers.update_called:
            raise InputError("The network has learnt from every test event. Test it on new ones.")
        targets, likeliest, reasons = self.test_answers.compute().long().numpy(force=True).T
        self.test_answers.reset()
        names = np.array(self.model.classes, object)
        scores = classification_scores(names[targets], names[likeliest], reasons != Reason.NONE)
        self.log_dict({f"test/{name}": score for name, score in scores.items()}, sync_dist=True)

    @override
    def predict_step(self, batch: Events) -> pd.DataFrame:
        """Return the table of `EventNetwork.predict` for the batch."""
        return self.model.predict(batch, self.data.source.range_estimator)

    @override
    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Save the probe in place of a network that has not beaten it, unless saving to resume."""
        super().on_save_checkpoint(checkpoint)
        is_for_resuming = "optimizer_states" in checkpoint
        if self._probe is None or is_for_resuming:
            return
        self._probe.is_saved = not self._probe.is_beaten
        if self._probe.is_saved:
            of_probe = content_of(self._probe.network)
            weights = checkpoint["state_dict"] | of_probe["state_dict"]
            checkpoint |= of_probe | {"state_dict": weights}

    @override
    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Also restore the checkpoint's abstention."""
        super().on_load_checkpoint(checkpoint)
        # The abstention belongs to the weights, but is not in the state dict.
        if stored := checkpoint.get("recolab", {}).get("arguments", {}).get("abstention"):
            self.model.set_abstention(Abstention.of(stored))

    @override
    def on_train_end(self) -> None:
        """Put the probe's weights and abstention into the network, unless fine-tuning beat it."""
        super().on_train_end()
        if self._probe is None:
            return
        if not self._probe.is_beaten:
            self.model.load_state_dict(self._probe.network.state_dict())
            self.model.set_abstention(self._probe.network.abstention)
        if self._probe.is_saved:
            log.warning(
                "The validation events did not show fine-tuning to beat a linear probe on the "
                "same labels, so the best checkpoint is that probe. Its loss is val/probe_loss; "
                "the other val/ scores are the fine-tuned network's."
            )

    def _compare_with(self, probe: _BaselineProbe) -> None:
        """Decide whether the validation loss lies below the probe's by two standard errors."""
        leads = probe.losses - self._losses(self._events_to_probe(self.data.split.validation))
        two_errors = 2 * leads.std() / np.sqrt(len(leads))
        probe.is_beaten = bool(len(leads) >= FEWEST_TO_JUDGE and leads.mean() > two_errors)
        self.log_dict(
            {"val/beats_probe": float(probe.is_beaten), "val/probe_loss": probe.losses.mean()}
        )

    def _events_to_probe(self, rows: np.ndarray) -> Labelled:
        """Choose about `PROBED_EVENTS` of these rows at most, with one of each class among them."""
        everything = Labelled(self.data.events, self.data.labels)
        order = np.random.default_rng(self.seed).permutation(rows)
        _, first_of_each_class = np.unique(everything.labels[order], return_index=True)
        return everything[np.union1d(order[:PROBED_EVENTS], order[first_of_each_class])]

    def _losses(self, labelled: Labelled) -> np.ndarray:
        targets = np.searchsorted(self.model.classes, labelled.labels)
        return log_losses(infer(self.model, labelled.events).logits, targets)

    def _step(self, batch: Batch, loss_name: str, metrics: MetricCollection) -> torch.Tensor:
        if batch.voxels is None:
            batch = self.prepare_batch(batch, training=metrics is self.train_metrics)
        assert batch.voxels is not None
        if self.tracks is None or batch.amounts is None:
            output, terms = self.model.forward_voxels(batch.voxels), {}
        else:
            output, terms = self.tracks(self.model, batch.voxels)
        count = len(batch.targets)
        embedding, logits = output.embedding[:count], output.logits[:count]
        class_count, has_class = logits.shape[1], batch.targets != NO_CLASS
        one_hot = functional.one_hot(batch.targets.clamp(min=0), class_count).to(logits.dtype)
        wanted = one_hot.where(has_class[:, None], 1 / class_count)
        loss = functional.cross_entropy(logits, wanted)
        if self.plane is not None:
            error = functional.smooth_l1_loss(self.plane(embedding), batch.plane)
            loss = loss + self.plane_weight * error
        metrics.update(logits.argmax(dim=1)[has_class], batch.targets[has_class])
        self.log_epoch({loss_name: loss, "scores": metrics}, count)
        if self.amounts is not None and batch.amounts is not None:
            estimates = self.amounts(output.embedding[count:])
            errors = functional.smooth_l1_loss(estimates, batch.amounts, reduction="none", beta=0.3)
            error = (errors * errors.new_tensor([*AMOUNT_WEIGHTS.values()])).sum(dim=1).mean()
            error = error + TRACK_WEIGHT * sum(terms.values())
            self.log_epoch({"train/overlay_error": error}, count)
            loss = loss + error
        return loss


def _metrics(class_count: int, prefix: str) -> MetricCollection:
    metrics: Any = {
        "accuracy": MulticlassAccuracy(class_count, average="micro", validate_args=False),
        "precision": MulticlassPrecision(class_count, average="macro", validate_args=False),
        "recall": MulticlassRecall(class_count, average="macro", validate_args=False),
        "f1": MulticlassF1Score(class_count, average="macro", validate_args=False),
    }
    return MetricCollection(metrics, prefix=prefix)


def _with_a_class(examples: Examples) -> Labelled:
    return examples.labelled[examples.labelled.labels != ""]
