"""Warnings about videos that a search cannot cover."""

from collections.abc import Sequence

from brdemo.gallery.storage.file_table import VideoFile

MAX_LISTED_NAMES = 3


def format_names(names: Sequence[str]) -> str:
    """Join the first `MAX_LISTED_NAMES` of `names`, and count the rest."""
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def get_deferred_warnings(files: Sequence[VideoFile]) -> list[str]:
    """Return a warning about `files`, which await encoding by a new backbone, or none if there are no files."""
    if not files:
        return []
    return [
        f"Not searchable yet: {format_names([file.display_name for file in files])}. They could not be read when the "
        "gallery changed its backbone. Connect their drive, then run `brdemo index` or index any folder."
    ]
