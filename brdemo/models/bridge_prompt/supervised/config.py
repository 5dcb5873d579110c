"""The config of the supervised head, and the inputs that it takes from a video's features."""

from dataclasses import dataclass
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from brdemo.backbones.flow_encoder import FlowFields
from brdemo.backbones.motion_encoder import MotionEncoderConfig
from brdemo.checkpoints.serialization import OPTICAL_FLOW
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.config import ActionsConfig
from brdemo.models.bridge_prompt.supervised import flow_descriptors
from brdemo.models.bridge_prompt.supervised.temporal_model import TemporalModelConfig
from brdemo.video.frames import SAMPLES_PER_SECOND


@dataclass(frozen=True)
class HeadInputs:
    """What a supervised head reads of a video."""

    frames: Tensor
    """(frames, input_dim): the appearance features, if any, and then the flow descriptors, if any."""
    scenes: Tensor
    """(frames, scene_dim): unit vectors that mostly encode the background."""
    substeps: Tensor | None
    """(frames * SUBSTEPS_PER_SAMPLE, SUBSTEP_DESCRIPTOR_DIM), or None without flow."""


class SupervisedConfig(ActionsConfig):
    """The config of `SupervisedHead`. It reads appearance from `backbone`, unless that is `OPTICAL_FLOW`."""

    kind: Literal["supervised"] = "supervised"
    motion: MotionEncoderConfig | None
    """The config of DINOv2's pooling, or None if `backbone` is not DINOv2."""
    uses_flow: bool = False
    appearance_interval: int = Field(default=1, ge=1, le=32)
    """The backbone encodes every `appearance_interval`-th sample, and the others are interpolated."""
    temporal_model: TemporalModelConfig = TemporalModelConfig()
    num_temporal_models: int = Field(ge=0, le=16)
    """The ensemble size. Each model is trained on a different subset of videos, and their outputs are averaged."""
    fusion_weight: float = Field(ge=0)
    """The weight of the temporal models' log-probabilities."""
    probe_weight: float = Field(ge=0)
    """The weight of the linear probe's logits."""
    substep_weight: float = Field(default=0, ge=0)
    """The weight of the substep probe's logits, which move each boundary to a tenth of a second."""
    min_probability: float = Field(default=1e-3, gt=0)
    """Added to the temporal models' probabilities, so that they cannot exclude a label entirely."""
    num_prototypes: int = Field(ge=1, le=4096)
    ood_threshold: float
    """A frame whose cosine similarity to every scene prototype is below this is out of distribution."""
    ood_score: float | None
    """The background logit of an out-of-distribution frame. With None it is classified, at a low confidence."""

    @model_validator(mode="after")
    def _validate_streams(self) -> Self:
        if self.motion and self.motion.embed_dim != self.embed_dim:
            raise ValueError(f"embed_dim={self.embed_dim}, but the motion encoder's is {self.motion.embed_dim}")
        if not self.uses_appearance and (self.motion or not self.uses_flow):
            raise ValueError(f"backbone {OPTICAL_FLOW.repo_id} needs uses_flow=true and motion=null")
        return self

    @property
    def uses_appearance(self) -> bool:
        return self.backbone != OPTICAL_FLOW

    @property
    def appearance_dim(self) -> int:
        """The number of leading columns of `HeadInputs.frames` that come from the backbone."""
        return self.motion.input_dim if self.motion else self.embed_dim * self.uses_appearance

    @property
    def input_dim(self) -> int:
        return self.appearance_dim + flow_descriptors.DESCRIPTOR_DIM * self.uses_flow

    @property
    def scene_dim(self) -> int:
        if self.motion:
            return self.motion.scene_dim
        return self.embed_dim if self.uses_appearance else flow_descriptors.NUM_CELLS

    def describe_streams(self) -> str:
        """Return a sentence that says what a head with flow reads."""
        if not self.uses_appearance:
            return "It reads optical flow alone."
        seconds = self.appearance_interval / SAMPLES_PER_SECOND
        return f"It reads optical flow, and runs its image encoder every {seconds:g} s."

    def get_inputs(self, video: VideoFeatures, device: torch.device) -> HeadInputs:
        """Return the head's inputs. A blank frame repeats the last visible one, so that a fade is not a boundary."""
        visible_indices = (~video.blank).nonzero().flatten()
        indices = torch.arange(len(video.embeddings))
        if len(visible_indices):
            indices = visible_indices[(torch.searchsorted(visible_indices, indices, right=True) - 1).clamp_min(0)]
        inputs, substeps = [], None
        if self.uses_flow:
            assert video.flow is not None
            fields = FlowFields.from_embeddings(video.flow)
            samples = fields.samples[indices].to(device)
            inputs.append(flow_descriptors.describe_samples(samples))
            scenes = flow_descriptors.describe_scene(samples)
            substeps = flow_descriptors.describe_substeps(fields.substeps.to(device))
        if self.motion:
            features = self.motion.split_embeddings(video.raw_embeddings[indices].to(device))
            inputs.insert(0, features.classifier_inputs)
            scenes = features.scene
        elif self.uses_appearance:
            scenes = video.embeddings[indices].to(device)
            inputs.insert(0, scenes)
        return HeadInputs(torch.cat(inputs, 1), scenes, substeps)
