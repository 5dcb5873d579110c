"""The style, layout helpers and SVG export that the report's figures share."""

import io
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from brdemo.study.fonts import shorten_text, use_fonts
from brdemo.study.palette import OTHER_COLOR

# The text width of a two-column journal page.
WIDTH_INCHES = 7.2
RASTER_DPI = 250
STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "#e2e2e2",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.7,
    # Unhinted text is faster to measure, and has the width of the paths that are drawn.
    "text.hinting": "no_hinting",
    "legend.frameon": False,
    # A dollar sign in a label is text.
    "text.parse_math": False,
    # Makes the SVG's ids, and so the report, reproducible.
    "svg.hashsalt": "brdemo",
}
DOUBTFUL_HATCH, NO_ACTION_COLOR = "/////", "#ececec"
LABEL_LINE_WIDTH, MAX_LEGEND_LENGTH = 32, 90
# The number of characters across a figure, the characters that a legend's swatch takes, and the height of its row.
LEGEND_WIDTH, LEGEND_SWATCH_WIDTH, LEGEND_ROW_INCHES = 118, 8, 0.18


@contextmanager
def use_figure_style(texts: Iterable[str]) -> Iterator[None]:
    """Apply `STYLE`, with fonts that cover `texts`, in place of the user's Matplotlib settings."""
    with use_fonts(texts) as families, matplotlib.style.context(["default", STYLE | {"font.family": families}]):
        yield


def create_figure(height_inches: float, legend: Sequence[Patch] = ()) -> Figure:
    """Return a figure with `height_inches` for its axes, and the labelled patches `legend` below them."""
    labels = [shorten_text(str(patch.get_label()), MAX_LEGEND_LENGTH) for patch in legend]
    entry_width = max(map(get_text_width, labels), default=0) + LEGEND_SWATCH_WIDTH
    column_count = max(LEGEND_WIDTH // entry_width, 1)
    row_count = -(-len(labels) // column_count)
    figure = Figure((WIDTH_INCHES, height_inches + row_count * LEGEND_ROW_INCHES))
    if legend:
        column_count = -(-len(labels) // row_count)
        figure.legend(legend, labels, loc="outside lower center", ncols=column_count, handlelength=1.4)
    return figure


def create_label_patches(colors: Mapping[str, str], has_other_labels: bool) -> list[Patch]:
    """Return a legend entry for each label of `colors`, and one for the labels without a colour if there are any."""
    patches = [Patch(facecolor=color, label=label) for label, color in colors.items()]
    return [*patches, Patch(facecolor=OTHER_COLOR, label="Other labels")] if has_other_labels else patches


def create_doubtful_patch() -> Patch:
    """Return the legend entry for hatched bars."""
    return Patch(facecolor="#666666", hatchcolor="white", hatch=DOUBTFUL_HATCH, linewidth=0, label="Doubtful")


def get_text_width(text: str) -> int:
    """Return the approximate width of `text` in Latin characters. An East Asian character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def wrap_label(label: str) -> str:
    """Return `label` for an axis, on at most two lines."""
    line_length = LABEL_LINE_WIDTH * len(label) // max(get_text_width(label), 1) or 1
    first_line, *other_lines = textwrap.wrap(shorten_text(label, 2 * line_length), line_length) or [""]
    return f"{first_line}\n{' '.join(other_lines)}".rstrip()


def get_row_inches(tick_labels: Iterable[str]) -> float:
    """Return the height of a row that fits the tallest of `tick_labels`."""
    return 0.34 if any("\n" in label for label in tick_labels) else 0.25


def select_time_unit(max_seconds: float) -> tuple[str, int]:
    """Return the symbol and the seconds of the unit for a time axis up to `max_seconds`."""
    return ("s", 1) if max_seconds <= 300 else ("min", 60) if max_seconds <= 3 * 3600 else ("h", 3600)


def format_svg(figure: Figure) -> bytes:
    """Lay out `figure` and return it as SVG. Its text is drawn as paths, so that it needs no font."""
    # A figure that owns its layout engine is drawn twice when it is saved.
    ConstrainedLayoutEngine().execute(figure)
    output = io.BytesIO()
    figure.savefig(output, format="svg", dpi=RASTER_DPI, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return output.getvalue()
