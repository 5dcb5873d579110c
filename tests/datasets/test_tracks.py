import shutil

import pytest

from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.formats.project_csv import ExportedTrack, format_tracks_csv
from brdemo.datasets.tracks import MultipleSubjectsError, Track
from brdemo.errors import InputError
from brdemo.regions import Region
from brdemo.segments import LabelledVideos, Segment
from brdemo.sources import with_region
from tests.datasets.helpers import EXPECTED_SEGMENTS, HEADER, import_text, write_table

LEFT, RIGHT = Region("left", 0, 0, 0.5, 1), Region("right", 0.5, 0, 0.5, 1)
RESTING = [Segment("rest", 1, 7)]
BORIS_TABLES = {
    "tabular": "Subject,Behavior,Behavior type,Time,Media file name\n"
    "Left,pour,START,0,a.mp4\nright,rest,START,1,a.mp4\n"
    "Left,pour,STOP,3.2,a.mp4\nLeft,stir,START,3.2,a.mp4\nright,rest,STOP,7,a.mp4\nLeft,stir,STOP,8,a.mp4\n",
    "upper case": "SUBJECT,BEHAVIOUR,STATUS,TIME,VIDEO\nLeft,pour,start,0,a\nright,rest,start,1,a\n"
    "Left,pour,stop,3.2,a\nLeft,stir,start,3.2,a\nright,rest,stop,7,a\nLeft,stir,stop,8,a\n",
    "aggregated": "Subject,Behavior,Start (s),Stop (s),Media file name\nLeft,pour,0,3.2,a.mp4\nright,rest,1,7,a.mp4\n"
    "Left,stir,3.2,8,a.mp4\n",
}
with_boris_tables = pytest.mark.parametrize("table", BORIS_TABLES.values(), ids=BORIS_TABLES)


@pytest.fixture
def load_table(dataset_directory):
    shutil.copy(dataset_directory / "tea.mp4", dataset_directory / "a.mp4")

    def load_table(text, **options):
        write_table(dataset_directory / "segments.csv", text)
        return load_action_dataset(dataset_directory, "train", **options)

    return load_table


@with_boris_tables
def test_several_subjects_are_listed_and_never_merged(load_table, table):
    with pytest.raises(MultipleSubjectsError, match=r"a\.mp4: 'Left', 'right'.*--subject") as error:
        load_table(table)
    assert error.value.subjects == ["Left", "right"]
    with pytest.raises(InputError, match=r"no subject 'third'.*'Left', 'right'"):
        load_table(table, subject="third")


@with_boris_tables
def test_subject_selects_its_rows_and_labels(load_table, tmp_path, table):
    assert load_table(table, subject="LEFT") == LabelledVideos(
        ["pour", "stir"], {tmp_path / "a.mp4": EXPECTED_SEGMENTS}
    )


@with_boris_tables
def test_subjects_go_into_the_regions_of_their_names(load_table, tmp_path, table, caplog):
    left, right = (with_region(tmp_path / "a.mp4", region) for region in (LEFT, RIGHT))
    assert load_table(table, regions=[LEFT, RIGHT]).videos == {left: EXPECTED_SEGMENTS, right: RESTING}
    assert not caplog.text
    assert load_table(table, regions=[RIGHT]).videos == {right: RESTING}
    assert "left out: 'Left'" in caplog.text


def test_one_subject_per_video_needs_no_choice(tmp_path, video_path):
    rows = "m1,rest,1,7,a.mp4\nm2,rest,1,7,b.mp4\n,light on,2,2,b.mp4\n"
    result = import_text(tmp_path, "Subject,Behavior,Start (s),Stop (s),Media file name\n" + rows, video_path)
    assert (result.videos, result.errors) == ({"a.mp4": RESTING, "b.mp4": RESTING}, [])


def test_two_behaviours_of_one_subject_are_refused(load_table):
    with pytest.raises(InputError, match="Two behaviours of one subject at once are not supported"):
        load_table(BORIS_TABLES["aggregated"].replace("right", "Left"))


def test_exported_regions_and_groups_load_without_options(load_table, tmp_path):
    tracks = [
        ExportedTrack("a.mp4", EXPECTED_SEGMENTS, True, LEFT, "m1"),
        ExportedTrack("a.mp4", [], True, RIGHT, "m2"),
        ExportedTrack("tea.mp4", RESTING, True, None, "m1"),
    ]
    dataset = load_table(format_tracks_csv([*tracks, ExportedTrack("tea.mp4", RESTING, False, LEFT)]))
    paths = [with_region(tmp_path / track.video, track.region) for track in tracks]
    assert list(dataset.videos.items()) == [(path, track.segments) for path, track in zip(paths, tracks, strict=True)]
    assert dataset.groups == dict(zip(paths, ["m1", "m2", "m1"], strict=True))


def test_region_column_takes_its_rectangle_from_the_option(load_table, tmp_path):
    table = "video,start,end,label,Region\na.mp4,1,7,rest,LEFT\n"
    assert load_table(table, regions=[str(LEFT)]).videos == {with_region(tmp_path / "a.mp4", LEFT): RESTING}
    with pytest.raises(InputError, match=r"'LEFT' of a\.mp4 has no rectangle.*--region"):
        load_table(table)


def test_rectangle_with_decimal_commas(tmp_path, video_path):
    header = "video;start;end;label;region;Region X;Region Y;Region width;Region height\n"
    result = import_text(tmp_path, header + "a.mp4;1;7;rest;right;0,5;0;0,5;1\n", video_path)
    assert result.regions == {Track("a.mp4", "right"): RIGHT}
    result = import_text(tmp_path, header + "a.mp4;1;7;rest;right;320;0;320;240\n", video_path)
    assert "line 2" in result.errors[0] and "outside the frame" in result.errors[0]


def test_single_region_crops_labels_that_name_none(load_table, tmp_path):
    table = HEADER + "a.mp4,1,7,rest\n"
    assert load_table(table, regions=[LEFT]).videos == {with_region(tmp_path / "a.mp4", LEFT): RESTING}
    with pytest.raises(InputError, match="No label belongs to the regions 'left', 'right'"):
        load_table(table, regions=[LEFT, RIGHT])


def test_group_may_be_stated_once_per_video_in_any_case(load_table, tmp_path):
    dataset = load_table("video,start,end,label,Group\na.mp4,0,1,x,Ann\na.mp4,1,2,y,\ntea.mp4,0,1,x,ANN\n")
    assert dataset.groups == {tmp_path / "a.mp4": "Ann", tmp_path / "tea.mp4": "Ann"}


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ("a.mp4,0,1,x,B\na.mp4,1,2,y,C\n", r"line 3: a\.mp4 has the group 'C' here, but 'B' at segments\.csv, line 2"),
        ("a.mp4,0,1,x,B\ntea.mp4,1,2,y,\n", r"'group' is empty for 1 of 2 videos: tea\.mp4"),
    ],
)
def test_conflicting_or_missing_groups_are_refused(load_table, rows, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_table("video,start,end,label,group\n" + rows)
