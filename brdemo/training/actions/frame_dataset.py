"""The supervised head's training set: per-frame features and classes, with augmented temporal crops."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from brdemo.backbones.flow_encoder import FlowFields
from brdemo.datasets.encoded_dataset import LabelledFeatures
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.flow_descriptors import DESCRIPTOR_DIM
from brdemo.training.actions.flow_augmentation import describe_warped_samples

# Speed jitter: a crop plays at between 0.7 and 1.4 times its video's speed.
MAX_LOG_SPEED = 0.35
# Some crops are truncated, so that the model also handles the ends of a short video.
TRUNCATION_PROBABILITY, MIN_TRUNCATED_FRAMES = 0.1, 4
# Some crops continue with another crop, which simulates cuts and label orders that the training videos lack.
SPLICE_PROBABILITY = 0.25


@dataclass(frozen=True)
class FrameDataset:
    """The non-blank frames of several videos, concatenated, on the CPU."""

    inputs: Tensor  # (frames, input_dim)
    augmented_flow: Tensor  # (frames, copies, DESCRIPTOR_DIM): replacements for the last columns of `inputs`
    scene_embeddings: Tensor  # (frames, scene_dim)
    classes: Tensor  # (frames,): label indices, with the background as the last class
    substep_inputs: Tensor  # (frames, SUBSTEPS_PER_SAMPLE, SUBSTEP_DESCRIPTOR_DIM)
    substep_classes: Tensor  # (frames, SUBSTEPS_PER_SAMPLE)
    video_indices: Tensor  # (frames,): each frame's video index, ascending
    class_count: int

    @classmethod
    def from_videos(
        cls, videos: Sequence[LabelledFeatures], config: SupervisedConfig, copy_count: int = 0, seed: int = 0
    ) -> Self:
        """Build the dataset of a head with `config`, with `copy_count` augmented copies of each video's flow."""
        class_count, generator = len(config.labels) + 1, torch.Generator().manual_seed(seed)
        tensors: dict[str, list[Tensor]] = defaultdict(list)
        for video_index, video in enumerate(videos):
            inputs = config.get_inputs(video.features, torch.device("cpu"))
            assert video.features.flow is not None and inputs.substeps is not None
            fields = FlowFields.from_embeddings(video.features.flow).samples
            copies = [describe_warped_samples(fields, generator) for _ in range(copy_count)]
            video_tensors = {
                "inputs": inputs.frames,
                "augmented_flow": torch.stack(copies, 1) if copies else torch.empty(len(fields), 0, DESCRIPTOR_DIM),
                "scene_embeddings": inputs.scenes,
                # The modulo maps NO_ACTION (-1) to the last class.
                "classes": torch.from_numpy(video.labels % class_count),
                "substep_inputs": inputs.substeps.unflatten(0, (len(fields), -1)),
                "substep_classes": torch.from_numpy(video.get_substep_labels() % class_count),
                "video_indices": torch.full((len(fields),), video_index),
            }
            for name, tensor in video_tensors.items():
                tensors[name].append(tensor[~video.features.blank])
        return cls(**{name: torch.cat(parts) for name, parts in tensors.items()}, class_count=class_count)

    @property
    def class_weights(self) -> Tensor:
        """Loss weights of shape (class_count,)."""
        return compute_class_weights(self.classes, self.class_count)

    def sample_crops(self, batch_size: int, length: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return the frame indices of random temporal crops and their validity mask, each (batch_size, length)."""
        indices, mask = self._sample_unspliced_crops(batch_size, length, generator)
        is_spliced = (torch.rand(batch_size, 1, generator=generator) < SPLICE_PROBABILITY) & mask[:, -1:]
        splice_points = torch.randint(1, length, (batch_size, 1), generator=generator)
        after_splice = is_spliced & (torch.arange(length) >= splice_points)
        return indices.roll(1, 0).where(after_splice, indices), mask.roll(1, 0).where(after_splice, mask)

    def _sample_unspliced_crops(
        self, batch_size: int, length: int, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        def sample_uniform() -> Tensor:
            return torch.rand(batch_size, 1, generator=generator)

        centers = torch.randint(len(self.video_indices), (batch_size, 1), generator=generator)
        video_starts = torch.searchsorted(self.video_indices, self.video_indices[centers])
        video_ends = torch.searchsorted(self.video_indices, self.video_indices[centers], right=True)
        speeds = (MAX_LOG_SPEED * (2 * sample_uniform() - 1)).exp()
        # A crop may run past the end of its video. Otherwise the last frames would seldom be sampled.
        starts = torch.minimum(centers - speeds * length / 2, video_ends - speeds * length * 0.75).maximum(video_starts)
        offsets = torch.arange(length)
        indices = (starts.double() + 0.999 * sample_uniform() + offsets * speeds).long()
        is_full_length = sample_uniform() > TRUNCATION_PROBABILITY
        mask = is_full_length | (offsets < MIN_TRUNCATED_FRAMES + sample_uniform() * length)
        return indices.minimum(video_ends - 1), mask & ((indices < video_ends) | (offsets == 0))


def compute_class_weights(classes: Tensor, class_count: int) -> Tensor:
    """Return the inverse square root of each class's frequency in `classes`, which partly balances rare classes."""
    return classes.bincount(minlength=class_count).clamp_min(1) ** -0.5
