"""Finds the subtitle files that belong to a video, by their names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from brdemo.video.discovery import VIDEO_SUFFIXES

SUBTITLE_SUFFIXES = frozenset(".ass .dfxp .sami .sbv .smi .srt .ssa .sub .ttml .vtt".split())
SUBTITLE_DIRECTORIES = ("captions", "sub", "subs", "subtitles")
LANGUAGES = (
    "ar cs da de el en es fi fr he hi hu it ja ko nl pl pt ro ru sv th tr uk vi zh chi deu eng fra fre ger ita jpn kor "
    "por rus spa arabic chinese dutch english french german italian japanese korean portuguese russian spanish"
)
# The last tag of talk.en-US.forced, talk_eng, talk - subtitles or talk [English]. The 2 of talk.2 is not a tag.
TRAILING_TAG = re.compile(
    r"(?:\.[^\W\d_]+(?:[-_ ][^\W_]+)*"
    rf"|[-_ ]+[(\[]?(?:{'|'.join(LANGUAGES.split())}|captions|cc|sdh|subs|subtitles)(?:[-_][a-z]{{2}})?[)\]]?)$"
)


def is_subtitle_file(path: Path) -> bool:
    """Return whether `path` has the extension of a subtitle file."""
    return path.suffix.lower() in SUBTITLE_SUFFIXES


def is_forced(sidecar: Path) -> bool:
    """Return whether the name of `sidecar` marks it as covering only the lines in a foreign language."""
    return ".forced." in sidecar.name.lower()


def match_sidecars(videos: Iterable[Path], sidecars: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the `sidecars` of each of `videos` that has any. One belongs to the longest name that it starts with."""
    videos_by_name, matches = defaultdict(list), defaultdict(list)
    for video in videos:
        for name in {_fold_name(video.name), _fold_name(video.stem)}:
            videos_by_name[name].append(video)
    for sidecar in sorted(sidecars):
        name = _fold_name(sidecar.stem)
        while name not in videos_by_name and (tag := TRAILING_TAG.search(name)):
            name = name[: tag.start()]
        if name not in videos_by_name and sidecar.parent.parent.name.lower() in SUBTITLE_DIRECTORIES:
            name = _fold_name(sidecar.parent.name)  # Subs/talk/2_English.srt
        for video in videos_by_name.get(name, ()):
            matches[video].append(sidecar)
    return dict(matches)


def find_sidecars(videos: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the subtitle files of each of `videos` that has any: beside it, or in a subdirectory such as Subs."""
    videos_by_directory = defaultdict(set)
    matches: dict[Path, list[Path]] = {}
    for video in videos:
        videos_by_directory[video.parent].add(video)
    for directory, requested in videos_by_directory.items():
        paths = [*directory.glob("[!.]*")]
        for subdirectory in [path for path in paths if path.name.lower() in SUBTITLE_DIRECTORIES]:
            paths += [*subdirectory.glob("[!.]*"), *subdirectory.glob("*/[!.]*")]
        neighbours = {path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES}
        sidecars = [path for path in paths if is_subtitle_file(path) and path.is_file()]
        matched = match_sidecars(requested | neighbours, sidecars)
        matches |= {video: matched[video] for video in requested & matched.keys()}
    return matches


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
