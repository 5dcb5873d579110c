"""Training, recognition and search on a fake accelerator must give the CPU's results."""

import functools
import threading

import pytest
import torch
from torch.utils._python_dispatch import _disable_current_modes

import brdemo
from brdemo.backbones.open_clip_loader import OpenClipLoader
from brdemo.runtime import devices
from tests.fake_device import FAKE_DEVICE, FakeDeviceMode, FakeDeviceTensor
from tests.helpers import write_colour_video


@pytest.fixture
def fake_device(monkeypatch, tmp_path):
    """Select the fake device in every new thread, and return a context manager for the current one."""
    run, load, adamw, tensor = threading.Thread.run, OpenClipLoader.load_model, torch.optim.AdamW, torch.tensor

    def run_on_device(thread):
        with FakeDeviceMode():
            run(thread)

    def load_without_dispatch(loader):
        with _disable_current_modes():  # A tower is first built on the real meta device.
            return load(loader)

    def create_tensor(values, device=None, **options):
        cpu_tensor = tensor(values, **options)  # Asked for the meta device, torch would drop the values.
        return cpu_tensor.to(device) if device else cpu_tensor

    monkeypatch.setattr(threading.Thread, "run", run_on_device)
    monkeypatch.setattr(OpenClipLoader, "load_model", load_without_dispatch)
    monkeypatch.setattr(torch.optim, "AdamW", functools.wraps(adamw)(lambda groups, **_: adamw(groups)))
    monkeypatch.setattr(torch, "tensor", create_tensor)
    monkeypatch.setattr(
        FakeDeviceTensor, "new_tensor", lambda like, values: create_tensor(values, like.device, dtype=like.dtype)
    )
    monkeypatch.setattr(FakeDeviceTensor, "tolist", lambda moved: moved.cpu_tensor.tolist())
    monkeypatch.setattr(devices, "_hardware_override", devices.Hardware(FAKE_DEVICE, "another device"))
    monkeypatch.setenv("BRDEMO_VECTOR_CACHE", str(tmp_path / "embeddings"))
    return FakeDeviceMode()


def predict_video(model, video):
    recognizer = brdemo.Recognizer(model)
    assert recognizer.head.device == recognizer.backbone.device == devices.get_device()
    labels = list(recognizer.labels) if recognizer.has_fixed_labels else ["red", "blue"]
    (features,) = recognizer.extract_features([video], labels)
    with torch.no_grad():
        logits = recognizer.head.predict(features, labels).logits
    actions = recognizer.recognize(video, labels).actions
    return logits, [(action.label, action.start, action.end) for action in actions]


@pytest.mark.parametrize("kind", ["zero_shot", "supervised", "original"])
def test_training_and_recognition(
    tiny_actions, tiny_backbone_directory, colour_actions, fake_device, monkeypatch, tmp_path, kind
):
    video, model = write_colour_video(tmp_path / "new.mp4", [("blue", 4), (None, 2), ("red", 4)]), tiny_actions
    with fake_device:
        if kind == "supervised":
            model = brdemo.train_actions(colour_actions, tmp_path / kind, tiny_actions, steps=2).folder
        if kind == "original":
            options = {"tune_backbone": True, "steps": 1, "batch": 2}
            model = brdemo.train_actions(colour_actions, tmp_path / kind, tiny_backbone_directory, **options).folder
        device_logits, device_actions = predict_video(model, video)
    monkeypatch.undo()
    monkeypatch.setenv("BRDEMO_PRECISION", "fp32")
    cpu_logits, cpu_actions = predict_video(model, video)
    assert cpu_logits.std(0).max() > 0.1
    torch.testing.assert_close(device_logits, cpu_logits, atol=0.05, rtol=0)
    assert device_actions == cpu_actions


def test_indexing_and_search(tiny_retrieval, colour_captions, fake_device, monkeypatch, tmp_path):
    def index_and_search(name):
        gallery = brdemo.Gallery(tmp_path / name, tiny_retrieval)
        gallery.index(colour_captions)
        return {hit.video: hit.score for hit in gallery.search("a red wall", keep_all=True).results}

    with fake_device:
        device_scores = index_and_search("device")
    monkeypatch.undo()
    assert len(device_scores) == 4 and device_scores == pytest.approx(index_and_search("cpu"), abs=0.02)
