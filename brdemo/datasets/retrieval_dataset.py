"""Loads captions, or action segments as captions, for training and evaluating retrieval."""

from pathlib import Path
from typing import Literal

from brdemo.datasets.action_dataset import AnnotationPaths, load_action_dataset
from brdemo.datasets.captions import CAPTIONS_FILE, CaptionedVideo, load_caption_dataset
from brdemo.segments import LabelledVideos


def load_retrieval_dataset(
    directory: Path, subset: Literal["train", "test"], annotation_paths: AnnotationPaths = ()
) -> list[CaptionedVideo]:
    """Load the captions of `directory`, or its action segments if it has no captions or `segments` is set."""
    has_segments = any(directory.glob("segments.*")) or (directory / "groundTruth").is_dir()
    if annotation_paths or (has_segments and not (directory / CAPTIONS_FILE).is_file()):
        return segments_to_captions(load_action_dataset(directory, subset, annotation_paths=annotation_paths))
    return load_caption_dataset(directory, subset)


def segments_to_captions(dataset: LabelledVideos) -> list[CaptionedVideo]:
    """Use each segment's label as its caption. Videos without segments are dropped."""
    return [CaptionedVideo(video, [], segments) for video, segments in dataset.videos.items() if segments]
