"""RIVRL's multi-level text encoding (https://arxiv.org/abs/2201.09168)."""

import torch
from torch import Tensor, nn

from brdemo.models.rivrl.layers import BiGRU, MultiScaleConv1d, masked_max, masked_mean
from brdemo.models.rivrl.vocabulary import PAD_ID

KERNEL_SIZES = (2, 3, 4)


class MultiLevelTextEncoder(nn.Module):
    """Concatenated bag-of-words, biGRU and biGRU-CNN features: token ids (batch, words) -> (batch, output_dim)."""

    def __init__(self, vocabulary_size: int, word_embed_dim: int) -> None:
        super().__init__()
        self.output_dim = (3 + len(KERNEL_SIZES)) * word_embed_dim
        # Equivalent to a linear layer on the normalised bag-of-words vector.
        self.bag = nn.EmbeddingBag(vocabulary_size, word_embed_dim, padding_idx=PAD_ID)
        self.words = nn.Embedding(vocabulary_size, word_embed_dim, padding_idx=PAD_ID)
        self.gru = BiGRU(word_embed_dim, word_embed_dim)
        self.cnn = MultiScaleConv1d(2 * word_embed_dim, word_embed_dim, KERNEL_SIZES)

    def forward(self, token_ids: Tensor) -> Tensor:
        valid = token_ids != PAD_ID
        hidden_states = self.gru(self.words(token_ids), valid)
        ngram_features = [masked_max(sequence, valid) for sequence in self.cnn(hidden_states, valid)]
        return torch.cat([self.bag(token_ids), masked_mean(hidden_states, valid), *ngram_features], 1)
