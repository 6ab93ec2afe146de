"""Tests of the limit on BLAS threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

from vqlive.system.threads import limit_blas_threads


def get_blas_thread_count():
    (numpy_blas,) = (library for library in threadpool_info() if "numpy" in library["filepath"])
    return numpy_blas["num_threads"]


@limit_blas_threads()
def get_limited_blas_thread_count():
    return get_blas_thread_count()


@pytest.mark.os_specific
def test_limit_blas_threads_applies_on_any_thread_and_restores_count():
    original_count = get_blas_thread_count()
    with ThreadPoolExecutor(1) as executor:
        assert get_limited_blas_thread_count() == 1
        assert executor.submit(get_limited_blas_thread_count).result(timeout=60) == 1
        assert get_limited_blas_thread_count() == 1
    assert get_blas_thread_count() == original_count
