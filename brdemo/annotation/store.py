"""Storage of annotation projects. Each is a directory with `teaching.json` and copies of its uploaded videos."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from brdemo.annotation.region_changes import RegionChange, set_regions
from brdemo.annotation.schema import FORMAT_VERSION, AnnotationProject, ProjectVideo
from brdemo.errors import InputError
from brdemo.sources import get_files, with_region
from brdemo.utils.filesystem import atomic_write, make_unique_name, retry_while_in_use
from brdemo.video.files import compute_content_hash
from brdemo.video.probe import check_header, probe_video

PROJECT_FILE = "teaching.json"  # The name is part of the stored format.
LOCK_FILE = "teaching.lock"
VIDEOS_DIRECTORY = "videos"
PROJECT_ID_PATTERN = re.compile(r"\w[\w .-]*")
NOT_FOUND_MESSAGE = "This project was not found. It was deleted, or it has expired."
# Format 1 keys and their current names. Values, including digests, are unchanged.
FORMAT_1_PROJECT_KEYS = {"labels_made": "next_label_id", "taught_from": "annotations_digest"}
FORMAT_1_ROUND_KEYS = {"basis": "sample_description"}


class ProjectStore:
    """Reads, locks and atomically writes one project. Its id is the name of its directory."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.id = directory, directory.name

    def get_change_token(self) -> str:
        """Return a token that changes whenever the project is saved."""
        try:
            stat = (self.directory / PROJECT_FILE).stat()
        except FileNotFoundError:
            raise InputError(NOT_FOUND_MESSAGE) from None
        return f"{stat.st_mtime_ns}-{stat.st_ino}"

    def load(self) -> AnnotationProject:
        """Read and migrate the project. Raise InputError if it is missing, corrupt or in a newer format."""
        path = self.directory / PROJECT_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was saved by a newer brdemo. Upgrade brdemo to open it.")
            return _parse_project(fields)
        except FileNotFoundError:
            raise InputError(NOT_FOUND_MESSAGE) from None
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is damaged, and was not modified.") from error

    def write(self, project: AnnotationProject) -> None:
        """Atomically replace the saved project, without locking."""
        with self.stage_write(project):
            pass

    @contextmanager
    def stage_write(self, project: AnnotationProject) -> Iterator[None]:
        """Write `project` to a temporary file, which replaces the saved project if the block succeeds."""
        with atomic_write(self.directory / PROJECT_FILE) as temp_path:
            temp_path.write_text(project.model_dump_json(), encoding="utf-8")
            yield

    @contextmanager
    def edit_project(self) -> Iterator[AnnotationProject]:
        """Yield the project under its lock, and save it if the block succeeds."""
        with self.lock_project() as project:
            yield project
            self.write(project)

    @contextmanager
    def lock_project(self) -> Iterator[AnnotationProject]:
        """Load the project and exclude other writers until the block ends. Nothing is saved."""
        if not self.directory.is_dir():
            raise InputError(NOT_FOUND_MESSAGE)
        with FileLock(self.directory / LOCK_FILE):
            yield self.load()

    def add_video(self, path: Path, name: str, copy: bool) -> str:
        """Add the recording at `path` under the display name `name`, and return the id of its first entry.

        With `copy`, its files are copied into the project. A recording with the same content keeps its segments, and
        its path is updated if a file was missing. A new one gets the project's `default_regions`.
        """
        check_header(path := with_region(path, None))
        metadata, recording_id = probe_video(path), compute_content_hash(path)
        if (entries := self.load().get_entries(recording_id)) and entries[0].has_files(self.directory):
            return entries[0].id
        file, *later_files = self._copy_files(path, recording_id) if copy else map(str, get_files(path))
        with self.edit_project() as project:
            if not project.get_entries(recording_id):
                name = make_unique_name(name, {video.name for video in project.videos})
                duration, frame_rate = round(metadata.duration, 3), metadata.frame_count / metadata.duration
                project.videos.append(
                    ProjectVideo(id=recording_id, name=name, file=file, duration=duration, frame_rate=frame_rate)
                )
                set_regions(project, recording_id, list(map(RegionChange, project.default_regions)))
            for entry in (entries := project.get_entries(recording_id)):
                entry.file, entry.later_files = file, later_files
        return entries[0].id

    def remove_video(self, video_id: str) -> None:
        """Remove an entry and its annotations. With a recording's last entry, remove the project's copy of it."""
        with self.edit_project() as project:
            video = project.get_video(video_id)
            project.videos.remove(video)
        if not project.get_entries(video.recording_id):
            shutil.rmtree(self.directory / VIDEOS_DIRECTORY / video.recording_id, ignore_errors=True)

    def _copy_files(self, path: Path, recording_id: str) -> list[str]:
        """Copy the files or the image directory of a recording, and return their paths relative to the project."""
        stored_paths: list[str] = []
        for file in get_files(path):
            stored_paths.append(make_unique_name(f"{VIDEOS_DIRECTORY}/{recording_id}/{file.name}", stored_paths))
            with atomic_write(self.directory / stored_paths[-1]) as temp_path:
                shutil.copytree(file, temp_path) if file.is_dir() else shutil.copyfile(file, temp_path)
        if not (self.directory / PROJECT_FILE).exists():
            self.delete()  # The project was deleted meanwhile, and the copy recreated its directory.
        return stored_paths

    def delete(self) -> None:
        """Delete the project directory."""
        retry_while_in_use(lambda: (self.directory / PROJECT_FILE).unlink(missing_ok=True))
        shutil.rmtree(self.directory, ignore_errors=True)


def _parse_project(fields: dict[str, Any]) -> AnnotationProject:
    """Validate the JSON `fields`, migrating them to the current format."""
    if fields["format_version"] != 1:  # Format 3 only adds fields, whose defaults describe a project of format 2.
        return AnnotationProject.model_validate(fields | {"format_version": FORMAT_VERSION})
    fields = _rename_keys(fields, FORMAT_1_PROJECT_KEYS)
    rounds = [_rename_keys(round_fields, FORMAT_1_ROUND_KEYS) for round_fields in fields.get("rounds", [])]
    project = AnnotationProject.model_validate(fields | {"format_version": FORMAT_VERSION, "rounds": rounds})
    # Format 1 has no `trained_label_ids`. The current names are the best record of what its model predicts.
    if project.model_digest:
        project.trained_label_ids = project.get_label_ids()
    return project


def _rename_keys(fields: dict[str, Any], new_keys: dict[str, str]) -> dict[str, Any]:
    return {new_keys.get(key, key): fields[key] for key in fields}


class ProjectCollection:
    """One user's annotation projects."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def list_stores(self) -> list[ProjectStore]:
        """Return all projects, most recently modified first."""
        paths = sorted(self.directory.glob(f"*/{PROJECT_FILE}"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        return [ProjectStore(path.parent) for path in paths]

    def load_projects(self) -> Iterator[tuple[ProjectStore, AnnotationProject]]:
        """Yield each store with its project, skipping those that fail to load."""
        for store in self.list_stores():
            with suppress(InputError):
                yield store, store.load()

    def open_project(self, project_id: str) -> ProjectStore:
        """Return the store of `project_id`, which need not exist. Raise InputError if the id is malformed."""
        if not PROJECT_ID_PATTERN.fullmatch(project_id):
            raise InputError(NOT_FOUND_MESSAGE)
        return ProjectStore(self.directory / project_id)

    def create_project(self, name: str) -> ProjectStore:
        """Save an empty project under a random id."""
        store = ProjectStore(self.directory / secrets.token_hex(8))
        store.write(AnnotationProject(name=name))
        return store
