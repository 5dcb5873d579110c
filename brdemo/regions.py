"""Named rectangles of a video's frame, and their `NAME=X,Y,WIDTH,HEIGHT` notation."""

from collections.abc import Iterable
from dataclasses import dataclass

from brdemo.errors import InputError

# The images of all regions of a chunk are in memory together.
MAX_REGIONS = 32
MAX_NAME_LENGTH = 100
# As fractions of the frame. The tolerance admits rounded values, such as x=0.667 with width=0.334.
MIN_SIDE, EDGE_TOLERANCE = 0.01, 0.0011
NOTATION_HINT = "Write NAME=X,Y,WIDTH,HEIGHT in fractions of the frame from its top left, such as left=0,0,0.5,1."


@dataclass(frozen=True)
class Region:
    """A named rectangle, in fractions of the displayed, upright frame from its top left corner.

    Raise `InputError` if it has no valid name, is too small or extends outside the frame.
    """

    name: str
    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        if not self.name.strip() or len(self.name) > MAX_NAME_LENGTH or len(self.name.splitlines()) > 1:
            raise InputError(f"A region needs a name of 1 to {MAX_NAME_LENGTH} characters on one line.")
        for start, size in ((self.x, self.width), (self.y, self.height)):
            if not (start >= 0 and start + size <= 1 + EDGE_TOLERANCE):
                raise InputError(
                    f"The region {self} extends outside the frame. Its numbers are fractions, not pixels: X and Y "
                    "must be at least 0, and X + WIDTH and Y + HEIGHT at most 1."
                )
            if size < MIN_SIDE:
                raise InputError(f"The region {self} is too small: WIDTH and HEIGHT must be at least {MIN_SIDE}.")

    def __str__(self) -> str:
        return f"{self.name}={self.format_rectangle()}"

    def format_rectangle(self) -> str:
        """Return `X,Y,WIDTH,HEIGHT`."""
        return ",".join(f"{value:g}" for value in (self.x, self.y, self.width, self.height))


def parse_region(text: str) -> Region:
    """Parse `NAME=X,Y,WIDTH,HEIGHT`, or raise `InputError`. The name may contain `=`."""
    name, _, rectangle = text.rpartition("=")
    try:
        x, y, width, height = map(float, rectangle.split(","))
    except ValueError:
        raise InputError(f"The region '{text}' does not have four numbers. {NOTATION_HINT}") from None
    if not name.strip():
        raise InputError(f"The region '{text}' has no name. {NOTATION_HINT}")
    return Region(name.strip(), x, y, width, height)


def parse_regions(regions: str | Iterable[str | Region] | None) -> list[Region]:
    """Parse a list of regions, or text with one per line. Raise `InputError` if one is invalid or a name repeats."""
    entries = regions.splitlines() if isinstance(regions, str) else regions or ()
    parsed = [entry if isinstance(entry, Region) else parse_region(entry) for entry in entries if str(entry).strip()]
    if len(parsed) > MAX_REGIONS:
        raise InputError(f"There are {len(parsed)} regions, and the limit is {MAX_REGIONS}.")
    names = [region.name.casefold() for region in parsed]
    if duplicates := [region.name for region in parsed if names.count(region.name.casefold()) > 1]:
        raise InputError(f"Several regions are named '{duplicates[0]}'. Give each region its own name.")
    return parsed
