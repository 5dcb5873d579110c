"""The default models get the examples right. These fail when a new head or drawing spoils one."""

import pytest

import brdemo
from brdemo.datasets.examples import catalog, tea_videos
from brdemo.segments import temporal_iou

pytestmark = pytest.mark.slow


def test_opening_example_finds_every_step():
    example = catalog.get_opening_example()
    actions = brdemo.Recognizer().recognize(example.get_path(), example.labels).actions
    assert tuple(action.label for action in actions) == tea_videos.STEPS
    for action, segment in zip(actions, example.video.get_segments(), strict=True):
        assert temporal_iou((action.start, action.end), (segment.start, segment.end)) > 0.5


@pytest.mark.parametrize("is_trained", [False, True])
def test_missed_step_is_reported(is_trained, tmp_path):
    model, example = "accurate", catalog.MISSED_STEP_EXAMPLE
    if is_trained:
        model = brdemo.train_actions(tea_videos.get_project_directory(), tmp_path / "model", "fast").folder
    report = brdemo.Recognizer(model).recognize(example.get_path(), procedure=example.steps).procedure
    assert [step.status for step in report.steps] == ["done", "done", "missed", "done", "done"]


def test_example_queries_find_their_videos(tmp_path):
    gallery = brdemo.Gallery(tmp_path)
    gallery.index(*catalog.list_gallery_videos())
    for query in catalog.list_example_queries():
        assert ("street" if "cyclist" in query else "tea") in gallery.search(query).results[0].video
