"""Long benchmark videos, concatenated from short clips and encoded with camera-like settings."""

import math
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, cycle
from pathlib import Path

import av

from brdemo import settings
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.captions import load_caption_dataset
from brdemo.segments import LabelledVideos, Segment
from brdemo.utils.filesystem import atomic_write
from tests import demo_videos

RATE = 30
Shot = tuple[Path, Segment]


def _get_duration(path: Path) -> float:
    with av.open(str(path)) as container:
        return (container.duration or 0) / av.time_base


def _load_shuffled_clips(data: Path) -> list[Shot]:
    clips = load_caption_dataset(data / "msrvtt-val", "test")
    random.Random(0).shuffle(clips)
    return [(clip.path, Segment(clip.captions[0], 0, _get_duration(clip.path))) for clip in clips if clip.path]


def generate_research_shots(data: Path) -> Iterator[Shot]:
    """Yield actions of 10 to 60 s: up to ten shots of one class of `chains`, then two clips of `msrvtt-val`."""
    chains = load_action_dataset(data / "chains", "test")
    clips = _load_shuffled_clips(data)
    for label in cycle(chains.labels):
        shots = [(path, s) for path, segments in chains.videos.items() for s in segments if s.label == label][:10]
        if sum(s.end - s.start for _, s in shots) >= 10:
            yield from shots
            yield from (clips.pop(), clips.pop())


def make_edited_videos(data: Path, videos: int = 8, clips_per_video: int = 10) -> list[LabelledVideos]:
    """Return small videos with many cuts, made from `msrvtt-val` clips and labelled with their captions."""
    clips, datasets = _load_shuffled_clips(data), []
    for index in range(videos):
        shots, targets = take_shots(clips[index * clips_per_video : (index + 1) * clips_per_video], math.inf)
        path = write_benchmark_video(f"edited-{clips_per_video}-{index}", shots, 2, (298, 224))
        datasets.append(LabelledVideos([segment.label for segment in targets], {path: targets}))
    return datasets


def load_shots(directory: Path) -> list[Shot]:
    """Return every segment of the labelled dataset in `directory`, in order."""
    return [(path, s) for path, segments in load_action_dataset(directory, "test").videos.items() for s in segments]


def generate_demo_shots() -> Iterator[Shot]:
    """Yield the demo videos in a cycle, each three times, for a machine without the research data."""
    for path in cycle(sorted(demo_videos.get_demo_gallery_directory().glob("*.mp4"))):
        yield from [(path, Segment(path.stem, 0, _get_duration(path)))] * 3


def take_shots(shots: Iterable[Shot], seconds: float) -> tuple[list[Shot], list[Segment]]:
    """Return the first shots that fill `seconds`, and the target segments of their concatenation."""
    selected_shots: list[Shot] = []
    targets: list[Segment] = []
    for path, shot in shots:
        start = targets[-1].end if targets else 0
        length = min(round((shot.end - shot.start) * RATE) / RATE, seconds - start)
        if length < 1 / RATE / 2:
            break
        selected_shots.append((path, Segment(shot.label, shot.start, shot.start + length)))
        segment_start = targets.pop().start if targets and targets[-1].label == shot.label else start
        targets.append(Segment(shot.label, segment_start, start + length))
    return selected_shots, targets


def _decode_frames(path: Path, shot: Segment, size: tuple[int, int]) -> Iterator[av.VideoFrame]:
    with av.open(str(path)) as container:
        frames = [frame for frame in container.decode(video=0) if shot.start <= (frame.time or 0) + 0.01 < shot.end]
    count = round((shot.end - shot.start) * RATE)
    for index, frame in enumerate(frames):
        repeats = (index + 1) * count // len(frames) - index * count // len(frames)
        yield from [frame.reformat(*size, "yuv420p", interpolation="BICUBIC")] * repeats


def write_benchmark_video(
    name: str, shots: Iterable[Shot], keyframe_interval: int, size: tuple[int, int] = (1920, 1080)
) -> Path:
    """Write and cache H.264 with B-frames, 8 Mbit/s at 1080p, and a key frame every `keyframe_interval` s."""
    output_path = settings.get_cache_directory("benchmark-videos") / f"{name}-key{keyframe_interval}.mp4"
    if output_path.exists():
        return output_path
    options = {"preset": "superfast", "bf": "3", "g": str(keyframe_interval * RATE), "sc_threshold": "0"}
    with atomic_write(output_path) as temp_path, av.open(str(temp_path), "w") as container:
        stream = container.add_stream("libx264", RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = size
        stream.bit_rate = 8_000_000 * size[0] * size[1] // (1920 * 1080)
        stream.codec_context.thread_type = "FRAME"
        for index, frame in enumerate(chain.from_iterable(_decode_frames(path, shot, size) for path, shot in shots)):
            frame.pts, frame.time_base = index, Fraction(1, RATE)
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return output_path
