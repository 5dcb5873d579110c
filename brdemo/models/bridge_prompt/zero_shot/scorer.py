"""Per-frame zero-shot scores, shared by the head and the adaptive sampler."""

from dataclasses import dataclass

import torch
from torch import Tensor

from brdemo.models.bridge_prompt.zero_shot.negative_labels import NegativeLabelConfig, score_negative_labels


@dataclass(frozen=True, eq=False)
class FrameScorer:
    """Scores each frame independently against a list of labels.

    It holds no module, so it is cheap to pickle for a Ray or ZeroGPU worker.
    """

    label_embeddings: Tensor  # (labels, embed_dim)
    vocabulary_embeddings: Tensor  # (built-in labels, embed_dim)
    score_scale: float
    no_match_score: float  # The lower bound of the background logit.
    negative_label_config: NegativeLabelConfig

    def __call__(self, embeddings: Tensor) -> Tensor:
        """Return scores (time, labels + 1) for unit `embeddings` (time, embed_dim). The last column is background."""
        scores = self.score_scale * embeddings @ self.label_embeddings.T
        negative_scores = score_negative_labels(
            scores,
            self.score_vocabulary(embeddings),
            self.label_embeddings,
            self.vocabulary_embeddings,
            self.negative_label_config,
        )
        return torch.cat([scores, negative_scores.clamp_min(self.no_match_score)[:, None]], 1)

    def score_vocabulary(self, embeddings: Tensor) -> Tensor:
        """Return scores (time, built-in labels) for unit `embeddings` (time, embed_dim)."""
        return self.score_scale * embeddings @ self.vocabulary_embeddings.T
