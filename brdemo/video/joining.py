"""Joins the files of one recording, and recognises the names that cameras give to such chapters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from zlib import crc32

from brdemo.errors import InputError, VideoError
from brdemo.sources import VideoSource
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress
from brdemo.video.probe import probe_video
from brdemo.video.pyav_frame import Orientation
from brdemo.video.pyav_reader import MAX_HOURS, open_pyav, read_concat_entry
from brdemo.video.workers import run_in_worker

# A file starts at the last timestamp of the previous one, which may differ from that file's duration by this much.
MAX_DURATION_ERROR_SECONDS = 1
# File stems. Files belong together if they have the same directory and `recording`, and consecutive `chapter` numbers.
CHAPTER_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:GOPR|GP(?P<chapter>\d\d))(?P<recording>\d{4})",  # GoPro until HERO5
        r"G[HXLS](?P<chapter>\d\d)(?P<recording>\d{4})",  # GoPro from HERO6
        r"(?P<recording>DJI_\d{4})_(?P<chapter>\d{3})",
        r"(?P<recording>.*?)(?<![a-z])(?:part|pt|chapter|segment|seg)[ _.-]?(?P<chapter>\d{1,4})\)?",
    )
]


def join_videos(paths: Sequence[Path], progress: ProgressCallback = no_progress) -> Path:
    """Return one path that reads `paths` as a single recording, in the order given. Nothing is copied.

    Raise `InputError` with the cause if a file cannot be read, or if the files differ in their format.
    """
    if not paths:
        raise InputError("There are no files to join.")
    if len(paths) == 1:
        return paths[0]
    try:
        formats = [_get_format(path) for path in paths]
        for path, properties in zip(paths[1:], formats[1:], strict=True):
            _check_same_format(paths[0], formats[0], path, properties)
        duration = sum(_get_verified_duration(path) for path in track_progress(paths, "Checking the files", progress))
    except VideoError as error:
        raise InputError(f"The files cannot be joined: {error}") from error
    if duration > MAX_HOURS * 3600:
        raise InputError(f"The files cannot be joined: together they are longer than {MAX_HOURS} hours.")
    return VideoSource(paths)


def _get_format(path: Path) -> dict[str, str]:
    if path.is_dir():
        raise VideoError(f"{path.name} is a directory, and only video files can be joined.")
    (properties,) = run_in_worker(_read_format_in_worker, path)
    return properties


def _read_format_in_worker(path: Path) -> Iterator[dict[str, str]]:
    """Yield the properties that the concat demuxer takes from the first file and applies to all."""
    with open_pyav(path) as reader:
        reader.check_not_photo()
        first_frame, codec_name = reader.get_first_frame(), reader.codec.codec.canonical_name
        audio_tracks = [
            f"{stream.codec_context.name} at {stream.sample_rate} Hz with {stream.channels} channels"
            for stream in reader.container.streams.audio
            if stream.codec_context
        ]
        is_transposed = (orientation := Orientation.from_frame(first_frame)).transpose
        size = first_frame.width, first_frame.height
        yield {
            "frame size": "{} x {}".format(*(size[::-1] if is_transposed else size)),
            "orientation": f"{first_frame.rotation} degrees{', mirrored' if orientation.is_mirrored else ''}",
            "container": reader.container.format.long_name,
            "video codec": codec_name,
            "pixel format": first_frame.format.name,
            "audio": " and ".join(audio_tracks) or "none",
            "track order": ", ".join(f"{s.type} {s.index}" for s in (reader.stream, *reader.container.streams.audio)),
            "time base": f"{reader.stream.time_base} s",
            # The demuxer passes new parameter sets to the decoder only for H.264.
            "encoder settings": "" if codec_name == "h264" else f"{crc32(reader.codec.extradata or b''):08x}",
        }


def _check_same_format(first_path: Path, expected: dict[str, str], path: Path, actual: dict[str, str]) -> None:
    for name, value in actual.items():
        if value != expected[name]:
            raise VideoError(
                f"{first_path.name} and {path.name} differ in their {name} ({expected[name]} and {value}). "
                "Pass only the files of one recording, or convert them to one format first."
            )


def _get_verified_duration(path: Path) -> float:
    metadata = probe_video(path)
    if metadata.is_truncated:
        raise VideoError(f"{path.name} is incomplete. {metadata.warnings[0]} Copy it again.")
    (end_seconds,) = run_in_worker(_measure_duration_in_worker, path)
    if abs(end_seconds - metadata.duration) > MAX_DURATION_ERROR_SECONDS:
        raise VideoError(
            f"{path.name} has {metadata.duration:.1f} s of video, but its timestamps end at {end_seconds:.1f} s. "
            "Remux every file first: ffmpeg -i VIDEO -c copy remuxed.mp4"
        )
    return metadata.duration


def _measure_duration_in_worker(path: Path) -> Iterator[float]:
    yield read_concat_entry(path).duration


def find_chapter_groups(paths: Iterable[Path]) -> list[list[Path]]:
    """Return each group of `paths` whose names look like consecutive chapters of a recording, in recording order."""
    chapters: dict[tuple[object, ...], dict[int, Path]] = defaultdict(dict)
    for path in paths:
        for pattern in CHAPTER_PATTERNS:
            if match := pattern.fullmatch(path.stem):
                key = path.parent, pattern, match["recording"].casefold(), path.suffix.lower()
                chapters[key][int(match["chapter"] or 0)] = path
                break
    return [
        [path for _, path in sorted(group.items())]
        for group in chapters.values()
        if len(group) > 1 and all(after == before + 1 for before, after in pairwise(sorted(group)))
    ]


def describe_chapters(paths: Iterable[Path], advice: str = "pass them in this order with --join") -> str:
    """Return a note that ends in `advice` if some of `paths` look like the chapters of a recording, or else ""."""
    if not (groups := find_chapter_groups(paths)):
        return ""
    names = [path.name for path in groups[0]]
    listed_names = ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
    others = f" So do other groups of files ({len(groups) - 1:,})." if len(groups) > 1 else ""
    return (
        f"{listed_names} look like one recording in {len(names)} files.{others} To count an action that spans two "
        f"files once, {advice}."
    )
