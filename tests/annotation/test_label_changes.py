"""The label dialog's batch of renames, merges and removals."""

import pytest

from brdemo.annotation.label_changes import apply_label_changes
from brdemo.annotation.schema import AnnotationProject, ProjectVideo, StoredSegment

RED, GREEN, BLUE, UNUSED = range(4)


@pytest.fixture
def project():
    segments = [StoredSegment(label=label, start=label, end=label + 1) for label in (RED, GREEN, BLUE)]
    video = ProjectVideo(id="a", name="a.mp4", file="a.mp4", duration=3, frame_rate=25, segments=segments)
    project = AnnotationProject(name="colours", videos=[video])
    project.add_labels(["red", "green", "blue", "unused"])
    project.trained_label_ids = project.get_label_ids()
    return project


def get_segment_labels(project):
    return [segment.label for segment in project.get_named_segments(project.videos[0])]


def test_rejected_changes_are_reported_and_the_others_apply(project):
    report = apply_label_changes(project, {GREEN: " ", BLUE: "navy"}, [RED, UNUSED], [])
    assert [label.name for label in project.labels] == ["red", "green", "navy"]
    removal_error, rename_error = report.errors
    assert "“red” is in use" in removal_error and "“green” was not renamed" in rename_error


def test_swapping_names_is_not_a_merge(project):
    report = apply_label_changes(project, {RED: "green", GREEN: "red", BLUE: "Unused"}, [UNUSED], [])
    assert (report.errors, report.conflict_ids) == ([], [])
    assert get_segment_labels(project) == ["green", "red", "Unused"]
    assert project.get_prediction_label_ids()["red"] == RED


def test_merge_needs_confirmation_and_redirects_predictions(project):
    assert apply_label_changes(project.model_copy(deep=True), {RED: "BLUE"}, [], []).conflict_ids == [RED]
    assert apply_label_changes(project, {RED: "BLUE"}, [], [RED]).conflict_ids == []
    assert get_segment_labels(project) == ["blue", "green", "blue"]
    assert project.get_prediction_label_ids()["red"] == BLUE
