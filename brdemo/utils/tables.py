"""Reads and writes text lists and tables (CSV, TSV and Excel), and the times in their cells."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

from brdemo.errors import InputError
from brdemo.utils.workbooks import is_workbook, read_workbook

SEPARATORS = ",;\t|"
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
MAX_PREAMBLE_LINES = 50
MAX_TEXT_LENGTH = 1000
CLOCK_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d\d?)?)\s*(?:s|secs?|seconds?)?", re.IGNORECASE
)
# 1,250.5, 1.250,5, 1 250 and 1'250.5: the digits with their grouping separators, the separator, and the rest.
GROUPED_NUMBER = re.compile(r"([1-9]\d{0,2}([,. '\u2019])\d{3}(?:\2\d{3})*)(?!\2|\d)([^:]*)")
# 1,250 or 1.250: the comma or period can be a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?: ?(?:m?s|m?secs?|seconds?))?", re.IGNORECASE)
# Matches a case-folded header without its punctuation: start, starttime, endseconds, beginms, stopframe.
TIME_COLUMN = re.compile(
    r"(start|begin|end|stop)(?:time(?:stamp)?)?(?:in)?"
    r"(?:s|secs?|seconds?|(msecs?|ms|milliseconds?|minutes?|min|frames?).*)?"
)
TIME_ROLES = {"start": "start", "begin": "start", "end": "end", "stop": "end"}
OTHER_MARK = {".": ",", ",": "."}


def read_text(path: Path) -> str:
    """Return the content of a UTF-8 file without its byte-order mark, or raise InputError."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error


def normalize_text(text: str) -> str:
    """Apply Unicode NFC, remove NUL characters and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\0", "")).split())


def validate_text(text: str, field_name: str) -> str:
    """Return `text` normalised. Raise InputError, naming `field_name`, if it exceeds `MAX_TEXT_LENGTH`."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"The {field_name} '{text[:30]}...' is longer than {MAX_TEXT_LENGTH:,} characters.")
    return normalize_text(text)


def read_lines(path: Path) -> list[str]:
    """Return the normalised non-empty lines of a file. Raise InputError if there are none."""
    lines = [line for line in map(normalize_text, read_text(path).splitlines()) if line]
    if not lines:
        raise InputError(f"{path.name} is empty. Write one entry per line.")
    return lines


def dedupe_casefolded(texts: Iterable[str]) -> dict[str, str]:
    """Map each casefolded text to its first spelling in `texts`."""
    spellings: dict[str, str] = {}
    for text in texts:
        spellings.setdefault(text.casefold(), text)
    return spellings


def parse_seconds(text: str, decimal_mark: str | None = None) -> float | None:
    """Parse 83.5, 83,5, 83.5s, 1,250.5, 1:23.5 or 0:01:23.5. Return None if `text` is not a time.

    The mark in 1,250 or 1.250 is a decimal mark, unless `decimal_mark` is the other one.
    """
    if len(text) >= 40:
        return None
    text = unicodedata.normalize("NFKC", text).strip()
    grouped = GROUPED_NUMBER.fullmatch(text)
    if grouped and (not AMBIGUOUS_NUMBER.fullmatch(text) or decimal_mark == OTHER_MARK[grouped[2]]):
        text = grouped[1].replace(grouped[2], "") + grouped[3]
    if (match := CLOCK_TIME.fullmatch(text)) is None:
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def require_seconds(text: str, field_name: str, decimal_mark: str | None) -> float:
    """Like `parse_seconds`, but raise InputError for an invalid time, and for 1,250 if `decimal_mark` is None."""
    if (seconds := parse_seconds(text, decimal_mark)) is None:
        raise InputError(
            f"the {field_name} '{text}' is not a time such as 83.5 or 1:23.5." if text else f"no {field_name}."
        )
    if decimal_mark is None and (integer_value := parse_seconds(text, ".")) != seconds:
        raise InputError(f"the {field_name} '{text}' is ambiguous. Write either {seconds:g} or {integer_value:g}.")
    return seconds


