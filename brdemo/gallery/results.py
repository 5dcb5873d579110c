"""The result types of searching and indexing. Times are in seconds, and scores are between 0 and 1."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from brdemo.gallery.storage.file_table import VideoFile
from brdemo.retrieval.explanation import Explanation
from brdemo.video.discovery import describe_skip_reasons

if TYPE_CHECKING:
    from pandas import DataFrame

MATCH_THRESHOLD = 0.5
MAX_NON_MATCH_SCORE = 0.4999
MAX_NEAR_MISSES = 6
DATAFRAME_COLUMNS = ("rank", "video", "id", "path", "date", "is_match", "start", "end", "score", "source", "text")


@dataclass(frozen=True)
class Moment:
    """A time range of a video, with its match probability."""

    start: float
    end: float
    score: float
    source: Literal["visual", "speech"] = "visual"
    text: str | None = None
    """The words of a spoken moment."""
    text_source: str | None = None
    """Where `text` is from: "subtitles", "transcript", or "tags" for the container's title and description."""

    def describe_text(self) -> str:
        """Return the quoted words with their origin, or an empty string for a visual moment."""
        return f"{'Tagged' if self.text_source == 'tags' else 'Heard'}: “{self.text}”" if self.text else ""


@dataclass(frozen=True)
class QueryStep:
    """The time range of one step of an ordered query. The times are None if the step was not found."""

    query: str
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True)
class Hit:
    """One video in the search results. `start`, `end`, `score`, `source` and `text` are those of its best moment."""

    video: str
    id: str
    path: Path
    start: float
    end: float
    score: float
    concepts: list[str] = field(default_factory=list)
    parts: list[QueryStep] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
    """All matching moments, in time order."""
    in_order: bool | None = None
    """Whether the steps of an ordered query occur in order. None unless all were found."""
    by_name: bool = False
    """Whether the file name matches the query."""
    duration: float = 0
    display_name: str = field(default="", compare=False)
    """`video`, with a tag if another entry has the same name."""
    date: str | None = None
    """The recording date, as YYYY-MM-DD."""
    source: Literal["visual", "speech"] = "visual"
    text: str | None = None
    text_source: str | None = None
    ranking_score: float = field(default=0, compare=False)
    """Orders the visual hits of one query. It is not a probability."""
    explanation: Explanation | None = None

    @classmethod
    def from_moment(cls, file: VideoFile, moment: Moment, **fields: Any) -> "Hit":
        """Return the hit of `file` whose best moment is `moment`."""
        fields |= {"duration": round(file.duration, 3), "display_name": file.display_name, "date": file.date}
        return cls(file.name, file.id, file.path, **vars(moment), **fields)

    @classmethod
    def from_file(cls, file: VideoFile, score: float, **fields: Any) -> "Hit":
        """Return a hit whose only moment is all of `file`."""
        moment = Moment(0.0, round(file.duration, 3), score)
        return cls.from_moment(file, moment, moments=[moment], **fields)

    @property
    def best_moment(self) -> Moment:
        """The moment that represents the hit. For an ordered query, it extends over all steps."""
        return Moment(self.start, self.end, self.score, self.source, self.text, self.text_source)

    @property
    def content_hash(self) -> str:
        """The content hash of the video, which its duplicates share."""
        return self.id.partition("-")[0]

    @property
    def is_match(self) -> bool:
        """Whether the score reaches the match threshold."""
        return self.score >= MATCH_THRESHOLD

    @property
    def displayed_moments(self) -> list[Moment]:
        """The matching moments, or the best moment if none matches."""
        return self.moments or [self.best_moment]

    def get_notes(self) -> list[str]:
        """Return notes to display with the hit: missing steps, wrong order, or a match by name."""
        notes = [f"“{step.query}” was not found" for step in self.parts if step.start is None]
        if self.in_order is False:
            notes.append("the steps are in the wrong order")
        if self.by_name:
            notes.append("its name matches")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON fields, which omit the local path."""
        omitted_keys = ["path", "display_name", "ranking_score", *([] if self.explanation else ["explanation"])]
        fields = {key: value for key, value in asdict(self).items() if key not in omitted_keys}
        return fields | {"is_match": self.is_match}


@dataclass(frozen=True)
class SelectedMoment:
    """A moment to export. `duration` is that of its source video."""

    query: str
    video: str
    path: Path
    duration: float
    start: float
    end: float
    score: float
    is_private: bool = False
    """Whether exports must omit the local path."""
    text: str | None = None
    """The words of a spoken moment."""

    @classmethod
    def from_hit(cls, query: str, hit: Hit, moment: Moment) -> "SelectedMoment":
        """Select `moment` of `hit`, a result for `query`."""
        return cls(query, hit.video, hit.path, hit.duration, moment.start, moment.end, moment.score, text=moment.text)

    @property
    def exported_path(self) -> Path:
        """The path to write in exports: the gallery name if `is_private`, else the local path."""
        return Path(self.video) if self.is_private else self.path


@dataclass(frozen=True)
class SearchResult:
    """The hits for one query, best first."""

    query: str
    results: list[Hit]
    warnings: list[str] = field(default_factory=list)
    names_only: bool = False
    """Whether the query was a file name or gibberish, and so was not matched against frames."""
    near_misses: list[Hit] = field(default_factory=list)
    """The best-ranked videos below the match threshold. With `keep_all`, they are in `results` instead."""
    interpretation: str = ""
    """How the query was read, if not as one plain description."""
    excluded: list[str] = field(default_factory=list)
    """The exclusions that were applied, from the query and from `exclude`."""

    def picks(self) -> list[SelectedMoment]:
        """Return every displayed moment of every hit, for export."""
        return [
            SelectedMoment.from_hit(self.query, hit, moment) for hit in self.results for moment in hit.displayed_moments
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON fields."""
        return {
            "query": self.query,
            "interpretation": self.interpretation,
            "excluded": self.excluded,
            "results": [hit.to_dict() for hit in self.results],
            "near_misses": [hit.to_dict() for hit in self.near_misses],
            "warnings": self.warnings,
        }

    def to_dataframe(self) -> "DataFrame":
        """Return one row for each displayed moment of `results`, with `DATAFRAME_COLUMNS`. Ranks start at 1."""
        from pandas import DataFrame

        rows = [
            vars(hit) | vars(moment) | {"rank": rank, "is_match": hit.is_match}
            for rank, hit in enumerate(self.results, 1)
            for moment in hit.displayed_moments
        ]
        return DataFrame(rows, columns=list(DATAFRAME_COLUMNS))

    def _repr_html_(self) -> str:
        from brdemo.gallery.notebook import render_search_result

        return render_search_result(self)


