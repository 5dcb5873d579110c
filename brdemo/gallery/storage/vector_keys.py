"""Keys for nearest-neighbour search. A query key's dot product with a span key approximates the full score."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from brdemo.models.rivrl.config import RIVRLConfig
from brdemo.models.rivrl.encodings import EncodedSpans, EncodedTexts


def get_key_dim(embed_dim: int) -> int:
    """Return `embed_dim` plus one for hubness, rounded up to a multiple of 16, which vector indexes divide evenly."""
    return 16 * math.ceil((embed_dim + 1) / 16)


def compute_span_keys(spans: EncodedSpans) -> Tensor:
    """Return keys of shape (spans, key_dim)."""
    return _build_keys(spans.latents.mean(0), spans.hubness)


def compute_text_keys(texts: EncodedTexts, config: RIVRLConfig) -> Tensor:
    """Return keys of shape (texts, key_dim)."""
    embeddings = (texts.latents.mean(0) + texts.centered_embeddings) / 2 + config.cosine_weight * texts.embeddings
    return _build_keys(embeddings, torch.full((len(embeddings),), -config.hubness_weight))


def compute_image_key(embedding: Tensor) -> Tensor:
    """Return the key (key_dim,) of an image's `embedding` (embed_dim,). It ignores hubness."""
    return _build_keys(embedding[None], torch.zeros(1))[0]


def _build_keys(embeddings: Tensor, hubness_terms: Tensor) -> Tensor:
    embed_dim = embeddings.shape[1]
    return pad(torch.cat([embeddings, hubness_terms[:, None]], 1), (0, get_key_dim(embed_dim) - embed_dim - 1))
