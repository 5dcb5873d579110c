"""Finds the videos in a directory tree, and records what was skipped and why."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av

from brdemo.errors import InputError, VideoError
from brdemo.sources import VideoSource
from brdemo.video.image_sequences import ImageSequence, describe_image_sequences, find_image_sequence
from brdemo.video.workers import run_in_worker

VIDEO_SUFFIXES = frozenset(
    """.264 .265 .360 .3g2 .3gp .3gpp .amv .apng .asf .av1 .avc .avi .dav .dif .divx .dv .dvr-ms .f4v .flv .gif .h264
    .h265 .hevc .insv .ivf .m1v .m2p .m2t .m2ts .m2v .m4v .mjpeg .mjpg .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mpv .mqv
    .mts .mxf .nut .ogm .ogv .qt .rm .rmvb .tod .tp .trp .ts .vob .vro .webm .wmv .wtv .xvid .y4m""".split()
)
# These extensions are also used by TypeScript, Go modules and others, so the content decides.
AMBIGUOUS_SUFFIXES = frozenset({".ts", ".mts", ".mod", ".tp", ".dif"})
# Photo and audio formats, some of which use a video container. They are never opened.
OTHER_SUFFIXES = frozenset(
    ".aax .arw .avif .cr2 .cr3 .dng .heic .heif .hif .jpeg .jpg .m4a .m4b .m4p .m4r .mka .mp3 .nef .png .wma".split()
)
# FFmpeg also opens text, images and audio, so only these demuxers identify a video.
VIDEO_DEMUXERS = frozenset("asf avi dv flv h264 hevc matroska mov mpeg mpegts mxf r3d".split())
# Identifying the format needs only the start of a file. No protocol is allowed, so a playlist opens no other file.
FORMAT_PROBE_OPTIONS = {"formatprobesize": "8192", "probesize": "8192", "protocol_whitelist": "none"}

# The recycle bins and previews of Windows, macOS, Synology, QNAP and video editors, in lower case.
SYSTEM_DIRECTORIES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "__macosx", "network trash folder", "lost+found"}
    | {"#recycle", "@eadir", "@recycle", "@__thumb", "@transcode", "adobe premiere pro video previews"}
)
# These hold many copies of the whole volume, so they are not traversed even to count their videos.
SNAPSHOT_DIRECTORIES = frozenset({"#snapshot", "@recently-snapshot", ".snapshot", ".snapshots", ".zfs"})

SKIP_HIDDEN = "hidden, in a recycle bin or among previews"
SKIP_SNAPSHOTS = "containing snapshots"
SKIP_NOT_A_VIDEO = "named like a video but with other content"
SKIP_UNUSUAL_SUFFIX = "with an unusual extension (pass such a file by name to read it)"


@dataclass
class DirectoryListing:
    """The result of traversing a directory tree."""

    videos: list[Path] = field(default_factory=list)
    """Sorted paths below the root directory. Symbolic links are not resolved."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    """The cause for each unreadable path or broken link. These may contain videos."""
    skipped: dict[Path, str] = field(default_factory=dict)
    """The reason for each skipped path that might be a video."""
    image_sequences: list[ImageSequence] = field(default_factory=list)
    """Image sequences in directories that contain no video."""

    def get_warnings(self) -> list[str]:
        """Return messages about the unreadable paths and the image sequences."""
        warnings = [f"{path} could not be read: {cause}." for path, cause in self.unreadable.items()]
        return [*warnings, describe_image_sequences(self.image_sequences)] if self.image_sequences else warnings


def describe_skipped(skipped: dict[Path, str]) -> str:
    """Return one sentence that counts the `skipped` paths by reason, or "" if there are none."""
    return describe_skip_reasons(list(skipped.values()))


def describe_skip_reasons(reasons: list[str]) -> str:
    """Return one sentence that counts each of `reasons`, or "" if there are none."""
    counts = [f"{count:,} {reason}" for reason, count in Counter(reasons).most_common()]
    return f"{len(reasons):,} skipped: {'; '.join(counts)}." if counts else ""


@dataclass
class CollectedVideos:
    """The videos of several input paths, with notes for the user on what was skipped."""

    named_paths: list[tuple[str, Path]] = field(default_factory=list)
    """`(display name, path)` in input order. Different files have different names."""
    from_directories: set[Path] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def collect_videos(input_paths: Iterable[str | Path]) -> CollectedVideos:
    """Expand directories among `input_paths` to their videos, which are named by their relative paths.

    A directory of numbered images is one video. Any other path is assumed to be a video, and fails later if it is not.
    """
    collected = CollectedVideos()
    skipped: dict[Path, str] = {}
    for entry in input_paths:
        # Not resolved, so a link keeps its name.
        input_path = entry if isinstance(entry, VideoSource) else Path(os.path.abspath(entry))  # noqa: PTH100
        if isinstance(entry, VideoSource) or not os.path.isdir(input_path):  # noqa: PTH112 (is_dir raises on a long name)
            collected.named_paths.append((input_path.name, input_path))
            continue
        listing = DirectoryListing()
        _walk_tree(input_path, listing)
        listing.videos = sorted([*listing.videos, *(sequence.directory for sequence in listing.image_sequences)])
        listing.image_sequences = []
        collected.named_paths += [
            (path.name if path == input_path else path.relative_to(input_path).as_posix(), path)
            for path in listing.videos
        ]
        collected.from_directories.update(listing.videos)
        collected.notes += listing.get_warnings()
        if not listing.videos and not listing.get_warnings():
            collected.notes.append(f"There are no videos in {input_path}.")
        skipped |= listing.skipped
    if skipped:
        collected.notes.append(describe_skipped(skipped))
    if collected.notes and not collected.named_paths:
        raise InputError(" ".join(collected.notes))
    collected.named_paths = _disambiguate_names(collected.named_paths)
    return collected


def _disambiguate_names(named_paths: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """Prefix equal names with parent directories until they differ. A file that is listed twice gets one name."""
    depths = {Path(path): name.count("/") + 1 for name, path in reversed(named_paths)}
    while True:
        names = {path: "/".join(path.parts[-depth:]) for path, depth in depths.items()}
        counts = Counter(names.values())
        if len(counts) == len(names):
            # Bytes that are not UTF-8 could not be written to a table.
            return [(names[Path(path)].encode(errors="backslashreplace").decode(), path) for _, path in named_paths]
        depths = {path: depth + (counts[names[path]] > 1) for path, depth in depths.items()}


def find_videos(root: Path) -> list[Path]:
    """Return the sorted video paths of `list_videos(root)`."""
    return list_videos(root).videos


def list_videos(root: Path) -> DirectoryListing:
    """List the videos below `root`, following links to directories. If `root` is a file, list only that file."""
    if root.is_file():
        return DirectoryListing([root])
    if not root.is_dir():
        raise InputError(f"There is no folder or file at {root}.")
    listing = DirectoryListing()
    _walk_tree(root, listing)
    if root in listing.unreadable:
        raise InputError(listing.get_warnings()[0])
    return listing


def _walk_tree(root: Path, listing: DirectoryListing) -> None:
    pending = deque([root])
    # A link to an ancestor of `root` is a cycle too.
    visited = set(root.resolve().parents)
    while pending:
        directory = pending.popleft()
        if (resolved := directory.resolve()) in visited:
            continue
        visited.add(resolved)
        for subdirectory in _list_directory(directory, listing):
            # Links are visited last, so that a directory that is also reachable directly keeps its real name.
            if subdirectory.is_symlink():
                pending.append(subdirectory)
            else:
                pending.appendleft(subdirectory)
    listing.videos.sort()
    converted = {path.with_suffix("") for path in listing.videos}
    unconverted = (sequence for sequence in listing.image_sequences if sequence.directory not in converted)
    listing.image_sequences = sorted(unconverted, key=lambda sequence: sequence.directory)


def _list_directory(directory: Path, listing: DirectoryListing) -> list[Path]:
    """Add the files of `directory` to `listing`, and return the subdirectories to visit."""
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        listing.unreadable[directory] = str(error.strerror)
        return []
    subdirectories, video_count = [], len(listing.videos)
    for path in paths:
        try:
            if path.name.casefold() in SNAPSHOT_DIRECTORIES:
                listing.skipped[path] = SKIP_SNAPSHOTS
            elif path.name.startswith(".") or path.name.casefold() in SYSTEM_DIRECTORIES:
                listing.skipped |= dict.fromkeys(_find_hidden_videos(path), SKIP_HIDDEN)
            elif path.is_dir():
                subdirectories.append(path)
            elif path.is_file():
                _classify_file(path, listing)
            elif path.is_symlink() and not path.exists():
                listing.unreadable[path] = f"it links to {path.readlink()}, which does not exist"
        except OSError as error:
            listing.unreadable[path] = str(error.strerror)
    names = (path.name for path in paths)
    if len(listing.videos) == video_count and (sequence := find_image_sequence(directory, names)):
        listing.image_sequences.append(sequence)
    return subdirectories


def _classify_file(path: Path, listing: DirectoryListing) -> None:
    suffix = path.suffix.lower()
    if suffix in AMBIGUOUS_SUFFIXES and not _has_video_format(path):
        listing.skipped[path] = SKIP_NOT_A_VIDEO
    elif suffix in VIDEO_SUFFIXES:
        listing.videos.append(path)
    elif suffix not in OTHER_SUFFIXES and os.access(path, os.R_OK) and _has_video_format(path):
        listing.skipped[path] = SKIP_UNUSUAL_SUFFIX


def _has_video_format(path: Path) -> bool:
    """Return whether FFmpeg identifies a video container. Raise `OSError` if `path` cannot be read."""
    with path.open("rb") as file:
        if not file.read(1):
            return False
    try:
        return any(list(run_in_worker(_detect_format_in_worker, path)))
    except VideoError:  # The demuxer crashed or hung. Treating the file as a video reports that under its name.
        return True


def _detect_format_in_worker(path: Path) -> Iterator[bool]:
    with (
        suppress(av.FFmpegError),
        path.open("rb") as file,
        av.open(file, "r", container_options=FORMAT_PROBE_OPTIONS) as container,
    ):
        yield not VIDEO_DEMUXERS.isdisjoint(container.format.name.split(","))


def _find_hidden_videos(root: Path) -> list[Path]:
    descendants = [Path(directory, name) for directory, _, names in os.walk(root) for name in names]
    suffixes = VIDEO_SUFFIXES - AMBIGUOUS_SUFFIXES
    return [path for path in descendants or [root] if path.suffix.lower() in suffixes or _is_ambiguous_video(path)]


def _is_ambiguous_video(path: Path) -> bool:
    is_readable = path.suffix.lower() in AMBIGUOUS_SUFFIXES and os.access(path, os.R_OK) and path.is_file()
    return is_readable and _has_video_format(path)
