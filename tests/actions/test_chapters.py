"""Tests of chapter lists against YouTube's rules."""

from dataclasses import replace
from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from brdemo.actions.chapters import add_spoken_titles, get_chapter_warning
from brdemo.actions.export import to_chapters, write_exports
from brdemo.actions.results import Action, Recognition
from brdemo.sources import VideoSource
from brdemo.utils.tables import parse_seconds
from tests.helpers import run_cli, write_colour_video
from tests.speech.helpers import create_words, use_fake_whisper, write_spoken_video, write_subtitles


def make_result(durations, first_start=0):
    boundaries = list(accumulate(durations, initial=first_start))
    actions = [Action(f"a{index}", start, end, 1) for index, (start, end) in enumerate(pairwise(boundaries))]
    return Recognition("tea.mp4", boundaries[-1], actions)


def test_short_chapters_are_merged_and_long_ones_keep_their_start():
    result = make_result([20, 3, 30, 6, 6, 15, 4], first_start=2)
    assert to_chapters(result) == "00:00 a0 / a1\n00:25 a2\n00:55 a3 / a4\n01:07 a5 / a6\n"
    assert to_chapters(make_result([10, 10], first_start=10)) == "00:00 Start\n00:10 a0\n00:20 a1\n"


@given(st.lists(st.floats(0.5, 25), max_size=12), st.floats(0, 15))
def test_chapter_list_covers_all_actions_and_is_valid_or_has_a_warning(durations, first_start):
    result = make_result(durations, first_start)
    chapters = [line.split(" ", 1) for line in to_chapters(result).splitlines()]
    labels = [label for _, title in chapters for label in title.split(" / ") if label != "Start"]
    assert labels == [action.label for action in result.actions]
    times = [*(parse_seconds(start) for start, _ in chapters), result.duration]
    is_valid = len(chapters) >= 3 and times[0] == 0 and all(end - start >= 10 for start, end in pairwise(times))
    assert is_valid == (get_chapter_warning(result) is None)


def test_exporting_an_invalid_chapter_list_logs_a_warning(tmp_path, caplog):
    write_exports(make_result([10, 10, 10]), tmp_path)
    write_exports(make_result([60, 60]), tmp_path, "csv")
    assert not caplog.messages
    write_exports(make_result([60, 60]), tmp_path)
    assert caplog.messages[0].startswith("tea.mp4: YouTube will ignore this chapter list")


def test_titles_come_from_subtitles_of_each_joined_file(tmp_path):
    files = [write_colour_video(tmp_path / f"{name}.mp4", [("red", 20)]) for name in "ab"]
    result = replace(make_result([10, 10, 20]), source=VideoSource(files))
    assert "No speech" in add_spoken_titles(result).warnings[0]
    write_subtitles(tmp_path / "a.srt", {1: "Okay, here we are.", 4: "First boil fresh water.", 7: "Wait ten minutes."})
    write_subtitles(tmp_path / "b.srt", {1: "pour " * 30})
    expected = f"00:00 First boil fresh water\n00:10 a1\n00:20 {' '.join(['pour'] * 16)}…\n"
    assert to_chapters(add_spoken_titles(result)) == expected


def test_command_titles_chapters_from_transcript(tmp_path, tiny_actions, capsys, monkeypatch):
    use_fake_whisper(monkeypatch, lambda clips: [create_words("Good morning.") for _ in clips])
    video = write_spoken_video(tmp_path / "talk.mp4", {1: "Good morning to all of you."}, 4)
    command = ("recognize", video, "--model", tiny_actions, "--spoken-chapters")
    assert "Add --export" in run_cli(capsys, *command)[2]
    assert run_cli(capsys, *command, "--export", tmp_path)[0] == 0
    assert (tmp_path / "talk.chapters.txt").read_text() == "00:00 Good morning\n"
