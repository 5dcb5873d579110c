"""Imports annotation files: matches their records to videos and regions, and builds each track's segments."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from brdemo.datasets.formats.loader import read_annotations
from brdemo.datasets.formats.project_csv import RECTANGLE_COLUMNS
from brdemo.datasets.formats.records import AnnotationRecord, ParsedAnnotations
from brdemo.datasets.import_log import ImportLog
from brdemo.datasets.labels import parse_labels
from brdemo.datasets.record_matching import RecordMatcher
from brdemo.datasets.segment_building import OVERLAP_TOLERANCE_SECONDS, SegmentBuilder
from brdemo.datasets.tracks import Track, read_group, read_region, select_subject, split_into_tracks
from brdemo.errors import InputError, VideoError
from brdemo.regions import Region
from brdemo.segments import LabelledVideos, Segment, intersection_seconds
from brdemo.sources import with_region
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress
from brdemo.utils.tables import dedupe_casefolded
from brdemo.video.files import format_video_error
from brdemo.video.probe import VideoMetadata, probe_video

MAX_MESSAGES = 8


@dataclass
class ImportResult(ImportLog):
    """The imported segments, with notes and errors for the user."""

    labels: list[str] = field(default_factory=list)
    tracks: dict[Track, list[Segment]] = field(default_factory=dict)
    """Each track's segments are sorted, lie within the video and do not overlap."""
    regions: dict[Track, Region] = field(default_factory=dict)
    """The rectangle of each track for which the caller or the table gave one."""
    groups: dict[Track, str] = field(default_factory=dict)
    unfinished_tracks: set[Track] = field(default_factory=set)
    """Tracks whose gaps must not be learned as no action: with errors, `done=no`, or possibly missing a row."""

    @property
    def videos(self) -> dict[str, list[Segment]]:
        """The segments of the whole-frame tracks, by video name."""
        return {track.video: segments for track, segments in self.tracks.items() if not track.region}

    @property
    def unfinished_videos(self) -> set[str]:
        """The video names of the unfinished whole-frame tracks."""
        return {track.video for track in self.unfinished_tracks if not track.region}

    def to_dataset(self, videos: Mapping[str, Path]) -> LabelledVideos:
        """Return the finished tracks for training or evaluation, each under its path cropped to its region.

        Raise InputError if any row had an error, a region has no rectangle, or only some tracks have a group.
        """
        if self.errors:
            raise InputError("\n".join(truncate_messages(self.errors)))
        # The regions of a video stay adjacent, so that they share one decoding.
        done_tracks = sorted(
            self.tracks.keys() - self.unfinished_tracks, key=lambda track: (PurePosixPath(track.video).name, track)
        )
        if not any(self.tracks[track] for track in done_tracks):
            reason = "Set 'done' to yes for each video that is completely labelled, or mark it as done and save again."
            raise InputError(f"No video with segments is done. {reason if self.unfinished_tracks else ''}".strip())
        self._validate_regions(done_tracks)
        self._validate_groups(done_tracks)
        paths = {track: with_region(videos[track.video], self.regions.get(track)) for track in done_tracks}
        group_spellings = dedupe_casefolded(self.groups.values())
        return LabelledVideos(
            self.labels,
            {path: self.tracks[track] for track, path in paths.items()},
            {
                path: group_spellings[self.groups[track].casefold()]
                for track, path in paths.items()
                if track in self.groups
            },
        )

    def _validate_regions(self, tracks: Sequence[Track]) -> None:
        for track in tracks:
            if track.region and track not in self.regions:
                raise InputError(
                    f"The region '{track.region}' of {track.video} has no rectangle. Give it with --region "
                    f"{track.region}=X,Y,WIDTH,HEIGHT, or in the columns {', '.join(RECTANGLE_COLUMNS)}."
                )

    def _validate_groups(self, tracks: Sequence[Track]) -> None:
        ungrouped_names = [str(track) for track in tracks if track not in self.groups]
        if 0 < len(ungrouped_names) < len(tracks):
            raise InputError(
                f"The column 'group' is empty for {len(ungrouped_names):,} of {len(tracks):,} videos: "
                f"{', '.join(ungrouped_names[:5])}{', ...' if ungrouped_names[5:] else ''}. "
                "Give every video a group, or remove the column."
            )


def truncate_messages(messages: Sequence[str]) -> list[str]:
    """Return at most `MAX_MESSAGES` messages, the last of which counts those omitted."""
    if len(messages) <= MAX_MESSAGES:
        return list(messages)
    return [*messages[: MAX_MESSAGES - 1], f"And {len(messages) - MAX_MESSAGES + 1:,} more."]


def import_annotations(
    tables: Sequence[Path],
    videos: Mapping[str, Path],
    extra_labels: Sequence[str] = (),
    progress: ProgressCallback = no_progress,
    *,
    subject: str | None = None,
    regions: Sequence[Region] = (),
) -> ImportResult:
    """Import the annotation files `tables`.

    `videos` maps names, which may include directories, to paths. `extra_labels` are kept even if no segment has them.
    `subject` selects one subject of a BORIS table. `regions` receive the rows whose region or subject has their name,
    and override the table's rectangles. Raise `MultipleSubjectsError` if one track would hold several subjects.
    """
    annotations = {table: read_annotations(table) for table in tables}
    return import_records(annotations, videos, extra_labels, progress, subject=subject, regions=regions)


