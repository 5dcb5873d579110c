"""The zero-shot head: CLIP similarities classify the frames, and a fusion module predicts action boundaries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.clip import ClipBackbone, get_backbone_for_head
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.alignment import SlotAlignment, align_frames_to_slots
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.config import ActionsConfig, TransitionPenaltyConfig
from brdemo.models.bridge_prompt.fusion import FusionConfig, FusionOutput
from brdemo.models.bridge_prompt.predictions import FramePredictions, ReferenceScores, force_background
from brdemo.models.bridge_prompt.prompts import SEMANTIC_TEMPLATES, OrdinalPrompt, SemanticPrompt, StatisticalPrompt
from brdemo.models.bridge_prompt.sliding_window import run_sliding_window
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs, collect_window_outputs
from brdemo.models.bridge_prompt.zero_shot import motion_prior
from brdemo.models.bridge_prompt.zero_shot.boundary_features import BoundaryFeatureConfig, compute_boundary_features
from brdemo.models.bridge_prompt.zero_shot.contrastive_check import ContrastConfig, get_general_form
from brdemo.models.bridge_prompt.zero_shot.fusion import ZeroShotFusion
from brdemo.models.bridge_prompt.zero_shot.negative_labels import NegativeLabelConfig
from brdemo.models.bridge_prompt.zero_shot.scorer import FrameScorer
from brdemo.segments import Segment
from brdemo.utils.progress import ProgressCallback, no_progress


class ZeroShotConfig(ActionsConfig):
    """The config of `ZeroShotHead`."""

    kind: Literal["zero_shot"] = "zero_shot"
    fusion: FusionConfig = FusionConfig()
    transition_penalty: TransitionPenaltyConfig = TransitionPenaltyConfig(base_penalty=3.0, boundary_weight=1.0)
    vote_temperature: float = Field(default=0.55, gt=0)
    templates: tuple[str, ...] = Field(default=SEMANTIC_TEMPLATES, min_length=1)
    score_scale: float = 100.0
    """Converts a cosine similarity to a score, which is used as a logit."""
    no_match_score: float
    """The minimum background score. A segment in which no label exceeds it is background."""
    negative_labels: NegativeLabelConfig = NegativeLabelConfig()
    contrasts: ContrastConfig = ContrastConfig()
    ordinal_norm: float = 4.0
    """The L2 norm of the centred ordinal prompt embeddings."""
    boundary_features: BoundaryFeatureConfig = BoundaryFeatureConfig()
    motion: motion_prior.MotionPriorConfig = motion_prior.MotionPriorConfig()
    sampler: SamplerConfig = SamplerConfig()


class ZeroShotHead(ActionsHead):
    """A head that accepts any labels.

    In its methods, `embeddings` are unit frame embeddings (time, embed_dim), and `semantic_prompts` are text
    embeddings (templates, labels, embed_dim).
    """

    has_fixed_labels = False
    config: ZeroShotConfig

    ordinal_prompts: Tensor  # (slots, embed_dim)
    statistical_prompts: Tensor  # (slots, embed_dim)
    motion_direction: Tensor  # (embed_dim,): points from the static prompts to the moving ones
    label_prompts: Tensor  # (templates, labels, embed_dim): the built-in labels' semantic prompts, precomputed

    def __init__(self, config: ZeroShotConfig) -> None:
        super().__init__(config)
        embed_dim, num_features = config.embed_dim, config.boundary_features.num_features
        self.fusion = ZeroShotFusion(config.fusion, num_features, embed_dim, config.ordinal_norm)
        self.register_buffer("ordinal_prompts", torch.zeros(config.fusion.num_slots, embed_dim))
        self.register_buffer("statistical_prompts", torch.zeros(config.fusion.num_slots, embed_dim))
        self.register_buffer("motion_direction", torch.zeros(embed_dim))
        self.register_buffer("label_prompts", torch.zeros(len(config.templates), len(config.labels), embed_dim))

    def prepare_labels(self, labels: Sequence[str], progress: ProgressCallback) -> None:
        """Encode the labels that are not built in. The backbone caches their embeddings."""
        self._get_semantic_prompts(labels, progress)

    def predict(self, video: VideoFeatures, labels: Sequence[str], with_fusion: bool = True) -> FramePredictions:
        """Return per-template logits, boundary probabilities and the reference scores for calibration."""
        embeddings, motion, blank = (tensor.to(self.device) for tensor in (video.embeddings, video.motion, video.blank))
        semantic_prompts = self._get_semantic_prompts(labels)
        logits = self.compute_logits(embeddings, semantic_prompts, motion, blank)
        boundary_probs = self.predict_boundaries(embeddings, logits.mean(1)).cpu() if with_fusion else None
        vocabulary_scores = self.create_scorer(semantic_prompts).score_vocabulary(embeddings)
        reference_scores = ReferenceScores(
            self.config.no_match_score, vocabulary_scores.amax(1).cpu(), self._compute_mean_uncertainty(logits)
        )
        return FramePredictions(logits.cpu(), boundary_probs, reference_scores=reference_scores)

    def explain_windows(self, video: VideoFeatures, labels: Sequence[str]) -> WindowOutputs:
        """Return the fusion's outputs. A slot's vote pools its frames' logits, as the decoder does for a segment."""
        embeddings, motion, blank = (tensor.to(self.device) for tensor in (video.embeddings, video.motion, video.blank))
        logits = self.compute_logits(embeddings, self._get_semantic_prompts(labels), motion, blank)
        features = compute_boundary_features(embeddings, logits.mean(1), self.config.boundary_features)

        def explain_batch(indices: Tensor) -> list[Tensor]:
            output, alignment = self._fuse_windows(embeddings[indices], features[indices])
            weights = normalize(alignment.slot_assignments, p=1, dim=2)
            slot_logits = torch.einsum("wst,wtkl->wskl", weights, logits[indices]) / self.config.vote_temperature
            return [output.count_logits.softmax(1), alignment.slot_assignments, slot_logits.softmax(3).mean(2)]

        outputs = collect_window_outputs(explain_batch, len(embeddings), self.config.fusion, self.device)
        return replace(outputs, decides_labels=False)

    def get_sampling_options(self, labels: Sequence[str], progress: ProgressCallback) -> SamplingOptions:
        """Return options for adaptive sampling. The scorer is on the CPU, so that it can be sent to a cluster."""
        scorer = self.create_scorer(self._get_semantic_prompts(labels, progress).cpu())
        return SamplingOptions(self.config.sampler, scorer=scorer)

    def find_lookalikes(
        self, video: VideoFeatures, segments: Sequence[Segment], progress: ProgressCallback
    ) -> dict[float, str]:
        """Return a note, by start time, for each segment in which a more general label outscores the segment's own."""
        config, labels = self.config, list(dict.fromkeys(segment.label for segment in segments))
        if not labels:
            return {}
        semantic_prompts = self._get_semantic_prompts(labels, progress).cpu()
        vocabulary = self.label_prompts.mean(0).cpu()
        nearest_indices = (semantic_prompts.mean(0) @ normalize(vocabulary, dim=1).T).argmax(1).tolist()
        notes = {}
        for label, label_embeddings, nearest in zip(labels, semantic_prompts.unbind(1), nearest_indices, strict=True):
            nearest_label = config.labels[nearest]
            if (general_form := get_general_form(label, nearest_label)) is None:
                continue
            # One template is enough for a difference between two wordings, and halves the text to encode.
            prompt = SemanticPrompt(config.templates[0], general_form).text
            (general_embedding,) = get_backbone_for_head(config).encode_texts([prompt], progress)
            contrasts = [
                (nearest_label, vocabulary[nearest] - label_embeddings.mean(0), config.contrasts.built_in_margin),
                (general_form, general_embedding - label_embeddings[0], config.contrasts.general_form_margin),
            ]
            for segment in (segment for segment in segments if segment.label == label):
                start = round(segment.start / video.step_seconds)
                embeddings = video.embeddings[start : max(round(segment.end / video.step_seconds), start + 1)]
                for text, direction, margin in contrasts:
                    if config.score_scale * embeddings.mean(0) @ direction > margin:
                        notes[segment.start] = f"It may be a similar action: '{text}' fits the video better."
                        break
        return notes

    def create_scorer(self, semantic_prompts: Tensor) -> FrameScorer:
        """Return a scorer for the labels of `semantic_prompts`, on the device of that tensor."""
        config, vocabulary = self.config, self.label_prompts.to(semantic_prompts.device).mean(0)
        return FrameScorer(
            semantic_prompts.mean(0), vocabulary, config.score_scale, config.no_match_score, config.negative_labels
        )

    def score_frames(self, embeddings: Tensor, semantic_prompts: Tensor) -> Tensor:
        """Return scores (time, labels + 1), averaged over the templates and without the motion prior."""
        return self.create_scorer(semantic_prompts)(embeddings)

    def compute_logits(self, embeddings: Tensor, semantic_prompts: Tensor, motion: Tensor, blank: Tensor) -> Tensor:
        """Return logits (time, templates, labels + 1), given each frame's `motion` and the mask of `blank` frames."""
        config = self.config
        logits = config.score_scale * torch.einsum("tf,klf->tkl", embeddings, semantic_prompts)
        logits = motion_prior.apply_motion_prior(
            logits, motion, semantic_prompts.mean(0), self.motion_direction, config.motion
        )
        background = self.score_frames(embeddings, semantic_prompts)[:, None, -1:].expand(-1, logits.shape[1], 1)
        return force_background(torch.cat([logits, background], 2), blank, config.blank_score)

    def predict_boundaries(self, embeddings: Tensor, logits: Tensor) -> Tensor:
        """Return the probability (time,) that an action starts on each frame, from `logits` (time, labels + 1)."""
        features = compute_boundary_features(embeddings, logits, self.config.boundary_features)

        def predict_batch(indices: Tensor) -> list[Tensor]:
            _, alignment = self._fuse_windows(embeddings[indices], features[indices])
            return [alignment.boundary_probs]

        (boundary_probs,) = run_sliding_window(predict_batch, len(embeddings), self.config.fusion, self.device)
        return boundary_probs

    def encode_prompts(self, backbone: ClipBackbone, progress: ProgressCallback = no_progress) -> None:
        """Fill the prompt buffers and `motion_direction` with the text encoder of `backbone`."""
        slots = range(self.config.fusion.num_slots)
        self.ordinal_prompts = backbone.encode_texts([OrdinalPrompt(slot).text for slot in slots])
        self.statistical_prompts = backbone.encode_texts([StatisticalPrompt(slot + 1).text for slot in slots])
        self.label_prompts = self.encode_semantic_prompts(backbone, self.config.labels, progress)
        moving, static = (
            backbone.encode_texts([SemanticPrompt(SEMANTIC_TEMPLATES[0], label).text for label in labels]).mean(0)
            for labels in (motion_prior.MOVING_LABELS, motion_prior.STATIC_LABELS)
        )
        self.motion_direction = (moving - static) / (self.label_prompts.mean(0) @ (moving - static)).std()

    def encode_semantic_prompts(
        self, backbone: ClipBackbone, labels: Sequence[str], progress: ProgressCallback = no_progress
    ) -> Tensor:
        """Return the embeddings (templates, labels, embed_dim) of the semantic prompts of `labels`."""
        texts = [SemanticPrompt(template, label).text for template in self.config.templates for label in labels]
        return backbone.encode_texts(texts, progress).unflatten(0, (-1, len(labels)))

    def _fuse_windows(self, embeddings: Tensor, boundary_features: Tensor) -> tuple[FusionOutput, SlotAlignment]:
        """Run the fusion module on unpadded windows (windows, frames, ...), and align their frames to the slots."""
        valid = embeddings.new_ones(embeddings.shape[:2], dtype=torch.bool)
        output = self.fusion(embeddings, boundary_features, valid, self.ordinal_prompts, self.statistical_prompts)
        alignment = align_frames_to_slots(output.assignment_logits, output.boundary_logits, output.count_logits, valid)
        return output, alignment

    def _get_semantic_prompts(self, labels: Sequence[str], progress: ProgressCallback = no_progress) -> Tensor:
        """Like `encode_semantic_prompts`, but take the built-in labels from `label_prompts`."""
        vocabulary = {label.casefold(): index for index, label in enumerate(self.config.labels)}
        label_indices = torch.tensor([vocabulary.get(label.casefold(), 0) for label in labels], dtype=torch.long)
        semantic_prompts = self.label_prompts[:, label_indices]
        if new_labels := {index: label for index, label in enumerate(labels) if label.casefold() not in vocabulary}:
            backbone = get_backbone_for_head(self.config)
            new_prompts = self.encode_semantic_prompts(backbone, list(new_labels.values()), progress)
            semantic_prompts[:, torch.tensor(list(new_labels))] = new_prompts.to(semantic_prompts)
        return semantic_prompts

    def _compute_mean_uncertainty(self, logits: Tensor) -> float:
        """Return one minus the mean top probability of the non-background frames, or 0.5 if there are none."""
        top_probs, top_classes = (logits.mean(1) / self.config.vote_temperature).softmax(1).cpu().max(1)
        action_probs = top_probs[top_classes < logits.shape[2] - 1]
        return 1 - float(action_probs.mean()) if len(action_probs) else 0.5
