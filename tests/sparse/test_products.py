"""The fast ways to make a convolution's products, against the plain one in float64."""

import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recolab.sparse import Convolution, Window, voxelize
from recolab.sparse.builtin import cpu_products
from recolab.sparse.builtin.convolution import BatchedProducts, PlainProducts
from sparse.clouds import clouds, random_cloud

channels = st.sampled_from([1, 4, 11, 16, 48, 80, 128])
widths = st.sampled_from([16, 32, 48, 64, 112, 128])


def all_products(products, pairs, depth, width, dtype):
    torch.manual_seed(0)
    offsets = len(pairs.starts) - 1
    shapes = (pairs.input_count, depth), (pairs.output_count, width), (offsets, depth, width)
    features, gradient, kernel = (torch.randn(shape).to(dtype) for shape in shapes)
    return [
        products.apply_kernel(features, kernel, pairs),
        products.apply_kernel(features, kernel.mT.contiguous().mT, pairs),
        products.kernel_gradient(features, gradient, pairs),
    ]


def assert_like_plain(products, *case):
    actual = all_products(products, *case, torch.float32)
    expected = all_products(PlainProducts(), *case, torch.float64)
    torch.testing.assert_close(actual, expected, check_dtype=False, rtol=1e-4, atol=3e-4)


@pytest.mark.parametrize("products", [cpu_products, BatchedProducts()])
@given(clouds(), st.integers(1, 3), st.integers(1, 3), channels, widths, st.booleans())
def test_small_events(products, cloud, size, stride, depth, width, backwards):
    pairs = voxelize(*cloud).sites.kernel_map(size, stride)
    assert_like_plain(products, pairs.reversed if backwards else pairs, depth, width)


@pytest.mark.parametrize("width", [48, 256])
def test_many_blocks_give_the_same_bits_on_any_number_of_threads(width):
    pairs = voxelize(*random_cloud([900, 500], seed=0, reach=6.0)).sites.kernel_map(3, 1)
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            results.append(all_products(cpu_products, pairs, 80, width, torch.float32))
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
