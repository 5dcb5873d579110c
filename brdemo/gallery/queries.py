"""Text and image queries, which score spans and frames. A margin is a score minus the match threshold."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.errors import InputError
from brdemo.gallery.index import VideoBatch
from brdemo.gallery.results import Moment
from brdemo.gallery.storage.span_table import IndexedVideo
from brdemo.gallery.storage.vector_keys import compute_image_key, compute_text_keys
from brdemo.gallery.video_scores import VideoScores
from brdemo.models.rivrl.config import BRANCHES
from brdemo.models.rivrl.encodings import EncodedSpans, EncodedTexts
from brdemo.models.rivrl.model import mean_pooled_similarity, query_weighted_similarity, sum_terms
from brdemo.models.rivrl.vocabulary import split_words
from brdemo.retrieval.localization import compute_frame_margins
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import Span
from brdemo.segments import temporal_iou

MAX_CONCEPTS = 4
MEAN_POOLING_TERM = "mean pooling"


class Query(ABC):
    """Base class of encoded queries."""

    key: Tensor
    """(key_dim,): the vector for nearest-neighbour search of candidate spans."""
    scene_bonus = 0.0
    """Added to the margin of scene spans in a video that matches."""
    extra_candidate_count = 0
    """Videos to score beyond those requested, where the candidate spans predict the final order poorly."""

    def __init__(self, retriever: Retriever) -> None:
        self.retriever, self.config = retriever, retriever.head.config

    @abstractmethod
    def score_spans(self, spans: EncodedSpans) -> tuple[Tensor, Tensor]:
        """Return the margins and the ranking scores of `spans`, both (spans,)."""

    @abstractmethod
    def compute_frame_similarities(self, embeddings: Tensor) -> Tensor:
        """Return similarities (time,) to `embeddings` (time, embed_dim).

        Only differences within a span are meaningful.
        """

    def score_batch(self, batch: VideoBatch) -> list[VideoScores]:
        """Return the frame scores of each video in `batch`."""
        span_counts, results = [len(video.spans) for video in batch.videos], []
        split_scores = (scores.split(span_counts) for scores in self.score_spans(batch.encoded))
        for video, span_margins, ranking_scores in zip(batch.videos, *split_scores, strict=True):
            margins = self.compute_video_margins(video, span_margins.numpy())
            frame_ranking_scores = self.compute_frame_ranking_scores(video, ranking_scores.tolist(), margins)
            results.append(VideoScores(self.retriever.head, video, margins, frame_ranking_scores))
        return results

    def compute_frame_ranking_scores(
        self, video: IndexedVideo, span_scores: Sequence[float], margins: np.ndarray
    ) -> np.ndarray:
        """Return each frame's ranking score (time,), given the spans' ranking scores and the frames' `margins`."""
        return margins

    def compute_video_margins(self, video: IndexedVideo, span_margins: np.ndarray) -> np.ndarray:
        """Return the frame margins (time,) of `video`, given its `span_margins` (spans,)."""
        similarities = self.compute_frame_similarities(video.video_embeddings.embeddings).numpy()
        min_scene_margin = self.get_min_scene_margin(float(span_margins.max()))
        return compute_frame_margins(
            video.video_embeddings,
            video.spans,
            span_margins,
            similarities,
            self.scene_bonus,
            self.config,
            min_scene_margin,
        )

    def get_min_scene_margin(self, best_margin: float) -> float:
        """Return the margin that a scene needs in a video whose best span has `best_margin`."""
        return 0

    def get_concepts(self, video: IndexedVideo, moment: Moment) -> list[str]:
        """Return the query's words that the concept space detects in `moment`, most probable first."""
        return []


