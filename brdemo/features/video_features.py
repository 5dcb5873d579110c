"""The input of every head: one embedding per time step of a video, either encoded or interpolated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.features.chunk_stats import ChunkStats, find_shot_starts
from brdemo.video.frames import SAMPLES_PER_SECOND, SUBSTEPS_PER_SAMPLE

MIN_SEGMENT_SECONDS = 0.05


@dataclass(frozen=True)
class ChunkFeatures:
    """The statistics and sampled embeddings of one finished chunk."""

    stats: ChunkStats
    embeddings: dict[int, Tensor]
    """Unnormalised embeddings (embed_dim,) by sample index within the chunk."""


@dataclass(frozen=True)
class VideoFeatures:
    """Frame embeddings and statistics of a video. A frame here is one time step of `step_seconds`."""

    content_hash: str
    duration: float
    step_seconds: float
    warnings: list[str]
    embeddings: Tensor
    """(frames, embed_dim): L2-normalised, and zero for blank frames."""
    blank: Tensor
    """(frames,): whether a frame is one flat colour or could not be decoded."""
    norms: Tensor
    """(frames,): the L2 norms of the embeddings before normalisation."""
    cuts: dict[int, float]
    """The time in seconds of each cut, keyed by the index of the first frame after it."""
    motion: Tensor
    """(frames,): the fraction of pixels that changed in the preceding half second, excluding cuts."""
    brightness: Tensor
    """(frames,): the 95th percentile of pixel brightness, in 8-bit levels."""
    flow: Tensor | None = None
    """(frames, FLOW_EMBED_DIM) in float16: the flow encoder's embeddings, if it was one of the streams."""

    @classmethod
    def from_embeddings(cls, embeddings: Tensor) -> "VideoFeatures":
        """Wrap unnormalised `embeddings` (samples, embed_dim) that come without cuts, motion or brightness."""
        frame_count, norms = len(embeddings), embeddings.norm(dim=1)
        return cls(
            content_hash="",
            duration=frame_count / SAMPLES_PER_SECOND,
            step_seconds=1 / SAMPLES_PER_SECOND,
            warnings=[],
            embeddings=normalize(embeddings, dim=1),
            blank=norms == 0,
            norms=norms,
            cuts={},
            motion=torch.zeros(frame_count),
            brightness=torch.full((frame_count,), 255.0),
        )

    @property
    def raw_embeddings(self) -> Tensor:
        """The unnormalised embeddings (frames, embed_dim)."""
        return self.embeddings * self.norms[:, None]

    def slice_frames(self, rows: slice) -> "VideoFeatures":
        """Return the frames in `rows` as a video of their own, whose times start at zero."""
        first, stop, _ = rows.indices(len(self.embeddings))
        return replace(
            self,
            duration=(stop - first) * self.step_seconds,
            embeddings=self.embeddings[rows],
            blank=self.blank[rows],
            norms=self.norms[rows],
            cuts={
                frame - first: time - first * self.step_seconds
                for frame, time in self.cuts.items()
                if first < frame < stop
            },
            motion=self.motion[rows],
            brightness=self.brightness[rows],
            flow=None if self.flow is None else self.flow[rows],
        )

    def get_start_seconds(self, frame: int, shift: int = 0) -> float:
        """Return the start time of frame index `frame` plus `shift` substeps, or the time of the cut before it."""
        if frame >= len(self.embeddings):
            return round(self.duration, 2)
        if frame in self.cuts:
            return round(self.cuts[frame], 2)
        seconds = (frame + shift / SUBSTEPS_PER_SAMPLE) * self.step_seconds
        if shift:  # It must not reach a neighbouring cut or the end.
            earliest, latest = self.cuts.get(frame - 1, 0), self.cuts.get(frame + 1, self.duration)
            if not earliest + MIN_SEGMENT_SECONDS < seconds < latest - MIN_SEGMENT_SECONDS:
                seconds = frame * self.step_seconds
        return round(seconds, 2)


def concatenate_chunks(
    chunks: Sequence[ChunkFeatures],
    stride: int,
    embed_dim: int,
    content_hash: str,
    duration: float,
    warnings: list[str],
) -> VideoFeatures:
    """Join the leading `chunks` of a video, and interpolate an embedding for every `stride`-th sample."""
    blank: list[bool] = []
    motion: list[float] = []
    brightness: list[float] = []
    cuts: dict[int, float] = {}
    embeddings: dict[int, Tensor] = {}
    for chunk in chunks:
        stats = chunk.stats
        new_samples = slice(1 if stats.first_sample else 0, None)  # Sample 0 is the previous chunk's last.
        blank += stats.blank[new_samples]
        motion += stats.motion[new_samples]
        brightness += stats.brightness[new_samples]
        cuts |= {stats.first_sample + sample: time for sample, time in stats.cuts.items()}
        embeddings |= {stats.first_sample + sample: embedding for sample, embedding in chunk.embeddings.items()}
    target_samples, is_blank = torch.arange(0, len(blank), stride), torch.tensor(blank)[::stride]
    interpolated = interpolate_embeddings(embeddings, blank, cuts, target_samples, embed_dim)
    frame_cuts = {
        math.ceil(sample / stride): time for sample, time in sorted(cuts.items()) if sample <= target_samples[-1]
    }
    return VideoFeatures(
        content_hash=content_hash,
        duration=duration,
        step_seconds=stride / SAMPLES_PER_SECOND,
        warnings=warnings,
        norms=interpolated.norm(dim=1),
        embeddings=normalize(interpolated, dim=1, out=interpolated),
        blank=is_blank,
        cuts=frame_cuts,
        motion=torch.tensor(motion)[::stride],
        brightness=torch.tensor(brightness)[::stride],
    )


def interpolate_embeddings(
    embeddings: dict[int, Tensor], blank: list[bool], cuts: dict[int, float], target_samples: Tensor, embed_dim: int
) -> Tensor:
    """Return embeddings (len(target_samples), embed_dim) from the sparse `embeddings` by sample index.

    Interpolation is linear within a shot. Towards a shot's ends the nearest embedding is repeated. Blank samples are 0.
    """
    if not embeddings:
        return torch.zeros(len(target_samples), embed_dim)
    starts_shot = torch.zeros(len(blank), dtype=torch.long)
    starts_shot[find_shot_starts(blank, cuts)] = 1
    shot_indices = starts_shot.cumsum(0)
    encoded_samples = torch.tensor(sorted(embeddings))
    encoded_embeddings = torch.stack([embeddings[sample] for sample in sorted(embeddings)])
    before = (torch.searchsorted(encoded_samples, target_samples, right=True) - 1).clamp_min(0)
    after = torch.searchsorted(encoded_samples, target_samples).clamp_max(len(encoded_samples) - 1)
    before = before.where(shot_indices[encoded_samples[before]] == shot_indices[target_samples], after)
    after = after.where(shot_indices[encoded_samples[after]] == shot_indices[target_samples], before)
    gaps = (encoded_samples[after] - encoded_samples[before]).clamp_min(1)
    weights = ((target_samples - encoded_samples[before]) / gaps).clamp(0, 1)
    interpolated = encoded_embeddings[before].float().lerp_(encoded_embeddings[after].float(), weights[:, None])
    interpolated[torch.tensor(blank)[target_samples]] = 0
    return interpolated
