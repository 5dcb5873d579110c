import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from brdemo.runtime.model_cache import ModelCache


class FakeModel:
    pass


def test_least_recently_used_model_is_freed():
    cache = ModelCache(max_size=2)
    references = {key: weakref.ref(cache.get_or_load(key, FakeModel)) for key in "abac"}
    assert [key for key, reference in references.items() if reference()] == ["a", "c"]


def test_evicted_model_is_shared_while_referenced():
    cache = ModelCache(max_size=0)
    model = cache.get_or_load("a", FakeModel)
    assert cache.get_or_load("a", FakeModel) is model
    reference = weakref.ref(model)
    del model
    assert reference() is None


def test_tuples_are_cached():
    cache = ModelCache(max_size=1)
    assert cache.get_or_load("a", lambda: (FakeModel(), 1)) is cache.get_or_load("a", lambda: (FakeModel(), 2))


def test_failed_load_is_retried():
    cache = ModelCache(max_size=1)
    with pytest.raises(ZeroDivisionError):
        cache.get_or_load("a", lambda: 1 / 0)
    assert isinstance(cache.get_or_load("a", FakeModel), FakeModel)


def test_concurrent_requests_load_once():
    def load_slowly():
        time.sleep(0.05)
        return FakeModel()

    cache = ModelCache(max_size=1)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: cache.get_or_load("a", load_slowly), range(4)))) == 1


def test_different_keys_load_in_parallel():
    cache, barrier = ModelCache(max_size=2), threading.Barrier(2, timeout=30)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda key: cache.get_or_load(key, barrier.wait), "ab")) == {0, 1}
