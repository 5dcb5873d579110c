import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.runtime.threads import map_over_streams


@given(st.lists(st.integers(), min_size=1))
def test_slices_partition_the_items_in_order(items):
    assert [item for batch in map_over_streams(list, items) for item in batch] == items


@pytest.mark.skipif(torch.get_num_threads() % 2 == 1, reason="an odd thread count gives one stream")
def test_two_streams_run_concurrently_without_changing_other_threads():
    num_threads, barrier = torch.get_num_threads(), threading.Barrier(2, timeout=30)

    def get_num_threads_after_barrier(_):
        barrier.wait()
        return torch.get_num_threads()

    assert map_over_streams(get_num_threads_after_barrier, [1, 2]) == [num_threads // 2] * 2
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == num_threads
