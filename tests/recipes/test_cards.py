"""The bundled model cards are what `recipes.cards` renders."""

import pytest

from brdemo.checkpoints.serialization import CARD_FILE, PRETRAINED_NAMES, get_pretrained_directory
from recipes.cards import TASKS, read_card_metrics, render_pretrained_card


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", PRETRAINED_NAMES)
def test_bundled_card_is_up_to_date(task, name):
    directory = get_pretrained_directory(task, name)
    expected = render_pretrained_card(task, name, read_card_metrics(directory))
    assert (directory / CARD_FILE).read_text(encoding="utf-8") == expected
