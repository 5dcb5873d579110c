"""Tests that pin the prompt strings, whose embeddings are stored in the heads."""

import pytest

from brdemo.models.bridge_prompt.prompts import (
    EmptySlotPrompt,
    IntegratedPrompt,
    OrdinalPrompt,
    SemanticPrompt,
    StatisticalPrompt,
)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (StatisticalPrompt(1), "this clip shows one action in all."),
        (StatisticalPrompt(3), "this clip shows three actions in all."),
        (OrdinalPrompt(1), "this is the second action."),
        (SemanticPrompt("the person is {}.", "stirring"), "the person is stirring."),
        (SemanticPrompt("the person is {}.", "stirring", slot=0), "first, the person is stirring."),
        (SemanticPrompt("{name} is {}.", "stirring"), "{name} is stirring."),
        (EmptySlotPrompt(2), "there is no third action."),
        (IntegratedPrompt(["pouring", "stirring"]), "first, pouring. second, stirring."),
    ],
)
def test_prompt_text(prompt, expected):
    assert prompt.text == expected