class TextQuery(Query):
    """A query for `text`, scored by the RIVRL head. `encoded` is its encoding, as a batch of one."""

    def __init__(self, retriever: Retriever, text: str, encoded: EncodedTexts) -> None:
        super().__init__(retriever)
        self.text, self.encoded = text, encoded
        self.key = compute_text_keys(encoded, self.config)[0]
        self.scene_bonus = self.config.moments.scene_bonus
        self.match_weights, self.ranking_weights = self.config.match_weights, self.config.ranking_weights

    def compute_terms(self, spans: EncodedSpans) -> dict[str, Tensor]:
        """Return the unweighted score terms by name, each broadcastable to (1, spans)."""
        return self.retriever.head.compute_terms(self.encoded, spans)

    def score_spans(self, spans: EncodedSpans) -> tuple[Tensor, Tensor]:
        terms = self.compute_terms(spans)
        margins = sum_terms(terms, self.match_weights)[0] - self.config.match_config.match_midpoint
        return margins, sum_terms(terms, self.ranking_weights)[0]

    def get_min_scene_margin(self, best_margin: float) -> float:
        matching = self.config.matching
        return matching.scene_margin_fraction * best_margin + matching.scene_margin_offset if matching else 0

    def is_ranked(self, span: Span) -> bool:
        """Return whether the ranking score of `span` counts for its video."""
        return True

    def compute_frame_ranking_scores(
        self, video: IndexedVideo, span_scores: Sequence[float], margins: np.ndarray
    ) -> np.ndarray:
        frame_scores = np.full(len(margins), -np.inf)
        for span, score in sorted(zip(video.spans, span_scores, strict=True), key=lambda pair: pair[1]):
            if self.is_ranked(span):
                frame_scores[span.start : span.stop] = score
        return frame_scores

    def compute_frame_similarities(self, embeddings: Tensor) -> Tensor:
        return embeddings @ self.encoded.centered_embeddings[0]

    def get_concepts(self, video: IndexedVideo, moment: Moment) -> list[str]:
        concept_ids = {word: self.retriever.head.vocabulary.get_concept_id(word) for word in split_words(self.text)}
        starts, ends = video.video_embeddings.starts.tolist(), video.video_embeddings.ends.tolist()
        ious = [
            temporal_iou((moment.start, moment.end), (starts[span.start], ends[span.stop - 1])) for span in video.spans
        ]
        concept_probs = video.encoded.concepts[:, ious.index(max(ious))].mean(0).numpy()
        word_probs = {word: concept_probs[index] for word, index in concept_ids.items() if index is not None}
        detected_words = [
            word for word, probability in word_probs.items() if probability >= self.config.concept_threshold
        ]
        return sorted(detected_words, key=lambda word: -word_probs[word])[:MAX_CONCEPTS]


class MeanPoolingQuery(TextQuery):
    """Ranks by the baseline: the backbone's cosine to the mean frame. The head still decides what matches."""

    # The keys hold the head's latent embeddings, which only approximate the mean frame.
    extra_candidate_count = 32

    def __init__(self, retriever: Retriever, text: str, encoded: EncodedTexts) -> None:
        super().__init__(retriever, text, encoded)
        self.key = compute_image_key(encoded.embeddings[0])
        self.ranking_weights = dict.fromkeys(self.ranking_weights, 0.0) | {MEAN_POOLING_TERM: 1.0}
        self.match_weights[MEAN_POOLING_TERM] = 0.0

    def compute_terms(self, spans: EncodedSpans) -> dict[str, Tensor]:
        mean_pooled = mean_pooled_similarity(self.encoded.embeddings, spans)
        return super().compute_terms(spans) | {MEAN_POOLING_TERM: mean_pooled}

    def is_ranked(self, span: Span) -> bool:
        return not span.is_scene


