"""Matches the video names in an annotation file, which may have another directory, case or extension, to videos."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import PurePosixPath

from brdemo.video.discovery import VIDEO_SUFFIXES

# Starts with a letter, so that the '.1' of 'trial.1' is not an extension.
EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}")


class VideoNameIndex:
    """Looks up video names by their normalised stem."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_sanitized_stem: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_stem[_normalize_path(name).stem].append(name)
            self._by_sanitized_stem[_sanitize_stem(_normalize_path(name).stem)].append(name)

    def find_matches(self, annotated_name: str) -> list[str]:
        """Return the names that match `annotated_name` best. More than one means that it is ambiguous."""
        target = _normalize_path(annotated_name)
        has_extension = target.suffix in VIDEO_SUFFIXES or EXTENSION.fullmatch(target.suffix)
        stems = [target.name, target.stem] if has_extension else [target.name]
        if target.suffix in VIDEO_SUFFIXES:
            stems.reverse()
        candidate_lists = [self._by_stem.get(stem) for stem in stems] + [
            self._by_sanitized_stem.get(_sanitize_stem(stem)) for stem in stems
        ]
        names = next(filter(None, candidate_lists), [])
        if annotated_name in names:
            return [annotated_name]
        preferences: list[Callable[[str], int]] = [
            lambda name: count_common_parents(name, annotated_name),
            lambda name: _normalize_path(name).suffix == target.suffix,
            lambda name: _normalize_path(name).with_suffix("") == target,
            lambda name: PurePosixPath(name).name == PurePosixPath(annotated_name).name,
        ]
        for preference in preferences:
            best_score = max(map(preference, names), default=0)
            names = [name for name in names if preference(name) == best_score]
        return names


def count_common_parents(name: str, other_name: str) -> int:
    """Count the parent directories of two paths that have equal names, from the innermost outwards."""
    pairs = zip(
        reversed(_normalize_path(name).parent.parts), reversed(_normalize_path(other_name).parent.parts), strict=False
    )
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _normalize_path(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name.replace("\\", "/").casefold()))


def _sanitize_stem(stem: str) -> str:
    """Remove the characters that web apps remove from the name of an upload."""
    return re.sub(r"[^\w.-]", "", stem.replace(" ", "_")) or stem
