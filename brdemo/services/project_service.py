"""Per-user access to annotation projects, kept consistent with the models trained from them."""

import threading
from pathlib import Path

from brdemo import settings
from brdemo.actions.results import Recognition
from brdemo.annotation import active_learning
from brdemo.annotation.provenance import read_provenance
from brdemo.annotation.region_changes import get_or_add_entry
from brdemo.annotation.schema import AnnotationProject
from brdemo.annotation.store import ProjectCollection, ProjectStore
from brdemo.checkpoints.registry import ModelEntry
from brdemo.checkpoints.serialization import WEIGHTS_FILE
from brdemo.datasets.examples import tea_videos
from brdemo.datasets.labels import parse_labels, split_single_line
from brdemo.errors import InputError
from brdemo.services.actions_session import InputVideo, RecognitionRequest
from brdemo.services.jobs import JobRegistry
from brdemo.services.model_service import ModelService
from brdemo.services.recognizer_cache import get_recognizer
from brdemo.services.training_service import TrainingService
from brdemo.services.users import SessionManager, User
from brdemo.sources import get_files, get_region
from brdemo.utils.filesystem import hash_file

DEFAULT_PROJECT_NAME = "my steps"


class ProjectService:
    """Creates, opens and renames projects. A project and its model share a name. `jobs` is keyed by its directory."""

    def __init__(self, sessions: SessionManager, models: ModelService, training: TrainingService) -> None:
        self.sessions, self.models, self.training = sessions, models, training
        self.jobs = JobRegistry()
        self._example_lock = threading.Lock()  # A double click creates one project.

    def get_collection(self, user: User) -> ProjectCollection:
        """Return the user's projects. They are stored outside the models, so that publishing never uploads them."""
        parent = settings.get_home_directory() if user.is_owner else self.sessions.get_session(user).private_directory
        return ProjectCollection(parent / "teaching")

    def create_project(self, user: User, base_name: str = DEFAULT_PROJECT_NAME) -> ProjectStore:
        """Create an empty project, with `base_name` numbered so that no project or model of `user` has that name."""
        reserved_names = self._get_project_names(user) | self.training.get_reserved_names(user)
        return self.get_collection(user).create_project(make_numbered_name(base_name, reserved_names))

    def get_example_project(self, user: User) -> ProjectStore:
        """Return the user's example project, which is created empty if there is none."""
        with self._example_lock:
            if store := next((store for store, project in self._list_projects(user) if project.is_example), None):
                return store
            store = self.create_project(user, tea_videos.PROJECT_NAME)
            with store.edit_project() as project:
                project.is_example, project.base_model = True, "fast"
            return store

    def open_project(self, user: User, project_id: str) -> ProjectStore:
        """Return the store of one of the user's projects."""
        return self.get_collection(user).open_project(project_id)

    def sync_model(self, user: User, store: ProjectStore) -> ModelEntry | None:
        """Return the project's model, and record its training round in the project if that has not happened yet."""
        with store.lock_project() as project:
            model = self._find_model(user, store, project)
            provenance = read_provenance(model.folder) if model else None
            if provenance and provenance.project_id == store.id and not provenance.is_recorded_in(project):
                provenance.apply_to(project)
                store.write(project)
        return model

    def rename_project(self, user: User, store: ProjectStore, name: str) -> None:
        """Rename the project and its model, if it has one, atomically."""
        if self.jobs.is_busy(store.directory):
            raise InputError("Wait until the project's job is finished, or stop it. Then rename it.")
        with store.lock_project() as project:
            if name == project.name:
                return
            model = self._find_model(user, store, project)
            if name.casefold() in self._get_project_names(user) - {project.name.casefold()}:
                raise InputError(f"There is already a project named '{name}'. Choose another name.")
            project.name = name
            if model:
                self.training.rename_model(user, model, name, store.stage_write(project))
            else:
                self.training.validate_new_name(user, name)
                store.write(project)

    def rename_model(self, user: User, model: ModelEntry, name: str) -> ModelEntry:
        """Rename `model` and the project that it was trained from, if any. Return the model's new entry."""
        if store := self._find_project_by_model(user, model):
            self.rename_project(user, store, name)
        else:
            self.training.rename_model(user, model, name)
        return self.models.get_model(user, name, model.task)

    def add_result(
        self, user: User, video: InputVideo, request: RecognitionRequest, result: Recognition
    ) -> dict[str, str]:
        """Add `video` to a project, with `result` as its proposal. Return the project id, video id and a message.

        The project is the model's own, else the first that has all the labels, else a new one.
        """
        model = self.models.find_model_by_version(user, request.model, request.model_version)
        predicted_labels = [action.label for action in result.actions]
        labels = split_single_line(parse_labels(request.form_input.labels)) + predicted_labels
        if model and get_recognizer(model).has_fixed_labels:
            labels = list(get_recognizer(model).labels)
        model_store = self._find_project_by_model(user, model) if model else None
        store = model_store or self._find_project_by_labels(user, labels) or self.create_project(user)
        self.sync_model(user, store)
        # The app may delete its own files, such as uploads and a gallery's copies.
        app_directories = self.sessions.storage.directory, settings.get_home_directory()
        needs_copy = any(map(video.path.is_relative_to, app_directories))
        if needs_copy:
            self.sessions.reserve_storage(user, _count_bytes(video.path))
        video_id = store.add_video(video.path, video.name, copy=needs_copy)
        with store.edit_project() as project:
            label_ids = project.get_prediction_label_ids()
            unknown_labels = [label for label in dict.fromkeys(predicted_labels) if label.casefold() not in label_ids]
            removed_labels = [label for label in unknown_labels if label.casefold() in project.trained_label_ids]
            new_labels = unknown_labels if project.labels else labels
            project.add_labels(label for label in new_labels if label not in removed_labels)
            label_ids = project.get_prediction_label_ids()
            if not model_store:  # Another model's labels are matched by the project's current label names.
                label_ids |= project.get_label_ids()
            project_video = get_or_add_entry(project, project.get_video(video_id).recording_id, get_region(video.path))
            project_video.proposal = active_learning.convert_to_segments(result.actions, label_ids, project_video)
            project_video.proposed_by = f"result of {result.model}"
        message = f"{project_video.title} is now in “{project.name}”. Correct it, mark it as done, and press Teach."
        if project_video.segments is not None:
            message = f"{project_video.title} was in “{project.name}” already, and keeps the segments that you gave it."
        elif removed_labels:
            message += f" Segments of labels that you removed are left out: {', '.join(removed_labels)}."
        return {"project": store.id, "video": project_video.id, "message": message}

    def _find_model(self, user: User, store: ProjectStore, project: AnnotationProject) -> ModelEntry | None:
        """Return the project's model unless it was deleted or replaced. Its round may not be recorded yet."""
        for entry in self.training.list_user_models(user):
            if entry.name == project.name:
                digest, provenance = hash_weights(entry.folder), read_provenance(entry.folder)
                has_provenance = provenance and (provenance.project_id, provenance.model_digest) == (store.id, digest)
                return entry if has_provenance or digest == project.model_digest else None
        return None

    def _find_project_by_model(self, user: User, model: ModelEntry) -> ProjectStore | None:
        for store, project in self._list_projects(user):
            if self._find_model(user, store, project) == model:
                return store
        return None

    def _find_project_by_labels(self, user: User, labels: list[str]) -> ProjectStore | None:
        required_labels = {label.casefold() for label in labels}
        for store, project in self._list_projects(user):
            if required_labels <= project.get_prediction_label_ids().keys():
                return store
        return None

    def _get_project_names(self, user: User) -> set[str]:
        return {project.name.casefold() for _, project in self._list_projects(user)}

    def _list_projects(self, user: User) -> list[tuple[ProjectStore, AnnotationProject]]:
        return list(self.get_collection(user).load_projects())


def _count_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else get_files(path)))


def make_numbered_name(base_name: str, reserved_names: set[str]) -> str:
    """Return the first of "NAME", "NAME 2", "NAME 3"... that is not among the case-folded `reserved_names`."""
    name, suffix = base_name, 1
    while name.casefold() in reserved_names:
        suffix += 1
        name = f"{base_name} {suffix}"
    return name


def hash_weights(model_directory: Path) -> str:
    """Return the content hash of a model's weights file."""
    return hash_file(model_directory / WEIGHTS_FILE)
