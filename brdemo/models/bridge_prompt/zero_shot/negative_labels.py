"""The built-in vocabulary as negative labels, so that an unlisted action becomes background and is not mislabelled."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.checkpoints.serialization import ConfigModel


class NegativeLabelConfig(ConfigModel):
    """The margins by which a built-in label must outscore all requested labels to make a frame background."""

    margin: float = 5.5
    """For any built-in label. It is large, because actions such as sitting and reading can occur together."""
    num_hard_negatives: int = Field(default=5, ge=0)
    """The number of built-in labels nearest to a label, after its synonym, that are its hard negatives."""
    hard_negative_margin: float = 1.5
    """For a hard negative. It is small, because applying lipstick excludes applying eye makeup but scores similarly."""


def score_negative_labels(
    scores: Tensor,
    vocabulary_scores: Tensor,
    label_embeddings: Tensor,
    vocabulary_embeddings: Tensor,
    config: NegativeLabelConfig,
) -> Tensor:
    """Return each frame's score for an unlisted action, (time,).

    Scores are (time, labels) and embeddings (labels, embed_dim). The built-in label nearest to a requested label is
    treated as its synonym, and is not a hard negative of any label.
    """
    negative_scores = vocabulary_scores.amax(1) - config.margin
    num_hard_negatives = min(config.num_hard_negatives, len(vocabulary_embeddings) - 1)
    if not num_hard_negatives:
        return negative_scores
    neighbours = (label_embeddings @ normalize(vocabulary_embeddings, dim=1).T).topk(1 + num_hard_negatives).indices
    top_scores, top_labels = scores.max(1)
    synonym_scores = vocabulary_scores.gather(1, neighbours[top_labels, :1])[:, 0]
    without_synonyms = vocabulary_scores.index_fill(1, neighbours[:, 0], -torch.inf)
    hard_negative_scores = without_synonyms.gather(1, neighbours[top_labels, 1:]).amax(1)
    # Compare with the synonym too, because a label can score low only for its wording or its language.
    margins = hard_negative_scores - torch.maximum(top_scores, synonym_scores)
    return torch.maximum(negative_scores, top_scores + margins - config.hard_negative_margin)
