"""Sharing the cores: sleeping threads, batches from a second process, and what a Task adds."""

import os
import resource
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback, Trainer
from threadpoolctl import threadpool_info, threadpool_limits

from recolab import tpc
from recolab.cores import sharing_cores
from recolab.runs import background
from recolab.runs.task import Task
from recolab.runs.training.sampling import batches
from recolab.sparse.onnx.graph import FLOAT, Graph, Output

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")
SMALLEST = torch.finfo(torch.float32).tiny


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(background, "WORTH_A_PROCESS", 0)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with threadpool_limits(2, "blas"):
        yield
    torch.set_num_threads(before)


def settings():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    others = [thread for thread in threading.enumerate() if thread.name != "recolab watch"]
    return pools, torch.get_num_threads(), len(others)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def trainer(**settings):
    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "logger": False}
    return Trainer(accelerator="cpu", enable_model_summary=False, **quiet, **settings)


@on_linux
def test_pytorchs_threads_sleep_between_operations_beside_busy_processes(two_threads):
    values, spin = torch.ones(100_000), [sys.executable, "-c", "while True: pass"]

    def sleeps_in_100_operations():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        for _ in range(100):
            values.mul_(1)
            sum(range(20_000))  # far shorter than a thread would spin
        return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before

    with ExitStack() as afterwards, sharing_cores():
        for _ in os.sched_getaffinity(0):
            afterwards.callback(afterwards.enter_context(subprocess.Popen(spin)).kill)
        assert torch.get_num_threads() == 2
        assert any(sleeps_in_100_operations() >= 90 for _ in range(30))


def test_overlapping_blocks_restore_the_process(two_threads):
    before, first, second = settings(), sharing_cores(), sharing_cores()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert blas_threads() == {1}
    second.__exit__(None, None, None)
    assert settings() == before and blas_threads() == {2}


def with_process(item):
    return torch.full((30_000,), item), os.getpid()


@on_linux
def test_a_fork_works_ahead_and_is_gone_afterwards(two_threads):
    for taken in (9, 2):
        results = background.computed_ahead(with_process, range(9))
        values, processes = zip(*(next(results) for _ in range(taken)), strict=True)
        assert [value.unique().item() for value in values] == list(range(taken))
        assert processes[0] == os.getpid() != processes[-1]
        if taken < 9:
            results.close()
        with pytest.raises(ChildProcessError):
            os.waitpid(processes[-1], os.WNOHANG)


@on_linux
@pytest.mark.parametrize("failure", [partial(os._exit, 1), partial(time.sleep, 60)])
def test_the_caller_takes_over_from_a_fork_that_dies_or_hangs(two_threads, monkeypatch, failure):
    monkeypatch.setattr(background, "PATIENCE", 0.2)
    caller = os.getpid()

    def work(item):
        if item == 2 and os.getpid() != caller:
            failure()
        return 12 // (4 - item)

    results = background.computed_ahead(work, range(5))
    assert [next(results) for _ in range(4)] == [3, 4, 6, 12]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_classifier_gets_the_same_weights_on_one_thread_and_on_two(two_threads):
    data, before, weights = tpc.TpcData(simulation=60, batch_size=8), settings(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        model = tpc.ResNet(16, [16, 16], [1, 1], **data.model_arguments())
        trainer(max_epochs=2, limit_val_batches=0).fit(tpc.Classifier(model), data)
        weights.append(model.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert settings()[1:] == before[1:] and blas_threads() == {2}


class Unreached(Task):
    """The weights of the second input get no gradient, and the norm sees only zeros."""

    def __init__(self):
        layers = torch.nn.ModuleList([torch.nn.Linear(2, 50), torch.nn.BatchNorm1d(3, 1e-5, 0.5)])
        adam = partial(torch.optim.Adam, lr=0.01, betas=(0.3, 0.99), eps=1e-4, weight_decay=1e-2)
        super().__init__(layers, adam)

    def loss(self):
        first = self.model[0](torch.tensor([[1.0, 0.0]]))
        return (first - 1).square().mean() + self.model[1](torch.zeros(2, 3)).sum()

    def training_step(self, rows):
        self.log_epoch({"train/row": rows.mean()}, len(rows))
        return self.loss()

    def validation_step(self, rows):
        self.log_epoch({"val/row": rows.mean()}, len(rows))


def count_subnormals(task, optimizer):
    averages = [average for state in optimizer.state.values() for average in state.values()]
    groups = task.parameters(), task.buffers(), averages
    return np.array([sum(((x != 0) & (x.abs() < SMALLEST)).sum() for x in g) for g in groups])


def rows(count, batch_size):
    return batches(count, batch_size, lambda chosen: torch.tensor(chosen).float())


def test_no_step_leaves_a_subnormal_number():
    torch.manual_seed(0)
    plain, unguarded = Unreached(), 0
    optimizer = plain.configure_optimizers()
    for _ in range(250):
        optimizer.zero_grad()
        plain.loss().backward()
        optimizer.step()
        unguarded += count_subnormals(plain, optimizer)
    assert unguarded.all()

    class Check(Callback):
        def on_train_batch_end(self, trainer, task, *_):
            assert not count_subnormals(task, trainer.optimizers[0]).any()

    torch.manual_seed(0)
    trainer(max_epochs=1, limit_val_batches=0, callbacks=[Check()]).fit(
        task := Unreached(), rows(250, 1)
    )
    torch.testing.assert_close(task.state_dict(), plain.state_dict(), rtol=1e-6, atol=1e-11)


def test_an_onnx_graph_holds_no_subnormal_number():
    from onnx.numpy_helper import to_array

    graph = Graph()
    product = graph.input("x", FLOAT, [3]) * torch.tensor([SMALLEST / 4, SMALLEST, -2])
    (stored,) = graph.finish({"y": Output(product, [3])}).graph.initializer
    assert to_array(stored).tolist() == [0, SMALLEST, -2]


@pytest.mark.parametrize(("limit", "seen"), [({}, 121), ({"max_steps": 7}, 14)])
def test_an_epochs_mean_counts_every_row(limit, seen):
    fitter = trainer(max_epochs=1, **limit)
    fitter.fit(task := Unreached(), rows(121, 2))
    assert fitter.callback_metrics["train/row"] == pytest.approx((seen - 1) / 2)
    (scores,) = fitter.validate(task, rows(9, 2), verbose=False)
    assert scores["val/row"] == pytest.approx(4)


def test_a_failed_fit_restores_the_process(two_threads):
    class Failing(Unreached):
        def is_small_step(self, batch):
            return True

        def training_step(self, rows):
            raise RuntimeError(torch.get_num_threads(), blas_threads())

    before = settings()
    with pytest.raises(RuntimeError) as error:
        trainer(max_epochs=1, limit_val_batches=0).fit(Failing(), rows(2, 1))
    assert error.value.args == (1, {1}) and settings() == before
