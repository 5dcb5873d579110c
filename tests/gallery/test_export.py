"""Export of moments as clips, tables and timelines."""

import csv
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo import Gallery
from brdemo.gallery.export import write_clips, write_table
from brdemo.gallery.results import SelectedMoment
from brdemo.video.timecode import format_timecode, parse_timecode
from tests.helpers import run_cli, write_colour_video

NTSC = Fraction(30000, 1001)


@pytest.fixture(scope="module")
def otio():
    return pytest.importorskip("opentimelineio")


@pytest.fixture(scope="module")
def moment(tmp_path_factory):
    """A moment of a 3 s video with a timecode, the frame index as its brightness, and a tone from 1.5 s."""
    path = tmp_path_factory.mktemp("camera") / "=take 1.mov"
    with av.open(str(path), "w") as container:
        container.metadata["timecode"] = "01:00:00:00"
        video = container.add_stream("libx264", NTSC, {"crf": "1", "preset": "ultrafast"}, width=800, height=450)
        audio = container.add_stream("pcm_s16le", 48000, layout="mono")
        for index in range(90):
            container.mux(
                video.encode(av.VideoFrame.from_ndarray(np.full((450, 800, 3), 2 * index, np.uint8), "rgb24"))
            )
        time = np.arange(3 * 48000) / 48000
        audio_frame = av.AudioFrame.from_ndarray(
            (9000 * np.sin(3000 * time) * (time >= 1.5)).astype(np.int16)[None], "s16", "mono"
        )
        audio_frame.sample_rate = 48000
        container.mux([*video.encode(), *audio.encode(audio_frame), *audio.encode()])
    return SelectedMoment("a ramp", path.name, path, 3.003, round(float(31 / NTSC), 3), round(float(62 / NTSC), 3), 0.9)


def test_clip_keeps_source_size_rate_audio_and_exact_frames(moment, tmp_path):
    (clip,), _ = write_clips([moment, moment], tmp_path)
    assert clip.name == "=take 1_00m01.03s-00m02.07s.mp4"
    with av.open(str(clip)) as container:
        video, audio = container.streams.video[0], container.streams.audio[0]
        assert (video.cctx.width, video.cctx.height, video.average_rate) == (800, 450, NTSC)
        assert (audio.cctx.rate, audio.cctx.layout.name) == (48000, "mono")
        clip_brightness = [frame.to_ndarray(format="gray").mean() for frame in container.decode(video)]
    with av.open(str(moment.path)) as container:
        source_brightness = [frame.to_ndarray(format="gray").mean() for frame in container.decode(video=0)]
    assert clip_brightness == pytest.approx(source_brightness[31:62], abs=0.6)
    with av.open(str(clip)) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.argmax(abs(samples) > 0.1) / 48000 == pytest.approx(1.5 - moment.start, abs=0.005)
    assert write_clips([moment], tmp_path)[0][0] != clip


@pytest.mark.parametrize(("name", "options"), [("cut.otio", {}), ("cut.edl", {"rate": float(NTSC)})])
def test_opentimelineio_reads_exported_timeline(otio, moment, tmp_path, name, options):
    timeline = otio.adapters.read_from_file(str(write_table([moment, moment], tmp_path / name)), **options)
    clips = list(timeline.video_tracks()[0].find_clips())
    assert [(c.source_range.start_time.value, c.source_range.duration.value) for c in clips] == [(108_031, 31)] * 2
    assert "take" in clips[0].media_reference.target_url
    assert timeline.audio_tracks()


@pytest.mark.parametrize("name", ["cut.csv", "cut.otio", "cut.edl"])
def test_with_paths_false_omits_local_paths(moment, tmp_path, name):
    assert moment.path.parent.name in write_table([moment], tmp_path / name).read_text(encoding="utf-8")
    assert moment.path.parent.name not in write_table([moment], tmp_path / name, with_paths=False).read_text("utf-8")


