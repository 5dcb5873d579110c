"""Per-user access to models: which are visible, and which are active."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import get_args

from brdemo import settings
from brdemo.checkpoints.publish import publish_model
from brdemo.checkpoints.registry import (
    ModelEntry,
    Source,
    get_model_entry,
    list_downloaded_models,
    list_pretrained_models,
    list_trained_models,
)
from brdemo.checkpoints.serialization import Task
from brdemo.errors import InputError, ModelError
from brdemo.services.gallery_service import GalleryService
from brdemo.services.model_download import pull_model
from brdemo.services.preferences import clear_actions_model, load_actions_model_preference, stage_actions_model
from brdemo.services.recognizer_cache import get_model_version, get_recognizer
from brdemo.services.users import SessionManager, User
from brdemo.utils.progress import ProgressCallback


class ModelService:
    """Lists, selects, pulls and publishes models. Visitors can use the owner's models, but write only their own."""

    def __init__(self, sessions: SessionManager, galleries: GalleryService) -> None:
        self.sessions, self.galleries = sessions, galleries
        self.default_model = get_model_entry(settings.get_default_actions_model())
        self._owner_model = load_actions_model_preference()

    def get_active_model(self, user: User, task: Task = "actions") -> ModelEntry:
        """Return the model that `user` gets for `task` when a request names none."""
        if task == "retrieval":
            return _get_retrieval_entry(self.galleries.gallery.model)
        if user.is_owner:
            return self._owner_model
        return self.sessions.get_session(user).actions_model or self._owner_model

    def list_models(self, user: User, task: Task) -> list[ModelEntry]:
        """Return the models visible to `user`, without duplicates, sorted by source and name."""
        entries: dict[str, ModelEntry] = {}
        for entry in self._iter_visible_models(user, task):
            if all(entry.model != other.model for other in entries.values()):
                entries.setdefault(entry.name, entry)
        return sorted(entries.values(), key=lambda entry: (get_args(Source).index(entry.source), entry.name))

    def get_model(self, user: User, name: str | None, task: Task = "actions") -> ModelEntry:
        """Return the visible model called `name`, or the active one if `name` is empty. A path is never accepted."""
        for entry in self._iter_visible_models(user, task):
            if not name or entry.name == name:
                return entry
        raise InputError(f"There is no {task} model named '{name}'. The Models tab and /list_models name them.")

    def find_model_by_version(self, user: User, entry: ModelEntry, version: int) -> ModelEntry | None:
        """Return the current entry of a model whose `get_model_version` was `version`, or None if it was deleted.

        Renaming preserves the version, and retraining preserves the directory.
        """
        visible_entries = list(self._iter_visible_models(user, entry.task))
        for candidate in (entry, *visible_entries):
            with suppress(ModelError):
                if candidate.source == entry.source and get_model_version(candidate) == version:
                    return candidate
        return entry if entry in visible_entries else None

    def get_zero_shot_model(self, user: User) -> ModelEntry:
        """Return the first zero-shot model among the active, the app's default and the pretrained default."""
        for entry in (self.get_active_model(user), self.default_model):
            if not get_recognizer(entry).has_fixed_labels:
                return entry
        return get_model_entry(settings.DEFAULT_MODEL)

    def get_models_directory(self, user: User, persistent: bool = False) -> Path:
        """Return the directory of the user's trained models. With `persistent`, a stateless visitor gets InputError."""
        if user.is_owner:
            return settings.get_models_directory()
        return self.sessions.get_session(user, persistent).private_directory / "models"

    def activate_model(
        self, user: User, entry: ModelEntry, progress: ProgressCallback, reindex: bool = False
    ) -> list[str]:
        """Load `entry` and make it the active model. Return the errors and warnings of reindexing the gallery."""
        if entry.task == "retrieval":
            report = self.galleries.switch_model(user, entry.model, progress, reindex)
            return report.failures + report.warnings
        get_recognizer(entry).warm_up()
        self.select_model(user, entry)
        return []

    def select_model(self, user: User, entry: ModelEntry) -> None:
        """Set the active actions model without loading it: for the app if `user` is the owner, else for the session."""
        with self.stage_selection(user, entry):
            pass

    @contextmanager
    def stage_selection(self, user: User, entry: ModelEntry) -> Iterator[None]:
        """Select `entry` if the block succeeds. A full disk raises before the block runs."""
        if user.is_owner:
            with stage_actions_model(entry):
                yield
            self._owner_model = entry
        else:
            session = self.sessions.get_session(user, persistent=True)
            yield
            session.actions_model = entry

    def reset_selection(self, user: User) -> None:
        """Select the default model without writing a file, so that it works on a full disk."""
        if user.is_owner:
            clear_actions_model()
            self._owner_model = self.default_model
        else:
            self.select_model(user, self.default_model)

    def pull_model(self, user: User, hub_id: str) -> ModelEntry:
        """Download the model `hub_id` from the Hub. For the owner only."""
        user.require_owner("pull models")
        return pull_model(hub_id)

    def publish_model(self, user: User, name: str, task: Task, hub_id: str, public: bool) -> str:
        """Upload the model `name` to the repository `hub_id`, and return its Hub id. For the owner only."""
        user.require_owner("publish models")
        return publish_model(self.get_model(user, name, task).model, hub_id, task, public=public)

    def warm_up(self) -> None:
        """Load the owner's active actions model."""
        get_recognizer(self._owner_model).warm_up()

    def _iter_visible_models(self, user: User, task: Task) -> Iterator[ModelEntry]:
        return (entry for entry in self._iter_models_by_precedence(user, task) if entry.task == task)

    def _iter_models_by_precedence(self, user: User, task: Task) -> Iterator[ModelEntry]:
        yield self.get_active_model(user, task)
        yield self._owner_model
        yield self.default_model
        yield from list_pretrained_models()
        yield from list_trained_models(settings.get_models_directory())
        if user.is_owner:  # Downloads may come from private repositories.
            yield from list_downloaded_models()
        else:
            yield from list_trained_models(self.get_models_directory(user))


@functools.lru_cache(maxsize=8)
def _get_retrieval_entry(model: str) -> ModelEntry:
    return get_model_entry(model, "retrieval")
