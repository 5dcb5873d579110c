"""The intermediate outputs behind a search hit. Every value is one that scoring uses or that the head computes."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Concept:
    """A word of the concept space, with its probability averaged over the two branches."""

    word: str
    probability: float


@dataclass(frozen=True)
class Attention:
    """The previewing-aware attention weight of each frame's segment, for segments of `granularity` frames."""

    granularity: int
    weights: list[float]


@dataclass(frozen=True)
class ScoreTerm:
    """One unweighted `value`, and what it adds to the `ranking` score and to the `match` score."""

    name: str
    value: float
    ranking: float
    match: float


@dataclass(frozen=True)
class SpanExplanation:
    """How the head scores `start` to `end` seconds of a video for `query`, which is one step of an ordered query."""

    query: str
    start: float
    end: float
    frame_times: list[float]
    """The start of each frame. It lasts until the next one, or until `end`."""
    attention: list[Attention]
    frame_weights: list[float]
    """The query's softmax over the frames, which pools them for the term "frames". This is not in the paper."""
    video_concepts: list[Concept]
    query_concepts: list[Concept]
    terms: list[ScoreTerm]
    ranking_score: float
    match_score: float
    match_threshold: float
    """The `match_score` at which the match probability is 0.5."""


@dataclass(frozen=True)
class Explanation:
    """The spans behind a hit, highest ranking score first, and `notes` on the parts that did not decide it."""

    spans: list[SpanExplanation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
