"""Batches of texts and spans after the head's forward pass, with everything that scoring needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class EncodedTexts:
    """A batch of encoded queries."""

    embeddings: Tensor  # (texts, embed_dim), from the backbone
    centered_embeddings: Tensor  # (texts, embed_dim), centred and normalised
    priors: Tensor  # (texts,): similarity of the latent embeddings to the mean frame
    latents: Tensor  # (branches, texts, embed_dim)
    concepts: Tensor  # (branches, texts, num_concepts)

    @classmethod
    def concatenate(cls, batches: Sequence["EncodedTexts"]) -> "EncodedTexts":
        """Join `batches` along the text axis."""
        return cls(
            embeddings=torch.cat([batch.embeddings for batch in batches]),
            centered_embeddings=torch.cat([batch.centered_embeddings for batch in batches]),
            priors=torch.cat([batch.priors for batch in batches]),
            latents=torch.cat([batch.latents for batch in batches], 1),
            concepts=torch.cat([batch.concepts for batch in batches], 1),
        )

    def __getitem__(self, rows: slice) -> "EncodedTexts":
        return EncodedTexts(
            self.embeddings[rows],
            self.centered_embeddings[rows],
            self.priors[rows],
            self.latents[:, rows],
            self.concepts[:, rows],
        )

    def to(self, device: torch.device | str) -> "EncodedTexts":
        """Return a copy on `device`."""
        return EncodedTexts(**{name: tensor.to(device) for name, tensor in vars(self).items()})


@dataclass(frozen=True)
class EncodedSpans:
    """A batch of encoded spans, padded to one length."""

    embeddings: Tensor  # (spans, time, embed_dim)
    valid: Tensor  # (spans, time): false where a frame is blank or padding
    latents: Tensor  # (branches, spans, embed_dim)
    concepts: Tensor  # (branches, spans, num_concepts)
    hubness: Tensor  # (spans,)

    def __getitem__(self, rows: slice) -> "EncodedSpans":
        return EncodedSpans(
            self.embeddings[rows], self.valid[rows], self.latents[:, rows], self.concepts[:, rows], self.hubness[rows]
        )

    def to(self, device: torch.device | str) -> "EncodedSpans":
        """Return a copy on `device`."""
        return EncodedSpans(**{name: tensor.to(device) for name, tensor in vars(self).items()})
