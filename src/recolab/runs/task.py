"""The LightningModule that every trainable experiment extends."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from typing_extensions import override

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.checkpoints import description
from recolab.runs.epoch_means import EpochMeans, log_by_epoch
from recolab.runs.subnormals import STEPS_BETWEEN, zero_negligible
from recolab.runs.threads import one_thread
from recolab.sparse import Convolution
from recolab.sparse.builtin.deferred import deferred_gradients


class Task(LightningModule):
    """Holds a network, its optimiser and its schedule, so that any Lightning `Trainer` can fit it.

    A subclass adds the steps, and logs `train/loss` and `val/loss` with `log_epoch`.

    The hooks here stop a fit with an `InputError` if the loss is not finite, and leave the model in
    evaluation mode after a fit. They add the model's description to each checkpoint if the model
    has a `card`, and the random states, so that a fit can resume within an epoch. They keep
    subnormal numbers out of the weights, and the Trainer's threads from spinning.

    Args:
        model: The network to train.
        optimizer: Makes the optimiser from the parameters. The default is Adam at a rate of 1e-3.
        scheduler: Makes the schedule of the learning rate from the optimiser. The schedule steps
            once an epoch; a `ReduceLROnPlateau` steps after each validation, on the metric that
            `monitor` names. The default keeps the rate.
        seed: With the epoch and the process's rank, it seeds PyTorch's global generator at the
            start of each epoch, and so dropout and augmentation.
        pretrained: Whether the model is trained already. Its `BatchNorm1d` layers then keep their
            running statistics, which a few events would spoil.
    """

    monitor = "val/loss"  # the metric that a `ReduceLROnPlateau` follows
    prepares_ahead = False  # whether the loaders call `prepare_batch`; see there

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: Callable[..., torch.optim.Optimizer] | None = None,
        scheduler: Callable[..., LRScheduler] | None = None,
        seed: int = 0,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.model = model
        self.make_optimizer = optimizer or partial(torch.optim.Adam, lr=1e-3)
        self.make_scheduler = scheduler
        self.seed = seed
        self.pretrained = pretrained
        self._random_states: list[list[torch.Tensor]] = []
        self._means = EpochMeans()

    def prepare_batch(self, batch: Any, training: bool) -> Any:
        """Do the part of a step that needs no weights, such as augmenting and voxelising.

        If `prepares_ahead` is set, the loaders that `sampling.batches` makes call this in a float32
        fit on the CPU. With two threads or more, they collate and prepare in a second process while
        the step before runs. Other batches reach the step as they are, so the step must be able to
        prepare them itself.

        Args:
            batch: What the loader collated.
            training: True for a batch of the training, and False for one of a validation.

        Returns:
            The batch that the step gets.
        """
        return batch

    def is_small_step(self, batch: Any) -> bool:
        """Tell whether the step on `batch` is faster on one thread, which PyTorch then keeps to.

        A second thread then computes the gradients of any sparse convolutions' kernels. The answer
        must not depend on chance or on a clock, since threads change how sums are rounded.
        """
        return False

    def slow_if_pretrained(self, factor: float) -> None:
        """Multiply a pretrained model's learning rate by `factor`, so it keeps what it knows.

        Call this before the fit makes the optimiser. It does nothing unless `pretrained` is set.
        """
        if self.pretrained:
            self.make_optimizer = partial(_slowed, self.make_optimizer, factor)

    def log_epoch(self, values: Mapping[str, Any], batch_size: int) -> None:
        """Log one batch's values, for Lightning to average over the epoch and all processes.

        Args:
            values: One batch's scalars, by metric name. A name that ends in `/loss` is also shown
                in the progress bar. A torchmetrics `Metric` is logged as it stands at the end of
                the epoch, and so is each of a `MetricCollection`, under the collection's names.
            batch_size: The weight of this batch in the mean.
        """
        if self._means.is_gathering:
            self._means.add(values, batch_size, self.trainer.training)
        else:
            log_by_epoch(self, values, batch_size)

    @override
    def configure_callbacks(self) -> list[Callback]:
        """Add the callbacks that every task needs to those of the Trainer."""
        self._means = EpochMeans()
        return [self._means, _Housekeeping()]

    @override
    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Make the optimiser over all parameters, and the schedule if there is one."""
        optimizer = self.make_optimizer(self.parameters())
        if self.make_scheduler is None:
            return optimizer
        schedule = {"scheduler": self.make_scheduler(optimizer), "reduce_on_plateau": False}
        return [optimizer], [schedule | {"monitor": self.monitor}]  # type: ignore[return-value]

    @override
    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Step the schedule, unless it is a `ReduceLROnPlateau`, which steps after a validation."""
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()

    @override
    def on_validation_end(self) -> None:
        """Step a `ReduceLROnPlateau` on the metric that `monitor` names."""
        # Lightning would step after the epoch's checkpoint, and also in epochs with no validation.
        scheduler = self.lr_schedulers()
        if isinstance(scheduler, ReduceLROnPlateau) and not self.trainer.sanity_checking:
            scheduler.step(float(self.trainer.callback_metrics[self.monitor]))

    @override
    def on_fit_start(self) -> None:
        """Put the model into training mode."""
        self.train()  # a loaded model comes in evaluation mode

    @override
    def on_train_start(self) -> None:
        """Freeze a pretrained model's batch norm statistics, and restore saved random states."""
        for module in self.model.modules():
            if self.pretrained and isinstance(module, torch.nn.BatchNorm1d):
                module.eval()
        if len(self._random_states) == self.trainer.world_size:  # resumed from a checkpoint
            on_cpu, *on_gpu = self._random_states[self.global_rank]
            torch.set_rng_state(on_cpu)
            if on_gpu and self.on_gpu:
                torch.cuda.set_rng_state(on_gpu[0], self.device)

    @override
    def on_train_epoch_start(self) -> None:
        """Seed PyTorch's global generator from `seed`, the epoch and the process's rank."""
        # Dropout and augmentation then depend on seed and epoch alone, like the sampler.
        entropy = np.random.SeedSequence([self.seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))

    @override
    def on_train_end(self) -> None:
        """Leave the model in evaluation mode."""
        self.eval()

    @override
    def on_before_backward(self, loss: Any) -> None:
        """Raise an `InputError` if the loss is not finite."""
        if not torch.isfinite(loss):
            raise InputError(
                f"The loss became {loss.item()} at step {self.global_step}. "
                "Lower optimizer.lr, or look for extreme values in the input."
            )

    @override
    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the model's card and, to a checkpoint that can resume, all the random states."""
        if hasattr(self.model, "card"):
            checkpoint |= description(self.model)
        if "optimizer_states" in checkpoint:
            own = [torch.get_rng_state()]
            own += [torch.cuda.get_rng_state(self.device)] if self.on_gpu else []
            checkpoint["random_states"] = states = [own] * self.trainer.world_size
            if len(states) > 1:
                torch.distributed.all_gather_object(states, own)

    @override
    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Keep the checkpoint's random states for `on_train_start` to restore."""
        self._random_states = checkpoint.get("random_states", [])


