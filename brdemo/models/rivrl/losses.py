"""RIVRL's losses for one hybrid space (https://arxiv.org/abs/2201.09168)."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from brdemo.models.rivrl.hybrid_space import HybridEmbedding, generalized_jaccard

MARGIN = 0.2
CONCEPT_LOSS_WEIGHT = 20


def triplet_loss(similarity: Tensor, same_video: Tensor) -> Tensor:
    """Return the triplet ranking loss with the hardest negative in each direction.

    `similarity` is (batch, batch) with the positives on its diagonal. Pairs that are true in `same_video` (batch,
    batch) are not negatives.
    """
    negatives = similarity.masked_fill(same_video, float("-inf"))
    hardest_negatives = torch.stack([negatives.amax(0), negatives.amax(1)])
    return (MARGIN + hardest_negatives - similarity.diagonal()).relu().sum(0).mean()


def hybrid_space_loss(
    text: HybridEmbedding, video: HybridEmbedding, concept_targets: Tensor, same_video: Tensor
) -> Tensor:
    """Return the triplet losses of both spaces, plus cross-entropy against `concept_targets` (batch, num_concepts)."""
    concept_loss = sum(binary_cross_entropy(embedding.concepts, concept_targets) for embedding in (text, video))
    return (
        triplet_loss(text.latent @ video.latent.T, same_video)
        + triplet_loss(generalized_jaccard(text.concepts, video.concepts), same_video)
        + CONCEPT_LOSS_WEIGHT * concept_loss
    )
