"""Fine-tuning the backbone, and resuming an interrupted run."""

import hashlib
from dataclasses import replace
from pathlib import PurePosixPath

import pytest
import torch

import brdemo
from brdemo.backbones.clip import get_backbone_by_name
from brdemo.checkpoints.serialization import BackboneId
from brdemo.errors import InputError
from brdemo.segments import LabelledVideos, Segment
from brdemo.training import loop
from brdemo.training.actions import finetuning


def test_checkpoint_name_is_stable():
    """The name hashes reprs, so a renamed class or field would orphan the checkpoints of interrupted runs."""
    dataset = LabelledVideos(["pour"], {PurePosixPath("/data/a.mp4"): [Segment("pour", 0.0, 1.5)]})
    backbone_id = BackboneId("owner/name", "abc")
    expected_repr = (
        "(LabelledVideos(labels=['pour'], videos={PurePosixPath('/data/a.mp4'): "
        "[Segment(label='pour', start=0.0, end=1.5)]}), BackboneId(repo_id='owner/name', revision='abc'), 150, 6)"
    )
    expected = f"{hashlib.sha256(expected_repr.encode()).hexdigest()[:16]}.safetensors"
    assert finetuning.get_checkpoint_name(dataset, backbone_id, 150, 6) == expected
    assert finetuning.get_checkpoint_name(dataset, replace(backbone_id, resize_mode="letterbox"), 150, 6) == expected


@pytest.mark.model
def test_finetuning_resumes_and_fits_the_dataset(
    field_layout, tiny_backbone_directory, tiny_backbone, tmp_path, monkeypatch
):
    monkeypatch.setattr(finetuning, "BACKBONE_LEARNING_RATE", 3e-4)
    monkeypatch.setattr(finetuning, "FUSION_LEARNING_RATE", 3e-4)
    reported_steps = []

    def run_training(stop_at):
        def record_progress(stage, done, total):
            reported_steps.extend([done] * (stage == "Training"))
            if stage == "Training" and done == stop_at:
                raise KeyboardInterrupt

        options = {"tune_backbone": True, "split": 2, "steps": 150, "batch": 6, "progress": record_progress}
        return brdemo.train_actions(field_layout, tmp_path / "out", tiny_backbone_directory, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        run_training(stop_at=3)
    moved_directory = run_training(stop_at=None).folder.rename(tmp_path / "moved")
    assert reported_steps[:6] == [0, 1, 2, 3, 3, 4]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["field", "moved"]
    assert brdemo.evaluate_actions(field_layout, str(moved_directory), split=2)["full model"]["edit"] == 100
    tuned_backbone = brdemo.Recognizer(moved_directory).backbone
    assert not torch.allclose(tuned_backbone.encode_texts(["red"]), tiny_backbone.encode_texts(["red"]), atol=0.01)


@pytest.mark.model
def test_blocks_option_changes_only_the_last_blocks(colour_actions, tiny_backbone_directory, tmp_path):
    options = {"tune_backbone": True, "steps": 2, "batch": 2, "blocks": 1}
    directory = brdemo.train_actions(colour_actions, tmp_path / "out", tiny_backbone_directory, **options).folder
    original, tuned = (
        backbone.loader.load_model().state_dict()
        for backbone in (get_backbone_by_name(tiny_backbone_directory), brdemo.Recognizer(directory).backbone)
    )
    changed_keys = [key for key in original if not torch.equal(original[key], tuned[key])]
    assert all("resblocks." in key for key in changed_keys)
    assert len({key.partition(".attn")[0] for key in changed_keys if ".attn" in key}) == 2
    with pytest.raises(InputError, match="needs --tune-backbone"):
        brdemo.train_actions(colour_actions, tmp_path / "other", blocks=1)
