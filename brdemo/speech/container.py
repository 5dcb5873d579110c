"""Reads a video's recording date, tags and subtitle tracks with FFmpeg, in a decoder process."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from brdemo.video.audio import get_audio_stream
from brdemo.video.pyav_reader import open_pyav
from brdemo.video.workers import HeartbeatCallback, report_position, run_in_worker

# In order of preference. Apple's tag has the local UTC offset, and survives an export that resets creation_time.
DATE_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "creation_time", "date")
TEXT_TAGS = ("title", "description", "synopsis", "com.apple.quicktime.title", "com.apple.quicktime.description")
# An unset clock gives the first day of the container's epoch.
UNSET_DATES = ("1904-01-01", "1970-01-01", "2001-01-01T00:00:00")
SUBTITLE_DEMUXERS = "ass,microdvd,mpl2,sami,subviewer,subviewer1"
# The display time of a cue that states none.
DEFAULT_CUE_SECONDS = 4.0
# Style overrides, and vector drawings with their commands.
ASS_MARKUP = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}|\\(?=[{}])")


@dataclass(frozen=True)
class Cue:
    """One subtitle, with times in seconds from the first video frame."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class SubtitleTrack:
    """The cues of one embedded track or subtitle file."""

    cues: list[Cue] = field(default_factory=list)
    is_forced: bool = False
    """Whether it covers only the lines in a foreign language."""


@dataclass(frozen=True)
class ContainerInfo:
    """What a video file holds besides frames."""

    recorded_at: datetime | None
    tags: list[str]
    """The title and the description."""
    has_audio: bool
    subtitles: list[SubtitleTrack]


def read_container(path: Path, on_heartbeat: HeartbeatCallback | None = None) -> ContainerInfo:
    """Return the metadata and text subtitles of the video at `path`, or raise `VideoError`."""
    (info,) = run_in_worker(_read_container_in_worker, path, on_heartbeat=on_heartbeat)
    return info


def decode_subtitle_text(path: Path, text: str) -> list[Cue]:
    """Return the cues of `text`, the content of `path`, or none if it is in no format of `SUBTITLE_DEMUXERS`."""
    return list(run_in_worker(_decode_text_in_worker, path, [text]))


def parse_recording_date(metadata: Mapping[str, str]) -> datetime | None:
    """Return the first plausible date among `DATE_TAGS`. A time without a local UTC offset is given in local time."""
    for tag in DATE_TAGS:
        text = metadata.get(tag, "").strip()
        with suppress(ValueError, OverflowError, OSError):
            date = datetime.fromisoformat(text).replace(microsecond=0)
            date = date if date.utcoffset() else date.astimezone()
            if not text.startswith(UNSET_DATES) and date < datetime.now(UTC) + timedelta(days=1):
                return date
    return None


def _read_container_in_worker(path: Path) -> Iterator[ContainerInfo]:
    with open_pyav(path) as reader:
        container = reader.container
        metadata = {key.lower(): value for key, value in container.metadata.items()}
        streams = [
            stream
            for stream in container.streams.subtitles
            if stream.codec_context and stream.codec_context.codec.text_sub
        ]
        origin = (reader.stream.start_time or 0) * reader.time_base
        yield ContainerInfo(
            parse_recording_date({key.lower(): value for key, value in reader.stream.metadata.items()} | metadata),
            list(dict.fromkeys(metadata[tag] for tag in TEXT_TAGS if metadata.get(tag))),
            get_audio_stream(reader) is not None,
            _decode_tracks(container, streams, origin) if streams else [],
        )


def _decode_text_in_worker(path: Path, text: str) -> Iterator[Cue]:
    options = {"format_whitelist": SUBTITLE_DEMUXERS, "protocol_whitelist": "none"}
    with suppress(av.FFmpegError), av.open(io.BytesIO(text.encode()), "r", container_options=options) as container:
        for track in _decode_tracks(container, container.streams.subtitles, 0):
            yield from track.cues


def _decode_tracks(container: InputContainer, streams: Sequence[SubtitleStream], origin: float) -> list[SubtitleTrack]:
    """Decode `streams`, whose time `origin` is that of the first frame, as far as the file is intact."""
    tracks = {stream.index: SubtitleTrack([], bool(stream.disposition & Disposition.forced)) for stream in streams}
    with suppress(av.FFmpegError):
        for packet in container.demux(tuple(streams)):
            if packet.pts is None or packet.time_base is None:
                continue
            start = float(packet.pts * packet.time_base) - origin
            report_position(start)
            duration = float((packet.duration or 0) * packet.time_base)
            with suppress(av.FFmpegError):
                # FFmpeg converts every text format to an ASS event, whose ninth field is the text.
                events = [event.ass.split(b",", 8)[-1] for event in packet.decode() if isinstance(event, AssSubtitle)]
                text = re.sub(r"\\[Nnh]", " ", ASS_MARKUP.sub("", b" ".join(events).decode(errors="replace")))
                end = start + (duration if duration > 0 else DEFAULT_CUE_SECONDS)
                tracks[packet.stream_index].cues.append(Cue(start, end, text))
    return list(tracks.values())
