"""The frame scores of one video for one query, and the moments that they give."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from brdemo.gallery.results import MAX_NON_MATCH_SCORE, Moment
from brdemo.gallery.storage.span_table import IndexedVideo
from brdemo.models.rivrl.model import RIVRL
from brdemo.retrieval.localization import find_matching_ranges, find_nearest_range


@dataclass(frozen=True)
class VideoScores:
    """`margins` and `ranking_scores` have shape (time,). A frame with margin -inf is in no moment."""

    head: RIVRL
    video: IndexedVideo
    margins: np.ndarray
    ranking_scores: np.ndarray

    @property
    def is_empty(self) -> bool:
        """Whether every frame is blank or excluded."""
        return bool(np.isinf(self.margins).all())

    @property
    def ranking_score(self) -> float:
        """The highest ranking score of a frame that is neither blank nor excluded."""
        return float(self.ranking_scores.max(where=np.isfinite(self.margins), initial=-np.inf))

    @property
    def best_score(self) -> float:
        """The highest match probability of any frame."""
        return self._margin_to_score(float(self.margins.max()))

    def drop_frames(self, mask: np.ndarray) -> "VideoScores":
        """Return a copy in which the frames of `mask` (time,) can be in no moment."""
        return replace(self, margins=np.where(mask, -np.inf, self.margins))

    def find_moments(self) -> list[Moment]:
        """Return the matching moments in time order."""
        config = self.head.config
        ranges = find_matching_ranges(self.video.video_embeddings, self.margins, config.moments, config.spans)
        return list(map(self._to_moment, ranges))

    def find_nearest_moment(self) -> Moment:
        """Return the highest-scoring moment, for a video that does not match. Some frame must have a finite margin."""
        config = self.head.config
        return self._to_moment(
            find_nearest_range(self.video.video_embeddings, self.margins, config.moments, config.spans)
        )

    def _to_moment(self, frames: slice) -> Moment:
        score = self._margin_to_score(float(self.margins[frames].max()))
        return Moment(*self.video.video_embeddings.get_time_range(frames), score)

    def _margin_to_score(self, margin: float) -> float:
        score = round(self.head.margin_to_probability(margin), 4)
        return score if margin >= 0 else min(score, MAX_NON_MATCH_SCORE)


def get_best_moment(moments: Iterable[Moment]) -> Moment | None:
    """Return the moment with the highest score, or None if there are none."""
    return max(moments, key=lambda moment: moment.score, default=None)
