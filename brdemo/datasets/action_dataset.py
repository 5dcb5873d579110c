"""Loads an action segmentation dataset: videos with annotation files, or with per-frame labels."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from brdemo.datasets.annotation_import import import_records, truncate_messages
from brdemo.datasets.formats.loader import LABEL_LIST_FILE, TABLE_SUFFIXES, read_annotations
from brdemo.datasets.formats.records import ParsedAnnotations
from brdemo.datasets.frame_labels import read_frame_labels
from brdemo.errors import InputError
from brdemo.regions import Region, parse_regions
from brdemo.segments import LabelledVideos
from brdemo.sources import get_region, with_region
from brdemo.utils.progress import no_progress
from brdemo.video.discovery import list_videos

# An ELAN export can name the ELAN document or the extracted audio instead of the video.
NON_VIDEO_SUFFIXES = (".eaf", ".wav")

AnnotationPaths = str | Path | Sequence[str | Path]

logger = logging.getLogger(__name__)


def load_action_dataset(
    directory: Path,
    subset: Literal["train", "test"],
    split: int = 1,
    annotation_paths: AnnotationPaths = (),
    *,
    subject: str | None = None,
    regions: str | Iterable[str | Region] | None = None,
) -> LabelledVideos:
    """Load the labelled videos of `directory`.

    The labels come from the annotation files `annotation_paths`, else from `segments.csv` or another `segments.*`,
    else from `groundTruth/`. `subset` and `split` apply only to the last, and select a list in `splits/`.

    `subject` selects one subject of a BORIS table. `regions` are the rectangles of the regions or subjects that the
    labels name. If they name none, a single region crops every video.
    """
    regions = parse_regions(regions)
    if not directory.is_dir():
        raise InputError(f"There is no directory at {directory}.")
    explicit_paths = (
        [Path(annotation_paths)] if isinstance(annotation_paths, str | Path) else list(map(Path, annotation_paths))
    )
    default_paths = [path for suffix in TABLE_SUFFIXES if (path := directory / f"segments{suffix}").is_file()]
    if explicit_paths or default_paths:
        dataset = _load_annotation_files(directory, explicit_paths or default_paths[:1], subject, regions)
    elif not (directory / "groundTruth").is_dir():
        raise InputError(
            f"{directory} has neither segments.csv (columns: video, start, end, label) nor groundTruth/. "
            "To use another annotation file, pass it with --segments."
        )
    elif subject:
        raise InputError(f"groundTruth/ has no subjects, so the subject '{subject}' cannot be selected.")
    else:
        dataset = read_frame_labels(directory, subset, split)
    return apply_unused_regions(dataset, regions)


def apply_unused_regions(dataset: LabelledVideos, regions: Sequence[Region]) -> LabelledVideos:
    """Crop a dataset without regions to the only one of `regions`. Report other regions that have no labels."""
    used_regions = set(map(get_region, dataset.videos))
    unused_names = ", ".join(f"'{region.name}'" for region in regions if region not in used_regions)
    if not unused_names:
        return dataset
    if any(used_regions):
        logger.warning(f"No finished labels belong to these regions, so they are not used: {unused_names}.")
        return dataset
    if len(regions) > 1:
        raise InputError(
            f"No label belongs to the regions {unused_names}. Name each row's region in a column 'region', or name "
            "the regions after the subjects of a BORIS table."
        )
    return LabelledVideos(
        dataset.labels,
        {with_region(path, regions[0]): segments for path, segments in dataset.videos.items()},
        {with_region(path, regions[0]): group for path, group in dataset.groups.items()},
    )


def _load_annotation_files(
    directory: Path, tables: Sequence[Path], subject: str | None, regions: Sequence[Region]
) -> LabelledVideos:
    annotations = {table: read_annotations(table) for table in tables}
    listing = list_videos(directory)
    paths = [*listing.videos, *(sequence.directory for sequence in listing.image_sequences)]
    videos = {path.relative_to(directory).as_posix(): path for path in paths if path != directory}
    videos |= _find_unlisted_videos(directory, annotations.values(), videos)
    label_list_path = directory / LABEL_LIST_FILE
    extra_labels = read_annotations(label_list_path).labels if label_list_path.is_file() else []
    imported = import_records(annotations, videos, extra_labels, no_progress, subject=subject, regions=regions)
    for warning in replace(listing, image_sequences=[]).get_warnings():
        logger.warning(warning)
    dataset = imported.to_dataset(videos)
    # An image sequence's times depend on its frame rate, which may be assumed.
    used_paths = {with_region(path, None) for path in dataset.videos}
    sequence_notes = [
        f"{sequence.directory.name}: {warning}"
        for sequence in listing.image_sequences
        if sequence.directory in used_paths
        for warning in sequence.get_warnings()
    ]
    for note in truncate_messages([*imported.notes, *sequence_notes]):
        logger.warning(note)
    return dataset


def _find_unlisted_videos(
    directory: Path, tables: Iterable[ParsedAnnotations], listed_videos: Mapping[str, Path]
) -> dict[str, Path]:
    """Return the videos that `tables` name by exact path, but that lie elsewhere or have an unusual extension."""
    resolved_paths, unlisted_videos = {path.resolve() for path in listed_videos.values()}, {}
    annotated_names = {record.video for table in tables for record in table.records if record.video}
    for name in sorted(annotated_names - listed_videos.keys()):
        path = directory / name
        try:
            is_new = path.is_file() and (resolved_path := path.resolve()) not in resolved_paths
        except OSError:  # The name is too long, or its directory is not accessible.
            continue
        if is_new and resolved_path.suffix.lower() not in NON_VIDEO_SUFFIXES:
            resolved_paths.add(resolved_path)
            unlisted_videos[name] = path
    return unlisted_videos
