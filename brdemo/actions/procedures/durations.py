"""Parse a duration such as "1 min 30 s", "0:20" or "half a minute"."""

import re

from timelength import English, FailureFlags, TimeLength

DECIMAL_COMMA_PATTERN = re.compile(r"(?<=\d),(?=\d{1,2}(?!\d))|(?<=\b0),(?=\d)")
TIMESTAMP_PATTERN = re.compile(r"\d+(?::[0-5]\d){1,2}(?:\.\d+)?")
UNIT_PATTERN = re.compile(r"(?<![a-z])(?:m?s|h|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?)\b")
# timelength returns a value for each of these, but it need not be the intended one.
AMBIGUOUS_PATTERN = re.compile(
    r"""
    [^\w\s.,/-] | (?<![a-z])-     # A sign, a range or an operator; a timestamp with a unit
    | \btimes\b                   # A repetition count
    | (?<![a-z])m\.?$             # Metres
    | \b[1-9]\d{0,2}\.\d{3}(?!\d) # A thousands separator in many locales
    | \d\s+\d+/ | \band\ a\b      # A mixed fraction
    """,
    re.VERBOSE,
)


def parse_duration(text: str) -> float | None:
    """Return seconds, or None unless the whole of `text` is one positive, unambiguous duration."""
    text = DECIMAL_COMMA_PATTERN.sub(".", text.strip().casefold())
    if not TIMESTAMP_PATTERN.fullmatch(text) and (not UNIT_PATTERN.search(text) or AMBIGUOUS_PATTERN.search(text)):
        return None
    try:
        result = TimeLength(text, English(flags=FailureFlags.ALL)).result
    except (ArithmeticError, ValueError):
        return None
    return result.seconds if result.success and result.seconds > 0 else None
