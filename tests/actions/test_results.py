"""A `Recognition` as tables, in a notebook and with a region."""

from dataclasses import replace

import numpy as np

from brdemo.actions.export import write_exports
from brdemo.actions.results import Action, Recognition
from brdemo.actions.summary_table import summary_csv
from brdemo.errors import VideoError
from tests.actions.helpers import parse_csv

RESULT = Recognition("a<b>.mp4", 10, [Action("<i>red", 0, 2.5, 0.9), Action("blue", 5, 10, 0.6)])


def test_dataframe_has_a_row_per_action_and_keeps_its_columns_if_empty():
    assert RESULT.to_dataframe().to_dict("records")[1] == {
        "video": "a<b>.mp4",
        "start": 5,
        "end": 10,
        "label": "blue",
        "confidence": 0.6,
    }
    empty_frame = replace(RESULT, actions=[], region="left").to_dataframe()
    assert list(empty_frame.columns) == ["video", "start", "end", "label", "confidence", "region"]


def test_scores_are_indexed_by_the_step_of_the_result():
    result = replace(RESULT, curves={"blue": np.array([0.1, 0.2, 0.7])}, step_seconds=0.25)
    assert result.scores_to_dataframe()["blue"].to_dict() == {0: 0.1, 0.25: 0.2, 0.5: 0.7}


def test_notebook_html_draws_the_timeline_and_escapes_text():
    html = RESULT._repr_html_()
    assert 'x="0.000%" width="25.000%"' in html and 'x="50.000%" width="50.000%"' in html
    assert "&lt;i&gt;red" in html and "<i>" not in html and "a<b>" not in html


def test_regions_get_their_own_exports_and_table_rows(tmp_path):
    results = [replace(RESULT, video="a.mp4", region=name) for name in ("left", "../right")]
    paths = [path for result in results for path in write_exports(result, tmp_path, "csv")]
    assert paths == [tmp_path / "a_left.csv", tmp_path / "a_right.csv"]
    assert [row[-1] for row in parse_csv(paths[0].read_text(encoding="utf-8"))] == ["region", "left", "left"]
    rows = parse_csv(summary_csv([*results, ("b.mp4", VideoError("broken"))]))
    assert [row[:2] for row in rows[::2]] == [["video", "region"], ["a.mp4", "left"], ["a.mp4", "../right"]]
    assert rows[-1] == ["b.mp4", "", "", "", "", "broken"]
