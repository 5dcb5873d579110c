from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.datasets.annotation_import import import_annotations
from brdemo.errors import InputError
from brdemo.segments import Segment
from tests.datasets.helpers import EXPECTED_SEGMENTS, import_text, write_table


def format_table(header, row_template, frames=range(80)):
    """Return a table of `EXPECTED_SEGMENTS` at 10 fps."""
    rows = (
        row_template.format(frame=frame, number=frame + 1, time=frame / 10, pour=int(frame < 32), stir=int(frame >= 32))
        for frame in frames
    )
    return "\n".join([header, *rows]) + "\n"


DEEPETHOGRAM = ",background,pour,stir", "{frame},0,{pour},{stir}"
TABLES = {
    "deepethogram": format_table(*DEEPETHOGRAM),
    "no index": format_table("pour,stir", "{pour},{stir}"),
    "numbered from 1, with a title": format_table("Trial 3\n\nFrame;pour;stir", "{number};{pour};{stir}"),
    "every fourth frame": format_table("frame,pour,stir", "{frame},{pour},{stir}", range(0, 80, 4)),
    "video column": format_table("video,frame,pour,stir", "a,{frame},{pour}.0,{stir}.0"),
    "boris binary table": format_table("time\tpour\tstir", "{time:.3f}\t{pour}\t{stir}", range(0, 80, 2)),
    "comment column": format_table("frame,pour,comment,stir", "{frame},{pour},checked,{stir}"),
    "simba targets": format_table(",Nose_p,Nose_x,pour,stir", "{frame},1.0,-{time}5,{pour},{stir}"),
    "simba results": format_table(
        ",Nose_x,Probability_pour,pour,Probability_stir,stir", "{frame},{time},0.{pour},{pour},0.{stir},{stir}"
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_column_per_label(tmp_path, video_path, name):
    result = import_text(tmp_path, TABLES[name], video_path, ["a.mp4"])
    assert (result.videos, result.errors, result.unfinished_tracks) == ({"a.mp4": EXPECTED_SEGMENTS}, [], set())
    assert len(result.notes) == name.startswith(("simba", "comment"))


@given(st.lists(st.sampled_from(["", "a", "b"]), min_size=80, max_size=80))
def test_segments_are_the_runs_of_frames(video_path, frame_labels):
    rows = [
        f"{frame},{int(not label)},{int(label == 'a')},{int(label == 'b')}" for frame, label in enumerate(frame_labels)
    ]
    expected = []
    for label, run in groupby(range(80), frame_labels.__getitem__):
        frames = list(run)
        expected += [Segment(label, frames[0] / 10, (frames[-1] + 1) / 10)] if label else []
    result = import_text(video_path.parent, "\n".join([",background,a,b", *rows]), video_path, ["a.mp4"])
    assert result.videos == {"a.mp4": expected}


def test_deepethogram_file_name_selects_the_video(tmp_path, video_path):
    table = write_table(tmp_path / "b_labels.csv", TABLES["deepethogram"])
    assert list(import_annotations([table], dict.fromkeys(["a.mp4", "b.mp4"], video_path)).videos) == ["b.mp4"]


def test_unlabelled_frames_make_the_video_unfinished(tmp_path, video_path):
    text = format_table(*DEEPETHOGRAM, range(79)) + "79,-1,-1,-1\n"
    assert import_text(tmp_path, text, video_path, ["a.mp4"]).unfinished_videos == {"a.mp4"}


def test_row_count_that_differs_from_the_frame_count_is_reported(tmp_path, video_path):
    result = import_text(tmp_path, format_table(*DEEPETHOGRAM, range(60)), video_path, ["a.mp4"])
    assert result.videos["a.mp4"][-1] == Segment("stir", 3.2, 6) and "the rest has no label" in result.notes[0]
    result = import_text(tmp_path, format_table(*DEEPETHOGRAM, range(8)), video_path, ["a.mp4"])
    assert "ends at frame 8, but a.mp4 has 80 frames" in result.errors[0]


def test_two_labels_in_the_same_frames_are_reported(tmp_path, video_path):
    result = import_text(tmp_path, format_table(",pour,stir", "{frame},1,{stir}"), video_path, ["a.mp4"])
    assert "Two behaviours of one subject at once" in result.errors[0]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (TABLES["deepethogram"].replace("\n5,0,1,0", "\n5,0,l,0"), "line 7: the column 'pour' has 'l'"),
        (TABLES["deepethogram"].replace("\n5,", "\n3,"), "line 7: the frame numbers or times must increase"),
        ("video,a,b,what\na.mp4,0,1,pour\na.mp4,1,2,stir\n", "needs a header line"),
        ("video,start,end\na.mp4,0,1\na.mp4,1,2\n", "needs a header line"),
    ],
    ids=["invalid flag", "unordered frames", "other table", "no label column"],
)
def test_invalid_table_is_refused(tmp_path, video_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        import_text(tmp_path, text, video_path, ["a.mp4"])
