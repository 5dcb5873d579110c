"""Determines whether a browser can play a video directly, after remuxing, or only after transcoding."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av

from brdemo.sources import get_files
from brdemo.utils.filesystem import atomic_write
from brdemo.video.audio import get_audio_stream
from brdemo.video.pyav_frame import Orientation
from brdemo.video.pyav_reader import PyAVReader, open_pyav
from brdemo.video.seeking import can_seek
from brdemo.video.workers import report_position, run_in_worker

# RFC 6381 codec strings. Only the codec family matters, not the profile or level.
VIDEO_CODECS = {
    "h264": "avc1.640028",
    "hevc": "hvc1.1.6.L120.90",
    "av1": "av01.0.08M.08",
    "vp9": "vp09.00.40.08",
    "vp8": "vp8",
}
AUDIO_CODECS = {"aac": "mp4a.40.2", "mp3": "mp3", "opus": "opus", "flac": "flac", "vorbis": "vorbis"}
WEBM_CODECS, WEBM_ONLY = {"vp8", "vp9", "av1", "opus", "vorbis"}, {"vp8", "vorbis"}
# Direct playback requires the first frame's timestamp to be this close to zero.
MAX_START_OFFSET_SECONDS = 0.02
# By file extension, the prefix of the media types that every browser plays.
PORTABLE_MEDIA_TYPES = {".mp4": 'video/mp4; codecs="avc1', ".webm": 'video/webm; codecs="vp'}


@dataclass(frozen=True)
class PlaybackInfo:
    """What a browser needs in order to play a video."""

    media_type: str | None
    """The MIME type with its `codecs` parameter, or None if the video must be transcoded."""
    needs_remux: bool
    has_audio: bool


def get_playback_info(path: Path) -> PlaybackInfo:
    """Inspect the container and codecs of `path` in a worker process."""
    (playback,) = run_in_worker(_inspect_in_worker, path)
    return playback


def browser_can_play(path: Path) -> bool:
    """Return whether every browser can play the file without remuxing or transcoding."""
    playback, expected_prefix = get_playback_info(path), PORTABLE_MEDIA_TYPES.get(path.suffix.lower())
    if playback.media_type is None or playback.needs_remux or expected_prefix is None:
        return False
    return playback.media_type.startswith(expected_prefix)


def remux_to_mp4(path: Path, output_path: Path) -> None:
    """Copy the packets of `path` to an MP4 file whose timestamps start at the first frame."""
    with atomic_write(output_path) as temp_path:
        deque(run_in_worker(_remux_in_worker, path, (temp_path,)), 0)


def _inspect_in_worker(path: Path) -> Iterator[PlaybackInfo]:
    with open_pyav(path) as reader:
        first_frame, audio_stream = reader.get_first_frame(), get_audio_stream(reader)
        codecs = [stream.codec_context.codec.canonical_name for stream in (reader.stream, audio_stream) if stream]
        codec_strings = [(VIDEO_CODECS | AUDIO_CODECS).get(codec) for codec in codecs]
        has_supported_format = first_frame.format.name in ("yuv420p", "yuvj420p") or (
            first_frame.format.name == "yuv420p10le" and codecs[0] != "h264"
        )
        is_playable = all(codec_strings) and has_supported_format and not first_frame.interlaced_frame
        # The decoding timestamps of joined files can overlap, which the MP4 muxer refuses.
        is_playable &= len(get_files(path)) == 1
        container = _get_playable_container(reader, set(codecs)) if is_playable else None
        if is_playable and not container:
            is_upright = Orientation.from_frame(first_frame) == Orientation()
            is_playable = is_upright and not WEBM_ONLY & set(codecs) and not reader.lacks_pts and can_seek(path, reader)
        media_type = f'video/{container or "mp4"}; codecs="{", ".join(map(str, codec_strings))}"'
        yield PlaybackInfo(media_type if is_playable else None, container is None, audio_stream is not None)


def _get_playable_container(reader: PyAVReader, codecs: set[str]) -> str | None:
    # A player cannot seek without a duration, which browser recordings lack.
    if reader.duration <= 0 or abs((reader.get_first_frame().pts or 0) * reader.time_base) > MAX_START_OFFSET_SECONDS:
        return None
    if reader.stream.index != reader.container.streams.video[0].index:
        return None
    if "mp4" in reader.container.format.name and not WEBM_ONLY & codecs:
        return "mp4"
    return "webm" if "webm" in reader.container.format.name and codecs <= WEBM_CODECS else None


def _remux_in_worker(path: Path, output_path: Path) -> Iterator[None]:
    with open_pyav(path) as probe_reader:
        origin = (probe_reader.get_first_frame().pts or 0) * probe_reader.time_base
    with open_pyav(path) as reader, av.open(str(output_path), "w", "mp4") as container:
        input_streams = [stream for stream in (reader.stream, get_audio_stream(reader)) if stream]
        output_streams = {
            stream.index: container.add_stream_from_template(stream, opaque=True) for stream in input_streams
        }
        for packet in reader.container.demux(*input_streams):
            if packet.size and packet.pts is not None:
                shift = round(origin / packet.time_base)
                report_position(float(packet.pts * packet.time_base) - origin)
                packet.pts, packet.dts = packet.pts - shift, None if packet.dts is None else packet.dts - shift
                packet.stream = output_streams[packet.stream_index]
                container.mux(packet)
    yield None
