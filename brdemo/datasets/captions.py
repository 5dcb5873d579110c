"""Loads captioned videos from captions.csv, or from the annotation files of MSR-VTT, VATEX and TGIF."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from brdemo.errors import InputError
from brdemo.segments import Segment
from brdemo.utils.tables import Row, normalize_text, read_table, read_text
from brdemo.video.discovery import find_videos
from brdemo.video.probe import probe_video

Subset = Literal["train", "test"]
CAPTIONS_FILE = "captions.csv"
# A segment may end this many seconds after its video does.
MAX_OVERRUN_SECONDS = 1.0


@dataclass(frozen=True)
class CaptionedVideo:
    """A video with its video-level and span-level captions."""

    path: Path | None
    """None if the video file is unavailable."""
    captions: list[str]
    """Captions that describe the entire video."""
    segments: list[Segment] = field(default_factory=list)
    """Captioned spans, each with its caption as the label."""


def load_caption_dataset(directory: Path, subset: Subset) -> list[CaptionedVideo]:
    """Load the captioned videos of `directory`. `subset` applies only to MSR-VTT, whose files mark the test clips."""
    if (directory / CAPTIONS_FILE).is_file():
        return _read_captions_csv(directory)
    files = sorted([*directory.glob("*.json"), *directory.glob("*.tsv")])
    if not files:
        raise InputError(
            f"{directory} has no captions.csv (columns: video, caption), no segments.csv "
            "and no .json or .tsv annotations."
        )
    videos = {path.stem: path for path in find_videos(directory)}
    captions_by_video = _group_captions(pair for file in files for pair in _read_benchmark_captions(file, subset))
    if not videos.keys() & captions_by_video.keys():
        raise InputError(f"None of the {subset} videos that {files[0].name} describes is in {directory}.")
    return [CaptionedVideo(videos.get(name), captions) for name, captions in captions_by_video.items()]


def read_captions_only(path: Path) -> list[CaptionedVideo]:
    """Read a table with the columns video and caption, whose videos are unavailable."""
    rows = read_table(path, ["video", "caption"])
    captions_by_video = _group_captions((row.get_text("video"), row.get_text("caption")) for row in rows)
    return [CaptionedVideo(None, captions) for captions in captions_by_video.values()]


def _read_captions_csv(directory: Path) -> list[CaptionedVideo]:
    """A row with a start and an end captions that span. A row without them captions the entire video."""
    videos: dict[Path, CaptionedVideo] = {}
    for row in read_table(directory / CAPTIONS_FILE, ["video", "caption"]):
        captioned_video = videos.setdefault(video := row.get_video_path(directory), CaptionedVideo(video, []))
        if row.get_optional("start") or row.get_optional("end"):
            captioned_video.segments.append(_parse_segment(row, video))
        else:
            captioned_video.captions.append(row.get_text("caption"))
    return list(videos.values())


def _parse_segment(row: Row, video: Path) -> Segment:
    duration = probe_video(video).duration
    start, end = (row.get_seconds(column, duration + MAX_OVERRUN_SECONDS) for column in ("start", "end"))
    if end <= start:
        raise row.make_error(f"the end ({end:g} s) is not after the start ({start:g} s).")
    if start >= duration or end > duration + MAX_OVERRUN_SECONDS:
        raise row.make_error(
            f"the span ends at {end:g} s, but {video.name} lasts {duration:.1f} s. Times must be in seconds."
        )
    return Segment(row.get_text("caption"), start, end)


def _group_captions(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    captions_by_video: dict[str, list[str]] = defaultdict(list)
    for video, caption in pairs:
        if caption.strip():
            captions_by_video[video].append(normalize_text(caption))
    return captions_by_video


def _read_benchmark_captions(path: Path, subset: Subset) -> Iterator[tuple[str, str]]:
    text = read_text(path)
    try:
        if path.suffix == ".tsv":  # TGIF: a URL and a caption on each line
            for url, caption in (line.split("\t") for line in text.splitlines() if line.strip()):
                yield PurePosixPath(url).stem, caption
        elif isinstance(data := json.loads(text), list):  # VATEX
            yield from ((clip["videoID"], caption) for clip in data for caption in clip["enCap"])
        else:  # MSR-VTT
            video_ids = {clip["video_id"] for clip in data["videos"] if (clip["split"] == "test") == (subset == "test")}
            yield from ((row["video_id"], row["caption"]) for row in data["sentences"] if row["video_id"] in video_ids)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.name} is not an annotation file of MSR-VTT, VATEX or TGIF.") from error
