"""A pytest plugin that injects the fault named by `BRDEMO_TEST_MUTATION` into the running code."""

import os

import torch

from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.fusion import FusionModule
from brdemo.models.bridge_prompt.zero_shot.fusion import ZeroShotFusion
from brdemo.models.rivrl.video_branches import PreviewingAwareAttention
from brdemo.video import chunks


def replace_argument(owner, name, position, transform):
    """Patch `owner.name` so that `transform` is applied to its positional argument at `position`."""
    original = getattr(owner, name)

    def patched(*args):
        return original(*args[:position], transform(args[position]), *args[position + 1 :])

    setattr(owner, name, patched)


def delay_result(owner, name):
    original = getattr(owner, name)
    setattr(owner, name, lambda *args: original(*args) + 0.5)


# Each fault, and the tests that must detect it.
MUTATIONS = {
    "fusion ignores ordinal prompts": (
        lambda: replace_argument(FusionModule, "encode_per_ordinal", 3, torch.zeros_like),
        "tests/training/test_checkpoint_conversion.py",
    ),
    "fusion ignores boundary features": (
        lambda: replace_argument(ZeroShotFusion, "forward", 2, torch.zeros_like),
        "tests/models/bridge_prompt",
    ),
    "attention ignores the preview": (
        lambda: replace_argument(PreviewingAwareAttention, "forward", 1, torch.zeros_like),
        "tests/models/rivrl",
    ),
    "attention includes padding": (
        lambda: replace_argument(PreviewingAwareAttention, "forward", 3, torch.ones_like),
        "tests/retrieval/test_retriever.py",
    ),
    "samples are late": (lambda: delay_result(chunks, "get_sample_time"), "tests/video/test_chunk_decoding.py"),
    "actions are late": (lambda: delay_result(VideoFeatures, "get_start_seconds"), "tests/training/test_supervised.py"),
}


def pytest_configure():
    apply_mutation, _ = MUTATIONS[os.environ["BRDEMO_TEST_MUTATION"]]
    apply_mutation()
