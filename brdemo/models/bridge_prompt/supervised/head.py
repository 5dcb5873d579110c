"""The supervised head: an ensemble of temporal models and a linear probe, with out-of-distribution detection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from brdemo.backbones.flow_encoder import get_flow_encoder
from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.backbones.motion_encoder import get_motion_encoder
from brdemo.features.sampler import SamplingOptions
from brdemo.features.streams import FeatureStream
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.predictions import FramePredictions, force_background
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.flow_descriptors import SUBSTEP_DESCRIPTOR_DIM
from brdemo.models.bridge_prompt.supervised.temporal_model import TemporalModel
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs
from brdemo.utils.progress import ProgressCallback
from brdemo.video.frames import SUBSTEPS_PER_SAMPLE


@dataclass(frozen=True)
class EnsembleOutputs:
    """The unweighted outputs of a supervised head's components, on the CPU, from which its weights can be tuned."""

    probe_logits: Tensor  # (time, labels + 1)
    probabilities: Tensor  # (time, labels + 1): the mean of the temporal models
    boundary_probs: Tensor | None  # (time,)
    substep_logits: Tensor | None  # (time * SUBSTEPS_PER_SAMPLE, labels + 1): the substep probe's
    prototype_similarity: Tensor  # (time,): the cosine similarity to the nearest scene prototype
    blank: Tensor  # (time,)
    transition_matrix: Tensor  # (labels + 1, labels + 1)

    def combine_logits(self, config: SupervisedConfig) -> Tensor:
        """Return the weighted sum (time, labels + 1) of the temporal models' log-probabilities and the probe logits."""
        log_probs = (self.probabilities + config.min_probability).log()
        return config.fusion_weight * log_probs + config.probe_weight * self.probe_logits

    def to_predictions(self, config: SupervisedConfig) -> FramePredictions:
        """Combine the outputs, and force blank and, if the config says so, out-of-distribution frames to background."""
        is_ood = (self.prototype_similarity < config.ood_threshold) & ~self.blank
        logits, is_forced = self.combine_logits(config)[:, None], self.blank
        if config.ood_score is not None:
            logits, is_forced = force_background(logits, is_ood, config.ood_score), is_forced | is_ood
        logits = force_background(logits, self.blank, config.blank_score)
        substep_logits = None
        if self.substep_logits is not None:
            substep_logits = interpolate(logits.permute(1, 2, 0), scale_factor=SUBSTEPS_PER_SAMPLE, mode="linear")[0].T
            substep_logits += config.substep_weight * self.substep_logits
            substep_logits[is_forced.repeat_interleave(SUBSTEPS_PER_SAMPLE)] = logits[is_forced, 0].repeat_interleave(
                SUBSTEPS_PER_SAMPLE, 0
            )
        probe_logits = config.probe_weight * self.probe_logits
        return FramePredictions(
            logits, self.boundary_probs, self.transition_matrix, is_ood, probe_logits, substep_logits=substep_logits
        )


class SupervisedHead(ActionsHead):
    """Temporal models, which classify each frame in context, and a linear probe, which classifies it alone.

    Context distinguishes sitting down from standing up, but is misleading where steps can come in any order. With flow,
    a second probe classifies each tenth of a second, to place the boundaries.
    """

    has_fixed_labels = True
    config: SupervisedConfig

    prototypes: Tensor  # (num_prototypes, scene_dim): mean scene embeddings of the training frames
    transition_matrix: Tensor  # (labels + 1, labels + 1): label bigram penalties

    def __init__(self, config: SupervisedConfig) -> None:
        super().__init__(config)
        num_classes = len(config.labels) + 1
        self.temporal_models = nn.ModuleList(
            TemporalModel(config.temporal_model, config.fusion, config.input_dim, num_classes)
            for _ in range(config.num_temporal_models)
        )
        self.probe = nn.Linear(config.input_dim, num_classes)
        self.substep_probe = nn.Linear(SUBSTEP_DESCRIPTOR_DIM, num_classes) if config.uses_flow else None
        self.register_buffer("prototypes", torch.zeros(config.num_prototypes, config.scene_dim))
        self.register_buffer("transition_matrix", torch.zeros(num_classes, num_classes))

    @property
    def ensemble(self) -> list[TemporalModel]:
        """The temporal models."""
        return [model for model in self.temporal_models if isinstance(model, TemporalModel)]

    @property
    def classifies_ood_frames(self) -> bool:
        return self.config.ood_score is None

    def get_encoder(self) -> FrameEncoder:
        """Return the encoder of appearance, which is DINOv2 or a CLIP backbone, or that of flow if there is none."""
        config = self.config
        if not config.uses_appearance:
            return get_flow_encoder()
        return get_motion_encoder(config.backbone, config.motion) if config.motion else super().get_encoder()

    def get_sampling_options(self, labels: Sequence[str], progress: ProgressCallback) -> SamplingOptions:
        """Return options that encode every `appearance_interval`-th sample, without int8."""
        return SamplingOptions(disable_int8=True, encode_every=self.config.appearance_interval)

    def get_streams(self, labels: Sequence[str], progress: ProgressCallback) -> list[FeatureStream]:
        """Return the stream of `get_encoder`, followed by dense flow if the head reads both."""
        streams = super().get_streams(labels, progress)
        if self.config.uses_appearance and self.config.uses_flow:
            streams.append(FeatureStream(get_flow_encoder(), SamplingOptions()))
        return streams

    def predict(self, video: VideoFeatures, labels: Sequence[str], with_fusion: bool = True) -> FramePredictions:
        """Return the ensemble's weighted predictions for `config.labels`."""
        return self.run_ensemble(video, with_fusion).to_predictions(self.config)

    def explain_windows(self, video: VideoFeatures, labels: Sequence[str]) -> WindowOutputs | None:
        """Return the mean over the ensemble of the fusion modules' outputs, or None for a head without any."""
        inputs = self.config.get_inputs(video, self.device).frames
        if not (outputs := [model.explain_windows(inputs) for model in self.ensemble]):
            return None
        means = {
            name: torch.stack([getattr(output, name) for output in outputs]).mean(0)
            for name in ("count_probs", "slot_assignments", "label_probs")
        }
        decides_labels = self.config.fusion_weight > 0
        return replace(outputs[0], decides_labels=decides_labels, has_text_prompts=False, **means)

    @torch.no_grad()
    def run_ensemble(self, video: VideoFeatures, with_fusion: bool = True) -> EnsembleOutputs:
        """Run the probes and every temporal model on `video`."""
        inputs = self.config.get_inputs(video, self.device)
        probe_logits = self.probe(inputs.frames).cpu()
        probabilities, boundary_probs = torch.ones_like(probe_logits), None
        if self.ensemble and with_fusion:
            outputs = [model.predict(inputs.frames) for model in self.ensemble]
            probabilities, boundary_probs = (torch.stack(probs).mean(0).cpu() for probs in zip(*outputs, strict=True))
        elif self.ensemble:
            model_probs = [model.predict_without_fusion(inputs.frames) for model in self.ensemble]
            probabilities = torch.stack(model_probs).mean(0).cpu()
        return EnsembleOutputs(
            probe_logits,
            probabilities,
            boundary_probs,
            self.substep_probe(inputs.substeps).cpu() if self.substep_probe else None,
            (inputs.scenes @ self.prototypes.T).amax(1).cpu(),
            video.blank,
            self.transition_matrix.cpu(),
        )
