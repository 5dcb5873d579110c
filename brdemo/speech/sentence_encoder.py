"""Multilingual sentence embeddings, by which paraphrases are found."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch
from torch.nn.functional import normalize

from brdemo.hub.download import download_snapshot
from brdemo.runtime.devices import device_guard, get_device
from brdemo.runtime.model_cache import ModelCache
from brdemo.speech.pretrained import load_pretrained

REPO_ID = "ibm-granite/granite-embedding-107m-multilingual"
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
EMBED_DIM = 384
MAX_TOKENS = 128
BATCH_SIZE = 32

_encoders: ModelCache["SentenceEncoder"] = ModelCache(max_size=1)


class SentenceEncoder:
    """Granite Embedding, with CLS pooling. Nothing is cached on disk, so a removed transcript leaves no trace."""

    def __init__(self) -> None:
        directory = download_snapshot(REPO_ID, REVISION, ["config.json", "model.safetensors", "tokenizer.json"])
        from tokenizers import Tokenizer
        from transformers import XLMRobertaModel

        self.device = get_device()
        model = load_pretrained(XLMRobertaModel, directory, REPO_ID)
        with device_guard(self.device):
            self.model = model.to(self.device)
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding(pad_id=model.config.pad_token_id)

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return unit embeddings of shape (len(texts), EMBED_DIM)."""
        embeddings = np.zeros((len(texts), EMBED_DIM), np.float32)
        for indices in batched(sorted(range(len(texts)), key=lambda index: len(texts[index])), BATCH_SIZE):
            encodings = self.tokenizer.encode_batch([texts[index] for index in indices])
            with device_guard(self.device):
                token_ids = torch.tensor([encoding.ids for encoding in encodings], device=self.device)
                mask = torch.tensor([encoding.attention_mask for encoding in encodings], device=self.device)
                hidden = self.model(input_ids=token_ids, attention_mask=mask).last_hidden_state
                embeddings[list(indices)] = normalize(hidden[:, 0], dim=1).cpu().numpy()
        return embeddings


def get_sentence_encoder() -> SentenceEncoder:
    """Return the shared encoder. Raise `ModelError` if it cannot be downloaded or loaded."""
    return _encoders.get_or_load(REPO_ID, SentenceEncoder)
