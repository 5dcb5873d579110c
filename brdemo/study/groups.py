"""Reads the table that assigns recordings to groups, such as treatments, shifts or subjects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from brdemo.datasets.formats.columns import VIDEO_NAMES, find_column
from brdemo.datasets.formats.project_csv import GROUP_COLUMN, REGION_COLUMN
from brdemo.datasets.tracks import Track
from brdemo.datasets.video_matching import VideoNameIndex, count_common_parents
from brdemo.errors import InputError
from brdemo.utils.tables import Sheet, find_sheets, normalize_text

# In order of preference. A table with the stem "segments" counts only if it has a `group` column.
DEFAULT_STEMS, DEFAULT_SUFFIXES = ("groups", "segments"), (".csv", ".tsv", ".xlsx")


@dataclass
class GroupTable:
    """Groups by video and case-folded region name, as a table spells them. An empty name stands for all."""

    groups: dict[Track, str] = field(default_factory=dict)
    _spellings: dict[str, str] = field(default_factory=dict)

    def add_group(self, video: str, region: str, group: str) -> None:
        """Assign `group`, unless it is empty. Raise InputError if the video or region already has another."""
        if not (group := normalize_text(group)):
            return
        group = self._spellings.setdefault(group.casefold(), group)
        if (previous_group := self.groups.setdefault(Track(video, region.casefold()), group)) != group:
            name = Track(video, region) if video else f"the region {region}"
            raise InputError(f"{name} has two groups, '{previous_group}' and '{group}'. It can belong to only one.")

    def match_tracks(self, tracks: Sequence[Track]) -> tuple[dict[Track, str], list[str]]:
        """Return the group of each of `tracks` that has one, and notes on the rows that could not be used.

        A row for a video and a region takes precedence over one for the video, and that over one for the region.
        """
        name_index = VideoNameIndex({track.video for track in tracks})
        candidates: dict[Track, list[tuple[int, str]]] = {}
        unmatched_names: dict[str, None] = {}
        for row, group in self.groups.items():
            if len(names := name_index.find_matches(row.video) if row.video else [""]) == 1:
                rank = count_common_parents(names[0], row.video) + (names[0] == row.video)
                candidates.setdefault(Track(names[0], row.region), []).append((rank, group))
            else:
                unmatched_names[row.video] = None
        groups = {}
        for track in tracks:
            keys = Track(track.video, track.region.casefold()), Track(track.video), Track("", track.region.casefold())
            if matches := next((candidates[key] for key in keys if key in candidates), None):
                groups[track] = max(matches, key=lambda match: match[0])[1]
        notes = []
        if unmatched_names:
            notes.append(
                f"These videos of the group table match no recording, or several: {_format_names(unmatched_names)}."
            )
        if ungrouped_names := [str(track) for track in tracks if track not in groups]:
            notes.append(f"The group table gives no group to {_format_names(ungrouped_names)}.")
        return groups, notes


GroupSource = GroupTable | Mapping[str, str] | str | Path
"""A parsed table, groups by video name, or the path of a table."""


def load_groups(source: GroupSource) -> GroupTable:
    """Return `source` as a `GroupTable`."""
    if isinstance(source, GroupTable):
        return source
    if not isinstance(source, Mapping):
        return read_groups(source)
    table = GroupTable()
    for video, group in source.items():
        table.add_group(str(video), "", str(group))
    return table


def read_groups(path: str | Path) -> GroupTable:
    """Read a table with the column `group`, and `video`, `region` or both. Raise InputError if it is invalid."""
    table = GroupTable()
    _add_sheets(table, _require_sheets(Path(path)))
    if not table.groups:
        raise InputError(f"The column 'group' of {Path(path).name} is empty.")
    return table


def find_groups(input_paths: Iterable[str | Path]) -> GroupTable | None:
    """Read `groups.csv`, or else the `group` column of `segments.csv`, in or beside each of `input_paths`."""
    paths = [Path(path).absolute() for path in input_paths]
    directories = list(dict.fromkeys(path if path.is_dir() else path.parent for path in paths))
    table = GroupTable()
    for directory in directories:
        candidates = (directory / (stem + suffix) for stem in DEFAULT_STEMS for suffix in DEFAULT_SUFFIXES)
        if path := next((candidate for candidate in candidates if candidate.is_file()), None):
            sheets = _require_sheets(path) if path.stem == "groups" else _find_sheets(path)
            # Videos of different directories may have equal names.
            _add_sheets(table, sheets, f"{directory.as_posix()}/" if len(directories) > 1 else "")
    return table if table.groups else None


def _is_header(names: Sequence[str]) -> bool:
    return bool(find_column(names, [GROUP_COLUMN]) and find_column(names, (*VIDEO_NAMES, REGION_COLUMN)))


def _find_sheets(path: Path) -> list[Sheet]:
    return find_sheets(path, lambda line: _is_header(line.column_names))


def _require_sheets(path: Path) -> list[Sheet]:
    if not (sheets := _find_sheets(path)):
        raise InputError(f"{path.name} needs a header line with the column group, and video, region or both.")
    return sheets


@lru_cache(maxsize=16)
def _find_columns(header: tuple[str, ...]) -> list[str | None]:
    return [find_column(header, names) for names in (VIDEO_NAMES, [REGION_COLUMN], [GROUP_COLUMN])]


def _add_sheets(table: GroupTable, sheets: Sequence[Sheet], video_prefix: str = "") -> None:
    for row in (row for sheet in sheets for row in sheet.parse_rows(_is_header)):
        video_column, region_column, group_column = _find_columns(tuple(row.cells))
        video = row.get_video_name(video_column) if video_column else ""
        region, group = (row.get_optional(column) if column else "" for column in (region_column, group_column))
        if group and not video and not region:
            raise row.make_error(f"the group '{group}' has no video or region.")
        try:
            table.add_group(video and video_prefix + video, region, group)
        except InputError as error:
            raise row.make_error(str(error)) from error


def _format_names(names: Iterable[str], max_count: int = 10) -> str:
    names = list(names)
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")
