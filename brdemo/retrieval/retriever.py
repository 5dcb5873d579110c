"""`Retriever`: a RIVRL head with its backbone, for inference."""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import torch
from pydantic_core import to_json
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.clip import ClipBackbone, get_backbone_for_head
from brdemo.checkpoints.migration import to_format_2_keys
from brdemo.checkpoints.serialization import load_head
from brdemo.models.rivrl.bert import encode_with_bert
from brdemo.models.rivrl.config import BRANCHES, RIVRLConfig
from brdemo.models.rivrl.encodings import EncodedSpans, EncodedTexts
from brdemo.models.rivrl.model import RIVRL
from brdemo.retrieval.legacy_query_normalization import get_legacy_wording
from brdemo.retrieval.query_normalization import normalize_action_phrase
from brdemo.retrieval.span_proposals import SPAN_PROPOSAL_VERSION, Span, pad_span_embeddings
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.runtime.devices import device_guard, get_device
from brdemo.runtime.model_cache import ModelCache
from brdemo.utils.progress import ProgressCallback, no_progress

# Each span is scored against the entire query bank, so a CPU is fastest with a batch that fits its cache.
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 8, 64
# Config fields that affect nothing that a gallery stores, so that tuning them invalidates no span table.
QUERY_TIME_FIELDS = ("ranking", "matching", "exclusion")


class Retriever:
    """Encodes texts and spans with the head that `model` names.

    The head runs on `device`; inputs and outputs are on the CPU.
    """

    def __init__(self, model: str) -> None:
        loaded = load_head(model, RIVRLConfig, RIVRL)
        self.head, self.name = loaded.module, loaded.name
        # A local backbone's path can change when the head is moved, so only its revision is hashed.
        excluded_fields: dict[str, Any] = {"backbone": {"repo_id"}} | dict.fromkeys(QUERY_TIME_FIELDS, True)
        config = self.head.config.model_dump(exclude=excluded_fields, exclude_defaults=True)
        config_json = to_json(to_format_2_keys(config)).decode()
        self.digest = hashlib.sha256(f"{loaded.digest} {config_json} {SPAN_PROPOSAL_VERSION}".encode()).hexdigest()[:32]
        """Hash of everything that determines what a gallery stores for a span."""
        self._frame_mean, self._text_mean = self.head.frame_mean, self.head.text_mean
        self.device = get_device()
        with device_guard(self.device):
            self.head.to(self.device)

    @functools.cached_property
    def backbone(self) -> ClipBackbone:
        """The head's backbone, loaded on first use."""
        return get_backbone_for_head(self.head.config)

    @functools.cached_property
    def _bank(self) -> EncodedTexts:
        return self.head.encode_bank()

    def get_encoded_bank(self) -> EncodedTexts:
        """Return the encoded queries of the head's query bank."""
        with device_guard(self.device):
            return self._bank.to("cpu")

    def encode_texts(self, texts: Sequence[str], progress: ProgressCallback = no_progress) -> EncodedTexts:
        """Encode `texts` with the backbone and the head."""
        bert_embeddings = encode_with_bert(texts, self.head.config.sentence_vector == "bert")
        inputs = self.head.vocabulary.encode(texts), self.backbone.encode_texts(texts, progress), bert_embeddings
        with device_guard(self.device):
            return self.head.encode_texts(*(tensor.to(self.device) for tensor in inputs)).to("cpu")

    def encode_spans(self, spans: Sequence[Span]) -> EncodedSpans:
        """Encode `spans`, ignoring their blank frames. The hubness of a scene span includes `scene_penalty`."""
        span_embeddings, batches = [span.embeddings[~span.blank] for span in spans], []
        batch_size = CPU_BATCH_SIZE if self.device.type == "cpu" else GPU_BATCH_SIZE
        for start in range(0, len(spans), batch_size):
            with device_guard(self.device):
                batches.append(
                    self.head.encode_spans(span_embeddings[start : start + batch_size], self._bank).to("cpu")
                )
        penalties = self.head.config.spans.scene_penalty * torch.tensor([span.is_scene for span in spans])
        return EncodedSpans(
            *pad_span_embeddings(spans),
            latents=torch.cat([batch.latents for batch in batches], 1),
            concepts=torch.cat([batch.concepts for batch in batches], 1),
            hubness=torch.cat([batch.hubness for batch in batches]) + penalties,
        )

    def compute_attention(self, span: Span) -> Tensor:
        """Return the previewing-aware attention (granularities, time) over `span`. It is 0 on blank frames."""
        attention = torch.zeros(len(self.head.config.granularities), len(span.blank))
        with device_guard(self.device):
            attention[:, ~span.blank] = self.head.compute_attention(span.embeddings[~span.blank]).cpu()
        return attention

    def center_frame_embeddings(self, embeddings: Tensor) -> Tensor:
        """Subtract the mean frame from `embeddings` (..., embed_dim), and normalise."""
        return normalize(embeddings - self._frame_mean, dim=-1)

    def center_text_embeddings(self, embeddings: Tensor) -> Tensor:
        """Subtract the mean caption from `embeddings` (..., embed_dim), and normalise."""
        return normalize(embeddings - self._text_mean, dim=-1)

    def encode_normalized_captions(self, texts: Sequence[str]) -> Tensor:
        """Return centred embeddings (len(texts), embed_dim) of `texts` after `normalize_action_phrase`."""
        return self._encode_centered_texts(list(map(normalize_action_phrase, texts)))

    def _encode_centered_texts(self, texts: Sequence[str]) -> Tensor:
        return self.center_text_embeddings(self.backbone.encode_texts(texts))

    def match_trained_captions(self, text: str) -> Tensor:
        """Return a mask (num_captions,) of the training captions that `text` paraphrases. It may be empty."""
        if not self.head.moment_classifier:
            return torch.zeros(0, dtype=torch.bool)
        phrases = {normalize_action_phrase(text)}
        if self.head.moment_classifier.config.wording_version == 1:
            phrases.add(get_legacy_wording(text))
        embeddings = self._encode_centered_texts(sorted(phrases))
        with device_guard(self.device):
            return self.head.moment_classifier.match_captions(embeddings.to(self.device)).cpu()

    def predict_caption_probs(
        self, video: VideoEmbeddings, branches: Sequence[str] = BRANCHES
    ) -> tuple[Tensor, Tensor]:
        """Return caption probabilities (time, num_captions) and a mask (time,) of the in-distribution frames.

        Other frames have probability 0. The head must have a moment classifier.
        """
        classifier, centered = self.head.moment_classifier, self.center_frame_embeddings(video.embeddings)
        assert classifier
        with device_guard(self.device):
            in_distribution = classifier.is_in_distribution(centered.to(self.device)).cpu() & ~video.blank
            if not in_distribution.any():
                return torch.zeros(len(in_distribution), classifier.config.num_captions), in_distribution
            return classifier.predict_probs(video.embeddings.to(self.device), branches).cpu() * in_distribution[
                :, None
            ], in_distribution


# With max_size=0, a retriever is shared while it is referenced, and is never retained.
_retrievers: ModelCache[Retriever] = ModelCache(max_size=0)


def get_shared_retriever(model: str) -> Retriever:
    """Return a retriever for `model` that shares its weights and encoded query bank with other callers."""
    retriever = Retriever(model)
    return _retrievers.get_or_load((retriever.name, retriever.digest, retriever.device), lambda: retriever)
