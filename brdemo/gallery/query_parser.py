"""Parsing of a text query into steps, exclusions and quoted phrases."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from brdemo.errors import InputError
from brdemo.gallery.filename_matching import parse_file_name
from brdemo.gallery.negation import find_unparsed_negation, split_exclusions
from brdemo.speech.query import QUOTED_PHRASE, QUOTES
from brdemo.utils.tables import dedupe_casefolded, validate_text

STEP_SEPARATOR = re.compile(
    r"""
      [,;.]?\s+ (?:and\s+)? (?:then|after\ that|afterwards) ,?\s+
    # "A man followed by his dog" is one scene. These words join steps only after a comma, or before an action.
    | [,;.]\s+ followed\ by \s+
    | (?<!\bis)(?<!\bare)(?<!\bbeing) \s+ followed\ by \s+ (?=\w{2,}ing\b(?:$|\s+(?:an?|the|it|them|his|her|up|down)\b))
    """,
    re.IGNORECASE | re.VERBOSE,
)
FOLLOWED_BY = re.compile(r"\s+followed by\s+", re.IGNORECASE)
LEADING_FIRST = re.compile(r"^first,?\s+", re.IGNORECASE)
TWO_ACTIONS = re.compile(r"^(\w{2,}ing\b.*?)\s+followed by\s+(?=\w{2,}ing\b)", re.IGNORECASE)
# While the query is split, an index between NUL characters, which `validate_text` removes, stands for each phrase.
PLACEHOLDER = re.compile(r"\0(\d+)\0")
MINUS_TERM = re.compile(r"(?:^|\s+)-(\0\d+\0|[^\W\d_][\w'\u2019-]*)")
MAX_STEPS = MAX_EXCLUSIONS = 8


@dataclass(frozen=True)
class ParsedStep:
    """What one step must show, and the `exclusions` that its own wording names."""

    text: str
    exclusions: tuple[str, ...] = ()

    @property
    def is_quoted(self) -> bool:
        """Whether the step consists of quoted phrases, and so is searched in speech only."""
        return bool(self.text) and not QUOTED_PHRASE.sub("", self.text).strip(" ,;.")


@dataclass(frozen=True)
class ParsedQuery:
    """A query as it was read."""

    text: str
    """The query without its -word terms, which is what file names and speech are searched for."""
    steps: tuple[ParsedStep, ...]
    exclusions: tuple[str, ...]
    """The -word terms and the `exclude` argument. They apply to every step."""
    unparsed_negation: str | None
    """A negation that stays in a description, where the backbone will probably ignore it."""

    @property
    def all_exclusions(self) -> list[str]:
        """The exclusions of every step, without duplicates."""
        step_exclusions = [exclusion for step in self.steps for exclusion in step.exclusions]
        return list(dedupe_casefolded([*step_exclusions, *self.exclusions]).values())

    def describe(self) -> str:
        """Return how the query was read, or an empty string if as one description, unchanged."""
        steps = [
            (f"the exact words {step.text}" if step.is_quoted else f"“{step.text}”")
            + (f" (leaving out {_join_quoted(step.exclusions)})" if step.exclusions else "")
            for step in self.steps
        ]
        description = ", then ".join(steps)
        if self.exclusions:
            description += f", leaving out {_join_quoted(self.exclusions)}"
        return "" if description == f"“{self.text}”" else f"Read as {description}."


def parse_query(text: str, exclude: Iterable[str] = ()) -> ParsedQuery:
    """Parse `text`, which `validate_text` has normalised. Nothing is split inside quotes."""
    if parse_file_name(text):
        return ParsedQuery(text, (ParsedStep(text),), parse_exclusions(exclude), None)
    phrases: list[str] = []

    def mask_phrase(match: re.Match[str]) -> str:
        phrases.append(match[0])
        return f"\0{len(phrases) - 1}\0"

    def unmask(masked_text: str) -> str:
        return PLACEHOLDER.sub(lambda match: phrases[int(match[1])], masked_text)

    masked = QUOTED_PHRASE.sub(mask_phrase, text)
    exclusions = parse_exclusions([*map(unmask, MINUS_TERM.findall(masked)), *exclude])
    masked = MINUS_TERM.sub("", masked).strip()
    split = list(map(split_exclusions, split_steps(masked)))
    steps = tuple(ParsedStep(unmask(kept), parse_exclusions(map(unmask, excluded))) for kept, excluded in split)
    negation = next(filter(None, (find_unparsed_negation(kept) for kept, _ in split)), None)
    query = ParsedQuery(unmask(masked), steps, exclusions, negation)
    if len(steps) > MAX_STEPS:
        raise InputError(f"The query has {len(steps)} steps; the limit is {MAX_STEPS}.")
    _validate_exclusion_count(query.all_exclusions)
    return query


def parse_exclusions(texts: Iterable[str]) -> tuple[str, ...]:
    """Return `texts` normalised, without quotes, empty items and duplicates."""
    stripped = (validate_text(text, "exclusion").strip(f"{QUOTES} ,;.") for text in texts)
    exclusions = tuple(dedupe_casefolded(filter(None, stripped)).values())
    _validate_exclusion_count(exclusions)
    return exclusions


def describe_exclusions(exclusions: Sequence[str]) -> str:
    """Return a sentence that lists `exclusions`, or an empty string if there are none."""
    return f"Leaving out {_join_quoted(exclusions)}." if exclusions else ""


def split_steps(query: str) -> list[str]:
    """Return the steps of `query`, or `[query]` if it is not an ordered query."""
    normalized_query = (
        FOLLOWED_BY.sub(" then ", query) if LEADING_FIRST.match(query) else TWO_ACTIONS.sub(r"\1 then ", query)
    )
    steps = [step for step in STEP_SEPARATOR.split(normalized_query) if step.strip(",;. ")]
    if len(steps) < 2:
        return [query]
    return [LEADING_FIRST.sub("", steps[0]), *steps[1:]]


def _validate_exclusion_count(exclusions: Sequence[str]) -> None:
    if len(exclusions) > MAX_EXCLUSIONS:
        raise InputError(f"The search has {len(exclusions)} exclusions; the limit is {MAX_EXCLUSIONS}.")


def _join_quoted(texts: Iterable[str]) -> str:
    return " and ".join(f"“{text}”" for text in texts)
