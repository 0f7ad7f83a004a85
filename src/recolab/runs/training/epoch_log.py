"""What a training says while it runs: a line for each epoch, and a bar on a terminal."""

import logging
import logging.config
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Timer
from rich.progress import Progress
from typing_extensions import override

from recolab.progress import leave_log_to_first_process, new_bar

log = logging.getLogger(__name__)


class _Moment(NamedTuple):
    seconds: float
    step: int


class EpochLog(Callback):
    """Logs each epoch's scores and the time that is left. Only the first process logs.

    The time left is that of the remaining steps, at the pace of this process so far. So it is right
    after resuming too. It is an upper limit if the training may stop early.

    Args:
        scores: The names of the metrics to show. Those that the task does not log are left out.
        bar: Whether a terminal also gets a progress bar, unless the Trainer has one of its own.
        log_settings: What `logging.config.dictConfig` needs to set up the log, in a process that
            was spawned for the training.
    """

    def __init__(
        self, scores: Sequence[str], bar: bool = True, log_settings: dict[str, Any] | None = None
    ) -> None:
        self.scores = list(dict.fromkeys(scores))
        self.wants_bar = bar
        self.log_settings = log_settings
        self._bar: Progress | None = None
        self._has_validated = False
        self._moments: list[_Moment] = []  # the end of the first batch, and then of each epoch

    @override
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Give a spawned first process the command's log, and silence all the others."""
        if not trainer.is_global_zero:
            leave_log_to_first_process()
        elif self.log_settings and not logging.getLogger().handlers:
            logging.config.dictConfig(self.log_settings)

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Say that the training starts, and on what."""
        processes = f" in {trainer.world_size} processes" if trainer.world_size > 1 else ""
        device = "GPU" if pl_module.on_gpu else "CPU"
        batches = trainer.num_training_batches
        log.info("Training on the %s%s; batches in an epoch: %s", device, processes, batches)

    @override
    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """Advance the bar. The clock starts after the first batch, which waits for compiling."""
        if not self._moments:
            self._moments.append(_Moment(time.monotonic(), trainer.global_step))
        if self.wants_bar and trainer.is_global_zero and trainer.progress_bar_callback is None:
            if self._bar is None:
                total = trainer.num_training_batches
                self._bar = new_bar()
                self._bar.add_task(_epoch(trainer), total=total if total < math.inf else None)
                self._bar.start()
            self._bar.update(self._bar.task_ids[0], completed=batch_idx + 1)

    @override
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Note that the validation's scores are this epoch's."""
        self._has_validated = not trainer.sanity_checking

    @override
    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Remove the bar, and log the epoch's line."""
        self._remove_bar()
        self._moments.append(_Moment(time.monotonic(), trainer.global_step))
        logged = trainer.callback_metrics
        parts = [
            f"{name} {float(logged[name]):.4g}"
            for name in self.scores
            if name in logged and (self._has_validated or not name.startswith("val"))
        ]
        if 0 < (seconds := self._seconds_left(trainer)) < math.inf:
            parts.append(f"{duration(seconds)} left")
        log.info("%s: %s", _epoch(trainer), ", ".join(parts))
        self._has_validated = False

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Remove the bar."""
        self._remove_bar()

    @override
    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        """Remove the bar, which would otherwise leave the cursor hidden."""
        self._remove_bar()

    def _remove_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _seconds_left(self, trainer: Trainer) -> float:
        """It is 0 at the end, and infinite while the pace or the number of steps is unknown."""
        if trainer.should_stop:
            return 0.0
        # The first epoch also fills caches, so it counts only while there is no other.
        start, now = self._moments[1 if len(self._moments) > 2 else 0], self._moments[-1]
        steps = trainer.estimated_stepping_batches
        if now.step == start.step or steps < 0:
            return math.inf
        pace = (now.seconds - start.seconds) / (now.step - start.step)
        timers = (each for each in trainer.callbacks if isinstance(each, Timer))  # type: ignore[attr-defined]
        allowed = [left for timer in timers if (left := timer.time_remaining()) is not None]
        return min([pace * (steps - now.step), *allowed])


def duration(seconds: float) -> str:
    """Write a time as roughly as a person would say it: "40 s", "3 min" or "2 h 5 min"."""
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _epoch(trainer: Trainer) -> str:
    has_limit = (trainer.max_epochs or 0) > 0
    return f"Epoch {trainer.current_epoch + 1}" + (f"/{trainer.max_epochs}" if has_limit else "")
