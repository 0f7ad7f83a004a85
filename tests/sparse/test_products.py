"""The fast ways to make a convolution's products, against the plain one in float64."""

from contextlib import nullcontext
from threading import Event, current_thread

import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.sparse import Convolution, Window, voxelize
from recolab.sparse.builtin import convolution, cpu_products
from recolab.sparse.builtin.convolution import PlainProducts
from recolab.sparse.builtin.deferred import deferred_gradients
from recolab.sparse.builtin.sites import Neighbours
from sparse.clouds import clouds, random_cloud

channels = st.sampled_from([1, 4, 11, 16, 48, 80, 128])
widths = st.sampled_from([16, 32, 48, 64, 112, 128])


def operands(pairs, depth, width, dtype=torch.float32):
    torch.manual_seed(0)
    offsets = len(pairs.starts) - 1
    shapes = (pairs.input_count, depth), (pairs.output_count, width), (offsets, depth, width)
    return [torch.randn(shape).to(dtype) for shape in shapes]


def all_products(products, pairs, features, gradient, kernel):
    return [
        products.apply_kernel(features, kernel, pairs),
        products.apply_kernel(features, kernel.mT.contiguous().mT, pairs),
        products.kernel_gradient(features, gradient, pairs),
    ]


def assert_like_plain(products, pairs, depth, width):
    actual = all_products(products, pairs, *operands(pairs, depth, width))
    expected = all_products(PlainProducts(), pairs, *operands(pairs, depth, width, torch.float64))
    torch.testing.assert_close(actual, expected, check_dtype=False, rtol=1e-4, atol=3e-4)


@given(clouds(), st.integers(1, 3), st.integers(1, 3), channels, widths, st.booleans())
def test_small_events(cloud, size, stride, depth, width, backwards):
    pairs = voxelize(*cloud).sites.kernel_map(size, stride)
    assert_like_plain(cpu_products, pairs.reversed if backwards else pairs, depth, width)


@pytest.mark.cuda
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-3)])
@pytest.mark.parametrize(("depth", "width"), [(11, 20), (80, 112), (256, 256)])
@pytest.mark.parametrize("lengths", [[0], [1, 0, 9], [3000, 500]])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (2, 2)])
def test_triton(size, stride, lengths, depth, width, dtype, error):
    from recolab.sparse.builtin import gpu_products

    sites = voxelize(*random_cloud(lengths, seed=0, reach=8.0)).sites
    pairs, table = sites.kernel_map(size, stride), sites.neighbours(size, stride).table
    on_gpu = Neighbours(table.cuda(), len(sites))
    for rows, neighbours in ((pairs, on_gpu), (pairs.reversed, on_gpu.reversed)):
        given = operands(rows, depth, width, dtype)
        expected = all_products(PlainProducts(), rows, *(x.double() for x in given))
        actual, again = (
            all_products(gpu_products, neighbours, *(x.cuda() for x in given)) for _ in range(2)
        )
        torch.testing.assert_close(actual, again, rtol=0, atol=0)
        for ours, exact in zip(actual, expected, strict=True):
            assert ours.dtype == dtype
            assert (ours.cpu() - exact).norm() <= error * exact.norm()


@pytest.mark.cuda
def test_large_work_on_a_gpu_goes_offset_by_offset_with_the_same_result(monkeypatch):
    cloud, layer = random_cloud([500], seed=0, dtype=torch.float32), Convolution(3, 32, 3).cuda()
    results = []
    for most in (1e9, 1e3):
        monkeypatch.setattr(convolution, "MOST_FOR_TRITON", (most, most))
        x = voxelize(*(part.cuda() for part in cloud[:3]), 1)
        results.append(layer(x).features)
        assert bool(x.sites._maps) == (most == 1e3)
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("width", [48, 256])
def test_many_blocks_give_the_same_bits_on_any_number_of_threads(width, monkeypatch):
    monkeypatch.setattr(cpu_products, "SHORT_JOB", 0)
    pairs = voxelize(*random_cloud([900, 500], seed=0, reach=6.0)).sites.kernel_map(3, 1)
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            results.append(all_products(cpu_products, pairs, *operands(pairs, 80, width)))
    finally:
        torch.set_num_threads(before)
    assert numba.threading_layer()  # raises unless a parallel loop has run
    torch.testing.assert_close(results[1:], [results[0]] * 2, rtol=0, atol=0)
    assert_like_plain(cpu_products, pairs, 80, width)


def test_the_wrong_number_of_channels_raises():
    with pytest.raises(ValueError, match="5 channels got 3"):
        Convolution(5, 16, 3)(voxelize(*random_cloud([9], seed=0, dtype=torch.float32)))


def test_a_gradient_that_is_kept_is_never_recycled():
    pairs = voxelize(*random_cloud([40], seed=0, reach=3.0)).sites.kernel_map(3, 1)
    features, gradient = torch.randn(2, pairs.input_count, 16)
    kept = cpu_products.kernel_gradient(features, gradient, pairs).numpy()[13]
    expected, places = kept.copy(), []
    for _ in range(3):
        places.append(cpu_products.kernel_gradient(features, -gradient, pairs).data_ptr())
    assert len(set(places)) == 1
    assert (kept == expected).all()


@given(clouds(), st.integers(1, 2), st.integers(1, 3), st.integers(1, 3))
def test_rows_that_a_window_misses_change_nothing_behind_it(cloud, stride, size, next_stride):
    x = voxelize(*cloud)
    first = Convolution(x.features.shape[1], 5, 3, stride).to(x.features.dtype)
    second = Convolution(5, 4, size, next_stride).to(x.features.dtype)
    promised = first(x, read_by=Window(size, next_stride))
    torch.testing.assert_close(second(promised).features, second(first(x)).features)


def test_deferred_gradients_are_the_same_and_come_from_another_thread(monkeypatch):
    x = voxelize(*random_cloud([200, 0, 90], seed=1, dtype=torch.float32))
    first, twice, unused = (Convolution(c, 16, 3) for c in (x.features.shape[1], 16, 16))
    kernels, threads, has_begun = [first.kernel, twice.kernel, unused.kernel], set(), Event()

    def gradients(context, hook):
        with context:
            hidden = first(x)
            hidden.features.register_hook(hook)
            loss = twice(twice(hidden)).features.square().sum()
        return torch.autograd.grad(loss, kernels, allow_unused=True)

    def noting(*operands, original=cpu_products.kernel_gradient):
        threads.add(current_thread())
        if len(threads) == 2:
            has_begun.set()
        return original(*operands)

    expected = gradients(nullcontext(), lambda _: None)
    monkeypatch.setattr(cpu_products, "kernel_gradient", noting)
    found = gradients(deferred_gradients(kernels), lambda grad: has_begun.wait(10) and grad)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert found[2] is None and len(threads) == 2