@dataclass
class IndexReport:
    """Counts of files and messages from one indexing run."""

    added: int = 0
    unchanged: int = 0
    recognised: int = 0
    """Moved files and duplicates, which needed no encoding."""
    refreshed: int = 0
    """Videos that were re-encoded because their embeddings were missing or outdated."""
    forgotten: int = 0
    """Entries that were pruned because their files are gone."""
    subtitled: int = 0
    """Videos whose subtitles were read, for the first time or after a change."""
    transcribed: int = 0
    """Videos whose transcription was completed, and found speech."""
    passed_over: list[str] = field(default_factory=list)
    """One reason for each skipped file that might be a video."""
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON fields, with skipped files counted by reason."""
        return asdict(self) | {"passed_over": dict(Counter(self.passed_over))}

    def summary(self) -> str:
        """Return a one-line summary of the counts."""
        counts = {
            "added": self.added,
            "unchanged": self.unchanged,
            "moved or duplicate": self.recognised,
            "re-encoded": self.refreshed,
            "gone": self.forgotten,
            "with subtitles": self.subtitled,
            "transcribed": self.transcribed,
            "failed": len(self.failures),
        }
        summary = ", ".join(f"{count} {label}" for label, count in counts.items() if count or label == "added") + "."
        return f"{summary} {describe_skip_reasons(self.passed_over)}".strip()