def import_records(
    tables: Mapping[Path, ParsedAnnotations],
    videos: Mapping[str, Path],
    extra_labels: Sequence[str],
    progress: ProgressCallback,
    *,
    subject: str | None = None,
    regions: Sequence[Region] = (),
) -> ImportResult:
    """Like `import_annotations`, for annotation files that are already parsed."""
    if subject:
        tables = select_subject(tables, subject)
    extra_labels = [*extra_labels, *(label for table in tables.values() for label in table.labels)]
    importer = _Importer(videos, extra_labels, regions)
    result = importer.result
    for table, parsed in tables.items():
        result.notes += parsed.notes
        importer.matcher.match_records(table, parsed.records)
    for name in track_progress(list(importer.matcher.records), "Checking the labels", progress):
        importer.add_video(name)
    importer.mark_incomplete_tracks()
    used_labels = {segment.label for segments in result.tracks.values() for segment in segments}
    spellings = dict.fromkeys(importer.builder.spellings.values())
    result.labels = parse_labels(label for label in spellings if label in used_labels or label in extra_labels)
    is_label_list = all(table.labels for table in tables.values())
    if not result.tracks and not result.errors and not is_label_list:
        names = ", ".join(table.name for table in tables)
        result.errors = [f"There are no rows with a segment of these videos in {names}.", *result.notes]
    return result


class _Importer:
    """The state of one import: match records to videos, build their tracks, then mark the incomplete ones."""

    def __init__(self, videos: Mapping[str, Path], extra_labels: Sequence[str], regions: Sequence[Region]) -> None:
        self.videos, self.regions = videos, {region.name: region for region in regions}
        self.result = ImportResult()
        self.probe_video = cache(probe_video)
        self.matcher = RecordMatcher(videos, self.probe_video, self.result)
        self.builder = SegmentBuilder(extra_labels, self.result)
        self.unfinished_notes: list[str] = []

    def add_video(self, name: str) -> None:
        """Add the tracks of the video `name`. A track with an error or with `done=no` is unfinished."""
        result = self.result
        tracks = split_into_tracks(name, self.matcher.records[name], self.regions, result)
        try:
            video = self.probe_video(self.videos[name])
        except VideoError as error:
            result.errors.append(format_video_error(name, error, self.videos[name].name))
            result.unfinished_tracks.update(tracks)
            return
        for track, records in tracks.items():
            previous_error_count = len(result.errors)
            self._add_track(track, records, video)
            if is_marked_unfinished := any(record.is_video_done is False for record in records):
                self.unfinished_notes.append(
                    f"{track} is not done, according to its table, so it is not trained on or evaluated."
                )
            if is_marked_unfinished or len(result.errors) > previous_error_count:
                result.unfinished_tracks.add(track)

    def _add_track(self, track: Track, records: Sequence[AnnotationRecord], video: VideoMetadata) -> None:
        result = self.result
        segments = self.builder.build_segments(records, str(track), video)
        if segments or any(record.is_video_done and not record.has_segment for record in records):
            result.tracks[track] = segments
        try:
            if group := read_group(track, records):
                result.groups[track] = group
            if region := self.regions.get(track.region) or read_region(track, records):
                result.regions[track] = region
        except InputError as error:
            result.errors.append(str(error))

    def mark_incomplete_tracks(self) -> None:
        """Mark as unfinished each track in whose gaps the rows that matched no video could belong."""
        result = self.result
        for track in sorted(result.tracks.keys() - result.unfinished_tracks):
            for records in filter(None, self.matcher.unmatched_groups):
                if all(self._fits_gap(record, track) for record in records):
                    result.unfinished_tracks.add(track)
                    self.unfinished_notes.append(
                        f"{track} is not done: {records[0].source_location} was skipped, and could belong in its gaps."
                    )
                    break
        result.notes[:0] = self.unfinished_notes

    def _fits_gap(self, record: AnnotationRecord, track: Track) -> bool:
        """Return whether `record` would label time that the track's segments leave unlabelled."""
        video, segments = self.probe_video(self.videos[track.video]), self.result.tracks[track]
        start, end = 0.0, video.duration  # A row with unreadable times could be anywhere.
        if record.observation is None:
            with suppress(InputError):
                start, end = record.to_range(video)
        end = min(end, video.duration)
        first_index, last_index = (
            bisect_right(segments, time, key=lambda segment: segment.end) for time in (start, end)
        )
        labelled_seconds = sum(
            intersection_seconds(segment.time_range, (start, end)) for segment in segments[first_index : last_index + 1]
        )
        return end > start and end - start - labelled_seconds >= min(OVERLAP_TOLERANCE_SECONDS, (end - start) / 2)
