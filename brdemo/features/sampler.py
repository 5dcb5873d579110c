"""Adaptive frame sampling: encode a few anchors per chunk, then bisect the gaps with an ambiguous prediction."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from brdemo import settings
from brdemo.backbones.embedding_cache import unpack_embeddings
from brdemo.checkpoints.serialization import ConfigModel
from brdemo.features.chunk_stats import ChunkStats
from brdemo.features.subsampling import select_subsamples
from brdemo.features.video_features import ChunkFeatures
from brdemo.settings import Decoder
from brdemo.video.chunks import CHUNK_SAMPLES

Scorer = Callable[[Tensor], Tensor]
"""Maps unit embeddings (frames, embed_dim) to scores (frames, labels). It must be picklable."""

# A run interrupts a label that occurs within this many runs both before and after it.
INTERRUPTION_RADIUS = 2


class SamplerConfig(ConfigModel):
    """A head's thresholds for adaptive sampling. Lengths are in samples, and margins in the units of the scorer.

    The defaults are conservative. `benchmarks.sampler` tunes them for a backbone.
    """

    anchor_gap: int = Field(default=5, ge=2, le=CHUNK_SAMPLES)
    """The largest distance between anchors."""
    short_shot_length: int = Field(default=0, ge=0, le=CHUNK_SAMPLES)
    """A shot of at most this length next to a cut gets one anchor, since so short a shot usually shows one thing."""
    margin_per_sample: float = Field(default=1.0, ge=0)
    """Refine a gap unless the best label leads the second by this margin for each sample in the gap."""
    max_disagreement: float = Field(default=1.0, ge=0)
    """Refine a gap if a neighbouring sample prefers another label by more than this."""
    min_run_margin: float = Field(default=20.0, ge=0)
    """Keep sampling a run of label B inside label A until the summed `score[B] - score[A]` reaches this value.

    Otherwise one misleading frame, interpolated into the samples around it, could become an action.
    """
    max_distance: float = Field(default=0.3, ge=0)
    """Refine a gap if the cosine distance between its neighbours exceeds this."""
    static_distance: float = Field(default=0.005, ge=0)
    distance_per_motion: float = Field(default=0.5, ge=0)
    """Without a scorer, also refine if the distance exceeds `static_distance + distance_per_motion * motion`.

    A small figure in front of a fixed camera changes few pixels, and hardly changes the embedding.
    """

    def scale_distances(self, ratio: float) -> "SamplerConfig":
        """Return a copy for a backbone whose cosine distances are `ratio` times as large."""
        names = ("max_distance", "static_distance", "distance_per_motion")
        return self.model_copy(update={name: round(ratio * getattr(self, name), 4) for name in names})


@dataclass(frozen=True)
class SamplingOptions:
    """How to sample a video. The user's settings are captured here, because Ray workers do not see them."""

    config: SamplerConfig | None = None
    """Enables adaptive sampling. Without it, every target sample is encoded, except as `encode_every` allows."""
    stride: int = 1
    """Every `stride`-th sample of the grid is a target sample, which gets an embedding in the result."""
    disable_int8: bool = False
    """Never encode in int8, which blurs the fine-grained differences that supervised heads rely on."""
    scorer: Scorer | None = None
    """Finds the gaps with an ambiguous label. Without it, gaps are refined where the embedding changes."""
    encode_every: int = 1
    """Without `config`, encode every `encode_every`-th sample and both ends of each shot, and interpolate the rest."""
    frame_step: int = 0
    """If not 0, the samples are every `frame_step`-th frame, blank or not, instead of the grid."""
    decoder: Decoder = field(default_factory=settings.get_decoder)
    is_dense: bool = field(default_factory=settings.is_dense_sampling_enabled)

    @property
    def is_adaptive(self) -> bool:
        """Whether sampling starts from anchors. Otherwise every frame is decoded, and there is a single iteration."""
        return self.config is not None and not self.is_dense


