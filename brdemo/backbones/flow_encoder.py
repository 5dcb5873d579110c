"""The optical flow encoder of supervised heads. It has no weights: an embedding is a sample's pooled flow fields."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from brdemo.backbones.frame_encoder import FrameEncoder, get_shared_encoder
from brdemo.checkpoints.serialization import OPTICAL_FLOW
from brdemo.runtime.devices import CPU
from brdemo.video.frames import SUBSTEPS_PER_SAMPLE
from brdemo.video.optical_flow import (
    FIELD_HEIGHT,
    FIELD_WIDTH,
    MOTION_SCALES,
    NUM_CHANNELS,
    NUM_MOTION_CHANNELS,
    FlowTransform,
)

# Substeps only refine boundaries, so their fields are pooled by this factor.
SUBSTEP_POOLING = 4
FIELD_SHAPE = (NUM_MOTION_CHANNELS + 1, FIELD_HEIGHT, FIELD_WIDTH)
SUBSTEP_FIELD_SHAPE = (NUM_MOTION_CHANNELS + 1, FIELD_HEIGHT // SUBSTEP_POOLING, FIELD_WIDTH // SUBSTEP_POOLING)
_PART_SIZES = [math.prod(FIELD_SHAPE), SUBSTEPS_PER_SAMPLE * math.prod(SUBSTEP_FIELD_SHAPE), SUBSTEPS_PER_SAMPLE]
FLOW_EMBED_DIM = sum(_PART_SIZES)
# Motion is spread over at most this many substeps, which is a frame rate of 0.5 a second.
MAX_FRAME_SUBSTEPS = 20
# More than a chunk's samples, so that each chunk is one batch.
BATCH_SIZE = 256


@dataclass(frozen=True)
class FlowFields:
    """A video's flow. The channels are four directions in pixels per substep, the change in luma, and the luma."""

    samples: Tensor
    """(frames, *FIELD_SHAPE): the mean motion of each half second, and the luma at its middle."""
    substeps: Tensor
    """(frames * SUBSTEPS_PER_SAMPLE, *SUBSTEP_FIELD_SHAPE)"""

    @classmethod
    def from_embeddings(cls, embeddings: Tensor) -> Self:
        """Unpack consecutive `embeddings` (frames, FLOW_EMBED_DIM), and make their motion independent of frame rate.

        Below 10 frames a second, the motion up to each new frame is spread over the substeps since the last one.
        """
        samples, substeps, is_new = embeddings.float().split(_PART_SIZES, 1)
        samples, substeps = (
            samples.reshape(-1, *FIELD_SHAPE).clone(),
            substeps.reshape(-1, *SUBSTEP_FIELD_SHAPE).clone(),
        )
        new_substeps = (is_new.flatten() > 0.5).nonzero().flatten()
        if 0 < len(new_substeps) < len(substeps):
            gaps = new_substeps.diff(prepend=new_substeps.new_tensor([-1])).clamp_max(MAX_FRAME_SUBSTEPS)
            positions = torch.arange(len(substeps), device=substeps.device)
            following = torch.searchsorted(new_substeps, positions).clamp_max(len(gaps) - 1)
            sources = new_substeps[following]
            weights = ((sources - positions).abs() < gaps[following]) / gaps[following]
            substeps[:, :-1] = substeps[sources, :-1] * weights[:, None, None, None]
            # A sample's mean covers the gaps of its new frames. A sample without one takes the next that has.
            covered = torch.zeros_like(is_new[:, 0]).index_add_(0, new_substeps // SUBSTEPS_PER_SAMPLE, gaps.float())
            source_samples = sources[::SUBSTEPS_PER_SAMPLE] // SUBSTEPS_PER_SAMPLE
            is_covered = (weights[::SUBSTEPS_PER_SAMPLE] > 0) | (covered > 0)
            scales = is_covered * SUBSTEPS_PER_SAMPLE / covered[source_samples]
            samples[:, :-1] = samples[source_samples, :-1] * scales[:, None, None, None]
        return cls(samples, substeps)


class FlowPooling(nn.Module):
    """Packs the output of `FlowTransform` into the embedding that `FlowFields` unpacks."""

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (batch, SUBSTEPS_PER_SAMPLE * NUM_CHANNELS, height, width) in 8-bit levels to (batch, FLOW_EMBED_DIM)."""
        channels = pixels.unflatten(1, (SUBSTEPS_PER_SAMPLE, NUM_CHANNELS))
        motion_roots, luma, is_new = channels.split([NUM_MOTION_CHANNELS, 1, 1], 2)
        motion = (motion_roots / pixels.new_tensor(MOTION_SCALES)[:, None, None]).square()
        samples = torch.cat([motion.mean(1), luma[:, SUBSTEPS_PER_SAMPLE // 2]], 1)
        substeps = avg_pool2d(torch.cat([motion, luma], 2).flatten(1, 2), SUBSTEP_POOLING)
        return torch.cat([samples.flatten(1), substeps.flatten(1), is_new[:, :, 0, 0, 0] / 255], 1)


class FlowLoader:
    """The `TowerLoader` of `FlowPooling`."""

    def __init__(self) -> None:
        self.backbone_id, self.embed_dim, self.transform = OPTICAL_FLOW, FLOW_EMBED_DIM, FlowTransform()
        self.directory = Path(__file__).parent
        self.preprocessing: dict[str, Any] = {"mean": [0.0], "std": [1 / 255]}

    def reload_locally(self) -> Self:
        """Return this loader, which needs no files."""
        return self

    def load_image_tower(self) -> nn.Module:
        """Return a new `FlowPooling`."""
        return FlowPooling()

    def prepare_for_inference(self, tower: nn.Module, dtype: torch.dtype, device: torch.device) -> nn.Module:
        """Return `tower`, which has no weights to cast or move."""
        return tower


def get_flow_encoder() -> FrameEncoder:
    """Return this process's one flow encoder. It runs on the CPU, so it never uses a ZeroGPU quota."""

    def build_encoder() -> FrameEncoder:
        encoder = FrameEncoder(FlowLoader(), allow_int8=False, hardware=CPU)
        encoder.image_encoder.batch_size = BATCH_SIZE
        return encoder

    return get_shared_encoder(OPTICAL_FLOW, build_encoder)
