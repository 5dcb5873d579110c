"""Reads the layout of GTEA, 50Salads and Breakfast: one label per line, at a rate that the files do not state."""

import logging
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from brdemo.datasets.segment_building import describe_duration, get_max_overrun
from brdemo.errors import InputError
from brdemo.segments import LabelledVideos, Segment
from brdemo.utils.tables import format_seconds, parse_seconds, read_lines
from brdemo.video.discovery import find_videos
from brdemo.video.probe import VideoMetadata, probe_video

BACKGROUND = "background"
RATE_FILE = "frame_rate.txt"
# In lines per second. Tried when the labels are not at the frame rate of their video.
COMMON_LABEL_RATES = (30, 25, 15, 10, 5, 2, 1)

logger = logging.getLogger(__name__)


def read_frame_labels(directory: Path, subset: str, split: int) -> LabelledVideos:
    """Load the videos listed in `splits/{subset}.split{split}.bundle`, with their labels as segments."""
    classes = [line.partition(" ")[2] for line in read_lines(directory / "mapping.txt")]
    labels = {name: name.replace("_", " ") for name in classes if name != BACKGROUND}
    paths = find_videos_by_name(directory)
    names = [Path(line).stem for line in read_lines(directory / "splits" / f"{subset}.split{split}.bundle")]
    if missing_names := [name for name in names if name not in paths]:
        raise InputError(f"The {subset} split names {missing_names[0]}, but {directory} has no video of that name.")
    rates = infer_label_rates(directory, {name: paths[name] for name in names})
    videos = {}
    for name, rate in rates.items():
        lines = read_ground_truth(directory, name)
        if unknown_labels := set(lines) - set(classes):
            raise InputError(f"groundTruth/{name}.txt has the label '{min(unknown_labels)}', which mapping.txt lacks.")
        videos[paths[name]] = _to_segments(lines, labels, rate, probe_video(paths[name]).duration)
    return LabelledVideos(list(labels.values()), videos)


def find_videos_by_name(directory: Path) -> dict[str, Path]:
    """Map the names that `groundTruth/` may use to the videos below `directory`."""
    paths = find_videos(directory)
    # Breakfast keeps P03_cam01_P03_tea as P03/cam01/P03_tea.avi.
    return {"_".join(path.with_suffix("").parts[-3:]): path for path in paths} | {path.stem: path for path in paths}


def read_ground_truth(directory: Path, name: str) -> list[str]:
    """Return the per-frame class names of the video `name`."""
    return read_lines(directory / "groundTruth" / f"{name}.txt")


def infer_label_rates(directory: Path, videos: Mapping[str, Path]) -> dict[str, float]:
    """Return the lines per second of each ground truth file. Labels are never rescaled to fit their video."""
    sizes = {name: (len(read_ground_truth(directory, name)), probe_video(path)) for name, path in videos.items()}
    rates = _select_label_rates(directory, sizes)
    for name, (line_count, video) in sizes.items():
        end = line_count / rates[name]
        description = f"groundTruth/{name}.txt, at {rates[name]:.4g} lines per second, ends at"
        if end > video.duration + get_max_overrun(video):
            raise InputError(
                f"{description} {format_seconds(end)}, far past the end: {describe_duration(videos[name].name, video)}"
            )
        if end < video.duration - get_max_overrun(video):
            logger.warning(
                f"{description} {format_seconds(end)} of {format_seconds(video.duration)}; the rest has no label."
            )
    return rates


def _select_label_rates(directory: Path, sizes: Mapping[str, tuple[int, VideoMetadata]]) -> dict[str, float]:
    """Select one rule for the whole dataset, so completely labelled videos determine the rate of the others.

    `sizes` maps each name to its line count and video metadata.
    """
    if (directory / RATE_FILE).is_file():
        if not (stated_rate := parse_seconds(read_lines(directory / RATE_FILE)[0])):
            raise InputError(f"{RATE_FILE} must contain one number: the lines per second in groundTruth/.")
        return dict.fromkeys(sizes, stated_rate)
    frame_rates = {name: video.frame_count / video.duration for name, (_, video) in sizes.items()}
    # A truncated video has lost frames, so it is no evidence of the label rate.
    intact_sizes = {name: size for name, size in sizes.items() if not size[1].is_truncated}
    is_per_frame = [
        abs(line_count - video.frame_count) <= frame_rates[name] / 2
        for name, (line_count, video) in intact_sizes.items()
    ]
    if all(is_per_frame):
        return frame_rates
    inferred_rates = _find_matching_rates(intact_sizes, frame_rates)
    if any(is_per_frame) and inferred_rates in (None, frame_rates):
        return frame_rates
    if not inferred_rates:
        name, (line_count, video) = next(iter(intact_sizes.items()))
        raise InputError(
            f"groundTruth/{name}.txt has {line_count:,} lines for {video.frame_count:,} frames, so the label rate "
            f"cannot be inferred. Write the lines per second in {directory / RATE_FILE}: "
            f"{frame_rates[name]:.4g} if there is one line per frame."
        )
    logger.warning(
        f"groundTruth/ does not have one line per frame, so {next(iter(inferred_rates.values())):.4g} lines per "
        f"second were assumed from the line counts. If that is wrong, write the label rate in {directory / RATE_FILE}."
    )
    return inferred_rates


def _find_matching_rates(
    intact_sizes: Mapping[str, tuple[int, VideoMetadata]], frame_rates: Mapping[str, float]
) -> dict[str, float] | None:
    """Return the first frame stride or common rate that predicts the line count of most videos."""
    strided_rates = [{name: rate / step for name, rate in frame_rates.items()} for step in (1, 2, 3, 4)]
    for rates in strided_rates + [dict.fromkeys(frame_rates, float(rate)) for rate in COMMON_LABEL_RATES]:
        matching_names = [
            name
            for name, (line_count, video) in intact_sizes.items()
            if abs(line_count - video.duration * rates[name]) <= 1.5
        ]
        if len(matching_names) > len(intact_sizes) / 2:
            return rates
    return None


def _to_segments(lines: list[str], labels: Mapping[str, str], rate: float, duration: float) -> list[Segment]:
    segments, start_index = [], 0
    for name, run in groupby(lines):
        end_index = start_index + len(list(run))
        if name in labels and start_index / rate < duration:
            segments.append(Segment(labels[name], start_index / rate, min(end_index / rate, duration)))
        start_index = end_index
    return segments
