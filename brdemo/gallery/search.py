"""One search: select candidate videos, score their frames, apply exclusions, and merge in speech and file names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from brdemo.backbones.language import get_language_warnings
from brdemo.errors import InputError
from brdemo.gallery.candidates import CandidateSelector
from brdemo.gallery.exclusions import ExclusionFilter
from brdemo.gallery.explainer import LISTING_NOTE, add_source_notes, explain_hit
from brdemo.gallery.filename_matching import is_exact_name, parse_file_name
from brdemo.gallery.index import GalleryIndex, VideoBatch, batch_by_duration
from brdemo.gallery.merging import merge_name_hits, merge_spoken_hits
from brdemo.gallery.ordered_queries import ScoredStep, build_ordered_hit
from brdemo.gallery.queries import MeanPoolingQuery, Query, TextQuery, build_text_queries
from brdemo.gallery.query_parser import ParsedQuery, ParsedStep, describe_exclusions
from brdemo.gallery.results import MATCH_THRESHOLD, MAX_NEAR_MISSES, Hit, SearchResult
from brdemo.gallery.spoken_moments import SpeechSearcher
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.video_scores import VideoScores, get_best_moment
from brdemo.retrieval.explanation import Explanation
from brdemo.retrieval.gibberish import is_gibberish

MAX_RESULTS = 1000
MIN_VIDEOS_PER_STEP = 20
# While exclusions leave too few hits, the candidate count grows by this factor, up to `MAX_RESULTS`.
CANDIDATE_GROWTH_FACTOR = 4

ExplainableHit = tuple[Hit, list[tuple[Query, VideoScores]]]
"""A hit, with each step's query and its scores for the video."""


@dataclass(frozen=True)
class SearchSettings:
    """The options of `Gallery.search` that apply to every kind of query."""

    top_k: int
    keep_all: bool = False
    explain: bool = False
    exclusions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.top_k <= MAX_RESULTS:
            raise InputError(f"top_k must be between 1 and {MAX_RESULTS} results, not {self.top_k}.")


