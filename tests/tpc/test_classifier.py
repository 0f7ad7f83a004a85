"""The classifier under Lightning: what each part of its recipe does, and testing and predicting."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import ModelCheckpoint
from torch.nn.utils import parameters_to_vector

from recolab import load, tpc
from recolab.errors import InputError
from tpc import samples

EPOCHS, RATE, DECAY, CLIP = 3, 5e-3, 1e-4, 1.0  # all but the first are the experiment's own
RARE_ALPHAS = (
    "data.simulation.source.branches=[{label:proton,share:9,particles:[[proton,1.2]]},"
    "{label:alpha,share:1,particles:[[alpha,3.0]]}]"
)


class RecordSteps(Callback):
    """Saves each step's epoch, classes and raw gradient, and the weights before and after."""

    def __init__(self, file):
        self.file, self.steps = file, []

    def on_train_batch_start(self, trainer, task, batch, index):
        self.steps.append({"epoch": trainer.current_epoch, "targets": batch.targets.cpu()})
        self.steps[-1]["before"] = parameters_to_vector(task.parameters()).detach().cpu()

    def on_after_backward(self, trainer, task):
        self.steps[-1]["gradient"] = parameters_to_vector(p.grad for p in task.parameters()).cpu()

    def on_train_batch_end(self, trainer, task, *_):
        self.steps[-1]["after"] = parameters_to_vector(task.parameters()).detach().cpu()

    def on_train_end(self, trainer, task):
        torch.save(self.steps, self.file)


@pytest.fixture(scope="module")
def steps(recolab, tmp_path_factory):
    file = tmp_path_factory.mktemp("steps") / "steps.pt"
    recolab(
        "train",
        *samples.TINY,
        RARE_ALPHAS,
        "data.simulation_labels=process",
        "data.rough_runs=null",
        f"trainer.max_epochs={EPOCHS}",
        f"+trainer.check_val_every_n_epoch={EPOCHS}",
        "evaluator.classification=null",
        f"+callbacks.record={{_target_:{__name__}.RecordSteps,file:{file}}}",
    )
    return torch.load(file)


def error_of_replay(steps, adam=True, cosine=True, clipping=True):
    """Redo each step from its raw gradient, and return the largest relative error of a change."""
    first_moment = second_moment = 0
    errors = []
    for count, step in enumerate(steps, 1):
        gradient, before, after = (
            step[k].double().numpy() for k in ("gradient", "before", "after")
        )
        if clipping:
            gradient = gradient * min(1, CLIP / np.linalg.norm(gradient))
        gradient = gradient + DECAY * before
        first_moment = 0.9 * first_moment + 0.1 * gradient
        second_moment = 0.999 * second_moment + 0.001 * gradient**2
        size = np.sqrt(second_moment / (1 - 0.999**count)) + 1e-8
        direction = first_moment / (1 - 0.9**count) / size if adam else gradient
        rate = RATE * (1 + np.cos(np.pi * step["epoch"] / EPOCHS)) / 2 if cosine else RATE
        change = after - before
        errors.append(np.linalg.norm(change + rate * direction) / np.linalg.norm(change))
    return max(errors)


def test_the_weights_move_by_adam_with_clipping_and_a_cosine_schedule(steps):
    assert error_of_replay(steps) < 1e-3


@pytest.mark.parametrize("part", ["adam", "cosine", "clipping"])
def test_the_weights_would_move_otherwise_without_each_part(steps, part):
    assert error_of_replay(steps, **{part: False}) > 0.05


def test_the_sampler_gives_a_rare_class_half_of_the_examples(steps):
    data = samples.data(samples.TINY[0], RARE_ALPHAS, "data.simulation_labels=process")
    assert np.mean(data.labels == "alpha") < 0.15
    targets = torch.cat([step["targets"] for step in steps]).numpy()
    assert np.mean(targets == 0) == pytest.approx(0.5, abs=0.07)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    data = tpc.TpcData(simulation=300, rough_runs=None, batch_size=25)
    torch.manual_seed(0)
    task = tpc.Classifier(tpc.PointNet([16, 16], **data.model_arguments()))
    folder = tmp_path_factory.mktemp("fitted")
    saving = ModelCheckpoint(folder, "{epoch}", save_top_k=-1)
    samples.quiet_trainer(max_epochs=2, enable_checkpointing=True, callbacks=saving).fit(task, data)
    return task, data, folder


@pytest.mark.parametrize("epoch", [0, 1])
def test_trainer_test_scores_a_checkpoint_as_the_report_does(fitted, epoch):
    task, data, folder = fitted
    file = folder / f"epoch={epoch}.ckpt"
    (scores,) = samples.quiet_trainer().test(task, data, ckpt_path=file, verbose=False)
    network = load(file, "cpu")
    reported = tpc.classification(network, data).metrics
    assert len(scores) == 7 and scores == pytest.approx({name: reported[name] for name in scores})
    rows = data.split.test
    is_right = network.predict(data.events[rows])["prediction"] == data.labels[rows]
    assert scores["test/accuracy"] == pytest.approx(is_right.mean())
    np.testing.assert_array_equal(task.model.abstention.centres, network.abstention.centres)


def test_trainer_test_refuses_a_class_that_the_network_lacks(fitted):
    task, data, _ = fitted
    other = tpc.TpcData(data.events[:20], labels=["proton", "spark"] * 10)
    with pytest.raises(InputError, match="the class 'spark'"):
        samples.quiet_trainer().test(task, other)


def test_trainer_predict_gives_the_table_of_a_run_that_has_no_labels(fitted):
    task, *_ = fitted
    run = tpc.TpcData(samples.tracks("proton"), batch_size=64)
    tables = samples.quiet_trainer().predict(task, run)
    assert [len(table) for table in tables] == [64, 64, 22]
    expected = task.model.predict(run.events)
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), expected, atol=1e-5)


def test_classes_in_another_order_than_the_datas_are_refused():
    data = tpc.TpcData(simulation=300, rough_runs=None)
    network = tpc.PointNet([8], **data.model_arguments() | {"classes": ["proton", "alpha"]})
    with pytest.raises(InputError, match=r"The model has the classes \['proton', 'alpha'\]"):
        samples.quiet_trainer(max_epochs=1).fit(tpc.Classifier(network), data)


def test_trainer_test_scores_no_event_that_the_network_has_learnt_from():
    events = tpc.read(samples.tracks("proton")[:20] + samples.tracks("alpha")[:20])
    labels = ["proton"] * 20 + ["alpha"] * 20
    task = tpc.Classifier(tpc.fit_probe(load("tpc_encoder"), events, labels))
    data = tpc.TpcData(path=events, labels=labels)
    with pytest.raises(InputError, match="learnt from every test event"):
        samples.quiet_trainer().test(task, data)
    with pytest.raises(InputError, match="Give the Trainer a TpcData"):
        samples.quiet_trainer().predict(task, dataloaders=data.predict_dataloader())
