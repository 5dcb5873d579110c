"""Tests of the contrastive losses."""

import pytest
import torch
from torch.nn.functional import normalize

from brdemo.models.bridge_prompt.fusion import FusionOutput
from brdemo.models.bridge_prompt.losses import IGNORE_INDEX, ContrastiveLoss, PromptTargets, compute_prompt_losses


def test_items_with_equal_keys_are_positives():
    embeddings, loss = torch.eye(2)[[0, 0, 1]], ContrastiveLoss(logit_scale=50)
    assert loss.contrast_embeddings(embeddings, embeddings, torch.tensor([[7], [7], [8]])) == pytest.approx(0, abs=1e-5)
    assert loss.contrast_embeddings(embeddings, embeddings, torch.tensor([[7], [8], [8]])) > 1


@pytest.mark.parametrize("name", ["statistical", "semantic", "integrated"])
def test_each_loss_depends_only_on_its_own_prompts(name):
    slot_labels = torch.tensor([[0, IGNORE_INDEX], [1, 2]])
    count_embeddings, slot_embeddings = torch.eye(4)[:2], torch.eye(4)[slot_labels]
    output = FusionOutput(count_embeddings, None, slot_embeddings, None, None)
    prompts = {
        "statistical": count_embeddings,
        "semantic": slot_embeddings,
        "integrated": normalize(torch.tensor([[1.0, 0, 0, 0], [0, 1, 1, 0]]), dim=1),
    }
    prompts[name] = prompts[name].flip(0)
    losses = compute_prompt_losses(output, PromptTargets(None, slot_labels, *prompts.values()), 50, 50)
    assert losses.pop(name) > 1
    assert all(loss < 1e-5 for loss in losses.values())
