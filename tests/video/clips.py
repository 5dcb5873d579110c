"""Test videos whose brightness encodes each frame's time, so that a test can detect a wrong frame."""

from fractions import Fraction
from importlib.util import find_spec

import av
import numpy as np
import pytest

from brdemo.features.image_source import decode_all_samples
from brdemo.settings import decoding_with
from brdemo.video.probe import probe_video
from brdemo.video.transforms import SquareResize

LEVELS_PER_SECOND = 40
DEFAULT_TRANSFORM = SquareResize(16, squash=True)
X264_OPTIONS = {"g": "8", "bf": "3", "sc_threshold": "0", "b_strategy": "0", "qp": "10"}
QUIET_X265 = {"x265-params": "log-level=none"}
NO_B_FRAMES = {"bf": "0"}
# The times of the frames that the 12 samples of a default clip show.
EXPECTED_SAMPLE_TIMES = pytest.approx([index / 2 + 0.2 for index in range(12)], abs=0.08)

needs_decord = pytest.mark.skipif(find_spec("decord") is None, reason="decord has no build for this machine")


def write_clock_video(
    path, codec="libx264", ticks=range(60), offset=0, options=None, encoder_options=None, size=(64, 48), **extras
):
    """Write one frame per entry of `ticks`, in tenths of a second, with timestamps shifted by `offset` ticks.

    `options` go to the muxer and `settings` to the encoder. `extras` may hold `pix_fmt`, `audio_seconds`, `cover` (add
    a cover image) and `timestamps` (in ticks, instead of `ticks`).
    """
    with av.open(str(path), "w", options=options or {}) as container:
        cover = extras.get("cover") and container.add_stream("mjpeg", 10, width=32, height=32, pix_fmt="yuvj420p")
        codec_options = (X264_OPTIONS if codec == "libx264" else {"g": "8"}) | (encoder_options or {})
        stream = container.add_stream(codec, 10, codec_options, width=size[0], height=size[1])
        stream.codec_context.pix_fmt = extras.get("pix_fmt", "yuv420p")
        audio = extras.get("audio_seconds") and container.add_stream("mp2" if path.suffix == ".avi" else "aac", 32_000)
        if cover:
            white = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 255, np.uint8), "rgb24")
            container.mux([*cover.encode(white), *cover.encode()])
        for tick, timestamp in zip(ticks, extras.get("timestamps", ticks), strict=True):
            pixels = np.full((size[1], size[0], 3), tick * LEVELS_PER_SECOND // 10, np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = timestamp + offset, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:  # Silent for three seconds, then a tone.
            seconds = np.arange(32_000 * extras["audio_seconds"]) / 32_000
            frame = av.AudioFrame.from_ndarray(
                (0.5 * np.sin(2000 * seconds) * (seconds >= 3)).astype(np.float32)[None], "fltp", "mono"
            )
            frame.sample_rate, frame.pts, frame.time_base = 32_000, 3200 * offset, Fraction(1, 32_000)
            container.mux([*audio.encode(frame), *audio.encode()])
    return path


def read_clock(image):
    """Return the time in seconds that the brightness of `image` encodes."""
    return image.mean() / LEVELS_PER_SECOND


def decode_samples(path, decoder="pyav", transform=DEFAULT_TRANSFORM):
    """Return the image of every sample, and the video's metadata."""
    with decoding_with(decoder):
        return list(decode_all_samples(path, transform)), probe_video(path)


def read_sample_clocks(path, decoder="pyav"):
    """Return the time that each sample's image encodes, and the video's metadata."""
    images, metadata = decode_samples(path, decoder)
    return list(map(read_clock, images)), metadata


def write_paused_video(path, pause=240):
    """Write 3 s of video, a timestamp gap of `pause` tenths of a second, and another 3 s."""
    return write_clock_video(
        path, ticks=range(60), timestamps=[*range(30), *range(30 + pause, 60 + pause)], encoder_options=NO_B_FRAMES
    )
