"""Text transformations for error messages that visitors see."""

import os
import re
from html.parser import HTMLParser

_PATH_ROOT = re.compile(r"""(?<![^\s'"(\[=“])(?:[A-Za-z]:[\\/]|/)""")
_DIRECTORY_NAME = re.compile(r"([^/\\\n]+)[/\\]+")


def remove_directories(message: str) -> str:
    """Reduce each absolute path in `message` to its last component. Other text with slashes is unchanged."""
    parts, position = [], 0
    while root := _PATH_ROOT.search(message, position):
        end = _find_directory_end(message, root)
        parts.append(message[position : root.start() if end else root.end()])
        position = end or root.end()
    return "".join(parts) + message[position:]


def _find_directory_end(message: str, root: re.Match[str]) -> int | None:
    """Return the index after the last directory of the path that starts at `root`, or None if it is no path."""
    start, end = root.start(), None
    quote = message[start - 1] if start and message[start - 1] in "'\"" else None
    while name := _DIRECTORY_NAME.match(message, end or root.end()):
        # A POSIX path starts in an existing top-level directory. A name with whitespace may be prose instead.
        is_top_level = end is None and root[0] == "/"
        is_ambiguous = quote in name[1] if quote else bool(re.search(r"\s", name[1]))
        # Before Python 3.14, Path.is_dir raises for a name that is too long.
        if (is_top_level or is_ambiguous) and not os.path.isdir(message[start : name.end()]):  # noqa: PTH112
            break
        end = name.end()
    return end


def convert_html_to_text(markup: str) -> str:
    """Drop the tags of `markup`, and write each link as "text (url)"."""
    parser = _TextExtractor()
    parser.feed(markup)
    parser.close()
    return " ".join("".join(parser.parts).split())


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._url: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self._url = dict(attrs).get("href")
        elif tag in ("br", "p", "div"):
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == "a" and self._url:
            self.parts.append(f" ({self._url})")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)
