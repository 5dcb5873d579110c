"""Builds the `Explanation` of a hit, by running the head again on the spans behind it."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from torch import Tensor

from brdemo.gallery.queries import MeanPoolingQuery, Query, SupervisedQuery, TextQuery
from brdemo.gallery.results import Hit
from brdemo.gallery.storage.span_table import IndexedVideo
from brdemo.gallery.video_scores import VideoScores
from brdemo.models.rivrl.config import BRANCHES
from brdemo.models.rivrl.model import compute_frame_weights
from brdemo.models.rivrl.vocabulary import split_words
from brdemo.retrieval.explanation import Attention, Concept, Explanation, ScoreTerm, SpanExplanation
from brdemo.segments import intersection_seconds

MAX_SPANS, TOP_CONCEPT_COUNT, DECIMALS = 40, 6, 4
NAME_NOTE = "The file name matched, so RIVRL did not decide that this video is a hit."
SPEECH_NOTE = "The spoken moments come from a search of the video's words. RIVRL did not decide them."
LISTING_NOTE = "The filters alone selected this video. RIVRL did not decide it."
IMAGE_NOTE = "A search by example compares the backbone's frame embeddings. RIVRL did not decide it."
ORDERED_NOTE = "An ordered query is ranked by its steps' match probabilities, so the ranking scores did not decide it."
MEAN_POOLING_NOTE = "Mean pooling alone decided the order. The other terms decided only whether this video matches."
CLASSIFIER_NOTE = (
    "The query paraphrases a training caption. On frames like those of training, the moment classifier decided the "
    "score and these terms did not. The match score ranks this query."
)
HASHED_NOTE = "This model stores its concepts as hashes, so only the words of the query can be named."


def explain_hit(hit: Hit, scored_queries: Sequence[tuple[Query, VideoScores]]) -> Explanation:
    """Explain the visual moments of `hit`. `scored_queries` holds each step's query with its scores for the video."""
    spans, notes = [], [ORDERED_NOTE] if hit.parts else []
    for query, scores in scored_queries:
        if isinstance(query, TextQuery):
            spans += [_explain_span(query, scores.video, index) for index in _select_spans(query, scores, hit)]
            notes += _get_query_notes(query)
        else:
            notes.append(IMAGE_NOTE)
    return Explanation(spans, list(dict.fromkeys(notes)))


def add_source_notes(hit: Hit) -> Explanation:
    """Return the explanation of `hit`, if any, with notes on its matches by file name and by speech."""
    explanation = hit.explanation or Explanation()
    notes = [NAME_NOTE] if hit.by_name else []
    if any(moment.source == "speech" for moment in hit.displayed_moments):
        notes.append(SPEECH_NOTE)
    return Explanation(explanation.spans, notes + explanation.notes)


def _select_spans(query: TextQuery, scores: VideoScores, hit: Hit) -> list[int]:
    """Return the index of the span that ranks the video, then those of the best spans in the hit's moments."""
    video, ranking_scores = scores.video, query.score_spans(scores.video.encoded)[1]
    indices = [
        index
        for index in ranking_scores.argsort(descending=True, stable=True).tolist()
        if query.is_ranked(span := video.spans[index]) and np.isfinite(scores.margins[span.start : span.stop]).any()
    ]

    def overlaps_moment(index: int) -> bool:
        time_range = video.video_embeddings.get_time_range(slice(video.spans[index].start, video.spans[index].stop))
        return any(intersection_seconds(time_range, (moment.start, moment.end)) for moment in hit.displayed_moments)

    return indices[:1] + list(islice(filter(overlaps_moment, indices[1:]), MAX_SPANS - 1))


def _explain_span(query: TextQuery, video: IndexedVideo, index: int) -> SpanExplanation:
    config, span, encoded = query.config, video.spans[index], video.encoded[index : index + 1]
    frames = slice(span.start, span.stop)
    values = {name: float(term) for name, term in query.compute_terms(encoded).items()}
    parts = {
        name: (value, query.ranking_weights[name] * value, query.match_weights[name] * value)
        for name, value in values.items()
    }
    _, ranking_score, match_score = map(sum, zip(*parts.values(), strict=True))
    _, frame_weights = compute_frame_weights(query.encoded.centered_embeddings, encoded, config.attention_temperature)
    attention = zip(config.granularities, query.retriever.compute_attention(span), strict=True)
    return SpanExplanation(
        query.text,
        *video.video_embeddings.get_time_range(frames),
        frame_times=_round_values(video.video_embeddings.starts[frames].tolist()),
        attention=[Attention(granularity, _round_values(weights.tolist())) for granularity, weights in attention],
        frame_weights=_round_values(frame_weights[0, 0, : len(span.blank)].tolist()),
        video_concepts=_get_top_concepts(query, encoded.concepts),
        query_concepts=_get_top_concepts(query, query.encoded.concepts),
        terms=[ScoreTerm(name, *_round_values(numbers)) for name, numbers in parts.items()],
        ranking_score=round(ranking_score, DECIMALS),
        match_score=round(match_score, DECIMALS),
        match_threshold=config.match_config.match_midpoint,
    )


def _get_top_concepts(query: TextQuery, concepts: Tensor) -> list[Concept]:
    """Return the most probable of `concepts` (branches, 1, num_concepts) that can be named."""
    vocabulary, probabilities = query.retriever.head.vocabulary, concepts.mean(0)[0].tolist()
    words = split_words(query.text) if query.config.hashed_words else query.config.concepts
    named = {word: probabilities[index] for word in words if (index := vocabulary.get_concept_id(word)) is not None}
    top_words = sorted(named, key=lambda word: -named[word])[:TOP_CONCEPT_COUNT]
    return [Concept(word, round(named[word], DECIMALS)) for word in top_words]


def _get_query_notes(query: TextQuery) -> list[str]:
    notes = [HASHED_NOTE] if query.config.hashed_words else []
    if isinstance(query, SupervisedQuery):
        return [CLASSIFIER_NOTE, *notes]
    if isinstance(query, MeanPoolingQuery):
        return [MEAN_POOLING_NOTE, *notes]
    for space in ("latent", "concept"):
        decisions = {"the order": query.ranking_weights, "the match": query.match_weights}
        if unused := [name for name, weights in decisions.items() if not weights[f"{BRANCHES[0]} {space}"]]:
            notes.append(f"The {space} spaces did not decide {' or '.join(unused)}: their weight there is 0.")
    return [
        "The attention depends on the video alone, not on the query. It reaches the scores only through the two "
        "intensive terms.",
        *notes,
    ]


def _round_values(values: Sequence[float]) -> list[float]:
    return [round(value, DECIMALS) + 0.0 for value in values]  # Adding 0.0 turns -0.0 into 0.0.
