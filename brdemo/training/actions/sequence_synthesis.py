"""Synthetic training sequences for the zero-shot fusion module, from labelled clips and untrimmed videos."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from brdemo.datasets.encoded_dataset import NO_ACTION, LabelledFeatures
from brdemo.models.bridge_prompt.zero_shot.boundary_features import compute_boundary_features
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotHead
from brdemo.utils.viterbi import find_runs

# Lengths in frames.
SEQUENCE_LENGTH = 36
MEDIAN_SHOT_LENGTHS = (5, 7, 7, 12, 24)
BRIEF_ACTION_LENGTH = 2
# Probabilities that a sequence is a crop of an untrimmed video, and that it is no longer than one window.
UNTRIMMED_PROBABILITY, SHORT_SEQUENCE_PROBABILITY = 0.12, 0.25
# Probabilities that a concatenated sequence has brief actions, is blended into one scene, and has an action that is
# missing from its label list.
BRIEF_ACTIONS_PROBABILITY, SINGLE_SCENE_PROBABILITY, UNLISTED_LABEL_PROBABILITY = 0.25, 0.4, 0.25
# Probabilities that a shot is interpolated from sparse frames, as in adaptive sampling, and that the next shot keeps
# its label.
INTERPOLATION_PROBABILITY, SAME_LABEL_PROBABILITY = 0.3, 0.3


@dataclass(frozen=True)
class TrainingSequence:
    """One training example for the fusion module."""

    embeddings: Tensor  # (frames, embed_dim), float16
    labels: np.ndarray  # (frames,), NO_ACTION for background and unlisted labels
    boundary_features: Tensor  # Indexed by frame


@dataclass(frozen=True)
class LabelledClip:
    """A clip's per-frame features and label indices. Every field is indexed by frame."""

    embeddings: Tensor
    motion: Tensor
    blank: Tensor
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def select_frames(self, indices: slice | np.ndarray) -> "LabelledClip":
        """Return the clip of the frames at `indices`."""
        return LabelledClip(self.embeddings[indices], self.motion[indices], self.blank[indices], self.labels[indices])


def sample_temporal_crop(clip: LabelledClip, length: int, rng: random.Random) -> LabelledClip:
    """Return `length` consecutive frames from a random start, with reflection padding if `clip` is shorter."""
    if length <= len(clip):
        return clip.select_frames(rng.randint(0, len(clip) - length) + np.arange(length))
    period = max(2 * len(clip) - 2, 1)
    indices = (rng.randrange(period) + np.arange(length)) % period
    return clip.select_frames(np.minimum(indices, period - indices))


