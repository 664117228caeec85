"""The summary of rows that span several blocks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from bayestwin.analytic.arrays import one_thread, threads_for
from bayestwin.analytic.data.rows import Rows
from bayestwin.analytic.data.summary import Summary


@pytest.mark.parametrize("width", [3, 150])
@pytest.mark.parametrize("unused", [slice(0), slice(0, 4500), slice(2, 4500), slice(2000, 7000), slice(3000, None)])
def test_blocks_give_the_factor_of_one_dense_qr_whichever_rows_have_no_weight(width, unused):
    rng = np.random.default_rng(0)
    units = 10 ** rng.uniform(-6, 6, width + 1)
    table, counts = rng.normal(5, 1, (9000, width + 1)) * units, rng.uniform(0.5, 2, 9000)
    counts[unused] = 0
    summary = Summary.of(Rows(table[:, :-1], table[:, -1], counts))
    mean = np.average(table, axis=0, weights=counts)
    dense = np.linalg.qr(np.sqrt(counts)[:, None] * (table - mean), mode="r")
    assert_allclose(summary.mean, mean, rtol=1e-12)
    assert_allclose(summary.root(centred=True) / units, np.sign(dense.diagonal())[:, None] * dense / units, atol=1e-10)


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("multiplications", "expected"), [(442 * 64**2, 1), (5000**3, 2)])
def test_only_much_work_gets_the_threads_of_blas(multiplications, expected):
    with threadpool_limits(2, "blas"), threads_for(multiplications):
        assert threads() == {expected}


def test_overlapping_holders_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other, ExitStack() as first, ExitStack() as second:
        first.enter_context(one_thread())
        other.submit(second.enter_context, one_thread()).result()
        with one_thread():
            assert threads() == {1}
        assert threads() == {1}
        first.close()
        other.submit(second.close).result()
        assert threads() == {2}
