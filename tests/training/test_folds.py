"""Cross-validation folds."""

from pathlib import Path

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from brdemo.datasets.encoded_dataset import LabelledFeatures
from brdemo.features.video_features import VideoFeatures
from brdemo.training.actions.folds import make_folds


def create_video(recording, group=""):
    features = VideoFeatures.from_embeddings(torch.ones(4, 2))
    return LabelledFeatures(features, np.array([0, 0, 1, 1]), recording=Path(str(recording)), group=group)


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.sampled_from("abcdefg"), min_size=2, max_size=12).filter(lambda groups: len(set(groups)) > 1))
def test_each_video_is_held_out_once_with_its_whole_group(groups):
    videos = [create_video(index, group) for index, group in enumerate(groups)]
    folds = make_folds(videos)
    assert sorted(id(video) for fold in folds for video in fold.validation_videos) == sorted(map(id, videos))
    for fold in folds:
        assert len(fold.train_videos) + len(fold.validation_videos) == len(videos)
        assert not {video.group for video in fold.train_videos} & {video.group for video in fold.validation_videos}


def test_regions_of_a_recording_share_a_fold_unless_it_is_the_only_one():
    folds = make_folds([create_video(recording, "one site") for recording in "aabb"])
    assert [[video.recording.name for video in fold.validation_videos] for fold in folds] == [["a", "a"], ["b", "b"]]
    assert len(make_folds([create_video("a"), create_video("a")])) == 2
