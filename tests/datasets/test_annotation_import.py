import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from brdemo.datasets.annotation_import import import_annotations
from brdemo.segments import Segment
from tests.datasets.helpers import HEADER, format_project_csv, import_text, write_table


def test_invalid_rows_are_reported_and_valid_rows_imported(tmp_path, video_path):
    rows = "tea.mp4,0,6,pour\ntea.mp4,2,3,stir\ntea.mp4,6,7000,wipe\ntea.mp4,soon,7,wipe\ntea.mp4,7,7,blink\n"
    result = import_annotations([write_table(tmp_path / "t.csv", HEADER + rows)], {"tea.mp4": video_path})
    assert result.videos["tea.mp4"] == [Segment("pour", 0, 2), Segment("stir", 2, 3), Segment("pour", 3, 6)]
    overrun_error, time_error, overlap_error = result.errors
    assert "line 4" in overrun_error and "tea.mp4 lasts only 0:08.0" in overrun_error and "(ms)" in overrun_error
    assert "line 5" in time_error and "tea.mp4" in time_error
    assert "line 3" in overlap_error and "0:02.0 of tea.mp4" in overlap_error
    assert "'blink' at 0:07.0 of tea.mp4" in result.notes[0]


@example([(12, 40, "a"), (51, 1, "a"), (51, 2, "a")])
@given(st.lists(st.tuples(st.integers(0, 79), st.integers(1, 40), st.sampled_from("abc")), min_size=1, max_size=8))
def test_overlap_resolution_sorts_segments_and_preserves_coverage(video_path, spans):
    segments = [Segment(label, start / 10, min(start + length, 80) / 10) for start, length, label in spans]
    table = write_table(video_path.with_name("any.csv"), format_project_csv({"tea.mp4": segments}, {"tea.mp4"}))
    imported_segments = import_annotations([table], {"tea.mp4": video_path}).videos["tea.mp4"]
    boundaries = [boundary for segment in imported_segments for boundary in (segment.start, segment.end)]
    assert boundaries == sorted(boundaries)
    for time in np.arange(0.0123, 8, 0.1):
        labels = {segment.label for segment in segments if segment.start <= time < segment.end}
        assert {segment.label for segment in imported_segments if segment.start <= time < segment.end} <= labels
        assert any(segment.start <= time < segment.end for segment in imported_segments) == bool(labels)


def test_error_is_attributed_only_to_its_video(tmp_path, video_path):
    videos = {"a.mp4": video_path, "data.mp4": video_path}
    (tmp_path / "table.csv").write_text("video,start,end,label\na.mp4,0,1,red\ndata.mp4,0,soon,red\n")
    assert import_annotations([tmp_path / "table.csv"], videos).unfinished_videos == {"data.mp4"}


@pytest.mark.parametrize(
    ("unmatched_rows", "expected"),
    [
        ("aa.mp4,3,5,stir", {"a.mp4"}),
        (",3,5,stir\n,0,1,stir", {"a.mp4"}),
        ("aa.mp4,soon,5,stir", {"a.mp4", "b.mp4"}),
        ("bb.mp4,6.5,8,stir", {"b.mp4"}),
        ("other.mp4,0,3,pour\nother.mp4,3,5,stir", set()),
        ("other.mp4,20,30,pour", set()),
    ],
)
def test_video_whose_gap_fits_an_unmatched_row_is_unfinished(tmp_path, video_path, unmatched_rows, expected):
    result = import_text(
        tmp_path, f"{HEADER}a.mp4,0,3,pour\na.mp4,5,8,pour\nb.mp4,0,6,pour\n{unmatched_rows}", video_path
    )
    assert result.unfinished_videos == expected
    assert result.errors and len(result.notes) == len(expected)
