import numpy as np
import pytest
from PIL import Image

from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.errors import InputError
from brdemo.segments import Segment
from tests.datasets.helpers import HEADER
from tests.helpers import write_images


def load_table(directory, text):
    write_images(directory / "a.mp4", np.zeros((90, 2, 2, 3), np.uint8), rate=1)
    (directory / "segments.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_action_dataset(directory, "train")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.mp4,0,1.5,pour\na.mp4,1.5,83.5,stir\n",
        "\ufeffVideo,Start,End,Label\r\na.mp4,0,1.5,pour\r\n\r\n,,,\r\na.mp4,1.5,83.5,stir",
        "video;start;end;label\na.mp4;0E-02;1,5;pour\na.mp4;1,5;1:23,5;stir\n",
        "Tea\n\nlabel\tvideo\tstart (s)\tend (s)\tnote\nstir\ta.mp4\t1.5s\t0:01:23.5\npour\ta.mp4\t0\t1.5\tok\n",
        '"video", "start", "end", "label"\n"a.mp4", 0, 1.5, " pour "\n' + HEADER + "a.mp4, 1.5, 83.5, stir,\n",
    ],
)
def test_csv_dialects_parse_to_the_same_segments(tmp_path, text):
    assert load_table(tmp_path, text).videos == {
        tmp_path / "a.mp4": [Segment("pour", 0, 1.5), Segment("stir", 1.5, 83.5)]
    }


def test_labels_differing_in_case_are_merged(tmp_path):
    assert load_table(tmp_path, HEADER + "a.mp4,0,1,Pour\na.mp4,2,3,pour\n").labels == ["Pour"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,start,label\n", "needs a header line"),
        ("#DIV/0!,1,pour\n1,2,stir\n", "needs a header line"),
        ("t0 (ms),t1 (ms),what\n1,2,stir\n", "needs a header line"),
        (HEADER, "no rows"),
        (HEADER + "a.mp4,2,1,pour", "line 2: the end .* is not after"),
        (HEADER + "a.mp4,0,2,pour\na.mp4,1,3,stir", "line 3: this segment overlaps .* line 2"),
        (HEADER + "b.mp4,0,1,pour", "line 2: there is no video 'b.mp4'"),
        (HEADER + "a.mp4,soon,1,pour", "line 2: the start 'soon' is not a time"),
        (HEADER + "a.mp4,0,1,", "line 2: the label is empty"),
        (HEADER + "a.mp4,0,5,1,5,pour", "line 2: there are more cells"),
        (HEADER + 'a.mp4,0,1,"pour\na.mp4,1,2,stir\n', "line 3"),
        (HEADER.encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_table_error_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_table(tmp_path, text)


@pytest.mark.parametrize("spelling", ["pour.", "\uff50\uff4f\uff55\uff52"])
def test_labels_differing_in_width_or_final_period_are_merged(tmp_path, spelling):
    assert load_table(tmp_path, f"{HEADER}a.mp4,0,1,pour\na.mp4,2,3,{spelling}\n").labels == ["pour"]


def test_directory_of_numbered_images_is_a_video(tmp_path, caplog):
    (tmp_path / "trial").mkdir()
    for index in range(8):
        Image.new("RGB", (16, 16)).save(tmp_path / "trial" / f"{index}.png")
    (tmp_path / "segments.csv").write_text("video,start_frame,end_frame,label\ntrial,2,6,pour\n")
    assert load_action_dataset(tmp_path, "train").videos == {tmp_path / "trial": [Segment("pour", 1, 3)]}
    assert "2 frames a second were assumed" in caplog.text and "not read" not in caplog.text
