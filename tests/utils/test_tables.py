import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.errors import InputError
from brdemo.utils.tables import format_seconds, parse_seconds, read_table


@given(st.integers(0, 900_000))
def test_format_seconds_round_trips(tenths):
    assert parse_seconds(format_seconds(tenths / 10)) == pytest.approx(tenths / 10)


@given(st.text(max_size=12))
def test_parse_seconds_returns_none_or_a_finite_non_negative_time(text):
    seconds = parse_seconds(text)
    assert seconds is None or 0 <= seconds < float("inf")


@given(st.integers(0, 10**9), st.sampled_from([",.", ".,", " ,", " .", "'.", "\u202f,", "\u2019."]))
def test_number_with_thousands_separators_parses_back(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_seconds(text) == pytest.approx(hundredths / 100)


@pytest.mark.parametrize("text", ["1,25,0", "12,50.5", "1,250.5.5", "1.250.5", "1,250:30", "1,250 000"])
def test_malformed_digit_groups_are_not_a_time(text):
    assert parse_seconds(text) is None


def read_caption_times(directory, columns, cells):
    (directory / "captions.csv").write_text(f"video;caption;{columns}\na.mp4;a dog;{cells}\n")
    (row,) = read_table(directory / "captions.csv", ["video", "caption"])
    return row.get_seconds("start"), row.get_seconds("end")


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("start_time;end_time", "1100;1250.5"),
        ("Begin Time (s);stopSeconds", "1,100;1,250.5"),
        ("start_frame;end_frame;start;end", "5;6;1.100;1.250,5"),
        ("start (min);end (min)", "18:20;20:50.5"),
    ],
)
def test_caption_time_columns_are_found_under_other_names(tmp_path, columns, cells):
    assert read_caption_times(tmp_path, columns, cells) == (1100, 1250.5)


@pytest.mark.parametrize("unit", ["ms", "min", "frames"])
def test_caption_times_in_another_unit_are_not_read_as_seconds(tmp_path, unit):
    with pytest.raises(InputError, match=f"line 2: the start '1 {unit}' is not a time"):
        read_caption_times(tmp_path, f"start ({unit});end ({unit})", "1;2")
