"""The default decoder. Except in tests and for the demo videos, it runs only in worker processes (`workers`)."""

import functools
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from brdemo.errors import NotAVideoError, VideoError
from brdemo.sources import get_files
from brdemo.video.colour import BT709, composite_alpha, is_untagged_hd
from brdemo.video.concatenation import ConcatEntry, open_concatenation
from brdemo.video.frames import Frame
from brdemo.video.image_sequences import load_image_sequence
from brdemo.video.pyav_frame import Orientation, PyAVFrame
from brdemo.video.scaler import Scaler
from brdemo.video.workers import report_position

MAX_HOURS = 24
MAX_SIDE = 8192
# FFmpeg renders text files as terminal sessions with these codecs.
TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}
STILL_CODECS = {"mjpeg", "png", "bmp"}
# The headers of these formats state a duration. For other formats FFmpeg only estimates it.
TIMED_FORMATS = ("matroska", "flv", "asf")
BROADCAST_FORMATS = ("mpegts", "mpeg", "ogg")
# A timestamp that jumps back by more than CLOCK_RESET_SECONDS marks the join of two recordings. A jump forward is a
# pause, unless it exceeds MAX_PTS_JUMP_SECONDS in a broadcast format and the next frame jumps back again.
CLOCK_RESET_SECONDS, MAX_PTS_JUMP_SECONDS = 2, 10
# In a container without an index, such as MPEG-TS, a seek can land after its target. It is then retried earlier.
SEEK_OFFSETS_SECONDS = (0, 2, 16)
# Timestamp overflow correction would turn a clock reset into a pause of many hours.
DEMUXER_OPTIONS = {"correct_ts_overflow": "0"}
# In frames per second. ASSUMED_RATE applies to a raw stream whose rate is missing or above MAX_RATE.
ASSUMED_RATE, MAX_RATE = 25, 1000
ASSUMED_RATE_WARNING = f"The video states no frame rate, so {ASSUMED_RATE} frames a second were assumed."
AVFMT_NOTIMESTAMPS = 0x80  # FFmpeg's format flag.
PHOTO_BRANDS = {"avif", "heic", "heix", "mif1"}
# WebM stores alpha beside each packet. FFmpeg's own VP8 and VP9 decoders ignore it.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
TRUNCATED_WARNING = "Partial video"
CORRUPT_WARNING = "Parts of the video are damaged and were skipped."


