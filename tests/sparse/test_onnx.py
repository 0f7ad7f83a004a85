import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.sparse import voxelize
from recolab.sparse.onnx import engine as onnx_engine
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph, Output
from recolab.sparse.onnx.recording import record
from recolab.sparse.onnx.sites import SLOTS_PER_KEY, KeyTable
from sparse.clouds import INPUTS, EveryLayer, clouds, declare_inputs, random_cloud


@pytest.fixture(scope="module", params=["first", "mean"])
def compare(request):
    network, graph = EveryLayer().eval(), Graph()
    values = declare_inputs(graph)
    output = network(onnx_engine.voxelize(*values, request.param))
    model = graph.finish({"output": (output, ["events", 12])})
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def compare(cloud):
        arrays = [*(part.numpy() for part in cloud[:3]), np.array([cloud.event_count])]
        (actual,) = session.run(None, dict(zip(INPUTS, arrays, strict=True)))
        expected = network(voxelize(*cloud, request.param)).detach()
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)

    return compare


@given(cloud=clouds(torch.float32))
def test_every_layer_agrees_with_pytorch(compare, cloud):
    compare(cloud)


def test_a_batch_large_enough_for_both_threads(compare):
    compare(random_cloud([300] * 40, seed=0, dtype=torch.float32))


def test_the_whole_range_of_coordinates(compare):
    compare(random_cloud([50, 50], seed=0, reach=32_000, dtype=torch.float32))


@pytest.mark.parametrize("value", [40_000, np.nan])
def test_a_coordinate_out_of_range_fails_the_run(compare, value):
    cloud = random_cloud([5], seed=0, dtype=torch.float32)
    cloud.positions[2, 0] = value
    with pytest.raises(Exception, match="a coordinate is out of range"):
        compare(cloud)


@given(st.sets(st.integers(-3, 3), max_size=5), st.sets(st.integers(-2, 2)), st.randoms())
def test_keys_that_share_a_slot_are_all_found(residues, turns, random):
    size = len(residues) * len(turns) * SLOTS_PER_KEY + 1021
    keys = [residue + turn * size for residue in residues for turn in turns]
    wanted = [random.randint(-4, 4) + random.randint(-3, 3) * size for _ in range(40)]
    graph = Graph()
    table = KeyTable(graph.input("keys", INT64, ["keys"]))
    places, rows = table.find(graph.input("wanted", INT64, ["wanted"]))
    model = graph.finish({"places": (places.to(FLOAT), ["n"]), "rows": (rows.to(FLOAT), ["n"])})
    inputs = {"keys": np.array(keys, np.int64), "wanted": np.array(wanted)}
    found = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    expected = [(place, keys.index(key)) for place, key in enumerate(wanted) if key in keys]
    assert list(zip(*found, strict=True)) == expected


def run_graph(model, **inputs):
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]


@pytest.mark.parametrize(("start", "expected"), [(3, 192), (500, 1000), (-7, 7)])
def test_a_loop_inside_a_branch_does_what_python_would(start, expected):
    """The loop doubles a number at least once, and goes on while it is below 100."""
    graph = Graph()
    number = graph.input("number", INT64, [])

    def double(value):
        return 2 * value < 100, 2 * value

    result = graph.either(
        number > 0, lambda: graph.repeat(double, number, INT64), lambda: -number, INT64
    )
    model = graph.finish({"result": Output(result, [], INT64)})
    assert run_graph(model, number=np.array(start)) == expected


def test_what_no_output_needs_is_left_out():
    graph = Graph()
    rows = graph.input("rows", FLOAT, ["rows"])
    graph.op("Exp", rows * 3.0)
    model = graph.finish({"result": (1.0 - rows, ["rows"])})
    assert [node.op_type for node in model.graph.node] == ["Sub", "Identity"]
    assert len(model.graph.initializer) == 1


def test_a_recorded_function_takes_inputs_of_other_sizes():
    def function(lengths, rows):
        return (1 - lengths) * 2.0 ** (rows @ torch.ones(3, 2)).T[-1].clip(-1.0, 1.0) ** 2

    graph = Graph()
    lengths, rows = graph.input("lengths", FLOAT, ["n"]), graph.input("rows", FLOAT, ["n", 3])
    result = record(function, (lengths, torch.ones(2)), (rows, torch.ones(2, 3)))
    model = graph.finish({"result": (result, ["n"])})
    inputs = {"lengths": torch.linspace(0, 2, 7), "rows": torch.linspace(-1, 1, 21).reshape(7, 3)}
    actual = run_graph(model, **{name: tensor.numpy() for name, tensor in inputs.items()})
    np.testing.assert_allclose(actual, function(**inputs), atol=1e-6)