class AdaptiveSampler:
    """Selects the samples of one chunk to encode. It sees only that chunk, so the file's length has no effect."""

    def __init__(self, stats: ChunkStats, sampling: SamplingOptions) -> None:
        self.stats, self.sampling, self.config = stats, sampling, sampling.config or SamplerConfig()
        self.embeddings: dict[int, Tensor] = {}
        """By sample index. All samples of a static range share one embedding."""
        self.static_ranges = (
            [range(*static_range) for static_range in stats.static_ranges] if sampling.is_adaptive else []
        )
        self._decoded_samples = set(stats.decoded_samples)
        self._requested_samples = self._select_anchors() if sampling.is_adaptive else self._select_fixed_samples()

    def request_samples(self, available: Mapping[float, bytes]) -> list[int]:
        """Return the samples to encode next, given packed embeddings by time. An empty list means that it is done.

        The sampler advances through every iteration whose samples are all in `available`.
        """
        times = self.stats.times
        while self._requested_samples:
            if missing_samples := [sample for sample in self._requested_samples if times[sample] not in available]:
                return missing_samples
            packed = [available[times[sample]] for sample in self._requested_samples]
            for sample, embedding in zip(self._requested_samples, unpack_embeddings(packed).half(), strict=True):
                static_range = next((samples for samples in self.static_ranges if sample in samples), [sample])
                self.embeddings |= dict.fromkeys(static_range, embedding)
            self._requested_samples = self._select_refinements() if self.sampling.is_adaptive else []
        return []

    def get_features(self) -> ChunkFeatures:
        """Return the chunk's statistics with the embeddings selected so far."""
        return ChunkFeatures(self.stats, self.embeddings)

    def list_candidates(self) -> list[int]:
        """Return every sample that any iteration could request."""
        if not self.sampling.is_adaptive:
            return self._select_fixed_samples()
        non_static = [
            sample
            for sample in self._list_target_samples()
            if not any(sample in static_range for static_range in self.static_ranges)
        ]
        return sorted({*self._select_anchors(), *non_static})

    def _list_target_samples(self) -> list[int]:
        return [sample for sample, blank in enumerate(self.stats.blank) if self._is_target(sample) and not blank]

    def _select_fixed_samples(self) -> list[int]:
        stats = self.stats
        if self.sampling.frame_step:
            return list(range(len(stats.times)))
        if self.sampling.encode_every > 1 and not self.sampling.is_dense:
            return select_subsamples(
                stats.blank, stats.cuts, self.sampling.encode_every, stats.first_sample, stats.is_last
            )
        return self._list_target_samples()

    def _is_target(self, sample: int) -> bool:
        return (self.stats.first_sample + sample) % self.sampling.stride == 0

    def _select_anchors(self) -> list[int]:
        anchors: set[int] = set()
        for run in self.stats.get_runs():
            if not self.stats.blank[run.start] and any(map(self._is_target, run)):
                decoded_samples = [sample for sample in run if sample in self._decoded_samples] or list(run)
                eligible = list(filter(self._is_target, decoded_samples)) or decoded_samples
                anchors.update(_find_nearest(eligible, position) for position in self._get_anchor_positions(run))
        return sorted(anchors)

    def _get_anchor_positions(self, run: range) -> list[float]:
        """Space anchors evenly. Adjacent chunks share one at their boundary, so that each detects changes up to it."""
        at_start = run.start == 0 and self.stats.first_sample > 0
        at_end = run.stop == len(self.stats.times) and not self.stats.is_last
        if run in self.static_ranges:
            return [run[-1] if at_end else run.start]
        is_short_shot = len(run) <= self.config.short_shot_length and self._is_next_to_cut(run)
        if is_short_shot and not at_start and not at_end:
            return [(run[0] + run[-1]) / 2]
        # The space before the first anchor and after the last, in units of one gap.
        leading_gap = 0 if at_start else 0.5
        trailing_gap = 0 if at_end else 0.5
        inner_gaps = max(math.ceil(len(run) / self.config.anchor_gap - leading_gap - trailing_gap), 0)
        gap = len(run) / (leading_gap + inner_gaps + trailing_gap)
        return [run.start - 0.5 + gap * (leading_gap + index) for index in range(inner_gaps + 1)]

    def _is_next_to_cut(self, run: range) -> bool:
        return run.start in self.stats.cuts or run.stop in self.stats.cuts

    def _select_refinements(self) -> list[int]:
        """Return one sample from the middle of each gap that needs refinement."""
        row_by_sample = {sample: row for row, sample in enumerate(sorted(self.embeddings))}
        unit_embeddings = normalize(torch.stack([self.embeddings[sample] for sample in row_by_sample]).float(), dim=1)
        scores = self.sampling.scorer(unit_embeddings) if self.sampling.scorer else None
        low_margin_rows = set() if scores is None else _find_low_margin_runs(scores, self.config.min_run_margin)
        refinements = []
        for shot in self.stats.get_shots():
            for gap, neighbours in _iter_gaps(shot, [sample for sample in shot if sample in self.embeddings]):
                samples, rows = list(filter(self._is_target, gap)), [row_by_sample[sample] for sample in neighbours]
                if not samples:
                    continue
                distance = 1 - float(unit_embeddings[rows[0]] @ unit_embeddings[rows[-1]])
                if scores is None:
                    needs_refinement = self._has_unexplained_change(gap, neighbours, distance)
                else:
                    is_ambiguous = self._is_ambiguous(gap, scores[rows]) or not low_margin_rows.isdisjoint(rows)
                    needs_refinement = is_ambiguous or distance > self.config.max_distance
                if needs_refinement:
                    decoded_samples = [sample for sample in samples if sample in self._decoded_samples]
                    refinements.append(_find_nearest(decoded_samples or samples, (gap[0] + gap[-1]) / 2))
        return refinements

    def _has_unexplained_change(self, gap: range, neighbours: list[int], distance: float) -> bool:
        first, last = neighbours[0], neighbours[-1]
        motion = float(np.mean(self.stats.motion[first : last + 1]))
        expected_distance = self.config.static_distance + self.config.distance_per_motion * motion
        return first < gap.start < last and distance > min(expected_distance, self.config.max_distance)

    def _is_ambiguous(self, gap: range, scores: Tensor) -> bool:
        """Test the margin and disagreement of the `scores` (neighbours, labels) of the samples next to `gap`."""
        (best_score, second_score), (best_label, _) = scores.mean(0).topk(2)
        disagreement = (scores.amax(1) - scores[:, best_label]).max()
        return bool(
            best_score - second_score < self.config.margin_per_sample * len(gap)
            or disagreement > self.config.max_disagreement
        )


