import pytest

from brdemo.segments import Segment
from tests.datasets.helpers import import_text


def format_boris_states(time_offset, states, durations="8.000;8.000|16.000"):
    """BORIS 8's aggregated events. It chooses 'Media file name' without subtracting the offset."""
    header = "Source\tTime offset (s)\tMedia duration (s)\tBehavior\tStart (s)\tStop (s)\tMedia file name\n"
    source = "player #1:D:/a.mp4;D:/b.mp4|player #2:D:/top.mp4"
    names = {0: "D:/a.mp4", 1: "D:/b.mp4"}
    return header + "".join(
        f"{source}\t{time_offset}\t{durations}\t{label}\t{start + time_offset:.3f}\t{end + time_offset:.3f}"
        f"\t{names.get((start + time_offset) // 8, 'Not found')}\n"
        for label, start, end in states
    )


TWO_FILE_STATES = [("pour", 1, 5), ("stir", 6, 10), ("wipe", 12, 16)]
TWO_FILE_SEGMENTS = {
    "a.mp4": [Segment("pour", 1, 5), Segment("stir", 6, 8)],
    "b.mp4": [Segment("stir", 0, 2), Segment("wipe", 4, 8)],
}


@pytest.mark.parametrize("durations", ["8.000;8.000|16.000", "NA;NA"])
@pytest.mark.parametrize("time_offset", [0, 7.5, -5, 1250, 1_700_000_000])
def test_boris_states_are_split_by_observation_time(tmp_path, video_path, time_offset, durations):
    result = import_text(tmp_path, format_boris_states(time_offset, TWO_FILE_STATES, durations), video_path)
    assert (result.videos, result.errors, result.notes) == (TWO_FILE_SEGMENTS, [], [])


def test_boris_state_that_ends_at_a_file_boundary_stays_in_its_file(tmp_path, video_path):
    result = import_text(tmp_path, format_boris_states(3, [("pour", 1, 8.001)]), video_path, ["a.mp4"])
    assert (result.videos, result.errors) == ({"a.mp4": [Segment("pour", 1, 8)]}, [])


def test_boris_7_offset_and_playlist_are_read_from_the_preamble(tmp_path, video_path):
    text = "Player #1,/v/a.mp4\nPlayer #1,/v/b.mp4\nTime offset (s),100.0\nTime,Media file path,Behavior,Status\n"
    for label, start, end in TWO_FILE_STATES:
        text += f"{100 + start},/v/a.mp4,{label},START\n{100 + end},/v/b.mp4,{label},STOP\n"
    assert import_text(tmp_path, text, video_path).videos == TWO_FILE_SEGMENTS
    assert "add the video '/v/a.mp4'" in import_text(tmp_path, text, video_path, ["b.mp4"]).errors[0]


@pytest.mark.parametrize("column", ["Modifier #1", "Modifier 1", "Modifiers"])
def test_boris_events_pair_by_modifier(tmp_path, video_path, column):
    rows = ["0,a,pour,left,START", "3,a,pour,right,START", "3,a,pour,left,STOP", "7,a,pour,right,STOP"]
    result = import_text(
        tmp_path, "\n".join([f"Time,Media file name,Behavior,{column},Behavior type", *rows]), video_path
    )
    assert (result.videos, result.errors) == ({"a.mp4": [Segment("pour", 0, 3), Segment("pour", 3, 7)]}, [])
