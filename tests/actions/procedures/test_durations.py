"""Tests of parsing durations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brdemo.actions.procedures.durations import parse_duration


@settings(derandomize=True)
@given(
    st.integers(0, 59), st.integers(1, 59), st.sampled_from(["{} min {} s", "{}:{:02}", "{} minutes and {} seconds"])
)
def test_duration_round_trip(minutes, seconds, template):
    assert parse_duration(template.format(minutes, seconds)) == 60 * minutes + seconds


@pytest.mark.parametrize("text", ["1 1/2 min", "a minute and a half", "one and a half minutes", "2 3 s", "1 min 30"])
def test_duration_is_exact_or_rejected(text):
    assert parse_duration(text) in (None, 90)
