"""The entry points of feature extraction."""

import pytest

from brdemo.features.extraction import extract_features, extract_frame_embeddings
from brdemo.features.sampler import SamplingOptions
from brdemo.utils.progress import no_progress
from tests.helpers import write_colour_video


def test_on_part_receives_the_features_extracted_so_far(tiny_backbone, tmp_path):
    path, durations = write_colour_video(tmp_path / "a.mp4", [("red", 25), ("blue", 25)], seed=92), set()

    def record_duration(_, cache):
        durations.add(cache.get_features().duration)

    (features,) = extract_features(tiny_backbone, [path], SamplingOptions(), "", no_progress, on_part=record_duration)
    assert 20 <= min(durations) < features.duration == pytest.approx(50)


def test_frame_embeddings_include_blank_frames(tiny_backbone, tmp_path):
    path = write_colour_video(tmp_path / "a.mp4", [(None, 1), ("red", 1)])
    embeddings = extract_frame_embeddings(tiny_backbone, path, SamplingOptions(frame_step=3), no_progress)
    assert embeddings.norm(dim=1).tolist() == pytest.approx([1] * 4)
