"""The in-memory cache of loaded models."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from weakref import WeakValueDictionary


class ModelCache[Model]:
    """A thread-safe LRU cache that keeps the `max_size` most recently used models in memory.

    An evicted model is still returned while anything else references it, so it is never loaded twice. With
    `max_size=0`, models are only shared and never retained. Tuples cannot be weakly referenced and are not shared
    after eviction.
    """

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size
        self._recent: OrderedDict[Hashable, Model] = OrderedDict()
        self._referenced: WeakValueDictionary[Hashable, Model] = WeakValueDictionary()
        # One lock per key, so that a slow download does not block requests for other models.
        self._key_locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get_or_load(self, key: Hashable, load_model: Callable[[], Model]) -> Model:
        """Return the model cached under `key`, calling `load_model` on a miss. Exceptions are not cached."""
        with self._lock:
            key_lock = self._key_locks.setdefault(key, threading.Lock())
        with key_lock:
            with self._lock:
                model = self._recent.get(key, self._referenced.get(key))
            if model is None:
                model = load_model()
            self._store_model(key, model)
        return model

    def _store_model(self, key: Hashable, model: Model) -> None:
        with self._lock:
            with suppress(TypeError):
                self._referenced[key] = model
            self._recent[key] = model
            self._recent.move_to_end(key)
            while len(self._recent) > self.max_size:
                self._recent.popitem(last=False)