class SupervisedQuery(TextQuery):
    """A paraphrase of training captions. The moment classifier scores the frames that are in its distribution.

    `captions` (num_captions,) masks those captions. `branches` selects the classifier's branches, for ablations.
    """

    def __init__(self, text_query: TextQuery, captions: Tensor, branches: Sequence[str] = BRANCHES) -> None:
        super().__init__(text_query.retriever, text_query.text, text_query.encoded)
        self.captions, self.branches = captions.float(), branches

    def probs_to_margins(self, probs: Tensor) -> Tensor:
        """Convert the classifier's probabilities to margins on the scale of the head's scores."""
        assert self.config.moment_classifier
        threshold_logit = torch.tensor(self.config.moment_classifier.match_threshold).logit()
        return (probs.logit(1e-4) - threshold_logit) / self.config.match_config.match_slope

    def compute_video_margins(self, video: IndexedVideo, span_margins: np.ndarray) -> np.ndarray:
        probs, in_distribution = self.retriever.predict_caption_probs(video.video_embeddings, self.branches)
        classifier_margins = self.probs_to_margins(probs @ self.captions).numpy()
        return np.where(in_distribution.numpy(), classifier_margins, super().compute_video_margins(video, span_margins))

    def compute_frame_ranking_scores(
        self, video: IndexedVideo, span_scores: Sequence[float], margins: np.ndarray
    ) -> np.ndarray:
        return margins  # The head's ranking scores lack the classifier's evidence.


def build_text_queries(retriever: Retriever, texts: Sequence[str]) -> list[TextQuery]:
    """Return a query for each of `texts`: a `SupervisedQuery` if it paraphrases a training caption."""
    encoded, queries = retriever.encode_texts(texts), []
    for row, text in enumerate(texts):
        text_query = TextQuery(retriever, text, encoded[row : row + 1])
        captions = retriever.match_trained_captions(text)
        queries.append(SupervisedQuery(text_query, captions) if captions.any() else text_query)
    return queries


class ImageQuery(Query):
    """A query by example, from the `embeddings` (frames, embed_dim) of an image or a clip without blank frames."""

    def __init__(self, retriever: Retriever, embeddings: Tensor) -> None:
        super().__init__(retriever)
        self.embedding = normalize(retriever.center_frame_embeddings(embeddings).sum(0), dim=0)
        self.key = compute_image_key(self.embedding)

    def score_spans(self, spans: EncodedSpans) -> tuple[Tensor, Tensor]:
        centered = replace(spans, embeddings=self.retriever.center_frame_embeddings(spans.embeddings))
        margins = self._cosines_to_margins(
            query_weighted_similarity(self.embedding[None], centered, self.config.attention_temperature)[0]
        )
        return margins, margins

    def compute_frame_similarities(self, embeddings: Tensor) -> Tensor:
        return self._cosines_to_margins(self.retriever.center_frame_embeddings(embeddings) @ self.embedding)

    def _cosines_to_margins(self, cosines: Tensor) -> Tensor:
        return (cosines - self.config.image_match_threshold) / self.config.image_similarity_scale


class MoreLikeQuery(ImageQuery):
    """A query by example from `start` to `end` seconds of an indexed video.

    Those frames are excluded from the results.
    """

    # The query's own video may have no other moment, and so yield no hit.
    extra_candidate_count = 1

    def __init__(self, retriever: Retriever, video: IndexedVideo, start: float, end: float) -> None:
        self.content_hash, self.query_frames = video.content_hash, video.video_embeddings.get_frame_mask(start, end)
        embeddings = video.video_embeddings.embeddings[self.query_frames & ~video.video_embeddings.blank]
        if not len(embeddings):
            raise InputError("That moment is blank, so it cannot be used as a query.")
        super().__init__(retriever, embeddings)

    def compute_video_margins(self, video: IndexedVideo, span_margins: np.ndarray) -> np.ndarray:
        if video.content_hash != self.content_hash:
            return super().compute_video_margins(video, span_margins)
        return (
            self.compute_frame_similarities(video.video_embeddings.embeddings)
            .masked_fill(self.query_frames | video.video_embeddings.blank, -np.inf)
            .numpy()
        )
