"""Writes a copy of a video that shows the current label, the regions and a timeline."""

import math
from collections.abc import Iterable
from pathlib import Path

from brdemo.actions.results import Recognition
from brdemo.sources import to_path
from brdemo.study.output_names import RegionList, get_output_prefix, resolve_regions
from brdemo.study.palette import assign_colors
from brdemo.study.study import build_study
from brdemo.study.video_sprites import draw_annotation_sprites
from brdemo.utils.filesystem import find_unused_path
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.transcode import TranscodePreset, read_display_size, transcode_clip
from brdemo.video.writer import EncoderOptions

ANNOTATED_QUALITY = TranscodePreset(
    "Rendering the video", encoder_options=EncoderOptions(crf=20, audio_bit_rate=96_000)
)


def write_annotated_video(
    result: Recognition,
    video: str | Path,
    directory: str | Path,
    *,
    regions: RegionList = None,
    labels: Iterable[str] = (),
    progress: ProgressCallback = no_progress,
) -> Path:
    """Write the source `video` of `result` under `directory`, annotated, at its size and with its audio.

    `regions` are outlined, and must include the result's own. `labels` fix the order of the colours, so that they
    agree between videos and with the report. No file is overwritten. Return the path, or raise `VideoError`.
    """
    path = to_path(video)
    own_region, other_regions = resolve_regions(result, path, regions)
    progress(ANNOTATED_QUALITY.stage, 0, result.duration)
    study = build_study([result], labels)
    colors = assign_colors(study.labels, study.pooled.budget)
    sprites = draw_annotation_sprites(
        study.recordings[0].result, colors, own_region, other_regions, read_display_size(path)
    )
    output_directory, prefix = get_output_prefix(result, path, directory)
    output_path = find_unused_path(output_directory, f"{prefix}_annotated", ".mp4")

    def report_progress(stage: str, seconds: float, _: float) -> None:
        # The header's duration can be absent or wrong.
        progress(stage, min(seconds, result.duration), result.duration)

    transcode_clip(path, output_path, 0, math.inf, ANNOTATED_QUALITY, report_progress, sprites=sprites)
    return output_path
