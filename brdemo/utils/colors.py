"""The colours of labels. White text is legible on each."""

from collections.abc import Iterable

LABEL_COLORS = "#2563eb #c2410c #15803d #9333ea #be123c #0e7490 #a16207 #4b5563 #c026d3 #4d7c0f".split()


def get_label_color(index: int) -> str:
    """Return the CSS colour of the label at `index`. The palette repeats."""
    return LABEL_COLORS[index % len(LABEL_COLORS)]


def assign_label_colors(labels: Iterable[str]) -> dict[str, str]:
    """Assign a CSS colour to each distinct label, in order of first occurrence."""
    return {label: get_label_color(index) for index, label in enumerate(dict.fromkeys(labels))}
