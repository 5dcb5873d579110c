"""Exclusions in a search, and the frames that a detection covers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo import Gallery
from brdemo.models.rivrl.config import ExclusionConfig, SpanConfig
from brdemo.retrieval.exclusion import find_excluded_frames
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from tests.helpers import run_cli, write_colour_video


@pytest.fixture(scope="module")
def library(tmp_path_factory, colour_model):
    root = tmp_path_factory.mktemp("exclusions")
    write_colour_video(root / "videos" / "trip one.mp4", [("red", 20), ("blue", 20)])
    write_colour_video(root / "videos" / "trip two.mp4", [("green", 3)])
    for seed in range(6):
        write_colour_video(root / "videos" / f"{seed}.mp4", [("blue", 2)], seed)
    gallery = Gallery(root / "gallery", colour_model)
    gallery.index(root / "videos")
    return gallery


@pytest.mark.parametrize(
    ("query", "exclude"), [("red without blue", None), ("red -blue", None), ("red", "blue"), ("red", ["blue"])]
)
def test_excluded_videos_are_neither_results_nor_near_misses(library, query, exclude):
    for keep_all in (False, True):
        result = library.search(query, keep_all=keep_all, exclude=exclude)
        hits = [(hit.video, hit.start, hit.end) for hit in result.results + result.near_misses]
        assert hits == [("trip one.mp4", 0, 20), ("trip two.mp4", 0, 3)]
        assert (result.excluded, "leaving out “blue”" in result.interpretation) == (["blue"], True)


def test_candidates_are_replenished_after_exclusion(library):
    (hit,) = library.search("blue -blue -red", 1, keep_all=True).results
    assert hit.video == "trip two.mp4"


def test_exclusion_applies_to_name_matches_steps_and_queries_by_example(library):
    assert {hit.video for hit in library.search("trip -blue").results if hit.by_name} == {"trip two.mp4"}
    assert {hit.video for hit in library.search("trip -two").results if hit.by_name} <= {"trip one.mp4"}
    assert library.search("red without blue, then blue").results[0].in_order
    assert library.search("red, then blue -blue").results == []
    (hit,) = library.search("blue", within="0.mp4").results
    assert {other.video for other in library.more_like(hit, exclude="blue").results} == {"trip two.mp4"}


def test_command_says_how_the_query_was_read(library, capsys):
    output = run_cli(capsys, "search", "red except blue", "--exclude", "green", "--all", "--gallery", library.folder)[1]
    assert "Read as “red” (leaving out “blue”), leaving out “green”." in output
    assert output.count(".mp4") == 1


@given(st.lists(st.tuples(st.sampled_from([-1, -0.01, 0.5]), st.booleans()), min_size=1, max_size=20))
def test_excluded_frames_match_brute_force(frames):
    margins, config = (
        np.array([margin for margin, _ in frames]),
        ExclusionConfig(threshold=0, radius=2, hysteresis_radius=4),
    )
    cuts = {index: index for index, (_, is_cut) in enumerate(frames) if is_cut and index}
    video, indices = VideoEmbeddings.from_frames(torch.ones(len(frames), 1), len(frames), cuts), range(len(frames))
    detected = [i for i in indices if margins[i] > -1 and any(margins[j] >= 0 and abs(i - j) <= 4 for j in indices)]
    expected = [any(abs(i - j) <= 2 and video.shots[i] == video.shots[j] for j in detected) for i in indices]
    assert find_excluded_frames(video, margins, config, SpanConfig()).tolist() == expected
