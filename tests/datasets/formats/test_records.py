import numpy as np
import pytest

from brdemo.datasets.annotation_import import import_annotations
from brdemo.segments import Segment
from tests.helpers import write_images


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """A video of 1,400 s, in which 1,250 is a valid time under either decimal mark."""
    path = tmp_path_factory.mktemp("long") / "a.mp4"
    return write_images(path, np.zeros((1400, 2, 2, 3), np.uint8), rate=1)


def import_times(long_video, start, end, unit=""):
    table = long_video.with_suffix(".csv")
    table.write_text(f"start{unit};end{unit};label\n{start};{end};pour\n")
    return import_annotations([table], {"a.mp4": long_video})


@pytest.mark.parametrize(
    ("start", "end", "unit", "expected"),
    [
        ("1,100", "1,250.5", "", (1100, 1250.5)),
        ("1.100", "1.250,5", "", (1100, 1250.5)),
        ("1 100", "1 250,5 s", "", (1100, 1250.5)),
        ("0,500", "1,250", "", (0.5, 1.25)),
        ("1,250", "45,250", "", (1.25, 45.25)),
        ("1.100", "1.250", "", (1.1, 1.25)),
        ("0", "3.200", " (ms)", (0, 3.2)),
        ("3,200", "1,250,500", " (ms)", (3.2, 1250.5)),
        ("500.000", "3200.000", " (ms)", (0.5, 3.2)),
    ],
)
def test_decimal_mark_is_inferred_from_table_and_duration(long_video, start, end, unit, expected):
    assert import_times(long_video, start, end, unit).videos == {"a.mp4": [Segment("pour", *expected)]}


def test_ambiguous_time_is_rejected(long_video):
    (error,) = import_times(long_video, "1", "1,250").errors
    assert "line 2: the end '1,250' is ambiguous. Write either 1.25 or 1250" in error
