"""A video's frame embeddings, at one frame per second, with the time range of each frame."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from brdemo.backbones.frame_encoder import ENCODING_VERSION
from brdemo.segments import TimeRange
from brdemo.video.frames import SAMPLES_PER_SECOND

STRIDE = 2
"""Retrieval uses every second sample of the sampling grid."""
FRAME_SECONDS = STRIDE / SAMPLES_PER_SECOND


@dataclass(frozen=True)
class VideoEmbeddings:
    """Per-frame embeddings, blank flags, time ranges and shot indices of one video."""

    embeddings: Tensor  # (time, embed_dim)
    blank: Tensor  # (time,): true for frames that are a uniform colour or could not be decoded
    starts: Tensor  # (time,) in seconds; the first frame of a shot starts at its cut
    ends: Tensor
    shots: Tensor  # (time,): each frame's shot index
    encoding_version: int = ENCODING_VERSION

    @classmethod
    def from_frames(
        cls, embeddings: Tensor, duration: float, cuts: Mapping[int, float] | None = None, blank: Tensor | None = None
    ) -> "VideoEmbeddings":
        """Build from `embeddings` (time, embed_dim). `cuts` maps the first frame after each cut to the cut's time."""
        edges = FRAME_SECONDS * torch.arange(len(embeddings) + 1, dtype=torch.float64)
        edges[-1] = duration
        is_cut = torch.zeros(len(embeddings), dtype=torch.long)
        for index, time in (cuts or {}).items():
            edges[index], is_cut[index] = time, 1
        if blank is None:
            blank = torch.zeros(len(embeddings), dtype=torch.bool)
        return cls(embeddings, blank, edges[:-1], edges[1:], is_cut.cumsum(0))

    def get_time_range(self, frames: slice) -> TimeRange:
        """Return the start and end of `frames`, in seconds."""
        return round(float(self.starts[frames.start]), 3), round(float(self.ends[frames.stop - 1]), 3)

    def get_frame_mask(self, start: float, end: float) -> Tensor:
        """Return a mask (time,) of the frames mostly within `start` to `end` seconds, or else of the nearest."""
        overlaps = self.ends.clamp_max(end) - self.starts.clamp_min(start)
        covered = overlaps > (self.ends - self.starts) / 2
        return covered if covered.any() else overlaps == overlaps.max()
