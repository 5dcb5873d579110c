"""The query bank for hubness correction, which is not in the paper.

A span that is similar to many queries of the bank is a hub, and its scores are lowered.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from brdemo.models.rivrl.vocabulary import PAD_ID

MAX_WORDS = 20


class QueryBank(nn.Module):
    """Stored queries. Text embeddings are quantised to int8 differences from their mean, to keep checkpoints small."""

    words: Tensor
    differences: Tensor
    scales: Tensor
    bert: Tensor

    def __init__(self, size: int, embed_dim: int, bert_dim: int) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(size, MAX_WORDS, dtype=torch.int16))
        self.register_buffer("differences", torch.zeros(size, embed_dim, dtype=torch.int8))
        self.register_buffer("scales", torch.zeros(size, 1))
        self.register_buffer("bert", torch.zeros(size, bert_dim))

    def set_queries(
        self, token_ids: Tensor, text_embeddings: Tensor, bert_embeddings: Tensor, text_mean: Tensor
    ) -> None:
        """Overwrite the first rows with the inputs of `RIVRL.forward_text`, truncated to `MAX_WORDS` tokens."""
        rows, differences = slice(len(token_ids)), text_embeddings - text_mean
        self.words[rows] = PAD_ID
        self.words[rows, : token_ids.shape[1]] = token_ids[:, :MAX_WORDS]
        self.scales[rows] = differences.abs().amax(1, keepdim=True).clamp_min(1e-4)
        self.differences[rows] = (127 * differences / self.scales[rows]).round()
        self.bert[rows] = bert_embeddings

    def get_queries(self, text_mean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return token ids (size, MAX_WORDS), and backbone (size, embed_dim) and BERT (size, bert_dim) embeddings."""
        return self.words.long(), normalize(text_mean + self.differences * self.scales / 127, dim=1), self.bert
