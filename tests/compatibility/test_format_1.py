"""Heads written by `FORMAT_1_COMMIT`, compared with the results that it gave."""

import json

import pytest
import torch

import brdemo
from brdemo.checkpoints.serialization import PRETRAINED_NAMES, get_pretrained_directory
from brdemo.models.bridge_prompt.config import Calibration
from tests.compatibility.releases import FORMAT_1_COMMIT, run_release
from tests.helpers import write_colour_video
from tests.training.test_checkpoint_conversion import LABELS, SMALL_CLIP_CONFIG, write_official_checkpoint

pytestmark = pytest.mark.model

SCRIPT = """
import json, shutil, sys, brdemo
from brdemo.actions import tuning
from brdemo.hub.heads import shipped_folder

out, videos, backbone, video, *labels = sys.argv[1:]
tuning.BACKBONE_RATE = tuning.FUSION_RATE = 3e-4
brdemo.train_actions(videos, f"{out}/untaught", backbone, from_scratch=True, steps=8)
brdemo.train_actions(videos, f"{out}/taught", f"{out}/untaught", steps=3)
brdemo.train_actions(videos, f"{out}/tuned", backbone, tune_backbone=True, steps=40, batch=3)
brdemo.convert_checkpoint(f"{out}/official.pt", labels, f"{out}/converted")
for name in ("accurate", "fast"):
    shutil.copytree(shipped_folder("actions", name), f"{out}/{name}")
kinds = ("untaught", "taught", "tuned")
print(json.dumps({kind: brdemo.Recognizer(f"{out}/{kind}").recognize(video).to_dict() for kind in kinds}))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory, colour_actions, tiny_backbone_directory):
    directory = tmp_path_factory.mktemp("first-release")
    write_official_checkpoint(directory / "official.pt", SMALL_CLIP_CONFIG)
    video = write_colour_video(
        directory / "new.mp4", [("blue", 4), ("red", 5), ("green", 4), (None, 5), ("red", 4)], seed=60
    )
    results = run_release(FORMAT_1_COMMIT, SCRIPT, directory, colour_actions, tiny_backbone_directory, video, *LABELS)
    return directory, json.loads(results)


@pytest.mark.parametrize("kind", ["untaught", "taught", "tuned"])
def test_head_opens_unchanged_and_gives_same_actions(release, kind):
    directory, results = release
    files = {path: path.read_bytes() for path in (directory / kind).glob("*.*")}
    actions = brdemo.Recognizer(directory / kind).recognize(directory / "new.mp4").actions
    expected = [(action["label"], action["start"], action["end"]) for action in results[kind]["actions"]]
    assert expected and [(action.label, action.start, action.end) for action in actions] == expected
    assert files == {path: path.read_bytes() for path in files}
    assert json.loads(files[directory / kind / "config.json"])["format_version"] == 1


def test_converted_checkpoint_equals_new_conversion(release, tmp_path):
    converted = brdemo.convert_checkpoint(release[0] / "official.pt", LABELS, tmp_path / "new")
    migrated, new = (brdemo.Recognizer(directory).head for directory in (release[0] / "converted", converted))
    assert migrated.config.model_dump(exclude={"backbone"}) == new.config.model_dump(exclude={"backbone"})
    torch.testing.assert_close(migrated.state_dict(), new.state_dict())


@pytest.mark.parametrize("name", PRETRAINED_NAMES)
def test_copy_of_pretrained_head_keeps_its_settings(release, name):
    assert json.loads((get_pretrained_directory("actions", name) / "config.json").read_bytes())["format_version"] == 3
    config = brdemo.Recognizer(release[0] / name).head.config
    assert (config.negative_labels.num_hard_negatives, config.transition_penalty.base_penalty, config.calibration) == (
        0,
        5,
        Calibration(),
    )
