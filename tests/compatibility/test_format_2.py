"""Heads, galleries and annotation projects written by `FORMAT_2_COMMIT`, compared with the results that it gave."""

import json
import shutil

import pytest

import brdemo
from brdemo.annotation.active_learning import compute_annotations_digest
from brdemo.annotation.store import ProjectStore
from brdemo.retrieval.retriever import Retriever
from tests.compatibility.releases import FORMAT_2_COMMIT, run_release
from tests.helpers import write_colour_video

pytestmark = pytest.mark.model

ACTIONS_HEADS = ("zero-shot", "supervised", "motion", "finetuned")
RETRIEVAL_HEADS = ("retrieval", "moments")
SCRIPT = f"""
import json, shutil, sys, brdemo
from pathlib import Path
from brdemo.actions.paper import tuning
from brdemo.heads.format import shipped_folder
from brdemo.retrieval.retriever import Retriever
from brdemo.ui.actions.desk import Video
from brdemo.ui.teaching.project import StoredSegment
from brdemo.ui.teaching.rounds import examples_digest, record
from brdemo.ui.teaching.store import ProjectStore

out, labelled, captioned, backbone = map(Path, sys.argv[1:])
tuning.BACKBONE_RATE = tuning.FUSION_RATE = 3e-4
brdemo.train_actions(labelled, out / "zero-shot", str(backbone), from_scratch=True, steps=8)
trained = brdemo.train_actions(labelled, out / "supervised", str(out / "zero-shot"), steps=5)
brdemo.train_actions(out / "short", out / "motion", steps=5)
brdemo.train_actions(labelled, out / "finetuned", str(backbone), tune_backbone=True, steps=40, batch=3)
brdemo.train_retrieval(captioned, out / "retrieval", str(backbone), from_scratch=True, steps=40)
brdemo.train_retrieval(labelled, out / "moments", str(out / "retrieval"), steps=30)
results = {{name: brdemo.Recognizer(out / name).recognize(out / "new.mp4").to_dict() for name in {ACTIONS_HEADS}}}
for name in {RETRIEVAL_HEADS}:
    gallery = brdemo.Gallery(out / f"{{name}}-gallery", str(out / name))
    gallery.index(labelled)
    gallery.remove(gallery.videos()[0].id)
    results[name] = gallery.search("red", keep_all=True).to_dict()
for name in ("accurate", "fast"):
    for task in ("actions", "retrieval"):
        shutil.copytree(shipped_folder(task, name), out / f"{{task}}-{{name}}")
    results[name] = Retriever(name).digest

store = ProjectStore(out / "projects").create("tea")
store.add_video(Video("new.mp4", out / "new.mp4", 0), copy=True)
with store.editing() as project:
    project.add_labels(["blue", "red"])
    project.videos[0].set_segments([StoredSegment(label=project.labels[1].id, start=4, end=9)], done=True)
    project.rounds.append(record(3, trained.cross_validation))
    project.taught_from = results["project"] = examples_digest(project)
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory, colour_actions, colour_captions, tiny_backbone_directory):
    directory = tmp_path_factory.mktemp("format-2")
    write_colour_video(directory / "new.mp4", [("blue", 4), ("red", 5), ("green", 4)], seed=61)
    write_colour_video(directory / "short" / "a.mp4", [("blue", 3), ("red", 3)], seed=62)
    (directory / "short" / "segments.csv").write_text("video,start,end,label\na.mp4,0,3,blue\na.mp4,3,6,red\n")
    output = run_release(FORMAT_2_COMMIT, SCRIPT, directory, colour_actions, colour_captions, tiny_backbone_directory)
    return directory, json.loads(output)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ACTIONS_HEADS)
def test_actions_head_opens_unchanged_and_gives_same_actions(release, name):
    directory, results = release
    files = read_files(directory / name)
    actions = brdemo.Recognizer(directory / name).recognize(directory / "new.mp4").actions
    expected = [
        (action["label"], action["start"], action["end"], pytest.approx(action["confidence"], abs=0.01))
        for action in results[name]["actions"]
    ]
    assert expected and [(action.label, action.start, action.end, action.confidence) for action in actions] == expected
    assert read_files(directory / name) == files


@pytest.mark.parametrize("name", RETRIEVAL_HEADS)
def test_gallery_opens_unchanged_and_gives_same_ranking(release, name):
    directory, results = release
    files = read_files(directory / f"{name}-gallery")
    hits = brdemo.Gallery(directory / f"{name}-gallery").search("red", keep_all=True).results
    expected = [(hit["video"], pytest.approx(hit["score"], abs=0.01)) for hit in results[name]["results"]]
    assert len(expected) == 2 and [(hit.video, hit.score) for hit in hits] == expected
    assert read_files(directory / f"{name}-gallery") == files


@pytest.mark.parametrize("name", RETRIEVAL_HEADS)
def test_head_keeps_digest_that_names_its_span_table(release, name):
    directory, _ = release
    manifest = json.loads((directory / f"{name}-gallery" / "gallery.json").read_bytes())
    assert Retriever(str(directory / name)).digest == manifest["head_digest"]


def test_pretrained_head_keeps_digest_that_names_its_span_table(release):
    directory, results = release
    assert Retriever("accurate").digest == results["accurate"]
    assert Retriever(str(directory / "retrieval-fast")).digest == results["fast"]


@pytest.mark.parametrize("name", ["accurate", "fast"])
def test_copy_of_pretrained_actions_head_has_current_settings(release, name):
    copied, current = (brdemo.Recognizer(model).head.config for model in (release[0] / f"actions-{name}", name))
    refitted = {"backbone", "motion", "calibration"}
    assert copied.model_dump(exclude=refitted) == current.model_dump(exclude=refitted)
    assert (copied.motion.motion_threshold, copied.motion.weight) == (0.07, 2.0)


def test_removed_video_stays_removed_after_indexing(release, colour_actions, tmp_path):
    gallery = brdemo.Gallery(shutil.copytree(release[0] / "moments-gallery", tmp_path / "gallery"))
    gallery.index(colour_actions)
    assert [video.name for video in gallery.videos()] == ["v1.mp4", "v2.mp4"]


def test_annotation_project_opens_with_segments_rounds_and_digest(release):
    directory, results = release
    (project_directory,) = (directory / "projects").iterdir()
    project = ProjectStore(project_directory).load()
    (video,) = project.videos
    assert [(segment.label, segment.start, segment.end) for segment in project.get_named_segments(video)] == [
        ("red", 4, 9)
    ]
    assert video.done and video.get_path(project_directory).is_file()
    assert project.rounds[0].scores and project.rounds[0].sample_description
    assert project.annotations_digest == compute_annotations_digest(project) == results["project"]
