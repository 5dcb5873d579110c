"""Applies the regions that the user has drawn to the entries of a project, which has one entry per video and region."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from brdemo.annotation.schema import AnnotationProject, ProjectVideo
from brdemo.regions import Region, parse_regions
from brdemo.utils.filesystem import make_unique_name


@dataclass(frozen=True)
class RegionChange:
    """A region after editing. `previous_name` is empty if it is new."""

    region: Region
    previous_name: str = ""


def set_regions(project: AnnotationProject, recording_id: str, changes: Sequence[RegionChange]) -> list[str]:
    """Make `changes` the regions of a recording. Return the titles of the entries whose segments this deletes.

    A moved or renamed region keeps its segments. So does a single entry that changes between the whole frame and a
    region. The segments of a whole frame that is split into several regions stay in an entry of their own.
    """
    parse_regions([change.region for change in changes])
    entries = project.get_entries(recording_id)
    unmatched = {entry.region.name.casefold(): entry for entry in entries if entry.region}
    if len(entries) == 1 and len(changes) <= 1 and not (unmatched and changes):
        entries[0].set_region(changes[0].region if changes else None)
        return []
    # Previous names are matched first, so that two regions can swap their names.
    matches = [unmatched.pop(change.previous_name.casefold(), None) for change in changes]
    matches = [
        entry or unmatched.pop(change.region.name.casefold(), None)
        for entry, change in zip(matches, changes, strict=True)
    ]
    for entry, change in zip(matches, changes, strict=True):
        (entry or _add_entry(project, recording_id)).set_region(change.region)
    if not changes:
        get_or_add_entry(project, recording_id, None)
    for entry in unmatched.values():
        project.videos.remove(entry)
    return [entry.title for entry in unmatched.values() if entry.segments]


def find_entry(project: AnnotationProject, recording_id: str, region_name: str) -> ProjectVideo | None:
    """Return the entry of a recording's region, in any letter case. An empty name stands for the whole frame."""
    entries = project.get_entries(recording_id)
    return next((entry for entry in entries if entry.region_name.casefold() == region_name.casefold()), None)


def get_or_add_entry(project: AnnotationProject, recording_id: str, region: Region | None) -> ProjectVideo:
    """Return the recording's entry with the rectangle of `region`. A new one gets a unique name."""
    entries = project.get_entries(recording_id)
    rectangle = region and region.format_rectangle()
    matches = [entry for entry in entries if (entry.region and entry.region.format_rectangle()) == rectangle]
    return matches[0] if matches else add_region(project, recording_id, region)


def add_region(project: AnnotationProject, recording_id: str, region: Region | None) -> ProjectVideo:
    """Return a new entry for `region`, which is renamed if the recording has a region of that name."""
    regions = [entry.region for entry in project.get_entries(recording_id) if entry.region]
    if region:
        names = {other.name.casefold() for other in regions}
        if region.name.casefold() in names:
            region = replace(region, name=make_unique_name(region.name.casefold(), names))
        parse_regions([*regions, region])
    entry = _add_entry(project, recording_id)
    entry.set_region(region)
    return entry


def _add_entry(project: AnnotationProject, recording_id: str) -> ProjectVideo:
    """Return an entry without annotations: the recording's unused whole frame, or a new one after its last entry."""
    entries = project.get_entries(recording_id)
    if unused := next((entry for entry in entries if not (entry.region or entry.segments or entry.done)), None):
        return unused
    last = entries[-1]
    fields = last.model_dump(include={"name", "file", "later_files", "duration", "frame_rate", "group"})
    entry = ProjectVideo(id=f"{recording_id}-{secrets.token_hex(4)}", **fields)
    project.videos.insert(project.videos.index(last) + 1, entry)
    return entry