def _find_low_margin_runs(scores: Tensor, min_margin: float) -> set[int]:
    """Return the rows of `scores` in runs whose summed margin over a label they interrupt is below `min_margin`."""
    labels, run_lengths = scores.argmax(1).unique_consecutive(return_counts=True)
    run_labels: list[int] = labels.tolist()
    low_margin_rows: set[int] = set()
    for run_index, rows in enumerate(torch.arange(len(scores)).split(run_lengths.tolist())):
        labels_before = run_labels[:run_index][-INTERRUPTION_RADIUS:]
        labels_after = run_labels[run_index + 1 :][:INTERRUPTION_RADIUS]
        interrupted = (set(labels_before) & set(labels_after)) - {run_labels[run_index]}
        totals = scores[rows].sum(0)
        if any(totals[run_labels[run_index]] - totals[label] < min_margin for label in interrupted):
            low_margin_rows.update(rows.tolist())
    return low_margin_rows


def _iter_gaps(shot: range, encoded_samples: list[int]) -> Iterator[tuple[range, list[int]]]:
    """Yield each gap in `shot` with the encoded samples around it or, at an end of the shot, the two nearest."""
    if encoded_samples:
        yield range(shot.start, encoded_samples[0]), encoded_samples[:2]
        for before, after in pairwise(encoded_samples):
            yield range(before + 1, after), [before, after]
        yield range(encoded_samples[-1] + 1, shot.stop), encoded_samples[-2:]


def _find_nearest(samples: Sequence[int], position: float) -> int:
    return min(samples, key=lambda sample: abs(sample - position))
