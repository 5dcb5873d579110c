"""Training, indexing and searching keep the head on its device, and give the same scores as on the CPU."""

import functools

import pytest
import torch

import brdemo
from brdemo.retrieval import retriever
from brdemo.training.retrieval import pipeline
from tests.fake_device import FAKE_DEVICE, FakeDeviceMode
from tests.helpers import write_labelled_dataset

pytestmark = pytest.mark.model


@pytest.fixture
def fake_device(monkeypatch):
    adamw = torch.optim.AdamW
    monkeypatch.setattr(torch.optim, "AdamW", functools.wraps(adamw)(lambda groups, **_: adamw(groups)))
    for module in (retriever, pipeline):
        monkeypatch.setattr(module, "get_device", lambda: FAKE_DEVICE)
    return FakeDeviceMode()


def get_search_scores(model, videos, directory):
    gallery = brdemo.Gallery(directory, str(model))
    gallery.index(videos)
    results = [gallery.search(query, keep_all=True) for query in ("red", "a wall", "green, then blue")]
    results.append(gallery.more_like(results[0].results[0]))
    return [hit.score for result in results for hit in result.results]


def test_fake_device_rejects_cpu_tensor(fake_device):
    with fake_device, pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2, 2).to(FAKE_DEVICE) @ torch.ones(2)


def test_head_runs_on_selected_device_and_matches_cpu(
    fake_device, monkeypatch, tmp_path, colour_captions, tiny_backbone_directory
):
    videos = write_labelled_dataset(tmp_path / "videos", [[("red", 3), ("green", 4), (None, 2), ("blue", 3)]])
    with fake_device:
        base = brdemo.train_retrieval(
            colour_captions, tmp_path / "new", tiny_backbone_directory, from_scratch=True, steps=2
        )
        tuned = brdemo.train_retrieval(colour_captions, tmp_path / "tuned", str(base), steps=2)
        supervised = brdemo.train_retrieval(videos, tmp_path / "supervised", str(tuned), steps=2)
        assert {tensor.device for tensor in retriever.Retriever(str(supervised)).head.state_dict().values()} == {
            FAKE_DEVICE
        }
        fake_device_scores = get_search_scores(supervised, videos, tmp_path / "fake")
    monkeypatch.undo()
    assert fake_device_scores == pytest.approx(get_search_scores(supervised, videos, tmp_path / "cpu"), abs=0.005)
