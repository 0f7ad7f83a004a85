"""A callback that notes what each step of a training was given and what it did."""

import torch
from pytorch_lightning import Callback
from torch.nn.utils import parameters_to_vector

STEPS = []  # of the latest training in this process


class RecordSteps(Callback):
    def on_train_start(self, trainer, task):
        STEPS.clear()

    def on_train_batch_start(self, trainer, task, batch, index):
        STEPS.append({"epoch": trainer.current_epoch, "batch": batch})

    def on_before_optimizer_step(self, trainer, task, optimizer):
        """Lightning clips after this hook, so the gradient is as the loss gave it."""
        self.trained = [weight for weight in task.parameters() if weight.grad is not None]
        STEPS[-1]["gradient"] = as_array(weight.grad for weight in self.trained)
        STEPS[-1]["before"] = as_array(self.trained)

    def on_train_batch_end(self, trainer, task, *_):
        STEPS[-1]["after"] = as_array(self.trained)


@torch.no_grad()
def as_array(tensors):
    return parameters_to_vector(tensor.contiguous() for tensor in tensors).double().cpu().numpy()
