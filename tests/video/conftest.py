"""Fixtures with the same clip in many containers, codecs and timestamp layouts."""

import struct

import pytest

from brdemo.video.probe import probe_video
from tests.video.clips import QUIET_X265, write_clock_video


def write_concatenated(path, first_offset=500, **second_options):
    """Concatenate the bytes of two recordings, each with its own timestamps."""
    halves = [
        write_clock_video(path.with_stem("first"), ticks=range(30), offset=first_offset),
        write_clock_video(path.with_stem("second"), ticks=range(30, 60), **second_options),
    ]
    path.write_bytes(b"".join(half.read_bytes() for half in halves))
    return path


def write_wrong_duration(path, seconds):
    """Write a clip whose header claims a duration of `seconds`."""
    data = write_clock_video(path).read_bytes()
    if path.suffix == ".mkv":
        offset = data.index(b"\x44\x89\x88") + 3
        data = data[:offset] + struct.pack(">d", 1000 * seconds) + data[offset + 8 :]
    else:
        offset = data.index(b"mdhd") + 20
        data = data[:offset] + struct.pack(">I", seconds * 10240) + data[offset + 4 :]
    path.write_bytes(data)
    return path


def write_latin1_metadata(path):
    """Write a clip whose metadata is not valid UTF-8."""
    assert b"Lavf" in write_clock_video(path, "mpeg4").read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    return path


def make_clip_param(name, write_clip=write_clock_video, **arguments):
    return pytest.param((name, write_clip, arguments), id=name)


@pytest.fixture(
    params=[
        make_clip_param("plain.mp4"),
        make_clip_param("open-groups.mp4", settings={"x264-params": "open-gop=1"}),
        make_clip_param("rolling-refresh.mp4", settings={"x264-params": "intra-refresh=1"}),
        make_clip_param("fragmented.mp4", options={"movflags": "frag_keyframe+empty_moov"}),
        make_clip_param("starts-late.mp4", offset=50),
        make_clip_param("starts-early.mkv", offset=-20),
        make_clip_param("late.ts", offset=1000),
        make_clip_param("clock-reset.ts", write_concatenated),
        make_clip_param("late-reset.ts", write_concatenated, first_offset=700_000),
        make_clip_param("clock-wraps.ts", offset=954_400),
        make_clip_param("size-change.ts", write_concatenated, offset=500, size=(48, 96)),
        make_clip_param("portrait.mov", size=(48, 96)),
        make_clip_param("ten-bit.mov", codec="libx265", pix_fmt="yuv420p10le", settings=QUIET_X265),
        make_clip_param("recorded.webm", codec="libvpx", options={"live": "1"}),
        make_clip_param("vp9.mp4", codec="libvpx-vp9"),
        make_clip_param("variable.mkv", ticks=[t for t in range(60) if t < 20 or t % 5 in (2, 4)]),
        make_clip_param("longer-sound.mkv", audio_seconds=9),
        make_clip_param("cover-first.mkv", cover=True),
        make_clip_param("cover-first.mp4", cover=True),
        make_clip_param("too-short-header.mkv", write_wrong_duration, seconds=2),
        make_clip_param("too-long-header.mp4", write_wrong_duration, seconds=100_000),
        make_clip_param("b-frames.avi", codec="mpeg4", settings={"bf": "2", "qmax": "2"}),
        make_clip_param("h264.avi"),
        make_clip_param("old-title.avi", write_latin1_metadata),
        make_clip_param("flash.flv", codec="flv"),
        make_clip_param("windows.wmv", codec="wmv2"),
        make_clip_param("dvd.mpg", codec="mpeg2video", settings={"bf": "2"}),
        make_clip_param("editing.mov", codec="prores_ks", pix_fmt="yuv422p10le"),
        make_clip_param("lossless.nut", codec="ffv1"),
        make_clip_param("raw.h264"),
        make_clip_param("raw.y4m", codec="rawvideo"),
    ]
)
def clip(request, tmp_path):
    name, write_clip, arguments = request.param
    return write_clip(tmp_path / name, **arguments)


@pytest.fixture(scope="module", params=["open-gop=0", "open-gop=1"])
def indexed_clip(request, tmp_path_factory):
    path = write_clock_video(
        tmp_path_factory.mktemp("indexed") / "clip.mp4", encoder_options={"x264-params": request.param}
    )
    return path, probe_video(path).packet_index
