"""Training, replacing, renaming and deleting a user's own models."""

import dataclasses
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from brdemo.checkpoints.registry import ModelEntry, get_model_entry, list_trained_models
from brdemo.checkpoints.serialization import CARD_FILE
from brdemo.errors import InputError
from brdemo.hub.download import HUB_URL
from brdemo.segments import LabelledVideos
from brdemo.services.gallery_service import GalleryService
from brdemo.services.model_service import ModelService
from brdemo.services.users import User
from brdemo.settings import DEFAULT_MODEL
from brdemo.training.actions.train import FLOW_MODEL, TrainingResult, train_actions
from brdemo.training.adapt.backbone import AdaptedHeads, save_adapted_heads
from brdemo.utils.filesystem import atomic_write, replace_path, retry_while_in_use
from brdemo.utils.progress import ProgressCallback

MODEL_NAME_PATTERN = re.compile(r"\w[\w -]{0,59}")


class TrainingService:
    """Manages the contents of each user's models directory."""

    def __init__(self, models: ModelService, galleries: GalleryService) -> None:
        self.models, self.galleries = models, galleries

    def list_user_models(self, user: User) -> list[ModelEntry]:
        """Return the models of both tasks that `user` has trained."""
        return list_trained_models(self.models.get_models_directory(user))

    def get_reserved_names(self, user: User) -> set[str]:
        """Return the names that a new model cannot have, case-folded because some file systems ignore case."""
        entries = [*self.models.list_models(user, "actions"), *self.list_user_models(user)]
        return {entry.name.casefold() for entry in entries}

    def validate_new_name(self, user: User, name: str, old_name: str = "") -> None:
        """Raise InputError if `name` is malformed, or belongs to a model other than `old_name`."""
        if not MODEL_NAME_PATTERN.fullmatch(name):
            raise InputError("Name the model, with up to 60 letters, digits, spaces and hyphens.")
        if name.casefold() in self.get_reserved_names(user) - {old_name.casefold()}:
            raise InputError(f"There is already a model named '{name}'. Choose another name.")

    def train_model(
        self,
        user: User,
        dataset: LabelledVideos,
        name: str,
        progress: ProgressCallback,
        replace: bool,
        on_trained: Callable[[TrainingResult], None] | None = None,
        use_fast_model: bool = False,
    ) -> TrainingResult:
        """Train a supervised actions model. With `replace`, the user's model `name` is usable until it is replaced.

        `on_trained` runs before the model is moved into place, so files that it adds appear atomically with it.
        With `use_fast_model`, the model reads only optical flow.
        """
        directory = self.models.get_models_directory(user, persistent=True) / name
        is_replacement = replace and any(
            entry.name == name and entry.task == "actions" for entry in self.list_user_models(user)
        )
        if not is_replacement:
            self.validate_new_name(user, name)
        base_model = FLOW_MODEL
        if not use_fast_model:
            # The zero-shot model matters only if its backbone is local. Its name must not select the flow model.
            zero_shot_model = self.models.get_zero_shot_model(user).model
            base_model = DEFAULT_MODEL if zero_shot_model.lower() == FLOW_MODEL else zero_shot_model
        with atomic_write(directory) as temp_path:
            result = train_actions(dataset, temp_path, base_model, progress=progress)
            if on_trained:
                on_trained(result)
            if is_replacement and directory.exists():
                replace_path(directory, temp_path.with_name(".replaced"))
        return dataclasses.replace(result, folder=directory)

    def adapt_backbone(self, user: User, backbone: str, progress: ProgressCallback) -> tuple[ModelEntry, ModelEntry]:
        """Create and return an actions model and a retrieval model for the Hub id `backbone`, named after it."""
        user.require_owner("adapt backbones")
        if not (backbone := backbone.strip().removeprefix(HUB_URL)):
            raise InputError("Give the Hub id of an open_clip model, as owner/name.")
        stem = re.sub(r"\W+", "-", Path(backbone.partition("@")[0]).name)[:50]
        parent = self.models.get_models_directory(user)
        actions_directory, retrieval_directory = parent / f"{stem} actions", parent / f"{stem} search"
        for directory in (actions_directory, retrieval_directory):
            if directory.exists():
                raise InputError(f"There is already a model named '{directory.name}'. Rename or delete it first.")
        with atomic_write(actions_directory) as actions_temp, atomic_write(retrieval_directory) as retrieval_temp:
            save_adapted_heads(backbone, AdaptedHeads(actions_temp, retrieval_temp), progress)
        return get_model_entry(str(actions_directory)), get_model_entry(str(retrieval_directory))

    def rename_model(
        self, user: User, model: ModelEntry, name: str, *staged_writes: AbstractContextManager[None]
    ) -> None:
        """Rename the directory, the card and the saved selection, and commit `staged_writes`: all of them or none.

        Every file is written to a temporary path before any is replaced, so a rollback needs no disk space.
        """
        self._validate_modifiable(user, model)
        self.validate_new_name(user, name, old_name=model.name)
        was_active = model == self.models.get_active_model(user)
        directory = model.folder.with_name(name)
        replace_path(model.folder, directory)
        try:
            with ExitStack() as transaction:
                if was_active:  # Entered first and so committed last, because it also changes state in memory.
                    transaction.enter_context(self.models.stage_selection(user, get_model_entry(str(directory))))
                for staged_write in staged_writes:
                    transaction.enter_context(staged_write)
                if (card_path := directory / CARD_FILE).is_file():
                    transaction.enter_context(_stage_card_title(card_path, model.name, name))
        except BaseException:
            replace_path(directory, model.folder)
            raise

    def delete_model(self, user: User, model: ModelEntry) -> None:
        """Delete one of the user's models. If it was active, the default model becomes active."""
        self._validate_modifiable(user, model)
        if model == self.models.get_active_model(user):
            self.models.reset_selection(user)
        retry_while_in_use(lambda: shutil.rmtree(model.folder))

    def _validate_modifiable(self, user: User, model: ModelEntry) -> None:
        if model not in self.list_user_models(user):
            raise InputError(f"Only models that you trained can be renamed or deleted, and '{model.name}' is not one.")
        if model == self.models.default_model:
            raise InputError(f"The app was started with '{model.name}' as BRDEMO_ACTIONS_MODEL, so it must stay.")
        if model.model in (self.galleries.gallery.model, self.galleries.get_user_gallery(user).model):
            raise InputError(f"The gallery searches with '{model.name}'. Switch to another search model first.")


@contextmanager
def _stage_card_title(card_path: Path, old_name: str, new_name: str) -> Iterator[None]:
    text = card_path.read_text(encoding="utf-8")
    text = text.replace(f"\n# {old_name}\n", f"\n# {new_name}\n", 1)
    text = text.replace(f"name: {old_name}\n", f"name: {new_name}\n", 1)
    with atomic_write(card_path) as temp_path:
        temp_path.write_text(text, encoding="utf-8")
        yield
