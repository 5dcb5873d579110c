"""RIVRL's optional BERT sentence embedding (https://arxiv.org/abs/2201.09168)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from brdemo.hub.download import download_snapshot
from brdemo.models.rivrl.layers import masked_mean
from brdemo.runtime.model_cache import ModelCache

REPO_ID, REVISION = "google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594"
BATCH_SIZE = 64


class BertSentenceEncoder:
    """Frozen BERT, mean-pooled over the tokens of its second-to-last layer."""

    def __init__(self) -> None:
        from transformers import BertModel, BertTokenizer

        directory = download_snapshot(
            REPO_ID, REVISION, ["config.json", "model.safetensors", "tokenizer.json"], ["tokenizer_config.json"]
        )
        self.tokenizer = BertTokenizer.from_pretrained(directory)
        self.model = BertModel.from_pretrained(directory, use_safetensors=True)

    @torch.no_grad()
    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        """Return embeddings of shape (len(texts), 768)."""
        embeddings = []
        for start in range(0, len(texts), BATCH_SIZE):
            batch = list(texts[start : start + BATCH_SIZE])
            tokens = self.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            hidden_states = self.model(**tokens, output_hidden_states=True).hidden_states[-2]
            embeddings.append(masked_mean(hidden_states, tokens["attention_mask"].bool()))
        return torch.cat(embeddings)


_encoders: ModelCache[BertSentenceEncoder] = ModelCache(max_size=1)


def encode_with_bert(texts: Sequence[str], enabled: bool) -> Tensor:
    """Return embeddings of shape (len(texts), 768), or (len(texts), 0) without loading BERT if not `enabled`."""
    if not enabled:
        return torch.zeros(len(texts), 0)
    return _encoders.get_or_load(REPO_ID, BertSentenceEncoder).encode_texts(texts)
