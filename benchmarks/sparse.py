"""ResNet14 on the built-in engine against MinkowskiEngine: time, memory and growth.

Both start from the same voxels and weights, build their own kernel maps, and use fused Adam.
"""

import copy
import fnmatch
import itertools
import multiprocessing
import os
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
import threadpoolctl
import torch
from llvmlite import binding

from benchmarks import configs
from benchmarks.floors import Machine
from benchmarks.timing import in_rested_turns, in_turns
from recolab.cores import sharing_cores
from recolab.sparse import TorchTensor, round_to_int8
from recolab.sparse.builtin import cpu_products
from recolab.sparse.builtin.sites import Sites
from recolab.tpc.data.events import Events
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import infer
from recolab.tpc.models.onnx_graph import to_onnx

BATCH = 64
ONNX_EVENTS = 8
ENGINES = ("minkowski", "builtin")
VOXELS = {"paper": "resnet14_paper", "default": "resnet14"}
CASES = list(itertools.product(VOXELS, ("gadget2", "attpc")))
# Each is the lowest of these ratios.
HEADLINES = {
    "inference": "sparse/inference/paper/*/1_threads",
    "step": "sparse/step/paper/*/1_threads",
    "inference_default": "sparse/inference/default/*/1_threads",
    "step_default": "sparse/step/default/*/1_threads",
    "inference_reduced": "sparse/int8/paper/*/1_threads",
    "inference_two_threads": "sparse/inference/*/2_threads",
    "step_two_threads": "sparse/step/*/2_threads",
}


def measure() -> dict[str, float]:
    ratios: dict[str, float] = {}
    for threads in (1, 2):
        ratios |= _in_new_process(threads, _speeds, threads)
    for voxels, detector in CASES:
        theirs, ours = (_in_new_process(2, _peak_memory, voxels, detector, e) for e in ENGINES)
        print(f"peak memory, {voxels} voxels, {detector}: ME {theirs:.0f} MB, ours {ours:.0f} MB")
        ratios[f"sparse/memory/{voxels}/{detector}"] = theirs / ours
    _in_new_process(2, _growth)
    for key, pattern in HEADLINES.items():
        ratios[f"sparse/{key}"] = min(ratios[name] for name in fnmatch.filter(ratios, pattern))
    return dict(sorted(ratios.items()))


def _in_new_process(threads: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Every library takes its number of threads from the environment, once."""
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    if binding.get_host_cpu_features().get("avx512f"):  # an old OpenBLAS would slow ME down
        limits["OPENBLAS_CORETYPE"] = "SkylakeX"
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, limits), ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(function, *arguments).result()


def _speeds(threads: int) -> dict[str, float]:
    import recolab.sparse.minkowski  # noqa: F401 (loads its BLAS, to be named below)

    cpu_products.SHORT_JOB = 0  # as in a long job, so that no turn compiles
    machine = Machine.measure()
    kernels = {pool.get("architecture") for pool in threadpoolctl.threadpool_info()} - {None}
    print(
        f"\n{threads} threads: {machine.operations / 1e9:.0f} GFLOP/s, "
        f"{machine.bandwidth / 1e9:.0f} GB/s; OpenBLAS uses the kernels for {kernels}"
    )
    ratios = {}
    for voxels, detector in CASES:
        events = _events(detector, BATCH)
        networks = [_network(voxels, detector, engine) for engine in ENGINES]
        x = _voxels(networks[1], events)
        floors = machine.floors(networks[1], x)
        round_to_int8(rounded := copy.deepcopy(networks[1]))
        rivals = {
            "inference": [partial(_inference, network, x) for network in networks],
            "int8": [partial(_inference, network, x) for network in (networks[0], rounded)],
            "onnx": _one_by_one(*networks, events[events.lengths > 0][:ONNX_EVENTS], threads),
            "step": [_stepper(network, x) for network in networks],
        }
        for kind, (peer, own) in rivals.items():
            theirs, ours = in_rested_turns(peer, sharing_cores()(own))  # as recolab's calls run
            name = f"sparse/{kind}/{voxels}/{detector}/{threads}_threads"
            ratios[name] = theirs.median / ours.median
            floor = f", floor {1e3 * floors[kind]:.3g} ms" if kind in floors else ""
            print(f"{name}: {ratios[name]:.2f}; ME {theirs}, ours {ours}{floor}", flush=True)
    return ratios


def _events(detector: str, count: int) -> Events:
    return configs.data(f"data={detector}", f"data.simulation.events={count}").events


def _network(voxels: str, detector: str, engine: str) -> EventNetwork:
    settings = f"model={VOXELS[voxels]}", f"data={detector}", f"model.engine={engine}"
    return configs.new_network(*settings).eval()


def _voxels(network: EventNetwork, events: Events) -> TorchTensor:
    points, lengths = torch.from_numpy(events.points), torch.from_numpy(events.lengths)
    return network.voxelize(points, lengths, network.detector)


def _without_maps(x: TorchTensor) -> TorchTensor:
    return TorchTensor(x.features, Sites(x.sites.keys, x.sites.event_count))


@torch.inference_mode()
def _inference(network: EventNetwork, x: TorchTensor) -> None:
    network.forward_voxels(_without_maps(x))


def _stepper(network: EventNetwork, x: TorchTensor) -> Callable[[], None]:
    network = copy.deepcopy(network).train()
    optimizer = torch.optim.Adam(network.parameters(), 5e-4, weight_decay=1e-4, fused=True)
    targets = torch.arange(x.sites.event_count) % 2

    def step() -> None:
        optimizer.zero_grad()
        logits = network.forward_voxels(_without_maps(x)).logits
        torch.nn.functional.cross_entropy(logits, targets).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()

    return step


def _one_by_one(
    theirs: EventNetwork, ours: EventNetwork, events: Events, threads: int
) -> list[Callable[[], object]]:
    """Single events from raw hits: in PyTorch on MinkowskiEngine, and through our ONNX file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # spare the rival's turn
    session = onnxruntime.InferenceSession(to_onnx(ours).SerializeToString(), options)
    singles = [events[row : row + 1] for row in range(len(events))]
    return [
        lambda: [infer(theirs, single) for single in singles],
        lambda: [session.run(None, {"points": e.points, "lengths": e.lengths}) for e in singles],
    ]


def _peak_memory(voxels: str, detector: str, engine: str) -> float:
    """MB of the whole process, after three training steps."""
    network = _network(voxels, detector, engine)
    step = _stepper(network, _voxels(network, _events(detector, BATCH)))
    del network
    for _ in range(3):
        step()
    # Unlike getrusage's, this peak does not start at the parent process's.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _growth() -> None:
    network, events = _network("paper", "gadget2", "builtin"), _events("gadget2", 10 * BATCH)
    apart = [cloud + np.array([0, 0, 80 * (i % 10), 0]) for i, cloud in enumerate(events)]
    joined = Events.from_clouds([np.vstack(apart[i : i + 10]) for i in range(0, len(apart), 10)])
    batches = {"usual": events[:BATCH], "ten times the batch": events, "or the event": joined}
    timings = in_turns(
        *(partial(_inference, network, _voxels(network, b)) for b in batches.values())
    )
    for (name, batch), timing in zip(batches.items(), timings, strict=True):
        print(f"{name}: {1e6 * timing.median / len(batch.points):.1f} µs a hit; {timing}")
