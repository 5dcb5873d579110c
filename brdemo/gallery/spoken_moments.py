"""Turns the matches of the speech search into moments and hits, under a search's filters and exclusions."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from brdemo.gallery.candidates import CandidateSelector, CandidateVideo
from brdemo.gallery.exclusions import ExclusionFilter
from brdemo.gallery.index import GalleryIndex
from brdemo.gallery.query_parser import ParsedQuery, ParsedStep
from brdemo.gallery.results import MATCH_THRESHOLD, Hit, Moment
from brdemo.gallery.speech_search import SpeechMatch, search_speech
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.segments import intersection_seconds

NEGATION = re.compile(r"\b(?:no|not|never|none|nobody|nothing|without|except|cannot|\w+n['\u2019]t)\b", re.IGNORECASE)
# Exclusions drop some of the videos that the speech search returns, so it is asked for this many times more.
EXCLUSION_LIMIT_FACTOR = 4

MatchesByFile = dict[VideoFile, list[SpeechMatch]]


class SpeechSearcher:
    """The speech half of one search. `warnings` collects what the searches report."""

    def __init__(self, index: GalleryIndex, candidates: CandidateSelector) -> None:
        self.index, self._candidates = index, candidates
        self.is_enabled = True
        self.warnings: list[str] = []

    def find_hits(self, query: ParsedQuery, top_k: int, verbatim_only: bool) -> list[Hit]:
        """Return the videos in which all of `query.text` is said, best first, including near misses.

        "No", "without" and "then" also occur in spoken sentences, so the text is not split. A match is exempt from the
        exclusions in the query's wording if it is verbatim or has a negation of its own.
        """
        retriever, wording_exclusions = self.index.retriever, query.steps[0].exclusions
        matches = self._search(query.text, top_k, bool(query.all_exclusions))
        if verbatim_only:
            matches = [match for match in matches if match.is_verbatim]
        by_file = self._drop_excluded(self._group_by_file(matches), ExclusionFilter(retriever, query.exclusions))
        exempt = {match for match in matches if match.is_verbatim or NEGATION.search(match.text)}
        by_file = self._drop_excluded(by_file, ExclusionFilter(retriever, wording_exclusions), exempt)
        hits = [
            Hit.from_moment(file, _to_moment(file_matches[0]), moments=_to_matching_moments(file_matches))
            for file, file_matches in by_file.items()
        ]
        return sorted(hits, key=lambda hit: -hit.score)

    def find_step_moments(
        self, step: ParsedStep, exclusions: ExclusionFilter, video_count: int
    ) -> dict[VideoFile, list[Moment]]:
        """Return the moments in which `step` is said, by file. Tags have no time, so they cannot be a step."""
        matches = self._search(step.text, video_count, bool(exclusions.texts))
        timed_matches = [match for match in matches if match.source != "tags" and match.score >= MATCH_THRESHOLD]
        by_file = self._drop_excluded(self._group_by_file(timed_matches), exclusions)
        return {file: _to_matching_moments(file_matches) for file, file_matches in by_file.items()}

    def _search(self, text: str, video_count: int, may_exclude: bool) -> list[SpeechMatch]:
        if not self.is_enabled:
            return []
        limit = video_count * (EXCLUSION_LIMIT_FACTOR if may_exclude else 1)
        result = search_speech(self.index, text, limit, self._candidates.allowed_hashes)
        self.warnings += result.warnings
        return result.matches

    def _group_by_file(self, matches: Iterable[SpeechMatch]) -> MatchesByFile:
        """Group `matches`, which are sorted best first, by one intact file of each video."""
        by_hash: dict[str, list[SpeechMatch]] = defaultdict(list)
        for match in matches:
            by_hash[match.content_hash].append(match)
        videos = [
            CandidateVideo(content_hash, best.score - MATCH_THRESHOLD, best.score)
            for content_hash, (best, *_) in by_hash.items()
        ]
        intact_files = self._candidates.iter_intact_files(videos, max(len(videos), 1))
        return {file: by_hash[video.content_hash] for video, file in intact_files}

    def _drop_excluded(
        self, by_file: MatchesByFile, exclusions: ExclusionFilter, exempt: Container[SpeechMatch] = ()
    ) -> MatchesByFile:
        """Drop the matches that mention an excluded thing, or during which it is in view."""
        excluded_ranges = exclusions.find_time_ranges(self.index, by_file)

        def is_kept(match: SpeechMatch) -> bool:
            ranges = excluded_ranges.get(match.content_hash, ())
            is_in_view = any(intersection_seconds((match.start, match.end), time_range) for time_range in ranges)
            return match in exempt or not (is_in_view or exclusions.is_mentioned(match.text))

        kept = {file: list(filter(is_kept, matches)) for file, matches in by_file.items()}
        return {file: matches for file, matches in kept.items() if matches}


def _to_moment(match: SpeechMatch) -> Moment:
    return Moment(round(match.start, 3), round(match.end, 3), match.score, "speech", match.text, match.source)


def _to_matching_moments(matches: Sequence[SpeechMatch]) -> list[Moment]:
    moments = (_to_moment(match) for match in matches if match.score >= MATCH_THRESHOLD)
    return sorted(moments, key=lambda moment: moment.start)
