import pytest

from brdemo.segments import Segment
from tests.datasets.helpers import import_text


@pytest.mark.parametrize("header", ["", "Tier - name\tBegin Time - msec\tEnd Time - msec\thands\n"])
@pytest.mark.parametrize(("rows", "is_added"), [("t\t0\t5500\tpour", True), ("t\t2000\t7500\tpour", False)])
def test_elan_offset_is_added_unless_the_export_included_it(tmp_path, video_path, header, rows, is_added):
    result = import_text(tmp_path, f'"#file:///v/a.mp4 -- offset: 2000, duration: 8.0"\n\n{header}{rows}', video_path)
    assert (result.videos, result.errors) == ({"a.mp4": [Segment("pour", 2, 7.5)]}, [])
    assert len(result.notes) == is_added


@pytest.mark.parametrize("header", ["", "Tier - name\tBegin Time - msec\tEnd Time - msec\thands\n"])
def test_elan_documents_in_one_export_keep_their_own_media(tmp_path, video_path, header):
    text = (
        f'{header}\n"#one.eaf"\n"#file:///v/sound.wav -- offset: 0"\n"#file:///v/a.mp4 -- offset: 1000"\n'
        't\t0\t2000\tpour [a1]\n\n"#b.eaf"\nt\t0\t2000\tstir [a1]\n'
    )
    assert import_text(tmp_path, text, video_path).videos == {
        "a.mp4": [Segment("pour", 1, 3)],
        "b.mp4": [Segment("stir", 0, 2)],
    }


@pytest.mark.parametrize("labels", [['"stop" sign', "go"], ['"stop', 'go"'], ["go", '"stop'], ['3" nail', "go"]])
def test_unquoted_tab_separated_text_keeps_its_quotation_marks(tmp_path, video_path, labels):
    result = import_text(tmp_path, "t\t\t0.0\t1.0\t{}\nt\t\t1.0\t2.0\t{}\n".format(*labels), video_path, ["a.mp4"])
    assert (result.labels, result.errors) == (labels, [])
