"""The options of `recognize` for explanations, regions, joined files and a study's outputs."""

import csv

import pytest

import brdemo
from brdemo.video.probe import probe_video
from tests.actions.scenes import BIKE, CAR, LABELS, LABELS_TEXT, MEADOW, REGIONS, write_chapters, write_two_stations
from tests.helpers import parse_json_lines, run_cli, write_csv

REGION_OPTIONS = [item for region in REGIONS for item in ("--region", region)]


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def get_labels(result):
    return [action["label"] for action in result["actions"]]


@pytest.fixture
def recognize(capsys, tmp_path_factory):
    (labels_path := tmp_path_factory.mktemp("labels") / "labels.txt").write_text(LABELS_TEXT)
    return lambda *arguments: run_cli(capsys, "recognize", *arguments, "--model", "fast", "--labels", labels_path)


@pytest.fixture(scope="module")
def two_stations(tmp_path_factory):
    return write_two_stations(tmp_path_factory.mktemp("stations") / "stations.mp4")


@pytest.mark.model
def test_explain_adds_windows_and_changes_nothing_else(recognize, tmp_path, monkeypatch):
    video, _ = write_chapters(tmp_path)
    (explained,) = parse_json_lines(recognize(video, "--json", "--explain")[1])
    windows = explained.pop("explanation")["windows"]
    assert (windows[0]["start"], windows[-1]["end"]) == (0, explained["duration"])
    assert "this is the first action." in recognize(video, "--explain")[1]
    monkeypatch.setattr("brdemo.actions.recognizer.explain_recognition", lambda *_: pytest.fail("It was explained."))
    assert parse_json_lines(recognize(video, "--json")[1]) == [explained]


@pytest.mark.model
def test_uncertain_lists_the_least_confident_moments_of_all_videos(recognize, tmp_path):
    write_chapters(tmp_path)
    *results, last_line = parse_json_lines(recognize(tmp_path, "--json", "--uncertain", 3)[1])
    confidences = [moment["confidence"] for moment in last_line["uncertain"]]
    action_confidences = sorted(action["confidence"] for result in results for action in result["actions"])
    assert confidences == action_confidences[:3]
    assert "most need a label" in recognize(tmp_path, "--uncertain", 1)[1]


@pytest.mark.model
def test_each_region_gets_a_result_a_report_row_a_video_and_clips(recognize, two_stations, tmp_path):
    (broken_video := tmp_path / "broken.mp4").write_text("no video")
    write_csv(tmp_path / "cohorts.csv", ["video", "group"], [("stations.mp4", "treated"), ("broken.mp4", "control")])
    outputs = [item for name in ("report", "render", "clips") for item in (f"--{name}", tmp_path / name)]
    status, stdout, _ = recognize(
        two_stations, broken_video, *REGION_OPTIONS, *outputs, "--groups", tmp_path / "cohorts.csv", "--json"
    )
    left, right, failure = parse_json_lines(stdout)
    assert (left["region"], get_labels(left)) == ("left", [BIKE, CAR])
    assert (right["region"], get_labels(right)) == ("right", [MEADOW])
    assert (status, failure["video"]) == (1, "broken.mp4")
    rows = read_rows(tmp_path / "report" / "summary.csv")
    detected = {(row["region"], row["label"]) for row in rows if row["count"] == "1"}
    assert detected == {("left", BIKE), ("left", CAR), ("right", MEADOW)}
    report_html = (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
    assert "broken.mp4" in report_html and "treated" in report_html
    assert [round(probe_video(path).duration) for path in (tmp_path / "render").glob("stations*.mp4")] == [6, 6]
    assert len(list((tmp_path / "clips").glob("*.mp4"))) == 3


@pytest.mark.model
def test_python_api_takes_one_region_or_several(two_stations):
    recognizer, regions = brdemo.Recognizer("fast"), REGIONS
    outcomes = list(brdemo.recognize_all(recognizer, two_stations, LABELS, regions=regions))
    assert outcomes == [
        ("stations.mp4", recognizer.recognize(two_stations, LABELS, region=region)) for region in regions
    ]
    with pytest.raises(brdemo.BrdemoError, match="one region, not 2"):
        recognizer.recognize(two_stations, region="\n".join(regions))


@pytest.mark.model
def test_join_counts_an_action_that_spans_two_files_once(recognize, tmp_path):
    first, second = write_chapters(tmp_path)
    assert "look like one recording" in recognize(tmp_path)[2]
    _, stdout, stderr = recognize(tmp_path, "--join", "--json")
    (result,) = parse_json_lines(stdout)
    assert (get_labels(result), round(result["duration"])) == ([BIKE, CAR, MEADOW], 9)
    assert result["files"] == [first.name, second.name] and "look like" not in stderr
    (result,) = parse_json_lines(recognize(second, first, "--join", "--json")[1])
    assert get_labels(result) == [CAR, MEADOW, BIKE, CAR]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--region", "left=0.6,0,0.5,1"], "outside the frame"),
        (["b.mp4", "--join"], "cannot be joined"),
        (["--groups", "b.mp4"], "Add --report"),
        (["--report", "out", "--bin-seconds", "0"], "bin"),
        (["--render", "b.mp4"], "is a file"),
    ],
)
def test_invalid_options_fail_before_the_model_is_loaded(capsys, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mp4", "b.mp4"):
        (tmp_path / name).write_text("no video")
    status, _, stderr = run_cli(capsys, "recognize", "a.mp4", *arguments, "--model", "./missing")
    assert status == 1 and message in stderr
