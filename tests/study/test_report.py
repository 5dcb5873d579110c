import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from brdemo.errors import VideoError
from brdemo.study.ethograms import MAX_NAMED_ROWS, draw_study_ethogram
from brdemo.study.figure_style import use_figure_style
from brdemo.study.palette import PALETTE
from brdemo.study.plots import draw_transition_matrix
from brdemo.study.report import write_report
from brdemo.study.study import build_study
from tests.study.helpers import FIRST_RESULT, SCRIPT_LABELS, SECOND_RESULT, make_result, read_rows

MARKUP_LABEL = "=<script>$\\frac{$ --> \x01"


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    outcomes = [("a.mp4", FIRST_RESULT), ("broken.mp4", VideoError("It is empty.")), ("b.mp4", SECOND_RESULT)]
    groups = {"a": "control", "b": "treated", "broken": "treated"}
    write_report(outcomes, directory, ["Groom", "rear", MARKUP_LABEL], groups=groups, bin_seconds=30)
    return directory


def read_html(directory):
    return (directory / "report.html").read_text(encoding="utf-8")


def test_summary_has_every_label_of_every_video_and_the_failures(report_directory):
    columns = "video,region,label,count,seconds,fraction,mean_seconds,latency_seconds,doubtful_seconds,group,error"
    assert [",".join(row) for row in read_rows(report_directory / "summary.csv", *columns.split(","))] == [
        "a.mp4,,Groom,3,30.0,0.5,10.0,5.0,0.0,control,",
        "a.mp4,,rear,1,3.0,0.05,3.0,15.0,3.0,control,",
        f"a.mp4,,'{MARKUP_LABEL},0,0,0,,,0,control,",
        "b.mp4,,Groom,1,2.0,0.05,2.0,31.0,0.0,treated,",
        "b.mp4,,rear,1,8.0,0.2,8.0,0.0,0.0,treated,",
        f"b.mp4,,'{MARKUP_LABEL},0,0,0,,,0,treated,",
        "broken.mp4,,,,,,,,,treated,It is empty.",
    ]


def test_other_tables(report_directory):
    assert read_rows(report_directory / "transitions.csv", "video", "region", "from_label", "to_label", "count") == [
        ("a.mp4", "", "Groom", "rear", "1"),
        ("a.mp4", "", "rear", "Groom", "1"),
        ("a.mp4", "", "Groom", "Groom", "1"),
        ("b.mp4", "", "rear", "Groom", "1"),
    ]
    bin_rows = read_rows(report_directory / "time_bins.csv", "label", "video", "bin_start", "bin_end", "count")
    assert [" ".join(row[1:]) for row in bin_rows if row[0] == "Groom"] == [
        *("a.mp4 0 30 2", "a.mp4 30 60 1", "b.mp4 0 30 0", "b.mp4 30 40 1")
    ]
    study_rows = read_rows(report_directory / "study.csv", "label", "group", "count", "fraction", "recordings")
    assert [row[1:] for row in study_rows if row[0] == "Groom"] == [
        *(("", "4", "0.32", "2"), ("control", "3", "0.5", "1"), ("treated", "1", "0.05", "1"))
    ]
    recording_rows = read_rows(report_directory / "recordings.csv", "video", "doubtful_seconds", "error")
    assert recording_rows == [("a.mp4", "13.0", ""), ("b.mp4", "0.0", ""), ("broken.mp4", "", "It is empty.")]


def test_html_is_self_contained_and_escaped(report_directory):
    html = read_html(report_directory)
    assert "<script" not in html and "&lt;script&gt;" in html
    assert all(text in html for text in ("It is empty.", "Groups side by side", "13.0 s doubtful"))
    sources = re.findall(r'(?:src|href)="([^"]*)"', html)
    assert len(sources) == 7  # Five figures of the study, and an ethogram of each recording.
    for source in sources:
        svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(svg).tag.endswith("svg")


def test_regions_are_compared_when_there_are_no_groups():
    results = [replace(FIRST_RESULT, region="left"), replace(SECOND_RESULT, video="a.mp4", region="right")]
    study = build_study(results)
    assert (study.compared_by, [cohort.name for cohort in study.cohorts]) == ("region", ["left", "right"])


def test_figures_show_the_results():
    study, colors = build_study([FIRST_RESULT, SECOND_RESULT]), {"groom": PALETTE[0], "rear": PALETTE[1]}
    with use_figure_style([]):
        matrix_axes = draw_transition_matrix(study.pooled, ["groom", "rear"]).axes[0]
        ethogram = draw_study_ethogram([("", recording) for recording in study.recordings], colors)
    assert matrix_axes.collections[0].get_array().tolist() == [[1, 1], [2, 0]]
    assert [text.get_text() for text in ethogram.legends[0].get_texts()] == ["groom", "rear", "No action", "Doubtful"]
    *_, rear_patch, doubtful_patch = ethogram.axes[0].patches
    bars = [(round(bar[:4, 1].mean()), bar[0, 0], bar[1, 0]) for bar in rear_patch.get_path().to_polygons()]
    assert bars == [(0, 15, 18), (1, 0, 8)]
    assert tuple(doubtful_patch.get_path().get_extents().intervalx) == (15, 18)


def test_report_without_results_replaces_an_earlier_one(tmp_path):
    write_report([make_result("idle.mp4", 5)], tmp_path)
    assert read_rows(tmp_path / "summary.csv", "video", "count") == [("idle.mp4", "0")]
    paths = write_report({"broken.mp4": VideoError("It is empty.")}, tmp_path)
    assert set(paths) == set(tmp_path.iterdir()) and not list(tmp_path.glob("*.svg"))
    assert "It is empty." in read_html(tmp_path)


def test_cancelled_report_writes_nothing(tmp_path):
    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_report([FIRST_RESULT], tmp_path, progress=cancel)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_large_study_with_many_labels_and_groups_lists_every_recording(tmp_path):
    labels = [*SCRIPT_LABELS, MARKUP_LABEL, *(f"label {index}" for index in range(len(PALETTE)))]
    results = [
        make_result(f"{index}.mp4", 9, ("common", 0, 1), (labels[index % len(labels)], 2, 3 + index % 5))
        for index in range(MAX_NAMED_ROWS + 1)
    ]
    write_report(results, tmp_path, groups={result.video: f"g{index % 8}" for index, result in enumerate(results)})
    html = read_html(tmp_path)
    assert all(f"<bdi>{result.video}</bdi>" in html for result in results)
    assert html.count('alt="Ethogram of recordings') == 2 and "font/woff" in html
