"""Model proposals, least-confidence sampling, and the edit count that benchmarks them."""

from types import SimpleNamespace

import pytest

from benchmarks.corrections import count_edits, get_boundaries
from brdemo import Action
from brdemo.annotation import active_learning
from brdemo.annotation.schema import AnnotationProject, ProjectVideo, StoredSegment
from brdemo.segments import Segment


@pytest.mark.parametrize(("has_fixed_labels", "expected_labels"), [(False, ["a"]), (True, ["a", "b"])])
def test_only_zero_shot_proposals_are_thresholded(tmp_path, has_fixed_labels, expected_labels):
    result = SimpleNamespace(actions=[Action("a", 0, 1, 0.95), Action("b", 1, 2, 0.6)])
    model = SimpleNamespace(has_fixed_labels=has_fixed_labels, recognize_many=lambda *_, **__: [result])
    (actions,) = active_learning.propose_actions(model, [tmp_path], ["a", "b"])
    assert [action.label for action in actions] == expected_labels


def create_video(name, confidence, proposed_by="current", done=False):
    proposal = [StoredSegment(label=0, start=0, end=5, confidence=confidence)]
    return ProjectVideo(
        id=name, name=name, file=name, duration=10, frame_rate=25, proposal=proposal, proposed_by=proposed_by, done=done
    )


def test_next_video_is_the_least_confident_unfinished_one_of_the_current_model():
    videos = [
        create_video("confident", 0.9),
        create_video("uncertain", 0.5),
        create_video("done", 0.1, done=True),
        create_video("stale", 0.1, proposed_by="previous"),
    ]
    project = AnnotationProject(name="tea", videos=videos, model_digest="current")
    assert active_learning.select_next_video(project).name == "uncertain"


@pytest.mark.parametrize(
    ("proposal", "expected_edit_count"),
    [
        ([], 3),
        ([("a", 0, 4.5), ("b", 4.5, 8)], 0),
        ([("a", 0, 6), ("b", 6, 8)], 1),
        ([("a", 0, 4), ("c", 4, 8)], 1),
        ([("a", 0, 2), ("c", 2, 4), ("b", 4, 10)], 2),
    ],
)
def test_benchmark_counts_edits_from_proposal_to_target(proposal, expected_edit_count):
    target_boundaries = get_boundaries([Segment("a", 0, 4), Segment("b", 4, 8)], 10)
    assert (
        count_edits(get_boundaries([Segment(*segment) for segment in proposal], 10), target_boundaries, 1)
        == expected_edit_count
    )
