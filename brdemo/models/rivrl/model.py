"""The RIVRL retrieval head (https://arxiv.org/abs/2201.09168), on frozen backbone embeddings."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from brdemo.models.rivrl.config import BRANCHES, RIVRLConfig
from brdemo.models.rivrl.encodings import EncodedSpans, EncodedTexts
from brdemo.models.rivrl.hybrid_space import HybridEmbedding, HybridSpace, generalized_jaccard
from brdemo.models.rivrl.layers import masked_mean, pad_with_mask
from brdemo.models.rivrl.moment_classifier import MomentClassifier
from brdemo.models.rivrl.query_bank import QueryBank
from brdemo.models.rivrl.text_encoder import MultiLevelTextEncoder
from brdemo.models.rivrl.video_branches import IntensiveReadingBranch, PreviewingBranch
from brdemo.models.rivrl.vocabulary import FIRST_WORD_ID, Vocabulary

# A batch of this size fits in the CPU cache, which halves the time to encode the query bank.
BANK_BATCH_SIZE = 512


class RIVRL(nn.Module):
    """Two video branches and a text encoder, with a hybrid space for each branch.

    The buffers `frame_mean` and `text_mean` (embed_dim,) are the mean backbone embeddings of the training data.
    """

    frame_mean: Tensor
    text_mean: Tensor

    def __init__(self, config: RIVRLConfig) -> None:
        super().__init__()
        self.config = config
        embed_dim = config.embed_dim
        self.vocabulary = Vocabulary(config.words, config.concepts, config.hashed_words)
        self.previewing = PreviewingBranch(embed_dim, config.hidden_dim)
        self.intensive = IntensiveReadingBranch(
            embed_dim, self.previewing.output_dim, config.hidden_dim, config.granularities
        )
        self.text_encoder = MultiLevelTextEncoder(FIRST_WORD_ID + len(config.words), config.word_embed_dim)
        sentence_dim = embed_dim if config.sentence_vector == "backbone" else config.bert_dim
        text_dim, text_residual = self.text_encoder.output_dim + sentence_dim, config.sentence_vector == "backbone"
        self.spaces = [
            HybridSpace(branch.output_dim, text_dim, embed_dim, len(config.concepts), text_residual, config.space)
            for branch in (self.previewing, self.intensive)
        ]
        for name, space in zip(BRANCHES, self.spaces, strict=True):
            self.add_module(f"{name}_space", space)
        self.register_buffer("frame_mean", torch.zeros(embed_dim))
        self.register_buffer("text_mean", torch.zeros(embed_dim))
        self.bank = QueryBank(config.bank_size, embed_dim, config.bert_dim)
        self.moment_classifier = (
            MomentClassifier(config.moment_classifier, embed_dim) if config.moment_classifier else None
        )

    @property
    def device(self) -> torch.device:
        return self.frame_mean.device

    def center_text_embeddings(self, text_embeddings: Tensor) -> Tensor:
        """Subtract a fraction of `text_mean` from `text_embeddings` (texts, embed_dim), and normalise."""
        return normalize(text_embeddings - self.config.text_centring * self.text_mean, dim=-1)

    def forward_text(
        self, token_ids: Tensor, text_embeddings: Tensor, bert_embeddings: Tensor
    ) -> list[HybridEmbedding]:
        """Return the texts' embedding in each branch's hybrid space.

        `token_ids` is (texts, words), `text_embeddings` (texts, embed_dim) and `bert_embeddings` (texts, bert_dim).
        """
        levels = [self.config.encoder_output_scale * self.text_encoder(token_ids), bert_embeddings]
        if self.config.sentence_vector == "backbone":
            levels.append(self._center_and_rescale(text_embeddings, self.text_mean))
        return [space.text(torch.cat(levels, 1), self.center_text_embeddings(text_embeddings)) for space in self.spaces]

    def forward_video(self, frame_embeddings: Tensor, valid: Tensor) -> list[HybridEmbedding]:
        """Return each branch's embedding of `frame_embeddings` (spans, time, embed_dim), masked by `valid`."""
        inputs = self._center_and_rescale(frame_embeddings, self.frame_mean)
        preview = self.previewing(inputs, valid)
        branch_outputs = (preview, self.config.encoder_output_scale * self.intensive(inputs, valid, preview))
        mean_embedding = normalize(masked_mean(frame_embeddings, valid), dim=-1)
        return [space.video(output, mean_embedding) for space, output in zip(self.spaces, branch_outputs, strict=True)]

    @torch.no_grad()
    def encode_texts(self, token_ids: Tensor, text_embeddings: Tensor, bert_embeddings: Tensor) -> EncodedTexts:
        """Encode texts for scoring. The arguments are those of `forward_text`."""
        latents, concepts = _stack_branches(self.forward_text(token_ids, text_embeddings, bert_embeddings))
        priors = latents.mean(0) @ self.frame_mean
        return EncodedTexts(text_embeddings, self.center_text_embeddings(text_embeddings), priors, latents, concepts)

    def encode_bank(self) -> EncodedTexts:
        """Encode the queries of the query bank."""
        batches = zip(*(tensor.split(BANK_BATCH_SIZE) for tensor in self.bank.get_queries(self.text_mean)), strict=True)
        return EncodedTexts.concatenate([self.encode_texts(*batch) for batch in batches])

    @torch.no_grad()
    def encode_spans(self, spans: Sequence[Tensor], bank: EncodedTexts) -> EncodedSpans:
        """Encode `spans`, each (time, embed_dim) without blank frames. `bank` is the result of `encode_bank`."""
        frame_embeddings, valid = pad_with_mask(spans, self.device)
        encoded = EncodedSpans(
            frame_embeddings,
            valid,
            *_stack_branches(self.forward_video(frame_embeddings, valid)),
            frame_embeddings.new_zeros(len(spans)),
        )
        bank_scores = sum_terms(self.compute_similarities(bank, encoded), self.config.bank_weights)
        return replace(encoded, hubness=self.compute_hubness(bank_scores))

    def compute_hubness(self, bank_scores: Tensor) -> Tensor:
        """Return each span's log-mean-exp of `bank_scores`: (bank_size, spans) -> (spans,)."""
        config, bank_size = self.config, len(bank_scores)
        is_action = torch.arange(bank_size, device=bank_scores.device)[:, None] >= bank_size - config.bank_actions
        logits = (bank_scores + config.bank_action_bonus * is_action) / config.hubness_temperature
        return config.hubness_temperature * (logits.logsumexp(0) - math.log(bank_size))

    def compute_similarities(self, texts: EncodedTexts, spans: EncodedSpans) -> dict[str, Tensor]:
        """Return the unweighted score terms that also apply to the query bank, by name, each (texts, spans)."""
        temperature = self.config.attention_temperature
        terms = {"frames": query_weighted_similarity(texts.centered_embeddings, spans, temperature)}
        for name, latent in zip(BRANCHES, texts.latents @ spans.latents.mT, strict=True):
            terms[f"{name} latent"] = latent
        for name, concept in zip(BRANCHES, generalized_jaccard(texts.concepts, spans.concepts), strict=True):
            terms[f"{name} concept"] = concept
        return terms

    def compute_terms(self, texts: EncodedTexts, spans: EncodedSpans) -> dict[str, Tensor]:
        """Return all unweighted score terms, by name, each broadcastable to (texts, spans)."""
        return self.compute_similarities(texts, spans) | {
            "cosine": query_weighted_similarity(texts.embeddings, spans, self.config.attention_temperature),
            "prior": texts.priors[:, None],
            "hubness": spans.hubness[None],
        }

    def compute_scores(self, texts: EncodedTexts, spans: EncodedSpans) -> Tensor:
        """Return raw match scores (texts, spans). Each depends on one text and one span only."""
        return sum_terms(self.compute_terms(texts, spans), self.config.match_weights)

    @torch.no_grad()
    def compute_attention(self, frame_embeddings: Tensor) -> Tensor:
        """Return the previewing-aware attention (granularities, time) over one span's frames (time, embed_dim)."""
        batch, valid = pad_with_mask([frame_embeddings], self.device)
        inputs = self._center_and_rescale(batch, self.frame_mean)
        return self.intensive.compute_attention(inputs, valid, self.previewing(inputs, valid))[0]

    def margin_to_probability(self, margin: float) -> float:
        """Map `margin`, a raw score minus `match_midpoint`, through a sigmoid. 0.5 is the match threshold."""
        return (1 + math.tanh(self.config.match_config.match_slope * margin / 2)) / 2

    def _center_and_rescale(self, embeddings: Tensor, mean_embedding: Tensor) -> Tensor:
        return self.config.input_norm * normalize(embeddings - mean_embedding, dim=-1)


