"""Rendering of the model list and of model cards."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from brdemo.checkpoints.model_card import DATASET_DESCRIPTIONS, LABELS_HEADING, group_scores, render_labels_section
from brdemo.checkpoints.registry import ModelEntry
from brdemo.errors import ModelError
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.ui.markup import escape_text, render_hint

# The display name and description of each metric of a model card.
METRICS = {
    "edit": ("Right order", "how closely the list of actions matches the true one (edit score)"),
    "f1@50": ("Right segments", "actions with the right label that overlap the true one by half or more (F1@50)"),
    "frame_accuracy": ("Right frames", "the fraction of the time that has the right label (frame accuracy)"),
    "r@1": ("Found first", "how often the right video is the first result (R@1)"),
    "r@10": ("Among ten", "how often it is among the first ten (R@10)"),
    "f1": ("Right moments", "moments that overlap a true one by 30% or more, less misses and false ones (F1)"),
}
SOURCE_DESCRIPTIONS = {"shipped": "pretrained, zero-shot", "taught": "made here", "downloaded": "from the Hub"}
SCORES_HINT = (
    "Scores are out of 100, and comparable only on the same videos. Zero-shot means without training on your labels. "
    "Where that scores low, train a model on the Teach tab."
)


def render_model_table(entries: Sequence[ModelEntry], active_entry: ModelEntry) -> str:
    """Return HTML with each model's size and scores, and a legend of the metrics among them."""
    sections, present_metrics = "", set[str]()
    for entry in entries:
        metadata = entry.to_dict()
        scores = group_scores(metadata["scores"])
        present_metrics.update(*scores.values())
        badge = ' <span class="model-badge">(in use)</span>' if entry == active_entry else ""
        sections += (
            f'<section class="model-summary"><h3>{escape_text(entry.name)}{badge}'
            f"<small>{SOURCE_DESCRIPTIONS[entry.source]} · {metadata['megabytes']:g} MB head</small></h3>"
            f"{_render_scores(scores) if scores else render_hint('Its card reports no scores.')}</section>"
        )
    legend = "".join(
        f"<br><b>{title}</b>: {description}."
        for metric, (title, description) in METRICS.items()
        if metric in present_metrics
    )
    return f'{sections}<p class="hint model-legend">{SCORES_HINT}{legend}</p>'


def _render_scores(scores: Mapping[str, Mapping[str, float]]) -> str:
    metrics = list(dict.fromkeys(metric for values in scores.values() for metric in values))
    header = "".join(f"<th>{METRICS[name][0] if name in METRICS else escape_text(name)}</th>" for name in metrics)
    rows = "".join(
        f'<tr><td title="{escape_text(dataset)}">{escape_text(DATASET_DESCRIPTIONS.get(dataset, dataset))}</td>'
        + "".join(_render_score_cell(values.get(metric)) for metric in metrics)
        + "</tr>"
        for dataset, values in scores.items()
    )
    return f"<table><tr><th>Measured on</th>{header}</tr>{rows}</table>"


def _render_score_cell(score: float | None) -> str:
    if score is None:
        return "<td></td>"
    return f'<td><span class="score-bar" style="--score: {score:.0f}%">{score:.0f}</span></td>'


def render_model_card(entry: ModelEntry) -> str:
    """Return the card as Markdown. Cards are untrusted, so HTML and image links are escaped.

    The card of a model from an earlier release lists no labels, so they are added from its config.
    """
    card = entry.card
    if entry.task == "actions" and entry.source != "shipped" and LABELS_HEADING not in card:
        with suppress(ModelError):
            title, separator, sections = card.partition("\n## ")
            labels = render_labels_section(load_actions_head(entry.model).module.config)
            card = f"{title}\n\n{labels}{separator}{sections}"
    return card.replace("<", "&lt;").replace("![", "&#33;[")