class _Housekeeping(Callback):
    """Shares the cores during a Trainer's call, prepares batches ahead, and zeroes tiny numbers."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self._undo_after_batch = ExitStack()
        self._kernels: list[torch.Tensor] = []

    @override
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._undo.enter_context(sharing_cores())

    @override
    def teardown(self, *_: Any, **__: Any) -> None:
        self._undo.close()

    @override
    def on_exception(self, *_: Any) -> None:
        self._undo_after_batch.close()
        self._undo.close()

    @override
    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        self._kernels = [part.kernel for part in task.modules() if isinstance(part, Convolution)]
        self.on_train_epoch_start(trainer, task)  # which an epoch that is resumed does not call

    @override
    def on_train_epoch_start(self, trainer: Trainer, task: Any) -> None:
        seed = task.seed, trainer.current_epoch, trainer.global_rank
        _prepare_ahead(trainer.train_dataloader, task, seed, training=True)

    @override
    def on_validation_start(self, trainer: Trainer, task: Any) -> None:
        _prepare_ahead(trainer.val_dataloaders, task, [task.seed], training=False)

    @override
    def on_train_batch_start(self, trainer: Trainer, task: Any, batch: Any, index: int) -> None:
        threads = torch.get_num_threads()
        self.on_validation_batch_start(trainer, task, batch, index)
        if trainer.global_step % STEPS_BETWEEN == 0:
            zero_negligible(task, trainer.optimizers)
        if self._kernels and torch.get_num_threads() < threads:  # so a core is idle
            self._undo_after_batch.enter_context(deferred_gradients(self._kernels))

    @override
    def on_validation_batch_start(
        self, trainer: Trainer, task: Any, batch: Any, index: int, dataloader_idx: int = 0
    ) -> None:
        if task.is_small_step(batch):
            self._undo_after_batch.enter_context(one_thread())

    @override
    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._undo_after_batch.close()

    on_validation_batch_end = on_train_batch_end


def _prepare_ahead(loader: Any, task: Task, seed: Any, training: bool) -> None:
    is_plain = task.device.type == "cpu" and task.trainer.precision == "32-true"
    if task.prepares_ahead and is_plain and hasattr(loader, "prepare_with"):
        prepare = partial(task.prepare_batch, training=training)
        loader.prepare_with(prepare, seed, ahead=torch.get_num_threads() > 1)


def _slowed(make: Any, factor: float, parameters: Any) -> torch.optim.Optimizer:
    optimizer = make(parameters)
    for group in optimizer.param_groups:
        group["lr"] *= factor
    return optimizer
