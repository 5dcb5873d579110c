"""Rank metrics, the mean-pooling baseline and score-term ablations, computed exhaustively over all spans."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.models.rivrl.encodings import EncodedSpans, EncodedTexts
from brdemo.models.rivrl.model import sum_terms
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import propose_spans
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.utils.progress import ProgressCallback

RIVRL_TERMS = ("previewing latent", "previewing concept", "intensive latent", "intensive concept")
BACKBONE_TERMS = ("frames", "cosine")
# The method names call the query bank "caption bank", and are public.
# Method name (a key of `eval --json`) to the score terms that it keeps. The hubness correction is computed from
# the kept terms only.
ABLATIONS = {
    "frames weighted by the query": BACKBONE_TERMS,
    "+ caption bank (all but RIVRL)": (*BACKBONE_TERMS, "hubness"),
    "RIVRL alone": RIVRL_TERMS,
    "RIVRL + caption bank": (*RIVRL_TERMS, "hubness"),
    **{
        f"without the {component}": (
            *BACKBONE_TERMS,
            "hubness",
            *(term for term in RIVRL_TERMS if component.split()[0] not in term),
        )
        for component in ("previewing branch", "intensive branch", "latent spaces", "concept spaces")
    },
}


def compute_ranks(similarity: Tensor, targets: Tensor) -> Tensor:
    """Return the 1-based rank of each query's target video. Ties count against the target.

    `similarity` has shape (queries, videos), and `targets` (queries,) holds video indices.
    """
    return (similarity >= similarity.gather(1, targets[:, None])).sum(1)


def compute_rank_metrics(ranks: Tensor, max_rank: float) -> dict[str, float]:
    """Return recall at 1, 5 and 10 and mAP in percent, and the median rank.

    A target that was not retrieved has an infinite rank, which the median counts as `max_rank`.
    """
    ranks = ranks.double()
    metrics = {f"r@{k}": 100 * (ranks <= k).double().mean() for k in (1, 5, 10)}
    # With one target for each query, average precision is the reciprocal rank.
    metrics |= {"median_rank": ranks.clamp_max(max_rank).quantile(0.5), "map": 100 * ranks.reciprocal().mean()}
    return {name: round(float(value), 2) for name, value in metrics.items()}


def compute_baseline_ranks(
    retriever: Retriever,
    pairs: Sequence[tuple[str, str]],
    videos: Iterable[tuple[str, VideoEmbeddings]],
    ablation: bool,
    progress: ProgressCallback,
) -> dict[str, Tensor]:
    """Return target ranks of shape (len(pairs),) by method. Each pair is a caption and its video's key in `videos`."""
    captions = [caption for caption, _ in pairs]
    texts, text_embeddings = retriever.encode_texts(captions), retriever.backbone.encode_texts(captions)
    scores_by_method: dict[str, list[Tensor]] = defaultdict(list)
    video_indices: dict[str, int] = {}
    for key, video in videos:
        progress("Scoring the baselines", len(video_indices), 0)
        video_indices[key] = len(video_indices)
        mean_embedding = normalize(video.embeddings[~video.blank].mean(0), dim=0)
        scores_by_method["mean of frames"].append(text_embeddings @ mean_embedding)
        if ablation:
            spans = retriever.encode_spans(propose_spans(video, retriever.head.config.spans))
            for method, span_scores in _compute_ablation_scores(retriever, texts, spans).items():
                scores_by_method[method].append(span_scores.amax(1))
    # A blank video has no embeddings, so it maps to an extra column that ranks last.
    blank_scores = torch.full((len(pairs),), float("-inf"))
    targets = torch.tensor([video_indices.get(key, len(video_indices)) for _, key in pairs])
    return {
        method: compute_ranks(torch.stack([*scores, blank_scores], 1), targets)
        for method, scores in scores_by_method.items()
    }


def _compute_ablation_scores(retriever: Retriever, texts: EncodedTexts, spans: EncodedSpans) -> dict[str, Tensor]:
    """Return scores of shape (texts, spans) for each of `ABLATIONS`."""
    head, bank_weights = retriever.head, retriever.head.config.bank_weights
    query_terms = head.compute_terms(texts, spans)
    bank_terms = head.compute_similarities(retriever.get_encoded_bank(), spans)

    def average_terms(terms: dict[str, Tensor], weights: dict[str, float], kept_terms: tuple[str, ...]) -> Tensor:
        # Renormalised, so that the hubness temperature has the same effect in every ablation. The cosine and
        # hubness terms are added afterwards.
        names = [name for name in kept_terms if name in bank_terms]
        return sum_terms({name: terms[name] for name in names}, weights) / sum(weights[name] for name in names)

    # `spans.hubness` includes `SpanConfig.scene_penalty`, which every ablation keeps.
    scene_penalty = spans.hubness - head.compute_hubness(sum_terms(bank_terms, bank_weights))
    scores, ranking_weights = {}, head.config.ranking_weights
    for method, kept_terms in ABLATIONS.items():
        penalty = scene_penalty
        if "hubness" in kept_terms:
            penalty = scene_penalty + head.compute_hubness(average_terms(bank_terms, bank_weights, kept_terms))
        scores[method] = average_terms(query_terms, ranking_weights, kept_terms) + ranking_weights["hubness"] * penalty
        if "cosine" in kept_terms:
            scores[method] += ranking_weights["cosine"] * query_terms["cosine"]
    return scores
