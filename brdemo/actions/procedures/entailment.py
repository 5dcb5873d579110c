"""Test with a natural language inference (NLI) model whether two phrases name the same action.

Sentence embeddings cannot do this, because they put antonyms such as "loosening" and "tightening" close together.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from brdemo.hub.download import download_snapshot
from brdemo.runtime.model_cache import ModelCache

REPO_ID, REVISION = "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
CONTRADICTION, ENTAILMENT = 0, 1
# Two phrases match if entailment reaches the minimum in one direction, and contradiction is within the maximum in both.
MIN_ENTAILMENT, MAX_CONTRADICTION = 0.8, 0.05
# Antonyms score about 0.99 in both directions. "Wash both wrists" and "rubbing a wrist" score 0.93 and 0.74.
MIN_OPPOSITE_CONTRADICTION = 0.95
MAX_TOKENS = 96

_inference_lock = threading.Lock()
_models: ModelCache[tuple[Any, Any]] = ModelCache(max_size=1)


@functools.lru_cache(maxsize=1024)
def score_entailment(step: str, labels: tuple[str, ...]) -> dict[str, float]:
    """Map each of `labels` that matches `step` to the sum of the entailment probabilities in both directions."""
    forward = dict(zip(labels, _classify_pairs([step] * len(labels), labels), strict=True))
    candidates = [label for label in labels if forward[label][CONTRADICTION] <= MAX_CONTRADICTION]
    scores = {}
    for label, backward in zip(candidates, _classify_pairs(candidates, [step] * len(candidates)), strict=True):
        entailments = float(forward[label][ENTAILMENT]), float(backward[ENTAILMENT])
        if backward[CONTRADICTION] <= MAX_CONTRADICTION and max(entailments) >= MIN_ENTAILMENT:
            scores[label] = sum(entailments)
    return scores


@functools.lru_cache(maxsize=1024)
def is_opposite(step: str, label: str) -> bool:
    """Return whether each of `step` and `label` contradicts the other."""
    return bool(_classify_pairs([step, label], [label, step])[:, CONTRADICTION].min() >= MIN_OPPOSITE_CONTRADICTION)


def _classify_pairs(premises: Sequence[str], hypotheses: Sequence[str]) -> Tensor:
    """Return the probabilities (pairs, 3) of contradiction, entailment and neutral."""
    if not premises:
        return torch.zeros(0, 3)
    texts = [text.lower() for text in premises], [text.lower() for text in hypotheses]
    with _inference_lock, torch.no_grad():
        tokenizer, model = _models.get_or_load(REPO_ID, _load_tokenizer_and_model)
        tokens = tokenizer(*texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        return model(**tokens).logits.softmax(1)


def _load_tokenizer_and_model() -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    directory = download_snapshot(
        REPO_ID, REVISION, ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    )
    model = AutoModelForSequenceClassification.from_pretrained(directory, use_safetensors=True)
    return AutoTokenizer.from_pretrained(directory), model.eval()
