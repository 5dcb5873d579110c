"""Resolve the `within` argument of a search to gallery entries."""

import os
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from brdemo.errors import InputError
from brdemo.gallery.storage.file_table import VideoFile


def filter_files(files: Sequence[VideoFile], path_filter: str | Path) -> list[VideoFile]:
    """Return the entries that the strictest applicable interpretation of `path_filter` selects."""
    text, path = str(path_filter), Path(os.path.expanduser(path_filter))  # noqa: PTH111 (pathlib raises on "~take.mp4")
    # An entry keeps the path by which it was indexed, which may contain a symbolic link.
    absolute_paths = (path.resolve(), path.absolute())
    folded_filter = _fold_path(path.as_posix())

    def matches_loosely(file: VideoFile) -> bool:
        """Any run of whole path components, in any letter case, with or without the extension or the tag."""
        full_path = file.path if path.is_absolute() else _get_rooted_name(file)
        spellings = (full_path.as_posix(), full_path.with_suffix("").as_posix(), f"{full_path} #{file.name_suffix}")
        return any(folded_filter in _fold_path(spelling) for spelling in spellings)

    predicates: list[Callable[[VideoFile], bool]] = [
        lambda file: any(map(file.path.is_relative_to, absolute_paths)),
        lambda file: text in (file.name, file.display_name, file.id, file.content_hash),
        lambda file: Path(file.name).is_relative_to(path) or _get_rooted_name(file).is_relative_to(path.as_posix()),
        matches_loosely,
    ]
    for predicate in predicates:
        if selected_files := list(filter(predicate, files)):
            return selected_files
    raise InputError(f"The gallery holds no video in or named '{path_filter}'. Check the name, or index it first.")


def _get_rooted_name(file: VideoFile) -> PurePosixPath:
    """Return the entry's name, prefixed with the name of the directory that was indexed."""
    name = PurePosixPath(file.name)
    return PurePosixPath(*file.path.parts[-len(name.parts) - 1 : -len(name.parts)], name)


def _fold_path(path: str) -> str:
    """Normalise case, Unicode form and separators. The enclosing slashes make a substring a run of whole components."""
    return "/" + unicodedata.normalize("NFKC", path).casefold().replace("\\", "/").strip("/") + "/"
