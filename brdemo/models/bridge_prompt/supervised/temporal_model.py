"""One member of the supervised ensemble: a temporal convolutional network followed by a fusion module."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize, pad

from brdemo.checkpoints.serialization import ConfigModel
from brdemo.models.bridge_prompt.alignment import SlotAlignment, align_frames_to_slots
from brdemo.models.bridge_prompt.fusion import FusionConfig, FusionModule, FusionOutput
from brdemo.models.bridge_prompt.sliding_window import run_sliding_window
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs, collect_window_outputs


class TemporalModelConfig(ConfigModel):
    """The config of `TemporalModel`."""

    num_components: int = Field(default=96, ge=1, le=2048)
    """The projected input dimension: principal components of the larger feature blocks, and the small blocks."""
    dilations: tuple[Annotated[int, Field(ge=1, le=32)], ...] = Field(default=(1, 2, 4, 8), max_length=8)
    """One per convolution layer. Their sum is the radius of the receptive field, in frames."""
    logit_scale: float = 10.0
    """Converts the cosine similarity with a semantic prompt to a logit."""


class DilatedResidualLayer(nn.Module):
    """A dilated convolution with a residual connection, as in MS-TCN (Abu Farha and Gall, CVPR 2019)."""

    def __init__(self, hidden_dim: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        # A linear layer on three concatenated frames is much faster than nn.Conv1d at these sizes.
        self.convolution = nn.Linear(3 * hidden_dim, hidden_dim)
        self.mix = nn.Linear(hidden_dim, hidden_dim)

    def forward(self, hidden: Tensor) -> Tensor:
        """Map (batch, time, hidden_dim) to the same shape."""
        num_frames, dilation = hidden.shape[1], self.dilation
        padded = pad(hidden, (0, 0, dilation, dilation))
        neighbourhood = torch.cat([padded[:, :num_frames], hidden, padded[:, 2 * dilation :]], 2)
        return hidden + self.mix(self.convolution(neighbourhood).relu())


class TemporalConvNet(nn.Module):
    """A stack of dilated residual layers, which adds past and future context to each frame."""

    def __init__(self, input_dim: int, hidden_dim: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.frame_in = nn.Linear(input_dim, hidden_dim)
        self.layers = nn.ModuleList(DilatedResidualLayer(hidden_dim, dilation) for dilation in dilations)

    def forward(self, inputs: Tensor, valid: Tensor) -> Tensor:
        """Map (batch, time, input_dim) to (batch, time, hidden_dim). `valid` (batch, time) masks out padding."""
        hidden = self.frame_in(inputs) * valid[..., None]
        for layer in self.layers:
            hidden = layer(hidden) * valid[..., None]
        return hidden


class SupervisedFusion(FusionModule):
    """A fusion module whose prompt embeddings are parameters, where the paper fine-tunes a text encoder."""

    def __init__(self, config: FusionConfig) -> None:
        super().__init__(config, position_init_std=0.3)
        self.ordinal_prompts = nn.Parameter(0.5 * torch.randn(config.num_slots, config.hidden_dim))
        self.statistical_prompts = nn.Parameter(0.3 * torch.randn(config.num_slots, config.hidden_dim))
        self.absent_prompt = nn.Parameter(0.3 * torch.randn(config.hidden_dim))
        self.frame_out = nn.Linear(config.hidden_dim, config.hidden_dim)

    def forward(self, hidden: Tensor, valid: Tensor) -> tuple[FusionOutput, SlotAlignment]:
        """Fuse `hidden` (windows, frames, hidden_dim) and align its frames. `valid` is False for padding."""
        frame_tokens = layer_norm(hidden, hidden.shape[-1:])
        count_output, frame_outputs = self.encode_per_ordinal(frame_tokens, valid, self.ordinal_prompts)
        count_embeddings = normalize(count_output, dim=-1)
        count_logits = self.compute_count_logits(count_embeddings, normalize(self.statistical_prompts, dim=-1))
        assignment_logits, boundary_logits = self.compute_alignment_logits(frame_outputs)
        alignment = align_frames_to_slots(assignment_logits, boundary_logits, count_logits, valid)
        # Each slot pools its run's outputs over its own frames. The paper's residual connection is omitted: with it,
        # classification bypassed the fusion module and was no more accurate.
        weights = alignment.slot_assignments + 1e-4 * valid[:, None]
        slot_embeddings = normalize(torch.einsum("wst,wstf->wsf", weights, self.frame_out(frame_outputs)), dim=-1)
        output = FusionOutput(count_embeddings, count_logits, slot_embeddings, assignment_logits, boundary_logits)
        return output, alignment


class TemporalModel(nn.Module):
    """A fixed PCA projection, a `TemporalConvNet` and a `SupervisedFusion`. The last class is background."""

    input_mean: Tensor  # (input_dim,)
    input_projection: Tensor  # (input_dim, num_components)

    def __init__(self, config: TemporalModelConfig, fusion: FusionConfig, input_dim: int, num_classes: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("input_mean", torch.zeros(input_dim))
        self.register_buffer("input_projection", torch.zeros(input_dim, config.num_components))
        self.temporal = TemporalConvNet(config.num_components, fusion.hidden_dim, config.dilations)
        self.fusion = SupervisedFusion(fusion)
        self.semantic_prompts = nn.Parameter(0.3 * torch.randn(num_classes, fusion.hidden_dim))

    def project_inputs(self, inputs: Tensor) -> Tensor:
        """Centre `inputs` (..., input_dim) and project them to (..., num_components)."""
        return (inputs - self.input_mean) @ self.input_projection

    def compute_label_logits(self, embeddings: Tensor) -> Tensor:
        """Return logits (..., classes) of slot or frame `embeddings` (..., hidden_dim) against the semantic prompts."""
        return self.config.logit_scale * normalize(embeddings, dim=-1) @ normalize(self.semantic_prompts, dim=-1).T

    def compute_frame_probs(self, output: FusionOutput, alignment: SlotAlignment) -> Tensor:
        """Return (windows, frames, classes): the slots' class probabilities, weighted by each frame's assignment."""
        return alignment.slot_assignments.mT @ self.compute_label_logits(output.slot_embeddings).softmax(-1)

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return class probabilities (time, classes) and boundary probabilities (time,) for (time, input_dim)."""
        hidden = self._encode_sequence(inputs)

        def predict_batch(frame_indices: Tensor) -> list[Tensor]:
            output, alignment = self.fusion(hidden[frame_indices], torch.ones_like(frame_indices, dtype=torch.bool))
            return [self.compute_frame_probs(output, alignment), alignment.boundary_probs]

        class_probs, boundary_probs = run_sliding_window(predict_batch, len(hidden), self.fusion.config, hidden.device)
        return class_probs, boundary_probs

    def explain_windows(self, inputs: Tensor) -> WindowOutputs:
        """Return the fusion module's outputs for each window of `inputs` (time, input_dim)."""
        hidden = self._encode_sequence(inputs)

        def explain_batch(frame_indices: Tensor) -> list[Tensor]:
            output, alignment = self.fusion(hidden[frame_indices], torch.ones_like(frame_indices, dtype=torch.bool))
            label_probs = self.compute_label_logits(output.slot_embeddings).softmax(-1)
            return [output.count_logits.softmax(1), alignment.slot_assignments, label_probs]

        return collect_window_outputs(explain_batch, len(hidden), self.fusion.config, hidden.device)

    def predict_without_fusion(self, inputs: Tensor) -> Tensor:
        """Return class probabilities (time, classes) from the convolutions alone, which have an auxiliary loss."""
        return self.compute_label_logits(self._encode_sequence(inputs)).softmax(-1)

    def _encode_sequence(self, inputs: Tensor) -> Tensor:
        return self.temporal(self.project_inputs(inputs)[None], inputs.new_ones(1, len(inputs)))[0]
