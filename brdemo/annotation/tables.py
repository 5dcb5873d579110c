"""Imports a table of segments into a project, and exports the project as one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from brdemo.annotation.region_changes import add_region, find_entry
from brdemo.annotation.schema import AnnotationProject, ProjectVideo, StoredSegment
from brdemo.annotation.store import ProjectStore
from brdemo.datasets.annotation_import import ImportResult, import_annotations
from brdemo.datasets.formats.project_csv import ExportedTrack, format_tracks_csv
from brdemo.datasets.tracks import MultipleSubjectsError, Track
from brdemo.errors import InputError
from brdemo.regions import Region
from brdemo.segments import Segment
from brdemo.sources import with_region

type ConflictPolicy = Literal["keep", "replace"]


@dataclass
class ImportReport:
    """What an import did or, if it `needs_confirmation`, what it would change."""

    imported: ImportResult
    needs_confirmation: bool = False
    conflicts: list[str] = field(default_factory=list)
    """The titles of the entries whose annotations differ from the table's."""
    new_labels: list[str] = field(default_factory=list)
    accepted: list[ProjectVideo] = field(default_factory=list)


def import_table(
    store: ProjectStore,
    table_path: Path,
    video_ids: Mapping[str, str],
    on_conflict: ConflictPolicy | None = None,
    subject: str | None = None,
) -> ImportReport:
    """Import segments, labels, regions and groups. Raise `MultipleSubjectsError` if `subject` must be chosen.

    Without `on_conflict`, an import that would change annotations or extend the label list saves nothing. `video_ids`
    maps the original names of the videos that came with the table to their ids, since the project may rename them.
    """
    project = store.load()
    if not project.videos:
        raise InputError("Add the videos first, then the table of their segments.")
    videos_by_id = {video.id: video for video in project.videos}
    added = {name: videos_by_id[id_] for name, id_ in video_ids.items() if id_ in videos_by_id}
    added_ids = {video.recording_id for video in added.values()}
    videos = {video.name: video for video in project.videos if video.recording_id not in added_ids} | added
    paths = {name: with_region(video.get_path(store.directory), None) for name, video in videos.items()}
    regions = {video.region_name.casefold(): video.region for video in project.videos if video.region}
    imported = import_annotations([table_path], paths, subject=subject, regions=list(regions.values()))
    stated_regions = {} if regions else imported.regions
    if regions and imported.regions:  # The regions that were passed have replaced the table's own rectangles.
        with suppress(MultipleSubjectsError):
            stated_regions = import_annotations([table_path], paths, subject=subject).regions
    rectangles = {_fold_case(track): region for track, region in stated_regions.items()}
    # Regions come first, because a new one takes over a whole frame that has no segments yet.
    tracks = sorted(imported.tracks, key=lambda track: not track.region)
    with store.lock_project() as project:
        entries = {
            track: entry
            for track in tracks
            if (entry := _get_entry(project, videos[track.video], track, rectangles.get(_fold_case(track)), imported))
        }
        report = _apply_tracks(project, imported, entries, on_conflict)
        if not report.needs_confirmation:
            store.write(project)
    return report


def _fold_case(track: Track) -> Track:
    return Track(track.video, track.region.casefold())


def _get_entry(
    project: AnnotationProject, video: ProjectVideo, track: Track, stated_region: Region | None, imported: ImportResult
) -> ProjectVideo | None:
    """Return the entry that receives `track`, adding it if needed. A region without a rectangle is an error."""
    if entry := find_entry(project, video.recording_id, track.region):
        if stated_region and entry.region and stated_region.format_rectangle() != entry.region.format_rectangle():
            imported.notes.append(f"{entry.title} keeps its rectangle, which differs from the table's.")
        return entry
    entries = project.get_entries(video.recording_id)
    if len(entries) == 1 and not any(other.region for other in imported.tracks if other.video == track.video):
        return entries[0]
    region = stated_region or imported.regions.get(track)
    if track.region and region is None:
        imported.errors.append(f"{track} was left out. Draw a region named '{track.region}', then import again.")
        return None
    return add_region(project, video.recording_id, region)


def _apply_tracks(
    project: AnnotationProject,
    imported: ImportResult,
    entries: Mapping[Track, ProjectVideo],
    on_conflict: ConflictPolicy | None,
) -> ImportReport:
    changed = {track for track, entry in entries.items() if project.get_named_segments(entry) != imported.tracks[track]}
    conflicts = [track for track, entry in entries.items() if track in changed and (entry.segments or entry.done)]
    new_labels = [name for name in imported.labels if project.labels and name.casefold() not in project.get_label_ids()]
    if on_conflict is None and (conflicts or new_labels):
        return ImportReport(imported, True, [entries[track].title for track in conflicts], new_labels)
    # Do not add labels that occur in the rows of conflicting entries, unless those rows are imported below.
    skipped_labels = {segment.label for track in conflicts for segment in imported.tracks[track]}
    project.add_labels(label for label in imported.labels if label not in skipped_labels)
    accepted = {track: entry for track, entry in entries.items() if on_conflict == "replace" or track not in conflicts}
    for track, entry in accepted.items():
        done = (entry.done and track not in changed) or track not in imported.unfinished_tracks
        _set_imported_segments(project, entry, imported.tracks[track], done)
        entry.group = imported.groups.get(track, entry.group)
    return ImportReport(imported, accepted=list(accepted.values()))


def _set_imported_segments(
    project: AnnotationProject, video: ProjectVideo, segments: list[Segment], done: bool
) -> None:
    project.add_labels(dict.fromkeys(segment.label for segment in segments))
    ids = project.get_label_ids()
    stored_segments = []
    for segment in segments:
        start, end = round(segment.start, 3), min(round(segment.end, 3), video.duration)
        if start < end:
            stored_segments.append(StoredSegment(label=ids[segment.label.casefold()], start=start, end=end))
    video.set_segments(stored_segments, done)


def export_table(project: AnnotationProject) -> str:
    """Return the segments of every entry as CSV text, with its region and group."""
    return format_tracks_csv(
        [
            ExportedTrack(video.name, project.get_named_segments(video), video.done, video.region, video.group)
            for video in project.videos
        ]
    )
