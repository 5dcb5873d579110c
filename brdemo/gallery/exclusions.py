"""Applies a search's exclusions to frames, and to texts such as spoken words and file names."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from brdemo.gallery.filename_matching import split_name_words
from brdemo.gallery.index import GalleryIndex, VideoBatch
from brdemo.gallery.queries import TextQuery, build_text_queries
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.video_scores import VideoScores
from brdemo.retrieval.exclusion import compute_exclusion_direction, find_excluded_frames
from brdemo.retrieval.localization import find_runs
from brdemo.retrieval.retriever import Retriever
from brdemo.segments import TimeRange
from brdemo.utils.lemmas import get_lemmas

DETERMINERS = frozenset({"a", "an", "the", "any", "some", "his", "her", "their"})


class ExclusionFilter:
    """Finds what shows or mentions any of `texts`. `context` is the description that they are excluded from."""

    def __init__(self, retriever: Retriever, texts: Sequence[str], context: str = "") -> None:
        self.retriever, self.texts, self.context = retriever, texts, context

    def apply(self, batch: VideoBatch, batch_scores: list[VideoScores]) -> list[VideoScores]:
        """Drop the excluded frames from the scores of `batch`. A video that loses some is never a near miss."""
        if not self.texts:
            return batch_scores
        results = []
        for scores, mask in zip(batch_scores, self._find_frames(batch), strict=True):
            has_match_left = (scores.margins[~mask] >= 0).any()
            results.append(scores.drop_frames(mask if has_match_left else np.full_like(mask, mask.any())))
        return results

    def find_time_ranges(self, index: GalleryIndex, files: Iterable[VideoFile]) -> dict[str, list[TimeRange]]:
        """Return the time ranges in which `files` show an excluded thing, by content hash."""
        return {
            video.content_hash: list(map(video.video_embeddings.get_time_range, find_runs(mask)))
            for batch in (index.iter_video_batches(files) if self.texts else ())
            for video, mask in zip(batch.videos, self._find_frames(batch), strict=True)
        }

    def is_mentioned(self, text: str) -> bool:
        """Return whether `text` has every word of some exclusion, in any inflection."""
        for excluded in self.texts:
            lemmas = {lemma for word in split_name_words(text) for lemma in get_lemmas(word)}
            words = [word for word in split_name_words(excluded) if word not in DETERMINERS]
            if words and all(get_lemmas(word) & lemmas for word in words):
                return True
        return False

    @functools.cached_property
    def _detectors(self) -> list[tuple[TextQuery, Tensor]]:
        queries = build_text_queries(self.retriever, self.texts)
        return [(query, compute_exclusion_direction(self.retriever, query.text, self.context)) for query in queries]

    def _find_frames(self, batch: VideoBatch) -> list[np.ndarray]:
        """Return a mask (time,) for each video: where an exclusion matches as a query, or is detected in context."""
        config = self.retriever.head.config
        masks = [np.zeros(len(video.video_embeddings.blank), bool) for video in batch.videos]
        for query, direction in self._detectors:
            for mask, scores in zip(masks, query.score_batch(batch), strict=True):
                video = scores.video.video_embeddings
                mask |= scores.margins >= 0
                if config.exclusion:
                    margins = (video.embeddings @ direction - config.exclusion.threshold).masked_fill(video.blank, -1)
                    mask |= find_excluded_frames(video, margins.numpy(), config.exclusion, config.spans)
        return masks
