"""Parse a procedure from free text, with or without numbering, optional steps and minimum durations."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from brdemo.actions.procedures.conditions import parse_step
from brdemo.datasets.labels import parse_labels, split_single_line
from brdemo.errors import InputError

DASH = r"[-\u2013\u2014]"
# A bullet, "Step 2:", "2.", "(2)", "2.1)" or "2 - ", but not the number of "10 squats" or "2.5 turns".
NUMBERING_PATTERN = re.compile(
    rf"^(?:(?:{DASH}|[*•‣◦])\s*|step\s*\d+\s*(?:[.):]|{DASH})?\s+|\(?\d+(?:\.\d+)*(?:[.):](?!\d)\s*|\s+{DASH}\s+))+",
    re.I,
)
ANY_ORDER_PATTERN = re.compile(r"\W*(?:in )?any order\W*", re.I)


@dataclass(frozen=True)
class ParsedStep:
    """One expected step."""

    label: str
    optional: bool = False
    min_seconds: float = 0
    original_text: str = ""
    """The user's wording, if the step is a paraphrase of `label`."""
    unchecked: tuple[str, ...] = ()
    """Unparsed numbers and conditions. Each makes the step unsure, unless it is part of a learned label."""


@dataclass(frozen=True)
class ParsedProcedure:
    """The expected steps, in order."""

    steps: list[ParsedStep]
    any_order: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return [step.label for step in self.steps]


def parse_procedure(text: str | Iterable[str] | None, labels: Sequence[str] = ()) -> ParsedProcedure | None:
    """Parse one step per line, or return None if `text` is empty. A line that is one of `labels` is kept verbatim."""
    lines, known_labels = parse_labels(text), {label.casefold() for label in labels}
    if not lines:
        return None
    step_lines = split_single_line([line for line in lines if not ANY_ORDER_PATTERN.fullmatch(line)], labels)
    # "1 Rub", "2 Dry": a bare number is numbering only if every line has the next one.
    has_bare_numbering = len(step_lines) > 1 and all(line.startswith(f"{n} ") for n, line in enumerate(step_lines, 1))
    steps: list[ParsedStep] = []
    for line in step_lines:
        unnumbered = NUMBERING_PATTERN.sub("", line.partition(" ")[2] if has_bare_numbering else line).strip()
        conditions = parse_step(unnumbered, labels)
        step = ParsedStep(
            conditions.action, conditions.optional, conditions.min_seconds, unchecked=tuple(conditions.unchecked)
        )
        if line.casefold() in known_labels or unnumbered.casefold() in known_labels:
            label = line if line.casefold() in known_labels else unnumbered
            steps.append(replace(step, label=label, optional=False))
        elif step.label:
            steps.append(step)
        elif step.unchecked:
            steps.append(replace(step, label=unnumbered))
        elif steps:
            # A line with conditions alone, as in "Rub your thumbs, at least 20 s", continues the previous step.
            previous = steps.pop()
            min_seconds = max(previous.min_seconds, step.min_seconds)
            steps.append(replace(previous, optional=previous.optional or step.optional, min_seconds=min_seconds))
        elif step.optional or step.min_seconds:
            raise InputError(f"The condition '{unnumbered}' has no step. Write it after the step that it applies to.")
    if not steps:
        raise InputError("The procedure has no steps. Give them in order, one per line.")
    return ParsedProcedure(steps, any(map(ANY_ORDER_PATTERN.fullmatch, lines)))
