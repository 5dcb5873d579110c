"""Tests of batch recognition and evaluation, through the command line."""

import shutil

import pytest
from PIL import Image

import brdemo
from brdemo.errors import ModelError
from brdemo.video.discovery import collect_videos
from tests.actions.helpers import parse_csv
from tests.helpers import parse_json_lines, run_cli


@pytest.mark.parametrize(
    ("interruption", "expected_status", "expected_error"),
    [(KeyboardInterrupt(), 130, "was cancelled"), (ModelError("GPU lost"), 1, "failed with ModelError: GPU lost")],
)
def test_an_interrupted_run_saves_a_row_for_every_video(
    capsys, tmp_path, colour_actions, tiny_actions, monkeypatch, interruption, expected_status, expected_error
):
    recognize_all = brdemo.recognize_all

    def interrupt_after_first_video(*arguments, **options):
        yield next(recognize_all(*arguments, **options))
        raise interruption

    monkeypatch.setattr(brdemo, "recognize_all", interrupt_after_first_video)
    table = tmp_path / "totals.csv"
    status, _, _ = run_cli(capsys, "recognize", colour_actions, "--model", tiny_actions, "--table", table)
    errors = {row[0]: row[-1] for row in parse_csv(table.read_text(encoding="utf-8"))[1:]}
    message = errors["v1.mp4"]
    assert (status, errors) == (expected_status, {"v0.mp4": "", "v1.mp4": message, "v2.mp4": message})
    assert expected_error in message


def test_table_is_saved_if_all_videos_fail_and_unchanged_after_an_invalid_argument(capsys, tmp_path, tiny_actions):
    (video := tmp_path / "broken.mp4").write_text("no video")
    (text_file := tmp_path / "lines.txt").write_text("red\n")
    table = tmp_path / "totals.csv"
    command = ["recognize", video, "--model", tiny_actions, "--table", table]
    assert run_cli(capsys, *command, "--procedure", text_file)[0] == 1
    header, row = parse_csv(saved_text := table.read_text(encoding="utf-8"))
    assert header[-3:] == ["status", "verdict", "error"] and row[-1].startswith("broken.mp4 is not a video")
    text_file.write_text("x" * 2000)
    assert run_cli(capsys, *command, "--labels", text_file)[0] == 1
    assert table.read_text(encoding="utf-8") == saved_text


def test_duplicate_file_names_get_distinct_display_names(tmp_path):
    for name in ("day1/a.mp4", "day1/b.mp4", "day2/a.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    named_paths = collect_videos([tmp_path / "day1", tmp_path / "day2" / "a.mp4"]).named_paths
    assert [name for name, _ in named_paths] == ["day1/a.mp4", "b.mp4", "day2/a.mp4"]


@pytest.fixture
def model_name(tiny_actions, tmp_path, monkeypatch):
    monkeypatch.setenv("BRDEMO_MODELS", str(tmp_path / "models"))
    shutil.copytree(tiny_actions, tmp_path / "models" / "my colours")
    return "my colours"


def test_directory_gives_one_table_and_a_rerun_uses_the_cache(
    capsys, tmp_path, colour_actions, model_name, monkeypatch
):
    long_name = "x" * 244 + ".mp4"
    (video_directory := tmp_path / "videos" / "day").mkdir(parents=True)
    shutil.copy(colour_actions / "v0.mp4", video_directory / "a.mp4")
    shutil.copy(colour_actions / "v1.mp4", video_directory.parent / long_name)
    (video_directory / "broken.mp4").write_text("no video")
    Image.new("RGB", (8, 8)).save(video_directory / "photo.gif")
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    table, export_directory = tmp_path / "totals.csv", tmp_path / "out"
    command = [
        "recognize",
        video_directory.parent,
        "--model",
        model_name,
        "--labels",
        tmp_path / "labels.txt",
        "--json",
    ]
    command += ["--table", table, "--export", export_directory, "--format", "csv,vtt"]
    status, stdout, stderr = run_cli(capsys, *command)
    first, broken, last = parse_json_lines(stdout)
    assert (status, first["video"], first["model"], last["video"]) == (1, "day/a.mp4", model_name, long_name)
    assert broken["error"].startswith("day/broken.mp4 is not a video") and "day/photo.gif is a photo" in stderr
    rows = parse_csv(table.read_text(encoding="utf-8"))[1:]
    assert [row[:2] for row in rows[:3]] == [["day/a.mp4", label] for label in ("red", "green", "blue")]
    assert [row[0] for row in rows if row[-1]] == ["day/broken.mp4", "day/photo.gif"]
    assert (len(rows), sum(int(row[2] or 0) for row in rows)) == (8, first["count"] + last["count"])
    modification_times = {path: path.stat().st_mtime_ns for path in export_directory.rglob("*.*")}
    assert sorted(path.suffix for path in modification_times) == [".csv", ".csv", ".vtt", ".vtt"]

    (video_directory / "broken.mp4").unlink()
    monkeypatch.setattr(
        "brdemo.features.local_backend.ImageSource", lambda *_: pytest.fail("A cached video was decoded again.")
    )
    status, stdout, _ = run_cli(capsys, *command)
    assert (status, parse_json_lines(stdout)) == (0, [first, last])
    assert {path: path.stat().st_mtime_ns for path in export_directory.rglob("*.*")} == modification_times


def test_eval_accepts_annotation_files_and_a_model_name(capsys, tmp_path, colour_actions, model_name):
    (tmp_path / "v0.csv").write_text("0,3,red\n3,3,blink\n3,7,green\n7,10,blue\n")
    (tmp_path / "v2.srt").write_text("1\n00:00:00,000 --> 00:00:03,000\ngreen\n")
    tables = ["--segments", tmp_path / "v0.csv", "--segments", tmp_path / "v2.srt"]
    status, stdout, stderr = run_cli(capsys, "eval", "actions", colour_actions, *tables, "--model", model_name)
    assert status == 0 and "edit" in stdout
    assert "'blink' at 0:03.0 of v0.mp4 has no length" in stderr
