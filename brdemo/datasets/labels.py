"""Label lists: parsing user input, and the presets of the built-in vocabulary."""

import re
from collections.abc import Iterable, Sequence
from importlib.resources import files

from brdemo.errors import InputError
from brdemo.utils.tables import dedupe_casefolded, validate_text

PRESETS = ("everyday", "kitchen", "sport", "workshop")
MAX_LABELS = 2000
# A comma or semicolon that is not inside brackets and is not a decimal comma.
LIST_SEPARATOR = re.compile(r"(?:[;，、]|,(?!\d))(?![^(\[]*[)\]])")  # noqa: RUF001


def load_preset(name: str) -> list[str]:
    """Return the labels of the preset `name`, one of `PRESETS`."""
    if name not in PRESETS:
        raise InputError(f"There is no preset '{name}'. Choose from: {', '.join(PRESETS)}.")
    return (files("brdemo.datasets") / "vocabulary" / f"{name}.txt").read_text(encoding="utf-8").splitlines()


def load_vocabulary() -> list[str]:
    """Return the built-in vocabulary: the labels of all presets."""
    return [label for name in PRESETS for label in load_preset(name)]


def parse_labels(labels: str | Iterable[str] | None) -> list[str]:
    """Normalise a list, or text with one label per line. Blank labels are dropped; order and duplicates are kept."""
    lines = labels.lstrip("\ufeff").splitlines() if isinstance(labels, str) else list(labels or ())
    lines = [line for line in lines if line.strip()]
    if len(lines) > MAX_LABELS:
        raise InputError(f"There are {len(lines):,} labels; the limit is {MAX_LABELS:,}.")
    return [validate_text(line, "label") for line in lines]


def split_single_line(lines: Sequence[str], known_labels: Iterable[str] = ()) -> list[str]:
    """Split `lines` at commas and semicolons if it is a single line that is not in `known_labels`."""
    if len(lines) != 1 or lines[0].casefold() in {label.casefold() for label in known_labels}:
        return list(lines)
    return parse_labels(LIST_SEPARATOR.split(lines[0])) or list(lines)


def dedupe_labels(labels: str | Iterable[str] | None) -> list[str]:
    """Parse `labels`, and keep the first spelling of those that differ only in case."""
    return list(dedupe_casefolded(parse_labels(labels)).values())
