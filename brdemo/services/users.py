"""Users, and the temporary directories and in-memory state of their sessions."""

import secrets
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from brdemo import settings
from brdemo.backbones.embedding_cache import EmbeddingCache
from brdemo.checkpoints.registry import ModelEntry
from brdemo.errors import BrdemoError, InputError
from brdemo.gallery.gallery import Gallery
from brdemo.services.actions_session import ActionsSession
from brdemo.services.temp_storage import TempStorage

CLEANUP_INTERVAL_SECONDS = 30
MAX_PAGES_PER_SESSION = 20


@dataclass(frozen=True)
class User:
    """The sender of a request: either the owner, on the server's own machine, or a visitor."""

    id: str | None
    """The key of the user's session and quota. None for a stateless client, such as an MCP client."""
    is_owner: bool
    page_id: str = ""
    """Distinguishes the pages that one browser has open."""

    def require_owner(self, operation: str) -> None:
        """Raise InputError unless the user is the owner. `operation` is a verb phrase, such as "pull models"."""
        if not self.is_owner:
            raise InputError(f"Only the app's owner can {operation}. Run brdemo on your own machine to do that.")


class Session:
    """The state of one browser or client. Its directories have unguessable names, and expire when unused."""

    def __init__(self, storage: TempStorage) -> None:
        self.served_directory = storage.served_directory / secrets.token_hex(16)
        self.private_directory = storage.private_directory / secrets.token_hex(16)
        self.gallery: Gallery | None = None
        self.actions_model: ModelEntry | None = None
        self.actions_sessions: dict[str, ActionsSession] = {}

    def touch_directories(self) -> None:
        """Create the directories if they are missing, and reset their expiry."""
        for directory in (self.served_directory, self.private_directory):
            directory.mkdir(exist_ok=True)
            directory.touch()

    def create_output_directory(self) -> Path:
        """Return a new, empty directory whose files can be downloaded."""
        return Path(tempfile.mkdtemp(dir=self.served_directory))


class SessionManager:
    """Creates each user's session on demand, and deletes it when it expires."""

    def __init__(self, storage: TempStorage, is_public: bool) -> None:
        self.storage, self.is_public = storage, is_public
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()

    def get_session(self, user: User, persistent: bool = False) -> Session:
        """Return the user's session, and reset its expiry.

        A stateless client gets a new session each time, or InputError if the caller needs a `persistent` one.
        """
        if user.id is None:
            if persistent:
                raise InputError("This needs a session of your own. Use the page, or gradio_client.")
            stateless_session = Session(self.storage)
            stateless_session.touch_directories()
            return stateless_session
        with self._lock:
            session = self._sessions.get(user.id)
            if session is None or not session.private_directory.exists():
                session = self._sessions[user.id] = Session(self.storage)
            session.touch_directories()
            self.storage.register_user(user.id, session.private_directory, session.served_directory)
            return session

    def get_actions_session(self, user: User) -> ActionsSession:
        """Return the Actions tab state of the page `user.page_id`. The least recently used page is evicted."""
        pages = self.get_session(user).actions_sessions
        with self._lock:
            pages[user.page_id] = pages.pop(user.page_id, ActionsSession())  # Reinsertion keeps LRU order.
            if len(pages) > MAX_PAGES_PER_SESSION:
                del pages[next(iter(pages))]
            return pages[user.page_id]

    def reserve_storage(self, user: User, size_bytes: int) -> None:
        """Reserve `size_bytes` of the user's quota for projects, models or gallery videos, or raise InputError."""
        if not user.is_owner and user.id:
            self.storage.reserve_storage(user.id, size_bytes)

    def run_cleanup_loop(self) -> None:
        """Delete expired files and sessions forever. A public app also clears its embedding caches periodically."""
        cleared_at = time.monotonic()
        while True:
            time.sleep(min(CLEANUP_INTERVAL_SECONDS, self.storage.ttl_seconds))
            with suppress(BrdemoError, OSError):
                self.storage.evict_entries()
                with self._lock:
                    for user_id, session in list(self._sessions.items()):
                        if not session.private_directory.exists():
                            del self._sessions[user_id]
                if self.is_public and time.monotonic() - cleared_at > self.storage.ttl_seconds:
                    cleared_at = time.monotonic()
                    for path in settings.get_embedding_cache_directory().glob("*.sqlite"):
                        EmbeddingCache(path).clear()
