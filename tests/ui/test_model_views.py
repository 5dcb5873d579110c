"""The Models tab's HTML and Markdown."""

import pytest
from markdown_it import MarkdownIt

import brdemo
from brdemo.checkpoints.model_card import DATASET_DESCRIPTIONS, LABELS_HEADING, group_scores, render_labels_section
from brdemo.checkpoints.registry import get_model_entry, list_pretrained_models
from brdemo.ui.models.views import METRICS, render_model_card, render_model_table


@pytest.mark.parametrize("entry", list_pretrained_models(), ids=lambda entry: f"{entry.task}-{entry.name}")
def test_pretrained_scores_include_uncut_video_and_are_explained(entry):
    scores, html = group_scores(entry.to_dict()["scores"]), render_model_table([entry], entry)
    assert "room-val" in scores and "zero-shot" in html and LABELS_HEADING not in render_model_card(entry)
    for dataset, values in scores.items():
        assert DATASET_DESCRIPTIONS[dataset] in html
        assert all(METRICS[metric][1] in html and f">{value:.0f}<" in html for metric, value in values.items())


def test_labels_stay_text_in_markdown():
    labels = ["*a* _b_", "<b>c</b> &amp;", "[d](https://e.example)", "# f", "- g", "1. h", "`i` \\", "sécher (2x)"]
    tokens = MarkdownIt().parse(render_labels_section({"kind": "supervised", "labels": labels}))
    _, *items = (token.children for token in tokens if token.type == "inline")
    assert [[(part.type, part.content) for part in item] for item in items] == [[("text", label)] for label in labels]


def test_trained_model_card_lists_its_labels_once(colour_actions, tiny_actions, tmp_path):
    entry = get_model_entry(str(brdemo.train_actions(colour_actions, tmp_path / "model", tiny_actions, steps=3).folder))
    assert all(f"\n- {label}\n" in entry.card for label in ("red", "green", "blue"))
    assert render_model_card(entry).count(LABELS_HEADING) == 1
    (entry.folder / "README.md").write_text("# model\n\n## Training\n\nA card from an earlier release.")
    assert "\n- green\n" in render_model_card(entry).partition("## Training")[0]
