"""Loading, migrating and editing saved annotation projects."""

import hashlib
import json
import shutil

import pytest

from brdemo.annotation import active_learning
from brdemo.annotation.schema import StoredSegment
from brdemo.annotation.store import PROJECT_FILE, ProjectCollection, ProjectStore
from brdemo.errors import InputError
from brdemo.segments import Segment
from brdemo.sources import with_region
from brdemo.video.joining import join_videos
from brdemo.video.probe import probe_video
from tests.features.helpers import LEFT, RIGHT

FORMAT_1 = {
    "format_version": 1,
    "name": "tea",
    "labels": [{"id": 3, "name": "pouring", "key": "1"}],
    "labels_made": 4,
    "videos": [
        {"id": "ab", "name": "day 1/a.mp4", "file": "videos/ab/a.mp4", "duration": 9.0, "frame_rate": 25.0}
        | {"segments": [{"label": 3, "start": 1.0, "end": 2.5, "confidence": None}], "done": True, "revision": 2}
        | {"proposal": None, "proposed_by": ""}
    ],
    "rounds": [{"videos": 1, "scores": {"edit": 80.0}, "basis": "One video.", "by_label": [["Label"], ["pouring"]]}],
    "model_digest": "cd",
    "taught_from": "ef",
}


def test_format_1_is_migrated_without_loss(tmp_path):
    (tmp_path / PROJECT_FILE).write_text(json.dumps(FORMAT_1))
    project = ProjectStore(tmp_path).load()
    assert project.model_dump() == {key: FORMAT_1[key] for key in ("name", "labels", "model_digest")} | {
        "format_version": 3,
        "videos": [FORMAT_1["videos"][0] | {"later_files": [], "region": None, "group": ""}],
        "default_regions": [],
        "base_model": "default",
        "is_example": False,
        "next_label_id": 4,
        "annotations_digest": "ef",
        "trained_label_ids": {"pouring": 3},
        "rounds": [
            {
                "videos": 1,
                "scores": {"edit": 80.0},
                "sample_description": "One video.",
                "by_label": [["Label"], ["pouring"]],
            }
        ],
    }
    assert project.get_named_segments(project.videos[0]) == [Segment("pouring", 1, 2.5)]


def test_format_2_is_migrated_and_its_model_stays_current(tmp_path):
    digest = hashlib.sha256(b"[('ab', [Segment(label='pouring', start=1.0, end=2.5)])]").hexdigest()
    fields = {key: FORMAT_1[key] for key in ("name", "labels", "videos", "model_digest")}
    fields |= {"next_label_id": 4, "annotations_digest": digest, "trained_label_ids": {"tipping": 3}}
    (tmp_path / PROJECT_FILE).write_text(json.dumps(fields | {"format_version": 2}))
    with ProjectStore(tmp_path).edit_project() as project:
        assert project.model_dump(exclude_unset=True) == fields | {"format_version": 3}
    assert active_learning.compute_annotations_digest(ProjectStore(tmp_path).load()) == digest
    digests = {digest}
    for target, name, value in [
        (project.videos[0], "region", LEFT),
        (project.videos[0], "group", "A"),
        (project, "base_model", "fast"),
    ]:
        setattr(target, name, value)
        digests.add(active_learning.compute_annotations_digest(project))
    assert len(digests) == 4


def test_joined_recording_is_copied_and_kept_until_its_last_region_is_removed(tmp_path, colour_actions):
    store = ProjectCollection(tmp_path).create_project("cages")
    with store.edit_project() as project:
        project.default_regions = [LEFT, RIGHT]
    recording = join_videos([colour_actions / "v0.mp4", colour_actions / "v1.mp4"])
    store.remove_video(store.add_video(with_region(recording, LEFT), "v0.mp4", copy=True))
    (entry,) = store.load().videos
    path = entry.get_path(store.directory)
    assert path.is_relative_to(store.directory) and path.region == RIGHT
    assert probe_video(path).duration == probe_video(recording).duration
    assert store.add_video(recording, "again.mp4", copy=True) == entry.id
    store.remove_video(entry.id)
    assert not path.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [(json.dumps(FORMAT_1 | {"format_version": 4}), "newer brdemo"), (json.dumps(FORMAT_1)[:80], "is damaged")],
)
def test_newer_or_corrupt_file_is_rejected_and_not_modified(tmp_path, text, message):
    (tmp_path / PROJECT_FILE).write_text(text)
    with pytest.raises(InputError, match=message), ProjectStore(tmp_path).edit_project() as project:
        project.name = "other"
    assert (tmp_path / PROJECT_FILE).read_text() == text


def test_project_id_cannot_be_a_path(tmp_path):
    with pytest.raises(InputError, match="not found"):
        ProjectCollection(tmp_path).open_project("../other")


def test_moved_video_keeps_its_segments_when_it_is_added_again(tmp_path, colour_actions):
    store, path = ProjectCollection(tmp_path / "projects").create_project("tea"), tmp_path / "a.mp4"
    shutil.copy(colour_actions / "v0.mp4", path)
    video_id = store.add_video(path, "a.mp4", copy=False)
    with store.edit_project() as project:
        project.add_labels("red")
        project.get_video(video_id).set_segments([StoredSegment(label=0, start=0, end=3)], done=True)
    new_path = path.rename(tmp_path / "b.mp4")
    with pytest.raises(InputError, match=r"a\.mp4 is not at .* Add it again"):
        active_learning.build_training_dataset(store.load(), store.directory)
    store.add_video(new_path, "b.mp4", copy=False)
    assert active_learning.build_training_dataset(store.load(), store.directory).videos == {
        new_path: [Segment("red", 0, 3)]
    }
