"""Writing and reading a head's model card, in the Hugging Face Hub's format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from yaml import YAMLError

from brdemo.checkpoints.serialization import CARD_FILE, OPTICAL_FLOW, HeadConfig
from brdemo.hub.download import HUB_ID_PATTERN


class TaskInfo(NamedTuple):
    """The parts of a model card that depend only on the head's task."""

    pipeline_tag: str
    method: str
    arxiv_id: str
    usage_command: str
    weaknesses: str


TASK_INFO = {
    "actions": TaskInfo(
        "video-classification",
        "Bridge-Prompt",
        "2203.14104",
        "brdemo recognize VIDEO",
        "It samples two frames a second and ignores audio, so it misses actions shorter than about a second. It is "
        "less accurate on environments, people and camera angles that differ from its training data.",
    ),
    "retrieval": TaskInfo(
        "feature-extraction",
        "RIVRL",
        "2201.09168",
        "brdemo index FOLDER",
        "It matches appearance far better than motion, and it ignores audio. Its concepts are words from its "
        "training captions.",
    ),
}
NO_CREDIT = "The author's own videos and labels, which are not part of this model. No terms were stated."
CREDIT_HEADING = "## Data, credit and terms"
LABELS_HEADING = "## Labels"
REPORTED_METRICS = ("edit", "f1@50", "r@1", "r@10", "f1")
DATASET_DESCRIPTIONS = {
    "chains": "Spliced: clips of sport and daily life",
    "home": "Uncut: postures and falls at home",
    "room-val": "Uncut: a room from a ceiling camera",
    "handwash-val": "Spliced: fine steps of washing hands",
    "msrvtt-val": "One clip among 500 short web videos",
    "cross-validation": "Its own videos, each held out from training",
}
MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~#$\n]|:(?=//)|^[-+]|(?<=\d)[.)](?= )")


@dataclass(frozen=True)
class Provenance:
    """How a head was trained, for its model card. The texts are Markdown."""

    training: str
    command: str
    """The shell command that reproduces the head."""
    credit: str | None = None
    """The source and licence terms of the training data."""
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Metric values, by dataset name and then by metric name."""
    weaknesses: str = ""


def render_model_card(name: str, config: HeadConfig, provenance: Provenance) -> str:
    """Return the README.md, with YAML metadata, of the head called `name`."""
    task = TASK_INFO[config.TASK]
    repo_id = config.backbone.repo_id
    is_local_backbone = HUB_ID_PATTERN.fullmatch(repo_id) is None
    backbone_description = "a custom backbone" if is_local_backbone else f"the frozen backbone `{repo_id}`"
    if config.backbone == OPTICAL_FLOW:
        backbone_description = "optical flow, with no backbone to download"
    paper_link = f"[arXiv {task.arxiv_id}](https://arxiv.org/abs/{task.arxiv_id})"
    eval_results = [
        EvalResult(task.pipeline_tag, dataset.replace(" ", "-"), dataset, metric, round(scores[metric], 1))
        for dataset, scores in provenance.scores.items()
        for metric in REPORTED_METRICS
        if metric in scores
    ]
    metadata = ModelCardData(
        library_name="brdemo",
        base_model=None if is_local_backbone else repo_id,
        pipeline_tag=task.pipeline_tag,
        tags=["video", task.method.lower(), f"arxiv:{task.arxiv_id}"],
        model_name=name if eval_results else None,
        eval_results=eval_results or None,
    )
    return f"""---
{metadata.to_yaml()}
---

# {name}

A {task.method} head ({paper_link}) for brdemo, on {backbone_description}.

```
{task.usage_command} --model PATH_OR_HUB_ID
```

{render_labels_section(config)}## Training

{provenance.training.strip()}

```
{provenance.command}
```

{CREDIT_HEADING}

{(provenance.credit or NO_CREDIT).strip()}

## Known weaknesses

{f"{provenance.weaknesses} {task.weaknesses}".strip()} It inherits the backbone's biases about people.
"""


def render_labels_section(config: HeadConfig) -> str:
    """Return the Markdown section that lists the labels of a trained actions head. Other heads have none."""
    fields = dict(config)
    if fields.get("kind", "zero_shot") == "zero_shot":
        return ""
    items = "".join(f"- {_escape_markdown(label)}\n" for label in fields["labels"])
    return f"{LABELS_HEADING}\n\n{items}\n"


def _escape_markdown(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(lambda match: f"&#{ord(match[0])};", text)


def read_card(directory: Path) -> tuple[str, dict[str, float]]:
    """Return the text of a head's card and its scores by "DATASET METRIC". A missing or invalid card is no error."""
    try:
        card = ModelCard((directory / CARD_FILE).read_text(encoding="utf-8"), ignore_metadata_errors=True)
        results = getattr(card.data, "eval_results", None) or []
        scores = {f"{result.dataset_name} {result.metric_type}": float(result.metric_value) for result in results}
    except (OSError, ValueError, TypeError, YAMLError):
        return "This model has no readable model card.", {}
    return card.text, scores


def read_card_credit(directory: Path) -> str:
    """Return the credit section of a head's card, which the card of a derived head must repeat."""
    text, _ = read_card(directory)
    return text.partition(CREDIT_HEADING)[2].partition("\n## ")[0].strip()


def group_scores(scores: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """Return the scores of `read_card` by dataset, and then by metric."""
    scores_by_dataset: dict[str, dict[str, float]] = {}
    for key, value in scores.items():
        dataset, _, metric = key.rpartition(" ")
        scores_by_dataset.setdefault(dataset, {})[metric] = value
    return scores_by_dataset


def format_scores(scores: Mapping[str, float]) -> str:
    """Return `scores` as "name value; name value"."""
    return "; ".join(f"{name} {value:g}" for name, value in scores.items())


def get_shareable_name(model: str) -> str:
    """Return `model` with a local directory reduced to its base name, so that a published card leaks no path."""
    return Path(model).resolve().name if Path(model).is_dir() else model
