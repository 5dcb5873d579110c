import pytest

from brdemo.errors import InputError
from tests.datasets.helpers import TABLES, import_text


def test_via_option_ids_without_their_names_are_rejected(tmp_path, video_path):
    text = TABLES["via segments"].replace("pour", "0").replace("stir", "1")
    with pytest.raises(InputError, match="line 3: '0' is the id of an option of VIA's attribute 'Step'"):
        import_text(tmp_path, text, video_path)


def test_via_checkbox_ids_are_resolved_and_unknown_ids_rejected(tmp_path, video_path):
    text = TABLES["via project"].replace('"pour"}', '"pour","1":"left"}').replace('""stir""', '""0,1""')
    assert import_text(tmp_path, text, video_path, ["tea.mp4"]).labels == ["pour", "pour, left"]
    with pytest.raises(InputError, match="no option with the id '0,2'"):
        import_text(tmp_path, text.replace("0,1", "0,2"), video_path)
