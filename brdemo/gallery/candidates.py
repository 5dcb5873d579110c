"""Candidate selection: retrieve spans by key, and keep the intact files whose spans score best."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from brdemo.gallery.index import GalleryIndex
from brdemo.gallery.messages import format_names, get_deferred_warnings
from brdemo.gallery.queries import Query, SupervisedQuery
from brdemo.gallery.storage.file_table import VideoFile

MIN_CANDIDATE_SPANS = 64

CandidateSpans = tuple[list[str], Tensor, Tensor]
"""The content hash of each span's video, the spans' margins, and their ranking scores."""


@dataclass(frozen=True)
class CandidateVideo:
    """A video with the highest margin and the highest ranking score among its retrieved spans."""

    content_hash: str
    margin: float
    ranking_score: float


class CandidateSelector:
    """Selects the files of one search. `files` restricts it to those entries.

    With `matches_first`, a video that matches precedes every video that does not, whatever their ranking scores.
    """

    def __init__(self, index: GalleryIndex, files: Sequence[VideoFile] | None, matches_first: bool) -> None:
        self.index, self.matches_first = index, matches_first
        self.allowed_paths = None if files is None else {file.path for file in files}
        self.allowed_hashes = None if files is None else {file.content_hash for file in files}
        self._unavailable: dict[str, tuple[float, str]] = {}

    def select_files(self, query: Query, count: int) -> list[VideoFile]:
        """Return about `count` files to localise moments in."""
        count += query.extra_candidate_count
        limit = MIN_CANDIDATE_SPANS + 4 * count

        def retrieve_by_key(seen: set[str]) -> CandidateSpans:
            if not (matches := self.index.search_spans(query.key, limit, self.allowed_hashes, seen)):
                return [], torch.zeros(0), torch.zeros(0)
            content_hashes, encoded = matches
            return content_hashes, *query.score_spans(encoded)

        if not isinstance(query, SupervisedQuery):
            return self._rank_videos(retrieve_by_key, count)
        if not self.index.is_current:  # The table has no caption probabilities, so more videos are rescored.
            return self._rank_videos(retrieve_by_key, count + MIN_CANDIDATE_SPANS)

        def retrieve_by_captions(seen: set[str]) -> CandidateSpans:
            hashes, probs = self.index.spans.search_by_captions(query.captions, limit, self.allowed_hashes, seen)
            margins = query.probs_to_margins(probs)
            return hashes, margins, margins

        files = [*self._rank_videos(retrieve_by_captions, count), *self._rank_videos(retrieve_by_key, count)]
        return list({file.content_hash: file for file in files}.values())

    def check_file(self, file: VideoFile, margin: float) -> bool:
        """Return whether `file` is allowed and intact. If not intact, `get_warnings` names it unless `margin` < 0."""
        if not self._is_allowed(file):
            return False
        if is_intact := file.is_intact():
            self._unavailable.pop(file.content_hash, None)
        else:
            self._unavailable[file.content_hash] = margin, file.display_name
        return is_intact

    def get_warnings(self) -> list[str]:
        """Return warnings about unavailable videos that match or might match."""
        warnings = get_deferred_warnings(list(filter(self._is_allowed, self.index.get_deferred_files())))
        if names := [name for margin, name in sorted(self._unavailable.values(), reverse=True) if margin >= 0]:
            warnings.append(
                f"Skipped {format_names(names)}: the file is missing or has changed. Connect its drive, or index again."
            )
        return warnings

    def iter_intact_files(
        self, videos: Sequence[CandidateVideo], batch_size: int
    ) -> Iterator[tuple[CandidateVideo, VideoFile]]:
        """Yield `videos` in order, each with one intact file. Files are read in batches, as few are needed."""
        for start in range(0, len(videos), batch_size):
            batch, files_by_hash = videos[start : start + batch_size], defaultdict(list)
            for file in self.index.files.read_files(video.content_hash for video in batch):
                files_by_hash[file.content_hash].append(file)
            for video in batch:
                for file in files_by_hash[video.content_hash]:
                    if self.check_file(file, video.margin):
                        yield video, file
                        break

    def _is_allowed(self, file: VideoFile) -> bool:
        return self.allowed_paths is None or file.path in self.allowed_paths

    def _get_sort_key(self, video: CandidateVideo) -> tuple[bool, float]:
        return self.matches_first and video.margin < 0, -video.ranking_score

    def _rank_videos(self, retrieve: Callable[[set[str]], CandidateSpans], count: int) -> list[VideoFile]:
        """Return the `count` best files. One long video can fill the candidates, so `retrieve` repeats without it."""
        seen: set[str] = set()
        selected: list[tuple[CandidateVideo, VideoFile]] = []
        while len(selected) < count and (videos := _group_by_video(*retrieve(seen))):
            selected += islice(self.iter_intact_files(sorted(videos, key=self._get_sort_key), count), count)
            seen.update(video.content_hash for video in videos)
        return [file for _, file in sorted(selected, key=lambda pair: self._get_sort_key(pair[0]))[:count]]


def _group_by_video(content_hashes: Sequence[str], margins: Tensor, ranking_scores: Tensor) -> list[CandidateVideo]:
    scores_by_hash = defaultdict(list)
    for content_hash, *scores in zip(content_hashes, margins.tolist(), ranking_scores.tolist(), strict=True):
        scores_by_hash[content_hash].append(scores)
    return [
        CandidateVideo(content_hash, *map(max, zip(*scores, strict=True)))
        for content_hash, scores in scores_by_hash.items()
    ]
