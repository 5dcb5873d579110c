"""Writes H.264 and AAC in MP4, which every browser plays."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.video.frame import PictureType

from brdemo.video.frames import ImageArray
from brdemo.video.yuv import BT601, COLOR_ATTRIBUTES


@dataclass(frozen=True)
class EncoderOptions:
    """Options of libx264, the AAC encoder and the MP4 muxer."""

    preset: str = "veryfast"
    crf: int = 22
    audio_bit_rate: int = 64_000
    """In bits per second and channel."""
    fragmented: bool = False
    """Write fragmented MP4, for a browser that appends segments during playback."""


def write_video(
    output_path: Path,
    images: Iterable[tuple[float, ImageArray | av.VideoFrame]],
    rate: int | Fraction,
    audio_frames: Iterable[tuple[float, av.AudioFrame]] = (),
    encoder_options: EncoderOptions = EncoderOptions(),
) -> None:
    """Encode `(seconds, image)` pairs of one size at `rate` frames per second, with audio frames of one format."""
    frames, audio_frames = ((time, _to_av_frame(image)) for time, image in images), iter(audio_frames)
    first_frame, first_audio = next(frames), next(audio_frames, None)
    flags = "frag_keyframe+empty_moov+default_base_moof" if encoder_options.fragmented else "faststart"
    with av.open(str(output_path), "w", "mp4", {"movflags": flags}) as container:
        video_stream = _add_video_stream(container, first_frame[1], rate, encoder_options)
        audio_stream = _add_audio_stream(container, first_audio[1], encoder_options) if first_audio else None
        audio_frames = chain([first_audio] if first_audio else [], audio_frames)
        for time, frame in heapq.merge(
            chain([first_frame], frames), audio_frames, key=lambda timed_frame: timed_frame[0]
        ):
            if isinstance(frame, av.VideoFrame):
                frame.pts, frame.time_base, frame.pict_type = round(time * rate), 1 / Fraction(rate), PictureType.NONE
                container.mux(video_stream.encode(frame))
            elif audio_stream and isinstance(frame, av.AudioFrame):
                frame.pts, frame.time_base = round(time * frame.sample_rate), Fraction(1, frame.sample_rate)
                container.mux(audio_stream.encode(frame))
        container.mux(video_stream.encode())
        if audio_stream:
            container.mux(audio_stream.encode())


def _to_av_frame(image: ImageArray | av.VideoFrame) -> av.VideoFrame:
    return image if isinstance(image, av.VideoFrame) else av.VideoFrame.from_ndarray(image, "rgb24")


def _add_video_stream(
    container: av.container.OutputContainer,
    first_frame: av.VideoFrame,
    rate: int | Fraction,
    encoder_options: EncoderOptions,
) -> av.VideoStream:
    options = {"preset": encoder_options.preset, "crf": str(encoder_options.crf), "g": str(round(2 * rate))}
    if encoder_options.fragmented:  # With B-frames, a segment's first timestamp would not be zero.
        options["bf"] = "0"
    video_stream = container.add_stream("libx264", rate, options, width=first_frame.width, height=first_frame.height)
    assert isinstance(video_stream, av.VideoStream)
    codec = video_stream.codec_context
    if first_frame.format.is_rgb:
        codec.colorspace = BT601
    else:
        for name in COLOR_ATTRIBUTES:
            setattr(codec, name, getattr(first_frame, name))
    return video_stream


def _add_audio_stream(
    container: av.container.OutputContainer, first_frame: av.AudioFrame, encoder_options: EncoderOptions
) -> av.AudioStream:
    bit_rate = encoder_options.audio_bit_rate * first_frame.layout.nb_channels
    audio_stream = container.add_stream(
        "aac", first_frame.sample_rate, layout=first_frame.layout.name, bit_rate=bit_rate
    )
    assert isinstance(audio_stream, av.AudioStream)
    return audio_stream