def interpolate_from_anchors(shot: LabelledClip, anchor_gap: int) -> LabelledClip:
    """Return `shot` with its embeddings linearly interpolated from one frame in every `anchor_gap`."""
    anchors = shot.embeddings[min(anchor_gap, len(shot)) // 2 :: anchor_gap]
    embeddings = interpolate(anchors.T[None], len(shot), mode="linear")[0].T
    return replace(shot, embeddings=normalize(embeddings, dim=1))


class SequenceSynthesizer:
    """Samples training sequences from `videos`. `label_prompts` has shape (templates, labels, embed_dim).

    On plain concatenations of clips, a model would learn that action boundaries are exactly the cuts. So actions here
    also span cuts, change within one scene, cross-fade, last one second, and may be missing from the label list.
    """

    def __init__(
        self, videos: Sequence[LabelledFeatures], head: ZeroShotHead, label_prompts: Tensor, seed: int
    ) -> None:
        self.head, self.label_prompts, self.rng = head, label_prompts.mean(0, keepdim=True), random.Random(seed)
        self.clips_by_label: dict[int, list[LabelledClip]] = defaultdict(list)
        self.untrimmed_videos: list[LabelledClip] = []
        for video in videos:
            clip = LabelledClip(video.features.embeddings, video.features.motion, video.features.blank, video.labels)
            for label, start, end in find_runs(video.labels):
                if label != NO_ACTION:
                    self.clips_by_label[label].append(clip.select_frames(slice(start, end)))
            if len(set(video.labels) - {NO_ACTION}) > 1:
                self.untrimmed_videos.append(clip)
        self.labels = list(self.clips_by_label)
        # Favour labels with several clips, because only those can span a cut.
        self.label_weights = [math.sqrt(len(self.clips_by_label[label])) for label in self.labels]

    def sample_sequence(self) -> TrainingSequence:
        """Return a random sequence, with boundary features computed against a random label list."""
        rng, config = self.rng, self.head.config
        is_short = rng.random() < SHORT_SEQUENCE_PROBABILITY
        length = rng.randint(1, config.fusion.window_size) if is_short else SEQUENCE_LENGTH
        if self.untrimmed_videos and rng.random() < UNTRIMMED_PROBABILITY:
            video = rng.choice(self.untrimmed_videos)
            clip = sample_temporal_crop(video, length, rng)
            label_list = sorted(set(video.labels.tolist()) - {NO_ACTION})
        else:
            label_pool = rng.choices(self.labels, self.label_weights, k=rng.randint(2, 8))
            clip = self._concatenate_shots(label_pool, length)
            label_list = self._sample_label_list(label_pool)
        targets = np.where(np.isin(clip.labels, label_list), clip.labels, NO_ACTION)
        logits = self.head.compute_logits(clip.embeddings, self.label_prompts[:, label_list], clip.motion, clip.blank)
        boundary_features = compute_boundary_features(clip.embeddings, logits[:, 0], config.boundary_features)
        return TrainingSequence(clip.embeddings.half(), targets, boundary_features)

    def _concatenate_shots(self, label_pool: list[int], length: int) -> LabelledClip:
        rng, anchor_gap = self.rng, self.head.config.sampler.anchor_gap
        if rng.random() < BRIEF_ACTIONS_PROBABILITY:
            shots = self._sample_shots_with_brief_actions(label_pool, length)
        else:
            shots = self._sample_shots(label_pool, length)
        shots = [
            interpolate_from_anchors(shot, anchor_gap) if rng.random() < INTERPOLATION_PROBABILITY else shot
            for shot in shots
        ]
        embeddings, motion = torch.cat([shot.embeddings for shot in shots]), torch.cat([shot.motion for shot in shots])
        if rng.random() < SINGLE_SCENE_PROBABILITY and min(map(len, shots)) > BRIEF_ACTION_LENGTH:
            embeddings = self._blend_into_scene(embeddings)
        blank, labels = torch.cat([shot.blank for shot in shots]), np.concatenate([shot.labels for shot in shots])
        return LabelledClip(embeddings, motion, blank, labels).select_frames(slice(length))

    def _sample_shots(self, label_pool: list[int], length: int) -> list[LabelledClip]:
        rng = self.rng
        median_length, label = rng.choice(MEDIAN_SHOT_LENGTHS), rng.choice(label_pool)
        shots: list[LabelledClip] = []
        while sum(map(len, shots)) < length:
            shots.append(sample_temporal_crop(self._sample_clip(label), self._sample_shot_length(median_length), rng))
            if rng.random() > SAME_LABEL_PROBABILITY:
                label = rng.choice(label_pool)
        return shots

    def _sample_shots_with_brief_actions(self, label_pool: list[int], length: int) -> list[LabelledClip]:
        """Alternate brief actions with crops of one clip of `label_pool[-1]`, the label that may be unlisted."""
        rng = self.rng
        median_length, scene = rng.choice(MEDIAN_SHOT_LENGTHS), self._sample_clip(label_pool[-1])
        shots: list[LabelledClip] = []
        while sum(map(len, shots)) < length:
            shots.append(sample_temporal_crop(scene, self._sample_shot_length(median_length), rng))
            shots.append(sample_temporal_crop(self._sample_clip(rng.choice(label_pool)), BRIEF_ACTION_LENGTH, rng))
        return shots

    def _sample_clip(self, label: int) -> LabelledClip:
        return self.rng.choice(self.clips_by_label[label])

    def _sample_shot_length(self, median_length: int) -> int:
        return max(BRIEF_ACTION_LENGTH + 1, round(self.rng.lognormvariate(math.log(median_length), 0.4)))

    def _blend_into_scene(self, embeddings: Tensor) -> Tensor:
        """Smooth `embeddings` over time and mix in one random clip, which simulates actions without cuts."""
        rng = self.rng
        neighbor_weight = rng.uniform(0, 0.33)
        padded = torch.cat([embeddings[:1], embeddings, embeddings[-1:]])
        smoothed = (1 - 2 * neighbor_weight) * embeddings + neighbor_weight * (padded[:-2] + padded[2:])
        scene = sample_temporal_crop(self._sample_clip(rng.choice(self.labels)), len(embeddings), rng)
        scene_weight = rng.uniform(0.4, 0.8)
        return normalize((1 - scene_weight) * smoothed + scene_weight * scene.embeddings, dim=1)

    def _sample_label_list(self, label_pool: list[int]) -> list[int]:
        """Simulate a user's label list: all or all but one of `label_pool`, plus up to hundreds of distractors."""
        rng, label_count = self.rng, self.label_prompts.shape[1]
        listed_labels = label_pool[:-1] if rng.random() < UNLISTED_LABEL_PROBABILITY else label_pool
        distractor_count = min(label_count, int(math.exp(rng.uniform(-0.5, math.log(2 * label_count)))))
        return sorted({*listed_labels, *rng.sample(range(label_count), distractor_count)})
