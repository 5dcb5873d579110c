"""The colours of labels, shared by the plots and the annotated video."""

from collections.abc import Mapping, Sequence

from brdemo.study.statistics import LabelStatistics

# The first seven are Okabe and Ito's, which readers with a colour vision deficiency can tell apart. The page's
# palette is darker, because it carries white text.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#5d3a9b", "#8c510a", "#a6d854", "#882255", "#7fe0d0", "#1b2a6b", "#ffb3a7", "#117733", "#c5b0f0"),
)
OTHER_COLOR = "#8a8a8a"


def assign_colors(labels: Sequence[str], budget: Mapping[str, LabelStatistics]) -> dict[str, str]:
    """Return colours in the order of `labels`. With too many labels, only those with the most time get one."""
    if len(labels) > len(PALETTE):
        longest_labels = set(sorted(budget, key=lambda label: -budget[label].seconds)[: len(PALETTE)])
        labels = [label for label in labels if label in longest_labels]
    return dict(zip(labels, PALETTE, strict=False))
