"""Temporary storage of the app's uploads and results, with expiry and quotas."""

import atexit
import os
import shutil
import tempfile
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from brdemo.errors import InputError

DIRECTORY_PREFIX = "brdemo-app-"
LOCK_FILE = "running.lock"


class TempStorage:
    """The temporary directory of one app process. Create it before importing Gradio, which reads GRADIO_TEMP_DIR then.

    `quota_bytes` limits all users together, and `user_quota_bytes` each user.
    """

    def __init__(self, ttl_seconds: float, quota_bytes: int, user_quota_bytes: int | None = None) -> None:
        self.user_quota_bytes = user_quota_bytes or quota_bytes
        self.ttl_seconds, self.quota_bytes = ttl_seconds, quota_bytes
        parent = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir())
        parent.mkdir(parents=True, exist_ok=True)
        _remove_orphaned_directories(parent)
        self.directory = Path(tempfile.mkdtemp(prefix=DIRECTORY_PREFIX, dir=parent)).resolve()
        self._lock = FileLock(self.directory / LOCK_FILE, thread_local=False)
        self._lock.acquire()
        atexit.register(shutil.rmtree, self.directory, ignore_errors=True)
        # Gradio serves any file under `served` to anyone with its URL, and none from the other two.
        self.served_directory = self.directory / "served"
        self.private_directory = self.directory / "private"
        self._temp_directory = self.directory / "temporary"
        for directory in (self.served_directory, self.private_directory, self._temp_directory):
            directory.mkdir()
        self._pinned_entries: set[Path] = set()
        # Each user's persistent directory holds projects, models and a gallery. It expires, but is never evicted.
        self._persistent_directories: dict[str, Path] = {}
        # Measured by the last sweep, plus reservations since then.
        self._estimated_bytes: Counter[str] = Counter()
        # The users of each evictable entry. Gradio stores identical uploads in one directory, so there may be several.
        self._entry_users: defaultdict[Path, set[str]] = defaultdict(set)
        self._accounting_lock = threading.Lock()

    def redirect_temp_files(self) -> None:
        """Redirect Gradio and `tempfile` here. Incomplete uploads are temporary files, so they then expire too."""
        os.environ["GRADIO_TEMP_DIR"], tempfile.tempdir = str(self.served_directory), str(self._temp_directory)

    def pin_served_files(self) -> None:
        """Exempt the files served so far, which are the page's examples, from expiry and quotas."""
        self._pinned_entries = set(self.served_directory.iterdir())

    def register_user(self, user_id: str, persistent_directory: Path, results_directory: Path) -> None:
        """Count both directories against the quota of `user_id`. Only `results_directory` can be evicted."""
        with self._accounting_lock:
            self._persistent_directories[user_id] = persistent_directory
            self._entry_users[results_directory].add(user_id)

    def assign_file(self, user_id: str, path: Path) -> None:
        """Count the upload at `path` against the quota of `user_id`."""
        if entry := self._get_served_entry(path):
            with self._accounting_lock:
                self._entry_users[entry].add(user_id)

    def is_new_upload(self, user_id: str, path: Path) -> bool:
        """Return whether `path` is a served file that is neither an example nor assigned to `user_id`."""
        entry = self._get_served_entry(path)
        return entry is not None and user_id not in self._entry_users.get(entry, ()) and path.is_file()

    def _get_served_entry(self, path: Path) -> Path | None:
        path = Path(os.path.normpath(path))
        entry = next((entry for entry in (path, *path.parents) if entry.parent == self.served_directory), None)
        return None if entry in self._pinned_entries else entry

    def reserve_storage(self, user_id: str, size_bytes: int) -> None:
        """Raise InputError if `size_bytes` more of persistent data would exceed the user's quota or the total quota."""
        if self._get_quota_error(user_id, size_bytes):  # The estimate is an upper bound, so measure before rejecting.
            self._measure_persistent_directories()
            if message := self._get_quota_error(user_id, size_bytes):
                raise InputError(message)
        with self._accounting_lock:
            self._estimated_bytes[user_id] += size_bytes

    def _get_quota_error(self, user_id: str, size_bytes: int) -> str | None:
        with self._accounting_lock:
            used_bytes, total_bytes = self._estimated_bytes[user_id], self._estimated_bytes.total()
        if used_bytes + size_bytes > self.user_quota_bytes:
            return (
                f"Adding {_format_size(size_bytes)} would exceed your storage quota of "
                f"{_format_size(self.user_quota_bytes)}. Your gallery, projects and models use "
                f"{_format_size(used_bytes)}. Remove some of them, or upload less."
            )
        if total_bytes + size_bytes > self.quota_bytes:
            return f"The server's storage quota of {_format_size(self.quota_bytes)} is used up. Try again later."
        return None

    def _measure_persistent_directories(self) -> None:
        directories = self._persistent_directories.copy()
        sizes = Counter({user_id: _measure_entry(directory)[1] for user_id, directory in directories.items()})
        with self._accounting_lock:
            self._estimated_bytes = sizes

    def evict_entries(self) -> None:
        """Delete expired entries, then evict uploads and results until each user and the total fit their quotas."""
        entries = []
        for entry in {
            *self.served_directory.iterdir(),
            *self.private_directory.iterdir(),
            *self._temp_directory.iterdir(),
        } - self._pinned_entries:
            modified_at, size_bytes = _measure_entry(entry)
            if modified_at and time.time() - modified_at > self.ttl_seconds:
                with suppress(OSError):
                    _remove_entry(entry)
            elif modified_at:
                entries.append((modified_at, size_bytes, entry))
        sizes = {entry: size_bytes for _, size_bytes, entry in sorted(entries)}
        with self._accounting_lock:
            self._persistent_directories = {
                user_id: directory for user_id, directory in self._persistent_directories.items() if directory.exists()
            }
            self._estimated_bytes = Counter(
                {user_id: sizes.pop(directory, 0) for user_id, directory in self._persistent_directories.items()}
            )
            for entry in [entry for entry in self._entry_users if entry not in sizes and not entry.exists()]:
                del self._entry_users[entry]
            evicted_entries = self._select_evictions(sizes, self.quota_bytes - self._estimated_bytes.total())
        for entry in evicted_entries:
            with suppress(OSError):
                _remove_entry(entry)

    def _select_evictions(self, sizes: dict[Path, int], available_bytes: int) -> list[Path]:
        """Select the least recently used entries of the user with the most bytes. `sizes` is in LRU order."""
        # None stands for all entries without a user, which only the total quota limits.
        lru_entries: defaultdict[str | None, deque[Path]] = defaultdict(deque)
        used_bytes: dict[str | None, int] = defaultdict(int)
        for entry, size_bytes in sizes.items():
            for user_id in self._entry_users.get(entry) or [None]:
                lru_entries[user_id].append(entry)
                used_bytes[user_id] += size_bytes
        total_bytes, evicted_entries = sum(sizes.values()), []

        def release_oldest_entry(user_id: str | None) -> None:
            nonlocal total_bytes
            entry = lru_entries[user_id].popleft()
            used_bytes[user_id] -= sizes[entry]
            self._entry_users[entry] -= {user_id}
            if not self._entry_users[entry]:
                evicted_entries.append(entry)
                total_bytes -= sizes[entry]

        for user_id in used_bytes:
            while user_id is not None and used_bytes[user_id] > self.user_quota_bytes:
                release_oldest_entry(user_id)
        while total_bytes > max(available_bytes, 0):
            release_oldest_entry(max(used_bytes, key=used_bytes.__getitem__))
        return evicted_entries


def _measure_entry(entry: Path) -> tuple[float, int]:
    """Return the latest modification time and the total size of a file or directory tree, or zeros if it is gone."""
    modified_at, size_bytes = 0.0, 0
    with suppress(FileNotFoundError):
        for path in (entry, *entry.rglob("*")):
            with suppress(FileNotFoundError):
                stat = path.stat()
                modified_at, size_bytes = max(modified_at, stat.st_mtime), size_bytes + stat.st_size
    return modified_at, size_bytes


def _format_size(size_bytes: int) -> str:
    return f"{size_bytes / (1 << 30):.1f} GB" if size_bytes >= 1 << 30 else f"{size_bytes / (1 << 20):.1f} MB"


def _remove_entry(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def _remove_orphaned_directories(parent: Path) -> None:
    """Remove the directories of killed app processes, whose locks are no longer held."""
    for served_directory in parent.glob(f"{DIRECTORY_PREFIX}*/served"):
        with suppress(Timeout, OSError), FileLock(served_directory.parent / LOCK_FILE, timeout=0):
            shutil.rmtree(served_directory.parent, ignore_errors=True)