class PyAVReader:
    """A `FileReader` for the main video stream of `container`. Error messages call the file `name`.

    For a concatenation, `format_name` is the format of its files. `warnings` are added to the reader's own.
    """

    def __init__(
        self, container: InputContainer, name: str, format_name: str = "", warnings: Sequence[str] = ()
    ) -> None:
        self.container, self.name, self.format_name = container, name, format_name or container.format.name
        self._initial_warnings = warnings
        self.warnings: list[str] = []
        streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams:
            raise NotAVideoError(f"{name} has no picture{', only sound' if container.streams.audio else ''}.")
        self.stream = min(streams, key=_rank_stream)
        self._other_tracks = [stream for stream in streams if stream.index != self.stream.index]
        self.codec = self.stream.codec_context
        if self.codec is None or self.codec.name in TEXT_CODECS:
            raise VideoError(f"{name} holds no video in a format that can be decoded.")
        self._check_size(self.codec.width, self.codec.height)
        self.codec = _create_alpha_decoder(self.stream) or self.codec
        self.codec.thread_type = "AUTO"
        self.time_base = float(self.stream.time_base or 0)
        is_raw = bool(container.format.flags & AVFMT_NOTIMESTAMPS) or self._is_image_format()
        self.lacks_rate = is_raw and not 0 < (self.codec.framerate or 0) <= MAX_RATE
        self.frame_duration = 1 / float(ASSUMED_RATE if self.lacks_rate else self.stream.guessed_rate or ASSUMED_RATE)
        self.duration = (self.stream.duration or 0) * self.time_base or (container.duration or 0) / av.time_base
        self.max_pts_jump = MAX_PTS_JUMP_SECONDS if self.format_name in BROADCAST_FORMATS else float("inf")
        # These containers store no presentation timestamps, and FFmpeg's estimates are wrong around B-frames.
        self.lacks_pts = self.format_name in ("avi", "asf") and self.codec.has_b_frames
        self.is_damaged = False
        self._packet_counts: Counter[int] = Counter()
        self._demuxed_seconds = 0.0
        self._last_error: av.FFmpegError | None = None
        self._scaler = Scaler()
        self._orientation: Orientation | None = None
        self._frame_iterator = self._decode_packets()
        self._first_frame: av.VideoFrame | None = None

    def iter_frames(self, start: float = 0) -> Iterator[tuple[float, Frame]]:
        """Yield `(seconds, frame)` from the keyframe before `start` seconds.

        A second call on the same reader requires a nonzero `start`.
        """
        origin = self.get_first_frame().pts or 0
        time = end = clock_offset = 0.0
        decoded = (
            self._seek_and_decode(origin, start) if start else chain([self.get_first_frame()], self._frame_iterator)
        )
        for av_frame in self._clear_outlier_pts(decoded):
            frame_time = end if av_frame.pts is None else (av_frame.pts - origin) * self.time_base + clock_offset
            if end and frame_time < time - CLOCK_RESET_SECONDS:
                clock_offset, frame_time = clock_offset + end - frame_time, end
            time = max(time, frame_time)
            end = time + self.get_display_seconds(av_frame.duration)
            self.check_duration(end)
            yield time, self.wrap_frame(av_frame)
        self.finalize(end)

    def close(self) -> None:
        """Break the reference cycle with the decoding generator, so that its frames are freed immediately."""
        self._frame_iterator.close()

    def get_display_seconds(self, duration: int | None) -> float:
        """Return the display time in seconds of a frame or packet whose `duration` is in the stream's time base."""
        return duration * self.time_base if duration and not self.lacks_rate else self.frame_duration

    def check_not_photo(self) -> None:
        """Raise `NotAVideoError` if the file is a still image. This can consume the second frame."""
        self._first_frame = self._first_frame or next(self._frame_iterator, None)
        is_image_format = self._is_image_format() or self.container.format.name in ("gif", "apng")
        is_single_image = is_image_format and self._first_frame and not next(self._frame_iterator, None)
        if is_single_image or self.container.metadata.get("major_brand") in PHOTO_BRANDS:
            raise NotAVideoError(f"{self.name} is a photo, not a video.")

    def get_first_frame(self) -> av.VideoFrame:
        """Return the first decodable frame, or raise `VideoError` if there is none."""
        self._first_frame = self._first_frame or next(self._frame_iterator, None)
        if self._first_frame is None:
            cause = f" (FFmpeg: {self._last_error.strerror})" if self._last_error else ""
            raise VideoError(f"{self.name} holds no frame that can be decoded{cause}.")
        self._orientation = Orientation.from_frame(self._first_frame)
        return self._first_frame

    def wrap_frame(self, av_frame: av.VideoFrame) -> PyAVFrame:
        """Return `av_frame` with its orientation and pixel aspect ratio, its colour matrix set and alpha composited."""
        self._check_size(av_frame.width, av_frame.height)
        self._orientation = self._orientation or Orientation.from_frame(av_frame)
        if is_untagged_hd(av_frame):
            av_frame.colorspace = BT709
        # In an uncompressed 32-bit AVI, the fourth byte is often unused.
        av_frame = composite_alpha(av_frame, self.format_name == "avi")
        return PyAVFrame(av_frame, float(self.stream.sample_aspect_ratio or 1), self._orientation, self._scaler)

    def iter_packets(self) -> Iterator[av.Packet]:
        """Yield the video stream's packets. Those of all streams are counted, to detect a truncated file."""
        try:
            for packet in self.container.demux():
                if packet.pts is not None:
                    self._demuxed_seconds = max(
                        self._demuxed_seconds, (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    )
                report_position(self._demuxed_seconds - (self.container.start_time or 0) / av.time_base)
                if packet.size:
                    self._packet_counts[packet.stream_index] += 1
                    if packet.stream_index == self.stream.index:
                        yield packet
        except av.FFmpegError as error:
            self.is_damaged, self._last_error = True, error

    def finalize(self, end: float) -> None:
        """Set `duration` and `warnings` after the file has been read to its end, at `end` seconds."""
        header_duration = self.duration
        if self.stream.frames:
            is_truncated = self.is_damaged or self._packet_counts[self.stream.index] < self.stream.frames
            if self.container.format.name == "avi":  # FFmpeg shortens its duration to fit the file's size.
                header_duration = self.stream.frames * self.time_base
        else:
            is_truncated = (
                self.container.format.name.startswith(TIMED_FORMATS) and self._demuxed_seconds < header_duration - 1
            )
        self.warnings = list(self._initial_warnings)
        if is_truncated and end < header_duration - 1:
            self.warnings.append(
                f"{TRUNCATED_WARNING}: only the first {end:.1f} s of {header_duration:.1f} s could be read."
            )
        elif self.is_damaged:
            self.warnings.append(CORRUPT_WARNING)
        if self.lacks_rate:
            self.warnings.append(ASSUMED_RATE_WARNING)
        # A track with one packet is a cover image.
        if unread_tracks := [track for track in self._other_tracks if self._packet_counts[track.index] > 1]:
            self.warnings.append(_describe_unread_tracks(self.stream, unread_tracks))
        self.duration = round(end, 6)

    def measure_duration(self) -> float:
        """Return the video's duration from its last packets, since a header's can be off by several frames."""
        if self.lacks_pts:
            return self.duration
        origin = self.get_first_frame().pts or 0
        for seek_offset in SEEK_OFFSETS_SECONDS[1:]:
            with suppress(av.FFmpegError):
                target = origin + int(max(self.duration - seek_offset, 0) / self.time_base)
                self.container.seek(target, stream=self.stream)
                ends = [
                    (packet.pts - origin) * self.time_base + self.get_display_seconds(packet.duration)
                    for packet in self.iter_packets()
                    if packet.pts is not None and not packet.is_discard
                ]
                if ends:
                    return max(ends)
        return self.duration

    def check_duration(self, seconds: float) -> None:
        """Raise `VideoError` if `seconds` exceeds `MAX_HOURS`."""
        if seconds > MAX_HOURS * 3600:
            raise VideoError(f"{self.name} is longer than {MAX_HOURS} hours. Split it first.")

    def _check_size(self, width: int, height: int) -> None:
        if width * height > MAX_SIDE**2:
            raise VideoError(f"{self.name} has frames larger than {MAX_SIDE} x {MAX_SIDE}. Scale it down first.")

    def _is_image_format(self) -> bool:
        return self.container.format.name == "image2" or self.container.format.name.endswith("_pipe")

    def _clear_outlier_pts(self, decoded: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Clear a timestamp that jumps ahead of both its neighbours, so that its frame follows the previous one."""
        previous_pts = None
        for av_frame in decoded:
            next_frame = None
            if previous_pts is not None and ((av_frame.pts or 0) - previous_pts) * self.time_base > self.max_pts_jump:
                next_frame = next(decoded, None)
                if next_frame and ((av_frame.pts or 0) - (next_frame.pts or 0)) * self.time_base > CLOCK_RESET_SECONDS:
                    av_frame.pts = None
            previous_pts = (next_frame or av_frame).pts
            yield av_frame
            if next_frame:
                yield next_frame

    def _seek_and_decode(self, origin: int, start: float) -> Iterator[av.VideoFrame]:
        for seek_offset in (*SEEK_OFFSETS_SECONDS, start, start + 1):
            with suppress(av.FFmpegError):
                self.container.seek(origin + int((start - seek_offset) / self.time_base), stream=self.stream)
                self.codec.flush_buffers()  # A seek flushes only the stream's own decoder.
                first_frame = next(decoded := self._decode_packets(), None)
                if first_frame and first_frame.pts is not None and (first_frame.pts - origin) * self.time_base <= start:
                    return chain([first_frame], decoded)
        self.container.seek(0)
        self.codec.flush_buffers()
        return self._decode_packets()

    def _decode_packets(self) -> Generator[av.VideoFrame, None, None]:
        for packet in chain(self.iter_packets(), [None]):
            try:
                for av_frame in self.codec.decode(packet):
                    av_frame.pts = av_frame.dts if self.lacks_pts else av_frame.pts
                    yield av_frame
            except av.FFmpegError as error:
                self.is_damaged, self._last_error = True, error


def _create_alpha_decoder(stream: av.VideoStream) -> av.VideoCodecContext | None:
    """Return a decoder that also reads the alpha channel, if `stream` has one that its own decoder ignores."""
    default_decoder = stream.codec_context
    has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
    if not has_alpha or default_decoder.name not in ALPHA_DECODERS:
        return None
    decoder = av.CodecContext.create(ALPHA_DECODERS[default_decoder.name], "r")
    assert isinstance(decoder, av.VideoCodecContext)
    for name in ("width", "height", "colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(decoder, name, getattr(default_decoder, name))
    return decoder


def _describe_unread_tracks(read_track: av.VideoStream, unread_tracks: list[av.VideoStream]) -> str:
    """Tracks are numbered from 1 among the video tracks. The command takes FFmpeg's stream index."""
    numbers = {track.index: number for number, track in enumerate(read_track.container.streams.video, 1)}
    names = " and ".join(f"video track {numbers[track.index]}" for track in unread_tracks)
    index = unread_tracks[0].index
    return (
        f"Only video track {numbers[read_track.index]} was read, not {names}. "
        f"To read track {numbers[index]}, extract it: ffmpeg -i VIDEO -map 0:{index} -c copy track.mkv"
    )


def _rank_stream(stream: av.VideoStream) -> tuple[bool, bool, bool]:
    """Return a sort key that puts cover images last and the default stream first."""
    is_still = stream.codec_context is None or stream.codec_context.name in STILL_CODECS
    return stream.frames == 1, is_still, not stream.disposition & Disposition.default


@contextmanager
def open_pyav(path: Path) -> Iterator[PyAVReader]:
    """Open a file, a joined recording or a directory of images, or raise a `VideoError` that states the cause."""
    with ExitStack() as stack:
        format_name, warnings = "", []
        try:
            if len(files := get_files(path)) > 1:
                entries = [read_concat_entry(file) for file in files]
                container, format_name = open_concatenation(entries), entries[0].demuxers
            elif path.is_dir():
                sequence = load_image_sequence(path)
                container, warnings = open_concatenation(sequence.get_concat_entries()), sequence.get_warnings()
            else:
                file = stack.enter_context(path.open("rb"))
                if not file.peek(1):
                    raise VideoError(f"{path.name} is empty (0 bytes).")
                # With no protocol allowed, a playlist cannot make FFmpeg open another file or URL.
                container = av.open(file, "r", container_options=DEMUXER_OPTIONS | {"protocol_whitelist": "none"})
        except av.FFmpegError as error:
            raise VideoError(_describe_open_error(path, error)) from error
        except OSError as error:
            raise VideoError(f"{path.name} cannot be opened: {error.strerror}.") from error
        stack.enter_context(container)
        yield stack.enter_context(closing(PyAVReader(container, path.name, format_name, warnings)))


def read_concat_entry(path: Path) -> ConcatEntry:
    """Return the timing of one file of a joined recording."""
    return _read_concat_entry_version(path, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=1024)
def _read_concat_entry_version(path: Path, modification_time: int) -> ConcatEntry:
    """Cached, because a joined recording is opened once for each chunk."""
    with open_pyav(path) as reader:
        origin = reader.get_first_frame().pts or 0
        video_delay = origin * reader.time_base - (reader.container.start_time or 0) / av.time_base
        return ConcatEntry(path, reader.measure_duration(), reader.format_name, DEMUXER_OPTIONS, video_delay)


def _describe_open_error(path: Path, error: av.FFmpegError) -> str:
    if isinstance(error, MemoryError | BlockingIOError):  # The system lacks memory or threads.
        return f"{path.name} cannot be opened: {error.strerror}."
    if path.is_dir():
        return f"The first image in {path.name} cannot be opened (FFmpeg: {error.strerror})."
    with path.open("rb") as file:
        header = file.read(64).lstrip()
    if header.startswith((b"ffconcat", b"#EXTM3U")):
        return f"{path.name} is a playlist that refers to other files. Use the video file itself."
    if header.startswith(b"<"):
        return f"{path.name} is a web page, not a video. Download the video itself."
    if b"ftyp" in header[:12]:
        return f"{path.name} is incomplete: its index is missing. Copy or download it again."
    return f"{path.name} is not a video, or is too damaged to open (FFmpeg: {error.strerror})."
