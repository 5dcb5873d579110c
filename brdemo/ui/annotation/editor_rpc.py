"""RPC handlers of the annotation editor that read or edit a project and return at once."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import gradio as gr
from pydantic import Field

from brdemo.annotation import active_learning, region_changes, tables
from brdemo.annotation.label_changes import apply_label_changes
from brdemo.annotation.schema import BaseModelName, StoredSegment, StrictModel
from brdemo.annotation.store import ProjectStore
from brdemo.datasets.annotation_import import truncate_messages
from brdemo.datasets.labels import parse_labels, split_single_line
from brdemo.datasets.tracks import MultipleSubjectsError
from brdemo.regions import Region
from brdemo.services.app_context import AppContext
from brdemo.sources import with_region
from brdemo.ui import markup
from brdemo.ui.auth.identity import get_user
from brdemo.ui.server.jobs import redact_server_paths
from brdemo.ui.server.media import MediaServer
from brdemo.ui.video_selection import Upload
from brdemo.utils.colors import get_label_color

type JsonObject = dict[str, Any]


class DrawnRegion(StrictModel):
    """A region as the editor sends it. `previous_name` is empty if it is new."""

    name: str
    x: float
    y: float
    width: float
    height: float
    previous_name: str = ""

    def to_change(self) -> region_changes.RegionChange:
        """Raise InputError if the region is invalid."""
        region = Region(self.name.strip(), self.x, self.y, self.width, self.height)
        return region_changes.RegionChange(region, self.previous_name)


class EditorRpc:
    """The handlers are listed in `calls`. JavaScript calls them by name, with keyword arguments."""

    def __init__(self, context: AppContext, media: MediaServer) -> None:
        self.context, self.media = context, media
        self.calls: list[Callable[..., Any]] = [
            self.list_projects,
            self.create_project,
            self.get_example_project,
            self.get_project,
            self.rename_project,
            self.delete_project,
            self.save_segments,
            self.add_labels,
            self.change_labels,
            self.add_video,
            self.remove_video,
            self.set_regions,
            self.set_group,
            self.set_base_model,
            self.import_table,
            self.export_table,
            self.get_playback,
        ]

    def list_projects(self, request: gr.Request) -> JsonObject:
        """Return the user's projects, including unreadable ones, and whether the user is the owner."""
        collection = self.context.projects.get_collection(get_user(request))
        names = {store.id: project.name for store, project in collection.load_projects()}
        projects = [
            {"id": store.id, "name": names.get(store.id, "(cannot be opened)")} for store in collection.list_stores()
        ]
        return {"projects": projects, "isOwner": get_user(request).is_owner}

    def create_project(self, request: gr.Request) -> str:
        """Create an empty project, and return its id."""
        return self.context.projects.create_project(get_user(request)).id

    def get_example_project(self, request: gr.Request) -> str:
        """Return the id of the user's example project, creating it if there is none."""
        return self.context.projects.get_example_project(get_user(request)).id

    def get_project(self, request: gr.Request, project_id: str) -> JsonObject:
        """Return the project's content. Its `version` changes with every write."""
        store = self._open_project(request, project_id)
        version, project = store.get_change_token(), store.load()
        suggested_video = active_learning.select_next_video(project)
        return {
            "id": store.id,
            "version": version,
            "name": project.name,
            "labels": [label.model_dump() | {"color": get_label_color(label.id)} for label in project.labels],
            "videos": [
                video.model_dump(exclude={"file", "later_files"})
                | {"recording_id": video.recording_id, "title": video.title}
                for video in project.videos
            ],
            "baseModel": project.base_model,
            "isExample": project.is_example,
            "rounds": [training_round.model_dump() for training_round in project.rounds],
            "next": suggested_video.id if suggested_video else None,
        }

    def get_playback(self, request: gr.Request, project_id: str, video_id: str) -> JsonObject:
        """Return the media URL and the frame rate of a video."""
        store = self._open_project(request, project_id)
        video = store.load().get_video(video_id)
        path = with_region(active_learning.require_video_path(video, store.directory), None)
        url = self.media.create_url(request, path, video.duration)
        return {"url": url, "frameRate": video.frame_rate}

    def rename_project(self, request: gr.Request, project_id: str, name: str) -> None:
        """Rename the project and its model."""
        self.context.projects.rename_project(get_user(request), self._open_project(request, project_id), name.strip())

    def delete_project(self, request: gr.Request, project_id: str) -> None:
        """Cancel the project's job, and delete the project."""
        store = self._open_project(request, project_id)
        self.context.projects.jobs.cancel_job(store.directory)
        store.delete()

    def save_segments(
        self,
        request: gr.Request,
        project_id: str,
        video_id: str,
        revision: int,
        segments: list[StoredSegment],
        done: bool,
    ) -> JsonObject:
        """Save a video's segments, unless `revision`, on which the edit is based, is no longer the stored one."""
        with self._open_project(request, project_id).edit_project() as project:
            video = project.get_video(video_id)
            if (video.segments, video.done) != (segments, done):
                if video.revision != revision:
                    return {"saved": False}
                project.validate_segments(video, segments)
                video.set_segments(segments, done)
        return {"saved": True, "revision": video.revision}

    def add_labels(self, request: gr.Request, project_id: str, names: str) -> None:
        """Add the labels in `names`, one per line."""
        with self._open_project(request, project_id).edit_project() as project:
            project.add_labels(split_single_line(parse_labels(names), project.get_label_ids()))

    def change_labels(
        self,
        request: gr.Request,
        project_id: str,
        new_names: dict[int, str],
        removed_ids: list[int],
        merged_ids: list[int],
    ) -> JsonObject:
        """Save every valid change, unless a new name needs a merge that `merged_ids` does not confirm."""
        store = self._open_project(request, project_id)
        with store.lock_project() as project:
            report = apply_label_changes(project, new_names, removed_ids, merged_ids)
            if not report.conflict_ids:
                store.write(project)
        return {"errors": report.errors, "conflictIds": report.conflict_ids}

    def add_video(self, request: gr.Request, project_id: str, upload: Upload) -> str:
        """Copy an uploaded video into the project, and return its id."""
        path = upload.resolve_path(self.context.storage)
        return self._open_project(request, project_id).add_video(path, upload.name, copy=True)

    def remove_video(self, request: gr.Request, project_id: str, video_id: str) -> None:
        """Remove a video or one of its regions, with its segments from the project."""
        self._open_project(request, project_id).remove_video(video_id)

    def set_regions(
        self,
        request: gr.Request,
        project_id: str,
        video_id: str,
        regions: list[DrawnRegion],
        for_all_videos: bool,
        is_confirmed: bool = False,
    ) -> JsonObject:
        """Set the regions of a video's recording, or of all. If that deletes segments, save only if `is_confirmed`."""
        store, changes = self._open_project(request, project_id), [region.to_change() for region in regions]
        with store.lock_project() as project:
            videos = project.videos if for_all_videos else [project.get_video(video_id)]
            deleted_titles = [
                title
                for recording_id in dict.fromkeys(video.recording_id for video in videos)
                for title in region_changes.set_regions(project, recording_id, changes)
            ]
            if for_all_videos:
                project.default_regions = [change.region for change in changes]
            if is_confirmed or not deleted_titles:
                store.write(project)
        return {"deletedTitles": deleted_titles}

    def set_group(
        self, request: gr.Request, project_id: str, video_id: str, group: Annotated[str, Field(max_length=100)]
    ) -> None:
        """Set the subject or site of a video or region."""
        with self._open_project(request, project_id).edit_project() as project:
            project.set_group(project.get_video(video_id), group)

    def set_base_model(self, request: gr.Request, project_id: str, base_model: BaseModelName) -> None:
        """Choose what the project's next round trains."""
        with self._open_project(request, project_id).edit_project() as project:
            project.base_model = base_model

    def import_table(
        self,
        request: gr.Request,
        project_id: str,
        table: Upload | Path,
        video_ids: dict[str, str],
        on_conflict: tables.ConflictPolicy | None = None,
        subject: str | None = None,
    ) -> JsonObject:
        """Import an uploaded or server-side table: see `tables.import_table`.

        If the user must first choose or confirm, return only `subjects`, or `conflicts` and `newLabels`.
        """
        if isinstance(table, Upload):
            table_path = table.resolve_path(self.context.storage)
        else:
            get_user(request).require_owner("read a table of the server")
            table_path = table
        store = self._open_project(request, project_id)
        try:
            report = tables.import_table(store, table_path, video_ids, on_conflict, subject)
        except MultipleSubjectsError as error:
            return {"subjects": error.subjects}
        if report.needs_confirmation:
            return {"conflicts": report.conflicts, "newLabels": report.new_labels}
        return {
            "message": f"Read {_summarize_import(report)} from {table.name}.",
            "warnings": [redact_server_paths(note) for note in truncate_messages(report.imported.notes)],
            "errors": [redact_server_paths(error) for error in truncate_messages(report.imported.errors)],
        }

    def export_table(self, request: gr.Request, project_id: str) -> str:
        """Return all segments of the project as CSV text."""
        return tables.export_table(self._open_project(request, project_id).load())

    def _open_project(self, request: gr.Request, project_id: str) -> ProjectStore:
        return self.context.projects.open_project(get_user(request), project_id)


def _summarize_import(report: tables.ImportReport) -> str:
    if report.imported.labels and not report.imported.tracks:
        return markup.format_count(len(report.imported.labels), "label")
    segment_count = markup.format_count(sum(len(video.segments or []) for video in report.accepted), "segment")
    video_count = markup.format_count(len({video.recording_id for video in report.accepted}), "video")
    if region_count := sum(bool(video.region) for video in report.accepted):
        return f"{segment_count} of {markup.format_count(region_count, 'region')} in {video_count}"
    return f"{segment_count} of {video_count}"
