"""Splitting labelled videos into cross-validation folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

import numpy as np

from brdemo.datasets.encoded_dataset import NO_ACTION, LabelledFeatures

MAX_FOLDS = 5
# A single video is split into sections, which are held out in turn.
SECTION_COUNT, MIN_SECTION_FRAMES = 3, 16
# Minimum fraction of labelled validation frames whose label occurs in their fold's training videos. Below it, the
# metrics would mostly measure missing labels.
MIN_LABEL_COVERAGE = 0.7


@dataclass(frozen=True)
class Fold:
    """One train/validation split."""

    train_videos: list[LabelledFeatures]
    validation_videos: list[LabelledFeatures]


def make_folds(videos: Sequence[LabelledFeatures]) -> list[Fold]:
    """Return folds that hold out each video once, or no folds if the data is too small for cross-validation.

    The videos of a group stay in one fold, and so do the regions of a recording, unless there is only one.
    """
    units = _split_into_units(videos)
    if len(units) < 2:
        return []
    # Stratify: units with the same label set go to different folds, whatever the order of their file names.
    units.sort(key=lambda unit: sorted({label for video in unit for label in video.labels.tolist()} - {NO_ACTION}))
    fold_count = min(MAX_FOLDS, len(units))
    folds = [
        Fold(
            [video for index, unit in enumerate(units) if index % fold_count != fold_index for video in unit],
            [video for unit in units[fold_index::fold_count] for video in unit],
        )
        for fold_index in range(fold_count)
    ]
    label_coverage = np.concatenate([_get_coverage_mask(fold) for fold in folds]).mean()
    return folds if label_coverage >= MIN_LABEL_COVERAGE else []


def _split_into_units(videos: Sequence[LabelledFeatures]) -> list[list[LabelledFeatures]]:
    """Return the coarsest partition with at least two parts: by group, recording, video or section."""
    for get_key in (attrgetter("group"), attrgetter("recording"), id):
        units = defaultdict(list)
        for video in videos:
            units[get_key(video)].append(video)
        if len(units) > 1:
            return list(units.values())
    return [[section] for section in _split_into_sections(videos[0])]


def _get_coverage_mask(fold: Fold) -> np.ndarray:
    """Return, for each labelled validation frame, whether its label occurs in the training videos."""
    validation_labels = np.concatenate([video.labels for video in fold.validation_videos])
    train_labels = np.concatenate([video.labels for video in fold.train_videos])
    return np.isin(validation_labels[validation_labels != NO_ACTION], train_labels)


def _split_into_sections(video: LabelledFeatures) -> list[LabelledFeatures]:
    frame_count = len(video.labels)
    if frame_count < SECTION_COUNT * MIN_SECTION_FRAMES:
        return []
    boundaries = [frame_count * index // SECTION_COUNT for index in range(SECTION_COUNT + 1)]
    sections = [video.slice_frames(slice(start, end)) for start, end in pairwise(boundaries)]
    return [section for section in sections if not section.features.blank.all()]
