"""Resuming the training loop from a checkpoint."""

import pytest
import torch

from brdemo.training import loop


def train_linear_layer(checkpoint_path=None, stop_at=None):
    reported_steps = []

    def record_progress(stage, done, total):
        reported_steps.append(done)
        if done == stop_at:
            raise KeyboardInterrupt

    with loop.seed_context(0):
        layer = torch.nn.Linear(3, 1)
        loop.run_training_loop(
            {layer: 0.1}, lambda: layer(torch.randn(8, 3)).square().mean(), 20, record_progress, checkpoint_path
        )
    return layer.weight, reported_steps[0]


def test_resumed_run_matches_uninterrupted_run(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train_linear_layer(tmp_path / "state", stop_at=12)
    weight, start_step = train_linear_layer(tmp_path / "state")
    assert start_step == 12
    assert torch.equal(weight, train_linear_layer()[0])