def compute_frame_weights(query_embeddings: Tensor, spans: EncodedSpans, temperature: float) -> tuple[Tensor, Tensor]:
    """Return the frames' similarities to each query, and their softmax over time, both (spans, queries, time)."""
    similarities = torch.einsum("qf,stf->sqt", query_embeddings, spans.embeddings)
    return similarities, (similarities / temperature).masked_fill(~spans.valid[:, None], float("-inf")).softmax(2)


def query_weighted_similarity(query_embeddings: Tensor, spans: EncodedSpans, temperature: float) -> Tensor:
    """Return cosines (queries, spans) between `query_embeddings` (queries, embed_dim) and attention-pooled frames.

    A span's frames are weighted by a softmax over their similarity to the query.
    """
    similarities, weights = compute_frame_weights(query_embeddings, spans, temperature)
    squared_norm = (weights @ (spans.embeddings @ spans.embeddings.mT) * weights).sum(2)
    return ((weights * similarities).sum(2) / squared_norm.sqrt()).T


def mean_pooled_similarity(query_embeddings: Tensor, spans: EncodedSpans) -> Tensor:
    """Return cosines (queries, spans) between `query_embeddings` (queries, embed_dim) and each span's mean frame."""
    return query_embeddings @ normalize(masked_mean(spans.embeddings, spans.valid), dim=1).T


def sum_terms(terms: Mapping[str, Tensor], weights: Mapping[str, float]) -> Tensor:
    """Return the weighted sum of `terms`. `weights` must have each of their names."""
    return functools.reduce(torch.add, (weights[name] * term for name, term in terms.items()))


def _stack_branches(branches: list[HybridEmbedding]) -> tuple[Tensor, Tensor]:
    return torch.stack([branch.latent for branch in branches]), torch.stack([branch.concepts for branch in branches])