@given(frame=st.integers(0, 2_000_000))
def test_timecodes_match_opentimelineio(otio, frame):
    time = otio.opentime.RationalTime(frame, float(NTSC))
    assert parse_timecode(time.to_timecode(float(NTSC), True), NTSC) == frame
    assert format_timecode(frame, NTSC) == time.to_timecode(float(NTSC), False)
    assert format_timecode(frame, NTSC, is_drop_frame=True) == time.to_timecode(float(NTSC), True)


def create_moment(path, timecode, rate):
    """Return frames 15 to 45 of a new video whose first frame has `timecode`."""
    with av.open(str(path), "w") as container:
        container.metadata["timecode"] = timecode
        video = container.add_stream("mpeg4", rate, width=32, height=32)
        for _ in range(50):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")))
        container.mux(video.encode())
    return SelectedMoment("query", path.name, path, float(50 / rate), float(15 / rate), float(45 / rate), 0.9)


def read_edl_lines(path):
    """Return the FCM lines, and the source in and out points of each event."""
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line.startswith(("FCM", "0"))]
    return [line if line.startswith("FCM") else " ".join(line.split()[-4:-2]) for line in lines]


@pytest.mark.parametrize(
    ("timecode", "rate", "expected"),
    [
        ("10:00:59;00", NTSC, ["FCM: DROP FRAME", "10:00:59;15 10:01:00;17"]),
        ("10:00:59;30", 2 * NTSC, ["FCM: DROP FRAME", "10:00:59;45 10:01:00;19"]),
        ("23:59:59;20", NTSC, ["FCM: DROP FRAME", "00:00:00;05 00:00:01;05"]),
        ("23:59:59:20", Fraction(25), ["FCM: NON-DROP FRAME", "00:00:00:10 00:00:01:15"]),
    ],
)
def test_edl_follows_source_timecode_and_wraps_at_midnight(tmp_path, timecode, rate, expected):
    moment = create_moment(tmp_path / "a.mov", timecode, rate)
    assert read_edl_lines(write_table([moment], tmp_path / "cut.edl")) == expected


def test_edl_of_mixed_sources_keeps_each_timecode(tmp_path):
    ntsc = create_moment(tmp_path / "ntsc.mov", "10:05:10;00", NTSC)
    pal = create_moment(tmp_path / "pal.mov", "10:00:00:00", Fraction(25))
    assert read_edl_lines(write_table([ntsc, pal], tmp_path / "cut.edl")) == [
        "FCM: DROP FRAME",
        "10:05:10;15 10:05:11;15",
        "FCM: NON-DROP FRAME",
        "10:00:00:18 10:00:01:24",
    ]
    assert read_edl_lines(write_table([pal, ntsc], tmp_path / "cut.edl"))[2].startswith("10:05:10:1")


def test_exports_accept_str_paths(moment, tmp_path):
    assert write_table([moment], str(tmp_path / "cut.csv")).is_file()
    (clip,), _ = write_clips([moment], str(tmp_path / "clips"))
    assert clip.parent == tmp_path / "clips"


def test_search_command_exports_clip_and_row_per_moment(tmp_path, colour_model, capsys):
    video = write_colour_video(tmp_path / "=day.mp4", [("red", 2.5), ("blue", 30), ("red", 3)])
    Gallery(tmp_path / "gallery", colour_model).index(video)
    options = ["--gallery", tmp_path / "gallery", "--in", video, "--clips", tmp_path / "clips"]
    assert run_cli(capsys, "search", "red", *options, "--table", tmp_path / "red.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "red.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["video"], row["path"], row["start"], row["end"]) for row in rows] == [
        ("'=day.mp4", str(video), "0.0", "2.5"),
        ("'=day.mp4", str(video), "32.5", "35.5"),
    ]
    assert len(list((tmp_path / "clips").glob("=day_*.mp4"))) == 2
    assert "must end in" in run_cli(capsys, "search", "red", *options, "--table", video)[2]
