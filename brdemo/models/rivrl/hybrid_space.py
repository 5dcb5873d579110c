"""RIVRL's hybrid space (https://arxiv.org/abs/2201.09168): a latent space and a concept space for video and text."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from brdemo.models.rivrl.config import HybridSpaceConfig


@dataclass(frozen=True)
class HybridEmbedding:
    """A video or a text in one hybrid space."""

    latent: Tensor
    """(..., embed_dim), with unit norm."""
    concepts: Tensor
    """(..., num_concepts) probabilities."""


class LatentSpaceProjection(nn.Sequential):
    """Projection into the latent space, where similarity is the cosine: (..., input_dim) -> (..., embed_dim)."""

    def __init__(self, input_dim: int, embed_dim: int) -> None:
        super().__init__(nn.Dropout(0.2), nn.Linear(input_dim, embed_dim, bias=False))


class ConceptSpaceProjection(nn.Linear):
    """Logits of the concept space, with one axis per frequent word: (..., embed_dim) -> (..., num_concepts)."""

    def __init__(self, embed_dim: int, num_concepts: int) -> None:
        super().__init__(embed_dim, num_concepts)
        nn.init.constant_(self.bias, -5)  # Most concepts are absent from any one video.


class HybridProjection(nn.Module):
    """Projection of one modality into a hybrid space.

    With `residual`, the latent embedding is the backbone's embedding plus a zero-initialised learned correction.
    """

    def __init__(
        self, input_dim: int, embed_dim: int, num_concepts: int, residual: bool, config: HybridSpaceConfig
    ) -> None:
        super().__init__()
        self.residual, self.config = residual, config
        self.latent = LatentSpaceProjection(input_dim, embed_dim)
        self.concept = ConceptSpaceProjection(embed_dim, num_concepts)
        if residual:
            for parameter in self.latent.parameters():
                nn.init.zeros_(parameter)

    def forward(self, features: Tensor, backbone_embeddings: Tensor | None = None) -> HybridEmbedding:
        """Project `features` (..., input_dim). `backbone_embeddings` (..., embed_dim) is required with `residual`."""
        latent = self.config.residual_scale * self.latent(features)
        if self.residual:
            latent = latent + backbone_embeddings
        latent = normalize(latent, dim=-1)
        return HybridEmbedding(latent, self.predict_concepts(latent))

    def predict_concepts(self, latent: Tensor) -> Tensor:
        """Return probabilities (..., num_concepts) for unit-norm `latent` (..., embed_dim)."""
        return self.concept(self.config.concept_scale * latent).sigmoid()


class HybridSpace(nn.Module):
    """The video and text projections of one branch.

    `text_residual` is true if texts come with an embedding from the same backbone as the frames.
    """

    def __init__(
        self,
        video_dim: int,
        text_dim: int,
        embed_dim: int,
        num_concepts: int,
        text_residual: bool,
        config: HybridSpaceConfig,
    ) -> None:
        super().__init__()
        self.video = HybridProjection(video_dim, embed_dim, num_concepts, residual=True, config=config)
        self.text = HybridProjection(text_dim, embed_dim, num_concepts, residual=text_residual, config=config)


def generalized_jaccard(texts: Tensor, videos: Tensor) -> Tensor:
    """Return the pairwise sum of minima over sum of maxima: (..., N, C) and (..., M, C) -> (..., N, M)."""
    total = texts.sum(-1)[..., :, None] + videos.sum(-1)[..., None, :]
    l1_distance = torch.cdist(texts, videos, p=1)
    return (total - l1_distance) / (total + l1_distance).clamp_min(1e-6)
