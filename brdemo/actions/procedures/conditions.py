"""Separate the action that a step names from its conditions, such as "(optional)" or "for at least 20 s"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from brdemo.actions.procedures.durations import parse_duration

# Text in brackets, or a run of text up to a bracket or a separator. "1,000" and "0:20" contain no separator.
CLAUSE_PATTERN = re.compile(
    r"[(\[](?P<bracketed>[^()\[\]]*)[)\]]|(?:(?![,;:](?!\d)|(?<!\d)\s[-\u2013\u2014]\s)[^()\[\]])+"
)
SEPARATOR_PATTERN = re.compile(r";|,(?!\d)")
SEPARATORS = " ,;:-\u2013\u2014"
NUMBER_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|"
    "(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|dozen|half"
)
# Digits inside a name, as in "N95" or "3D", are not a number.
NUMBER = rf"(?:(?<![^\W\d])(?![23]d\b)(?<!\d)\d+(?:[.,:/]\d+)*|[\u00bc-\u00be]|\b(?:{NUMBER_WORDS})\b)"
UNIT = r"(?:(?:sec|second|min|minute|hr|hour|rep|repetition)s?|times)\b"
# What starts a condition. The condition runs from there to the end of its clause.
CONDITION_PATTERN = re.compile(
    rf"""
    (?:\bfor\s+)?
    (?: \b(?:at\ (?:least|most)|(?:not?\ )?(?:more|less|longer|fewer)\ than|(?:a\ )?(?:min|max)(?:imum)?)\b
      | \b(?:within|until|till|unless|if|only|when|whenever|while|before|after|without|every|exactly)\b
      | \b(?:once|twice|thrice|again|repeat|repeatedly|(?:as|where)\ (?:needed|necessary|required))\b
      | [<>\u2264\u2265] | (?:\bx|\u00d7)\s?\d+
      | (?:\bup\ to\ )?{NUMBER}\+?\s*(?:{UNIT}|(?:m?s|h|x)\b|\u00d7) | \d+:\d\d
      | (?:\b(?:half\ )?(?:an?|a\ few|several|many)\ )?\b{UNIT} )
    """,
    re.IGNORECASE | re.VERBOSE,
)
QUANTITY_PATTERN = re.compile(rf"{NUMBER}\S*(?: \w+)?", re.IGNORECASE)
NUMBER_PATTERN = re.compile(NUMBER, re.IGNORECASE)
MIN_DURATION_PATTERN = re.compile(
    r"(?:for )?(?:(?:at least|not? less than|(?:a )?min(?:imum)?\b\.?(?: of)?|>=|\u2265):? ?(?P<prefixed>.+)"
    r"|(?P<suffixed>.+?)(?: or (?:more|longer)| minimum| at least|\+)\.?)",
    re.IGNORECASE,
)


@dataclass
class StepConditions:
    """One line of a procedure, split into its action and its conditions."""

    action: str = ""
    optional: bool = False
    min_seconds: float = 0
    unchecked: list[str] = field(default_factory=list)
    """The numbers and conditions that cannot be checked, as written."""


def parse_step(text: str, labels: Sequence[str]) -> StepConditions:
    """Split `text` into its action and conditions.

    An unchecked condition stays in `action` if one of `labels` contains it, so that the step can match that label.
    """
    step, action_fragments, position = StepConditions(), [], 0
    for start, end, conditions in _find_conditions(text):
        unchecked = [condition for condition in conditions if not _apply_condition(step, condition)]
        step.unchecked += unchecked
        if len(unchecked) < len(conditions) or not all(_is_in_action(clause, labels) for clause in unchecked):
            action_fragments.append(text[position:start])
            position = end
    action_fragments.append(text[position:])
    if len(action_fragments) > 1:
        action_fragments = [fragment.strip(SEPARATORS + ".") for fragment in action_fragments]
    step.action = " ".join(filter(None, action_fragments)).strip()
    quoted = " ".join(step.unchecked)
    step.unchecked += [
        quantity for quantity in QUANTITY_PATTERN.findall(step.action) if not _is_quoted(quantity, quoted)
    ]
    return step


def is_part_of_label(condition: str, label: str) -> bool:
    """Return whether `label` has the numbers and keywords of `condition`, or all its words if it has neither."""
    keywords = " ".join([*CONDITION_PATTERN.findall(condition), *NUMBER_PATTERN.findall(condition)])
    return _split_words(keywords or condition) <= _split_words(label)


def _is_quoted(quantity: str, quoted: str) -> bool:
    return _split_words(quantity) <= _split_words(quoted)


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:[.,:/]\d+)*|[^\W\d]+|[<>\u00d7\u2264\u2265]", text.casefold()))


def _is_in_action(condition: str, labels: Sequence[str]) -> bool:
    """Return whether `condition` is part of one of `labels`, or a plain qualifier such as "(left)"."""
    is_qualifier = not (CONDITION_PATTERN.search(condition) or NUMBER_PATTERN.search(condition))
    return is_qualifier or any(is_part_of_label(condition, label) for label in labels)


def _find_conditions(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the start and end index of each span of conditions in `text`, and those conditions."""
    for clause in CLAUSE_PATTERN.finditer(text):
        if clause["bracketed"] is not None:
            fragments = [fragment.strip() for fragment in SEPARATOR_PATTERN.split(clause["bracketed"])]
            yield *clause.span(), list(filter(None, fragments))
        elif _is_optional(clause[0]):
            yield *clause.span(), [clause[0]]
        elif keyword := CONDITION_PATTERN.search(text, *clause.span()):
            yield keyword.start(), clause.end(), [text[keyword.start() : clause.end()].strip()]


def _is_optional(condition: str) -> bool:
    return condition.strip(SEPARATORS + ".").casefold() == "optional"


def _apply_condition(step: StepConditions, condition: str) -> bool:
    """Record `condition` in `step`. Return False if it is not understood."""
    if _is_optional(condition):
        step.optional = True
        return True
    bound = MIN_DURATION_PATTERN.fullmatch(condition)
    seconds = parse_duration(bound["prefixed"] or bound["suffixed"]) if bound else None
    step.min_seconds = max(step.min_seconds, seconds or 0)
    return seconds is not None
