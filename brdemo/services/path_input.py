"""Parsing of the paths that users enter in text boxes."""

from collections.abc import Iterable
from pathlib import Path

from brdemo.errors import InputError
from brdemo.services.users import User


def parse_directory(text: str) -> str:
    """Return the directory path in `text`, or raise InputError if it is empty."""
    if not (path := _strip_quotes(text)):
        raise InputError("Type the path of a folder, such as ~/Videos.")
    return path


def parse_path_filters(user: User, texts: Iterable[str]) -> list[str]:
    """Return the directories or videos to which a search is restricted. An empty list is no restriction.

    Visitors may give only relative names, because other paths would let them probe the server's file system.
    """
    path_filters = list(filter(None, map(_strip_quotes, texts)))
    if any(Path(path).anchor or path.startswith("~") or ".." in Path(path).parts for path in path_filters):
        user.require_owner("name a path of the server")
    return path_filters


def _strip_quotes(text: str) -> str:
    """File managers may put quotes around a copied path."""
    return text.strip().strip("\"'")
