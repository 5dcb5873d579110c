import pytest

from brdemo.datasets.tracks import Track
from brdemo.errors import InputError
from brdemo.study.groups import find_groups, read_groups
from tests.datasets.helpers import write_table


def match_table(tmp_path, text, *tracks):
    groups, notes = read_groups(write_table(tmp_path / "groups.csv", text)).match_tracks(tracks)
    return [groups.get(track) for track in tracks], notes


def test_video_names_match_in_any_spelling(tmp_path):
    text = "Cohort 3\n\nFile;Group\nA.MOV;Control\n;\nday2/b;control\nday1/b;treated\n"
    tracks = Track("a.mp4"), Track("day1/b.mp4"), Track("day2/b.mp4")
    assert match_table(tmp_path, text, *tracks) == (["Control", "treated", "Control"], [])


def test_most_specific_row_decides(tmp_path):
    text = "video,region,group\n,Left,x\na.mp4,,y\na.mp4,right,z\n"
    tracks = Track("b.mp4", "left"), Track("a.mp4", "left"), Track("a.mp4", "Right")
    assert match_table(tmp_path, text, *tracks) == (["x", "y", "z"], [])


def test_unmatched_rows_and_ungrouped_recordings_are_noted(tmp_path):
    groups, notes = match_table(tmp_path, "video,group\na.mp4,x\nc.mp4,y\n", Track("a.mp4"), Track("b.mp4"))
    assert groups == ["x", None]
    assert "c.mp4" in notes[0] and "no group to b.mp4" in notes[1]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("video,treatment\na.mp4,x\n", "needs a header line with the column group"),
        ("video,group\na.mp4,x\na.mp4,y\n", r"line 3: a\.mp4 has two groups, 'x' and 'y'"),
        ("video,group\n,x\n", "line 2: the group 'x' has no video"),
        ("video,group\na.mp4,\n", "is empty"),
    ],
)
def test_invalid_table_is_refused(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        match_table(tmp_path, text)


def test_groups_are_found_beside_the_inputs(tmp_path):
    write_table(tmp_path / "segments.csv", "video,start,end,label\na.mp4,0,1,pour\n")
    assert find_groups([tmp_path]) is None
    write_table(tmp_path / "segments.csv", "video,start,end,label,group\na.mp4,0,1,pour,x\na.mp4,1,2,stir,x\n")
    assert find_groups([tmp_path / "a.mp4"]).groups == {Track("a.mp4"): "x"}
    write_table(tmp_path / "groups.csv", "video,group\na.mp4,y\n")
    assert find_groups([tmp_path]).groups == {Track("a.mp4"): "y"}


def test_equal_names_in_two_directories_keep_their_own_groups(tmp_path):
    for name in ("day1", "day2"):
        (tmp_path / name).mkdir()
        write_table(tmp_path / name / "groups.csv", f"video,group\na.mp4,{name}\n")
    tracks = [Track("day1/a.mp4"), Track("day2/a.mp4")]
    groups, _ = find_groups([tmp_path / "day1", tmp_path / "day2"]).match_tracks(tracks)
    assert groups == dict(zip(tracks, ["day1", "day2"], strict=True))