def infer_decimal_mark(texts: Iterable[str], max_value: float = math.inf) -> str | None:
    """Return the decimal mark that the times in `texts` agree on, or None if they imply neither or both.

    1,250 implies a decimal comma only if 1250 exceeds `max_value`.
    """
    marks = set()
    for text in map(str.strip, texts):
        if ambiguous := AMBIGUOUS_NUMBER.fullmatch(text):
            if (parse_seconds(text, OTHER_MARK[ambiguous[1]]) or 0) > max_value:
                marks.add(ambiguous[1])
        elif (text_marks := re.findall("[.,]", text)) and parse_seconds(text) is not None:
            last_mark = text_marks[-1]
            marks.add(last_mark if text_marks.count(last_mark) == 1 else OTHER_MARK[last_mark])
    return marks.pop() if len(marks) == 1 else None


def format_seconds(seconds: float) -> str:
    """Format a time as M:SS.s or H:MM:SS.s."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return CSV text for a spreadsheet, with cells escaped against formula injection."""
    text = io.StringIO()
    cells = ([_escape_formula(cell) for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    # Without the byte-order mark, Excel decodes non-ASCII characters incorrectly.
    return "\ufeff" + text.getvalue()


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES):
        return f"'{cell}"
    return cell


@dataclass(frozen=True)
class Row:
    """A table row, with its cells by column name."""

    source_location: str
    """The file and line, for messages."""
    cells: dict[str, str]
    decimal_mark: str | None = None
    """The decimal mark of the table, or None if it cannot be inferred."""

    def make_error(self, message: str) -> InputError:
        """Return an InputError that prefixes `message` with the file and line."""
        return InputError(f"{self.source_location}: {message}")

    def _get_cell(self, column: str) -> str:
        # Undoes the apostrophe that exports put before text that looks like a formula.
        return re.sub(r"^'(?=[=+@-])", "", self.cells.get(column, ""))

    def get_optional(self, column: str) -> str:
        """Return the normalised cell, or an empty string if it is missing."""
        return normalize_text(self._get_cell(column))

    def get_text(self, column: str) -> str:
        """Return the normalised cell. Raise InputError if it is empty."""
        if not (text := self.get_optional(column)):
            raise self.make_error(f"the {column} is empty.")
        return text

    def get_seconds(self, column: str, max_seconds: float = math.inf) -> float:
        """Parse the cell as a time. `max_seconds` decides 1,250 if the table's decimal mark is unknown."""
        text = self.get_text(column)
        try:
            return require_seconds(text, column, self.decimal_mark or infer_decimal_mark([text], max_seconds))
        except InputError as error:
            raise self.make_error(str(error)) from error

    def get_video_name(self, column: str = "video") -> str:
        """Return the cell with forward slashes. It is not normalised: a file name may contain double spaces."""
        return self._get_cell(column).strip().replace("\\", "/")

    def get_video_path(self, directory: Path) -> Path:
        """Return the existing file below `directory` that the `video` cell names."""
        name = self.get_video_name()
        if not (directory / name).is_file():
            raise self.make_error(f"there is no video '{name}' in {directory.resolve().name}.")
        return directory / name


@dataclass(frozen=True)
class Line:
    """A line of a table, split into cells by position."""

    source_location: str
    cells: list[str]
    separator: str = "\t"

    @property
    def column_names(self) -> list[str]:
        """The cells as a header. In concatenated files, a later header still has a byte-order mark to strip."""
        return [normalize_text(cell.lstrip("\ufeff")).strip('"') for cell in self.cells]


@dataclass(frozen=True)
class Sheet:
    """The table of a text file or of one worksheet."""

    preamble: list[str]
    """The titles and comments above the table."""
    lines: list[Line]
    """The non-empty lines, from the header on."""

    def split_preamble(self) -> list[list[str]]:
        """Split each line of the preamble at the table's separator."""
        return [_split_line(line, self.lines[0].separator) for line in self.preamble]

    def parse_rows(
        self, is_header: Callable[[list[str]], bool], normalize_name: Callable[[str], str] = str
    ) -> list[Row]:
        """Key each line by the nearest header above it. If two columns have the same name, the first is used."""
        rows, names = [], self.lines[0].column_names
        for line in self.lines[1:]:
            if not any(parse_seconds(cell) is not None for cell in line.cells) and is_header(line.column_names):
                names = line.column_names
                continue
            row = Row(line.source_location, {})
            if any(map(str.strip, line.cells[len(names) :])):
                raise row.make_error(
                    f"there are more cells than columns. Put text that contains '{line.separator}' in quotes."
                )
            for name, cell in zip(names, chain(line.cells, repeat("")), strict=False):
                row.cells.setdefault(normalize_name(name), cell)
            rows.append(row)
        return rows


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """Return the rows below the first line that names all of `columns`, in any order, case or separator."""

    def is_header(names: list[str]) -> bool:
        return set(columns) <= set(map(_normalize_column_name, names))

    if not (sheets := find_sheets(path, lambda line: is_header(line.column_names))):
        raise InputError(f"{path.name} needs a header line with the columns {', '.join(columns)}.")
    if not (rows := [row for sheet in sheets for row in sheet.parse_rows(is_header, _normalize_column_name)]):
        raise InputError(f"{path.name} has no rows below its header.")
    decimal_mark = infer_decimal_mark(cell for row in rows for cell in row.cells.values())
    return [Row(row.source_location, _fill_time_cells(row.cells), decimal_mark) for row in rows]


def _normalize_column_name(name: str) -> str:
    """Time columns become 'start' and 'end', or 'start:ms' and the like if their unit is not seconds."""
    if match := TIME_COLUMN.fullmatch(re.sub(r"[\W_]", "", name.casefold())):
        return TIME_ROLES[match[1]] + (f":{match[2]}" if match[2] else "")
    return name.partition("(")[0].strip().casefold()


def _fill_time_cells(cells: dict[str, str]) -> dict[str, str]:
    """Append the unit to a time that has no column in seconds, so that `Row.get_seconds` rejects it."""
    filled = dict(cells)
    for name, cell in cells.items():
        role, _, unit = name.partition(":")
        if role in TIME_ROLES and unit and cell.strip():
            filled.setdefault(role, cell if ":" in cell else f"{cell} {unit}")
    return filled


def find_sheets(path: Path, is_first_line: Callable[[Line], bool]) -> list[Sheet]:
    """Return the table of a text file or of each worksheet, from the first line that `is_first_line` accepts."""
    if not is_workbook(path):
        return _find_text_sheets(path, is_first_line)
    sheets = []
    for title, rows in read_workbook(path).items():
        lines = [Line(f"{path.name}, sheet '{title}', row {number}", cells) for number, cells in rows.items()]
        first_index = next(
            (index for index, line in enumerate(lines[:MAX_PREAMBLE_LINES]) if is_first_line(line)), None
        )
        if first_index is not None:
            sheets.append(
                Sheet(["\t".join(line.cells).rstrip("\t") for line in lines[:first_index]], lines[first_index:])
            )
    return sheets


def _find_text_sheets(path: Path, is_first_line: Callable[[Line], bool]) -> list[Sheet]:
    lines = io.StringIO(read_text(path)).readlines()
    for first_index, line in enumerate(lines[:MAX_PREAMBLE_LINES]):
        for separator in SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if is_first_line(Line(path.name, cells, separator)):
                    return [Sheet(lines[:first_index], _split_lines(path.name, lines, first_index, separator))]
    return []


def _split_lines(file_name: str, lines: list[str], first_index: int, separator: str) -> list[Line]:
    reader = csv.reader(lines[first_index:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        records = [(first_index + reader.line_num, cells) for cells in reader]
        has_merged_rows = any("\n" in cell and separator in cell for _, cells in records for cell in cells)
    except csv.Error as error:
        if separator != "\t":
            raise InputError(f"{file_name}, line {first_index + reader.line_num}: {error}.") from error
        has_merged_rows = True
    if has_merged_rows and separator == "\t":
        # ELAN and Audacity never quote a field, so a quotation mark there is part of the text.
        records = list(enumerate((_split_line(line, separator) for line in lines[first_index:]), first_index + 1))
    return [
        Line(f"{file_name}, line {line_number}", cells, separator)
        for line_number, cells in records
        if any(map(str.strip, cells))
    ]


def _split_line(line: str, separator: str) -> list[str]:
    """Split one line as CSV, or at every separator if its quotation marks are not CSV quoting."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return line.rstrip("\n").split(separator)
