"""The notation and validation of regions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.errors import InputError
from brdemo.regions import MAX_REGIONS, Region, parse_region, parse_regions


@given(st.text("aé =,猫", min_size=1).filter(str.strip), st.integers(0, 50), st.integers(1, 50))
def test_notation_round_trips(name, start_percent, size_percent):
    region = Region(name.strip(), start_percent / 100, 0, size_percent / 100, 1)
    assert parse_region(str(region)) == region


def test_text_has_one_region_per_line():
    regions = parse_regions("left = 0, 0, .5, 1\n\nright=0.667,0,0.334,1\n")
    assert regions == [Region("left", 0, 0, 0.5, 1), Region("right", 0.667, 0, 0.334, 1)]
    assert parse_regions(regions) == regions and parse_regions(None) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a=0.6,0,0.5,1", "outside the frame"),
        ("a=0,-0.1,0.5,1", "outside the frame"),
        ("a=10,10,320,240", "not pixels"),
        ("a=0,0,nan,1", "outside the frame"),
        ("a=0.5,0,-0.2,1", "too small"),
        ("a=0,0,1", "four numbers"),
        ("0,0,1,1", "has no name"),
        ("a=0,0,1,1\nA=0,0,0.5,1", "Several regions are named 'a'"),
        ("\n".join(f"{index}=0,0,1,1" for index in range(MAX_REGIONS + 1)), "the limit is"),
    ],
)
def test_invalid_regions_raise(text, message):
    with pytest.raises(InputError, match=message):
        parse_regions(text)