class Searcher:
    """The state of one search. `files` restricts it to those entries."""

    def __init__(self, index: GalleryIndex, settings: SearchSettings, files: Sequence[VideoFile] | None = None) -> None:
        self.index, self.retriever, self.settings, self.files = index, index.retriever, settings, files
        self._candidates = CandidateSelector(index, files, matches_first=not settings.keep_all)
        self._speech = SpeechSearcher(index, self._candidates)
        self._warnings: list[str] = []
        self._names_only = False

    def build_result(self, title: str, hits: Sequence[Hit]) -> SearchResult:
        """Return the first `top_k` of `hits`. Without `keep_all`, those that do not match become near misses."""
        settings = self.settings
        if settings.explain:
            hits = [replace(hit, explanation=add_source_notes(hit)) for hit in hits]
        results = [hit for hit in hits if settings.keep_all or hit.is_match][: settings.top_k]
        near_misses = [] if settings.keep_all else [hit for hit in hits if not hit.is_match]
        near_misses = near_misses[: min(MAX_NEAR_MISSES, settings.top_k - len(results))]
        warnings = list(dict.fromkeys(self._warnings + self._speech.warnings + self._candidates.get_warnings()))
        interpretation, excluded = describe_exclusions(settings.exclusions), list(settings.exclusions)
        return SearchResult(title, results, warnings, self._names_only, near_misses, interpretation, excluded)

    def list_files(self) -> list[Hit]:
        """Return a hit for each intact file that passes the filters, newest first."""
        top_k = self.settings.top_k
        files = sorted(self.files or (), key=lambda file: -file.recorded_at.timestamp() if file.recorded_at else 0)
        intact_files = list(islice((file for file in files if self._candidates.check_file(file, 0)), top_k + 1))
        if len(intact_files) > top_k:
            self._warnings.append(f"{len(files):,} videos pass the filters. The newest {top_k:,} are listed.")
        explanation = Explanation(notes=[LISTING_NOTE]) if self.settings.explain else None
        return [Hit.from_file(file, 1.0, explanation=explanation) for file in intact_files]

    def search_text(self, query: ParsedQuery, match_names: bool, match_speech: bool, mean_pooling: bool) -> list[Hit]:
        """Search frames and, optionally, file names and speech. A file name or gibberish skips the frames."""
        self._speech.is_enabled = match_speech
        file_name = parse_file_name(query.text)
        descriptions = [] if file_name else [step.text for step in query.steps if not step.is_quoted]
        gibberish = next((text for text in descriptions if is_gibberish(self.retriever, text)), None)
        self._names_only, is_ordered = bool(file_name or gibberish), len(query.steps) > 1
        hits = [] if self._names_only else self._search_steps(query, mean_pooling)
        spoken_hits = self._speech.find_hits(query, self.settings.top_k, verbatim_only=is_ordered or bool(file_name))
        hits = merge_spoken_hits(hits, spoken_hits)
        if match_names:
            hits = merge_name_hits(hits, self.find_name_hits(file_name or query.text))
        if self._names_only and not hits:
            reason = f"“{query.text}” looks like a file name"
            reason = f"The model does not understand “{gibberish}”" if gibberish else reason
            self._warnings.append(f"{reason}, so it was matched against file names and speech only.")
        self._add_speech_warnings(query, hits, spoken_hits)
        return hits

    def search_query(self, query: Query, exclusions: ExclusionFilter | None = None) -> list[Hit]:
        """Return the best hits for `query`, including those below the match threshold."""
        exclusions = exclusions or ExclusionFilter(self.retriever, self.settings.exclusions)

        def build_hits(files: Sequence[VideoFile]) -> Iterator[ExplainableHit]:
            for file, scores in _score_videos(self.index.iter_video_batches(files), query, exclusions):
                moments = scores.find_moments()
                best = get_best_moment(moments) or scores.find_nearest_moment()
                concepts, ranking_score = query.get_concepts(scores.video, best), scores.ranking_score
                hit = Hit.from_moment(file, best, moments=moments, concepts=concepts, ranking_score=ranking_score)
                yield hit, [(query, scores)]

        return self._collect_hits([query], self.settings.top_k, build_hits, may_exclude=bool(exclusions.texts))

    def find_name_hits(self, text: str) -> list[Hit]:
        """Return a hit for each video whose name matches `text`, unless it names or shows an excluded thing."""
        exclusions = ExclusionFilter(self.retriever, self.settings.exclusions)
        files: dict[str, VideoFile] = {}
        for file in self.index.files.find_by_name(text, self.settings.top_k, self._candidates.allowed_paths):
            if file.content_hash in files or exclusions.is_mentioned(file.name):
                continue
            if self._candidates.check_file(file, 0):
                files[file.content_hash] = file
        excluded_ranges = exclusions.find_time_ranges(self.index, files.values())
        return [
            Hit.from_file(file, 1.0 if is_exact_name(text, file.name) else MATCH_THRESHOLD, by_name=True)
            for file in files.values()
            if not excluded_ranges.get(file.content_hash)
        ]

    def _search_steps(self, query: ParsedQuery, mean_pooling: bool) -> list[Hit]:
        """Return the hits of a single description, or of ordered steps, which may also be spoken."""
        texts = [step.text for step in query.steps if not step.is_quoted]
        self._warnings += get_language_warnings(self.retriever.head.config.backbone, [*texts, *query.all_exclusions])
        queries = dict(zip(texts, build_text_queries(self.retriever, texts) if texts else (), strict=True))
        filters = [
            ExclusionFilter(self.retriever, (*step.exclusions, *query.exclusions), step.text) for step in query.steps
        ]
        if len(query.steps) > 1:
            if mean_pooling:
                self._warnings.append("Steps are ranked by their match probabilities, so mean pooling was not used.")
            return self._search_sequence(query.steps, queries, filters)
        if not queries:
            return []
        (text_query,) = queries.values()
        if mean_pooling:
            text_query = MeanPoolingQuery(self.retriever, text_query.text, text_query.encoded)
        return self.search_query(text_query, filters[0])

    def _search_sequence(
        self, steps: Sequence[ParsedStep], queries: dict[str, TextQuery], filters: Sequence[ExclusionFilter]
    ) -> list[Hit]:
        # A video with every step may not rank first for any single step.
        count = max(self.settings.top_k, MIN_VIDEOS_PER_STEP)
        spoken = [self._speech.find_step_moments(*pair, count) for pair in zip(steps, filters, strict=True)]

        def build_hits(files: Sequence[VideoFile]) -> Iterator[ExplainableHit]:
            for batch_files in batch_by_duration(files):
                # These omit blank videos, which can still have spoken steps.
                batches = list(self.index.iter_video_batches(batch_files))
                visual = [
                    {file: (query, scores) for file, scores in _score_videos(batches, query, exclusions)}
                    if (query := queries.get(step.text))
                    else {}
                    for step, exclusions in zip(steps, filters, strict=True)
                ]
                for file in batch_files:
                    scored_steps = [
                        ScoredStep(step.text, scores.get(file), moments.get(file, []))
                        for step, scores, moments in zip(steps, visual, spoken, strict=True)
                    ]
                    if hit := build_ordered_hit(file, scored_steps):
                        yield hit, [step.visual for step in scored_steps if step.visual]

        may_exclude, spoken_files = any(exclusions.texts for exclusions in filters), list(chain(*spoken))
        return self._collect_hits(list(queries.values()), count, build_hits, may_exclude, spoken_files)

    def _collect_hits(
        self,
        queries: Sequence[Query],
        count: int,
        build_hits: Callable[[Sequence[VideoFile]], Iterable[ExplainableHit]],
        may_exclude: bool,
        extra_files: Sequence[VideoFile] = (),
    ) -> list[Hit]:
        """Return the `top_k` best hits among `extra_files` and at least `count` candidates for each of `queries`."""
        settings, scored_hashes = self.settings, set[str]()
        ranked: list[ExplainableHit] = []

        def get_sort_key(pair: ExplainableHit) -> tuple[bool, float, bool]:
            hit = pair[0]
            return not (settings.keep_all or hit.is_match), -hit.ranking_score, hit.in_order is False

        while True:
            candidates = chain(extra_files, *(self._candidates.select_files(query, count) for query in queries))
            files = {file.content_hash: file for file in candidates if file.content_hash not in scored_hashes}
            scored_hashes.update(files)
            # The scores hold a video's embeddings, so they are kept only to be explained.
            ranked += [(hit, scored if settings.explain else []) for hit, scored in build_hits(list(files.values()))]
            if not (may_exclude and files and len(ranked) < settings.top_k and count < MAX_RESULTS):
                break
            count *= CANDIDATE_GROWTH_FACTOR
        return [
            replace(hit, explanation=explain_hit(hit, scored)) if settings.explain else hit
            for hit, scored in sorted(ranked, key=get_sort_key)[: settings.top_k]
        ]

    def _add_speech_warnings(self, query: ParsedQuery, hits: Sequence[Hit], spoken_hits: Sequence[Hit]) -> None:
        spoken_hashes = {hit.content_hash for hit in spoken_hits if hit.is_match}
        if query.unparsed_negation and not spoken_hashes and not self._names_only:
            self._warnings.append(
                f"“{query.unparsed_negation}” was read as part of the description, and the model mostly ignores "
                "negation. To leave something out, write “a cat without a baby” or “a cat -baby”."
            )
        matches = [hit for hit in hits if hit.is_match]
        if spoken_hashes and not any(hit.content_hash in spoken_hashes for hit in matches[: self.settings.top_k]):
            self._warnings.append(
                "This is also said in videos that rank lower. Put it in quotes to search speech alone."
            )


def _score_videos(
    batches: Iterable[VideoBatch], query: Query, exclusions: ExclusionFilter
) -> Iterator[tuple[VideoFile, VideoScores]]:
    """Yield each file that has frames left after `exclusions`, with its scores."""
    for batch in batches:
        for file, scores in zip(batch.files, exclusions.apply(batch, query.score_batch(batch)), strict=True):
            if not scores.is_empty:
                yield file, scores
