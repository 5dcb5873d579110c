"""Tests of deriving the general form of a label."""

import pytest

from brdemo.models.bridge_prompt.zero_shot.contrastive_check import get_general_form


@pytest.mark.parametrize(
    ("label", "nearest_label", "general_form"),
    [
        ("punching a heavy bag", "hitting a punching bag", "punching a bag"),
        ("Dunk a basketball", "playing basketball", "a basketball"),
        ("crawling as a baby", "crawling", "crawling"),
        ("Ride the bike", "riding a bike", None),
        ("Zähne putzen", "brushing teeth", None),
        ("the", "walking", None),
    ],
)
def test_general_form_omits_distinguishing_words(label, nearest_label, general_form):
    assert get_general_form(label, nearest_label) == general_form
