"""The fusion module of Bridge-Prompt (https://arxiv.org/abs/2203.14104, section 3.2)."""

from dataclasses import dataclass
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from brdemo.checkpoints.serialization import ConfigModel
from brdemo.models.bridge_prompt import prompts

NUM_PREFIX_TOKENS = 3  # count token, ordinal prompt, separator


class FusionConfig(ConfigModel):
    """The sizes of a fusion module and of its sliding window."""

    window_size: int = Field(default=16, ge=2, le=256)
    """In frames."""
    stride: int = Field(default=4, ge=1, le=256)
    """In frames, between the starts of consecutive windows."""
    num_slots: int = Field(default=6, ge=1, le=len(prompts.ORDINALS))
    """The maximum number of actions in one window."""
    num_layers: int = Field(default=3, ge=1, le=24)
    hidden_dim: int = Field(default=64, ge=1, le=2048)
    num_heads: int = Field(default=4, ge=1)
    feedforward_dim: int = Field(default=128, ge=1, le=8192)
    count_logit_scale: float = 12.0
    """Converts the cosine similarity with a statistical prompt to a logit."""

    @model_validator(mode="after")
    def _validate_sizes(self) -> Self:
        if self.hidden_dim % self.num_heads:
            raise ValueError(f"hidden_dim={self.hidden_dim} is not a multiple of num_heads={self.num_heads}")
        if self.stride > self.window_size:
            raise ValueError(f"stride={self.stride} exceeds window_size={self.window_size}")
        return self


@dataclass(frozen=True)
class FusionOutput:
    """The output for a batch of windows. The last two fields are not in the paper; they locate actions in time."""

    count_embeddings: Tensor  # (windows, embed_dim)
    count_logits: Tensor  # (windows, slots): column i stands for i + 1 actions
    slot_embeddings: Tensor  # (windows, slots, embed_dim)
    assignment_logits: Tensor  # (windows, slots, frames): the frame belongs to the slot's action
    boundary_logits: Tensor  # (windows, slots, frames): the slot's action starts on the frame


class FusionModule(nn.Module):
    """A Transformer encoder, run once per ordinal prompt on [count token, ordinal prompt, separator, frames...].

    Each head has a subclass, whose `forward` builds the input tokens and pools the outputs into a `FusionOutput`.
    `original.BridgePromptFusion` does so as the paper describes.
    """

    def __init__(self, config: FusionConfig, position_init_std: float) -> None:
        super().__init__()
        self.config = config
        self.count_token = nn.Parameter(0.02 * torch.randn(config.hidden_dim))
        self.separator = nn.Parameter(0.02 * torch.randn(config.hidden_dim))
        self.positions = nn.Parameter(
            position_init_std * torch.randn(NUM_PREFIX_TOKENS + config.window_size, config.hidden_dim)
        )
        layer = nn.TransformerEncoderLayer(
            config.hidden_dim, config.num_heads, config.feedforward_dim, dropout=0, batch_first=True
        )
        final_norm = nn.LayerNorm(config.hidden_dim)
        self.encoder = nn.TransformerEncoder(layer, config.num_layers, final_norm, enable_nested_tensor=False)
        # Not in the paper: one assignment logit and one boundary logit per slot and frame.
        self.membership = nn.Linear(config.hidden_dim, 2)

    def encode_per_ordinal(self, frame_tokens: Tensor, valid: Tensor, ordinal_tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Run the encoder once for each ordinal token.

        Args:
            frame_tokens: (windows, frames, hidden_dim).
            valid: (windows, frames), False for padding.
            ordinal_tokens: (slots, hidden_dim).

        Returns:
            The count token's output averaged over the runs, (windows, hidden_dim), and the frame tokens' outputs,
            (windows, slots, frames, hidden_dim).
        """
        num_windows, num_frames, _ = frame_tokens.shape
        num_slots = len(ordinal_tokens)
        prefix = torch.stack(
            [self.count_token.expand_as(ordinal_tokens), ordinal_tokens, self.separator.expand_as(ordinal_tokens)], 1
        )
        tokens = torch.cat(
            [prefix.expand(num_windows, -1, -1, -1), frame_tokens[:, None].expand(-1, num_slots, -1, -1)], 2
        )
        tokens = tokens + self.positions[: NUM_PREFIX_TOKENS + num_frames]
        padding_mask = pad(~valid, (NUM_PREFIX_TOKENS, 0)).repeat_interleave(num_slots, 0)
        outputs = self.encoder(tokens.flatten(0, 1), src_key_padding_mask=padding_mask)
        outputs = outputs.unflatten(0, (num_windows, num_slots))
        return outputs[:, :, 0].mean(1), outputs[:, :, NUM_PREFIX_TOKENS:]

    def compute_count_logits(self, count_embeddings: Tensor, statistical_prompts: Tensor) -> Tensor:
        """Return logits (windows, slots) from unit embeddings (windows, embed_dim) and (slots, embed_dim)."""
        return self.config.count_logit_scale * count_embeddings.float() @ statistical_prompts.float().T

    def compute_alignment_logits(self, frame_outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the assignment logits and the boundary logits, each (windows, slots, frames)."""
        assignment_logits, boundary_logits = self.membership(frame_outputs).float().unbind(-1)
        return assignment_logits, boundary_logits


def center_and_normalize(prompt_embeddings: Tensor) -> Tensor:
    """Subtract the mean row and L2-normalise, because prompts that differ in one word have nearly equal embeddings."""
    return normalize(prompt_embeddings - prompt_embeddings.mean(0), dim=-1)
