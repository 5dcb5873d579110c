"""Assigns annotation records to the videos that they describe."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from brdemo.datasets.formats.boris import split_by_media
from brdemo.datasets.formats.records import AnnotationRecord
from brdemo.datasets.import_log import ImportLog
from brdemo.datasets.video_matching import VideoNameIndex, count_common_parents
from brdemo.errors import InputError, VideoError
from brdemo.video.probe import VideoMetadata

# What brdemo's chapter export and DeepEthogram append to a video's stem.
EXPORT_SUFFIX = re.compile(r"\.chapters.*|_(?:labels|predictions)\.\w+$")


class RecordMatcher:
    """Collects the records of each video. `videos` maps names, which may include directories, to paths."""

    def __init__(
        self, videos: Mapping[str, Path], probe_video: Callable[[Path], VideoMetadata], log: ImportLog
    ) -> None:
        self.videos, self.name_index = videos, VideoNameIndex(videos)
        self.probe_video, self.log = probe_video, log
        self.records: dict[str, list[AnnotationRecord]] = defaultdict(list)
        self.unmatched_groups: list[list[AnnotationRecord]] = []
        """Rows that matched no video, grouped by the video that they name."""

    def match_records(self, table: Path, records: Sequence[AnnotationRecord]) -> None:
        """Assign each record of `table` to a video, and report those that match none or several."""
        records_by_name: dict[str | None, list[AnnotationRecord]] = defaultdict(list)
        for record in self._split_observations(records):
            records_by_name[record.video].append(record)
        matches = {
            annotated_name: self._find_candidate_videos(table, annotated_name) for annotated_name in records_by_name
        }
        # If day1/a.mp4 is available and the table also has day2/a.mp4, that is another video.
        max_common_parents: dict[str, int] = defaultdict(int)
        for annotated_name, names in matches.items():
            for name in names:
                max_common_parents[name] = max(
                    max_common_parents[name], count_common_parents(name, annotated_name or "")
                )
        for annotated_name, names in matches.items():
            if annotated_name and "/" in annotated_name.removeprefix("./"):
                names = [
                    name for name in names if count_common_parents(name, annotated_name) == max_common_parents[name]
                ]
            if len(names) == 1:
                self.records[names[0]] += records_by_name[annotated_name]
            else:
                self._report_unmatched(table, records_by_name[annotated_name][0], names)
                group = [
                    record
                    for record in records_by_name[annotated_name]
                    if record.has_segment and not record.is_from_benchmark
                ]
                self.unmatched_groups += [[record] for record in group] if annotated_name == "" else [group]

    def _split_observations(self, records: Sequence[AnnotationRecord]) -> Iterator[AnnotationRecord]:
        for record in records:
            try:
                yield from split_by_media(record, self._probe_duration)
            except (InputError, VideoError) as error:
                self.log.errors.append(f"{record.source_location}: {error}")
                self.unmatched_groups.append([record])

    def _probe_duration(self, annotated_name: str) -> float:
        if len(names := self.name_index.find_matches(annotated_name)) != 1:
            raise InputError(
                f"add the video '{annotated_name}'. The times of the videos after it depend on its duration."
            )
        return self.probe_video(self.videos[names[0]]).duration

    def _find_candidate_videos(self, table: Path, annotated_name: str | None) -> list[str]:
        if annotated_name is not None:
            return self.name_index.find_matches(annotated_name)
        sibling_names = [
            name for name, path in self.videos.items() if path.absolute().parent == table.absolute().parent
        ]
        # Match by file name: a.vtt, a.mp4.csv, a.en.srt, a.chapters.txt and a_labels.csv all belong to a.mp4.
        same_name_matches = self.name_index.find_matches(table.absolute().with_suffix("").as_posix())
        same_name_matches = same_name_matches or self.name_index.find_matches(EXPORT_SUFFIX.sub("", table.name))
        return same_name_matches or sibling_names or list(self.videos)

    def _report_unmatched(self, table: Path, record: AnnotationRecord, names: Sequence[str]) -> None:
        if record.video is None:
            example = PurePosixPath(names[0]).stem if names else "VIDEO"
            message = f"{table.name} names no video. Name it after its video, such as {example}{table.suffix}."
        elif names:
            message = f"{record.source_location}: '{record.video}' is ambiguous: it could be {' or '.join(names[:5])}."
        elif record.video:
            message = f"{record.source_location}: there is no video '{record.video}'."
        else:
            message = f"{record.source_location}: this row names no video."
        self.log.add_message(message, is_note=record.is_from_benchmark and not names)
