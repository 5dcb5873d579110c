"""Editing a recording's regions keeps the segments of every region that remains."""

from dataclasses import replace

import pytest

from brdemo.annotation.region_changes import RegionChange, get_or_add_entry, set_regions
from brdemo.annotation.schema import AnnotationProject, ProjectVideo, StoredSegment
from brdemo.errors import InputError
from tests.features.helpers import LEFT, RIGHT

SEGMENTS = [StoredSegment(label=0, start=0, end=1)]


@pytest.fixture
def project():
    videos = [ProjectVideo(id=name, name=name, file=name, duration=9, frame_rate=25) for name in "ab"]
    return AnnotationProject(name="cages", videos=videos)


def summarize_entries(project):
    return [(video.title, bool(video.segments)) for video in project.videos]


def test_regions_replace_an_unlabelled_whole_frame_and_the_reverse(project):
    set_regions(project, "a", [RegionChange(LEFT), RegionChange(RIGHT)])
    assert [video.title for video in project.videos] == ["a (left)", "a (right)", "b"]
    project.videos[1].set_segments(SEGMENTS, done=True)
    assert set_regions(project, "a", []) == ["a (right)"]
    assert summarize_entries(project) == [("a", False), ("b", False)]


def test_labelled_whole_frame_moves_to_one_region_but_not_to_several(project):
    for video in project.videos:
        video.set_segments(SEGMENTS, done=True)
    assert set_regions(project, "a", [RegionChange(LEFT)]) == []
    assert set_regions(project, "b", [RegionChange(LEFT), RegionChange(RIGHT)]) == []
    assert summarize_entries(project) == [("a (left)", True), ("b", True), ("b (left)", False), ("b (right)", False)]


def test_swapping_names_keeps_segments_and_moving_discards_only_the_proposal(project):
    set_regions(project, "a", [RegionChange(LEFT), RegionChange(RIGHT)])
    first, second, _ = project.videos
    first.segments = first.proposal = second.proposal = SEGMENTS
    changes = [
        RegionChange(replace(LEFT, name="right", height=0.5), "left"),
        RegionChange(replace(RIGHT, name="left"), "right"),
    ]
    assert set_regions(project, "a", changes) == []
    assert summarize_entries(project) == [("a (right)", True), ("a (left)", False), ("b", False)]
    assert (first.proposal, second.proposal) == (None, SEGMENTS)


def test_duplicate_names_are_refused(project):
    with pytest.raises(InputError, match="Several regions are named"):
        set_regions(project, "a", [RegionChange(LEFT), RegionChange(replace(RIGHT, name="Left"))])


def test_entry_of_a_result_is_found_by_its_rectangle(project):
    entry = get_or_add_entry(project, "a", LEFT)
    assert get_or_add_entry(project, "a", replace(LEFT, name="other")) is entry
    assert get_or_add_entry(project, "a", replace(RIGHT, name="left")).title == "a (left (2))"
