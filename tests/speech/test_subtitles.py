"""Subtitle files as people save them, embedded tracks, and container tags."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.speech.container import ContainerInfo, Cue, parse_recording_date, read_container
from brdemo.speech.sidecars import find_sidecars, match_sidecars
from brdemo.speech.subtitles import convert_cues_to_words, read_subtitles
from tests.helpers import write_colour_video
from tests.speech.helpers import needs_ffmpeg, run_ffmpeg

NO_TRACKS = ContainerInfo(None, [], True, [])
FIRST, SECOND = "Le café est déjà prêt.", "Où est passée ma clé?"
SRT = f"1\n00:00:01,000 --> 00:00:02,500\n{FIRST}\n\n2\n00:00:04,000 --> 00:00:05,000\n<i>{SECOND}</i>\n"
FILES = {
    "plain.srt": SRT.encode(),
    "notepad.srt": SRT.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.srt": SRT.encode("utf-16"),
    "ansi.srt": SRT.encode("cp1252"),
    "loose.srt": ("My film\n" + SRT.replace("\n\n", "\n").replace(",000", "").replace(",5", ".5")).encode(),
    "web.vtt": (
        f"WEBVTT\n\nNOTE a comment\n\nintro\n00:01.000 --> 00:02.500 line:0\n<v Ann>{FIRST}\n\n"
        f"00:04.000 --> 00:05.000\n{SECOND}\n"
    ).encode(),
    "rolling.vtt": (
        f"WEBVTT\n\n00:01.000 --> 00:03.990\n \n<c>{FIRST}</c>\n\n00:03.990 --> 00:04.000\n{FIRST}\n \n\n"
        f"00:04.000 --> 00:05.000\n{FIRST}\n<00:04.100><c>{SECOND}</c>\n\n00:05.000 --> 00:05.010\n{SECOND}\n"
    ).encode(),
    "youtube.sbv": f"0:00:01.000,0:00:02.500\n{FIRST}\n\n0:00:04.000,0:00:05.000\n{SECOND}\n".encode(),
    "styled.ass": (
        "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
        "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
        f"Dialogue: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,{{\\i1}}{SECOND}\n"
        "Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9\n"
        "Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,Le café\\Nest déjà prêt.\n"
    ).encode(),
}


def read_file(path, content):
    path.write_bytes(content)
    return read_subtitles(NO_TRACKS, [path], 10)


def list_passages(subtitles):
    return [(round(passage.start, 1), passage.text) for passage in subtitles.passages]


@pytest.mark.parametrize("name", FILES)
def test_subtitle_file_gives_clean_passages(tmp_path, name):
    subtitles = read_file(tmp_path / name, FILES[name])
    assert (list_passages(subtitles), subtitles.warnings) == ([(1, FIRST), (4, SECOND)], [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Мы встретимся завтра утром на вокзале.", "cp1251"),
        ("Mañana vamos a la playa con los niños.", "cp1252"),
        ("Die Tür ist schön und groß.", "cp1252"),
        ("It\u2019s a \u201cgood\u201d day at the café.", "cp1252"),
        ("我们明天早上八点在火车站见面。", "gbk"),
        ("明日の朝、駅で会いましょう。", "cp932"),
    ],
)
def test_legacy_encoding_is_detected(tmp_path, text, encoding):
    content = f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n".encode(encoding)
    assert list_passages(read_file(tmp_path / "a.srt", content)) == [(1, text)]


@pytest.mark.parametrize(
    ("content", "passage_count", "message"),
    [
        (b"", 0, "is empty"),
        (b"Just some notes.", 0, "not a text subtitle format"),
        (bytes(range(256)) * 4, 0, "skipped"),
        (SRT.replace("00:00:01,000", "soon").encode(), 1, "1 cue(s) with invalid times"),
        (SRT.replace("00:00:0", "01:00:0").encode(), 0, "2 cue(s) after the end"),
        (b"1\n00:00:00,000 --> 00:00:00,033\nFrameCnt: 1, DiffTime: 33ms\n[iso : 100]\n", 0, "telemetry"),
    ],
)
def test_unusable_content_is_reported(tmp_path, content, passage_count, message):
    subtitles = read_file(tmp_path / "a.srt", content)
    assert (len(subtitles.passages), subtitles.covers_speech) == (passage_count, bool(passage_count))
    assert message in subtitles.warnings[0]


def test_forced_subtitles_do_not_replace_transcription(tmp_path):
    subtitles = read_file(tmp_path / "a.en.forced.srt", SRT.encode())
    assert subtitles.passages and not subtitles.covers_speech


@given(st.lists(st.builds(Cue, st.floats(-5, 20), st.floats(-5, 20), st.text("aB .\n", max_size=12)), max_size=6))
def test_word_times_lie_within_video(cues):
    assert all(0 <= word.start <= word.end <= 10.001 for word in convert_cues_to_words(cues, 10))


@pytest.mark.parametrize(
    ("sidecar", "expected"),
    [
        ("talk.srt", "talk.mp4"),
        ("TALK.en-US.forced.SRT", "talk.mp4"),
        ("talk.mp4.vtt", "talk.mp4"),
        ("talk_eng.srt", "talk.mp4"),
        ("talk [English].srt", "talk.mp4"),
        ("Subs/talk/2_English.srt", "talk.mp4"),
        ("talk.final.en.srt", "talk.final.mp4"),
        ("talk.2.srt", None),
        ("talk_old.srt", None),
        ("talking.srt", None),
    ],
)
def test_sidecar_belongs_to_video_of_its_name(sidecar, expected):
    matches = match_sidecars([Path("talk.mp4"), Path("talk.final.mp4")], [Path(sidecar)])
    assert matches == ({Path(expected): [Path(sidecar)]} if expected else {})


def test_find_sidecars_leaves_those_of_other_videos(tmp_path):
    (tmp_path / "Subs").mkdir()
    for name in ("a.mp4", "a.b.mp4", "a.b.srt", "Subs/a.srt", "._a.srt"):
        (tmp_path / name).touch()
    assert find_sidecars([tmp_path / "a.mp4"]) == {tmp_path / "a.mp4": [tmp_path / "Subs/a.srt"]}


@needs_ffmpeg
@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "mov_text"), ("mkv", "srt"), ("mkv", "ass"), ("mkv", "webvtt")])
def test_container_gives_subtitles_tags_and_date(tmp_path, suffix, codec):
    (sidecar := tmp_path / "a.srt").write_text(SRT, encoding="utf-8")
    silent_video, video = write_colour_video(tmp_path / "silent.mp4", [("red", 6)]), tmp_path / f"a.{suffix}"
    tags = ["title=Tea", "description=How to brew it", "creation_time=2021-03-04T05:06:07Z"]
    options = [option for tag in tags for option in ("-metadata", tag)]
    run_ffmpeg("-i", silent_video, "-i", sidecar, "-c:v", "copy", "-c:s", codec, *options, video)
    container = read_container(video)
    assert (container.tags, container.has_audio) == (["Tea", "How to brew it"], False)
    assert container.recorded_at == datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)
    assert list_passages(read_subtitles(container, [], 6)) == [(1, FIRST), (4, SECOND)]
    assert len(read_subtitles(container, [sidecar], 6).passages) == 2


def test_local_date_of_recording_is_preferred():
    tags = {"creation_time": "2024-01-01T00:00:00Z", "com.apple.quicktime.creationdate": "2020-05-06T23:30:00-0700"}
    assert parse_recording_date(tags).isoformat() == "2020-05-06T23:30:00-07:00"


@pytest.mark.parametrize(
    "text", ["1904-01-01T00:00:00Z", "1970-01-01T00:00:05Z", "2999-01-01", "2019", "", "0001-01-01"]
)
def test_implausible_date_is_ignored(text):
    assert parse_recording_date({"creation_time": text}) is None
