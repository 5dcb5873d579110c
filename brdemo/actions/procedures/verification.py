"""Assign a status to each expected step. The status is "unsure" wherever the predictions do not support another."""

import math
from bisect import bisect
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from brdemo.actions.procedures.conditions import is_part_of_label
from brdemo.actions.procedures.label_matching import match_steps_to_labels
from brdemo.actions.procedures.parser import ParsedProcedure, ParsedStep, parse_procedure
from brdemo.actions.procedures.step_order import StepAlignment, align_steps
from brdemo.actions.results import Action, NearMiss, Procedure, Step
from brdemo.errors import InputError
from brdemo.models.bridge_prompt.config import VerdictConfig
from brdemo.segments import TimeRange

UNRELATED_VIDEO_NOTE = "Nothing in this video looks like any of the steps, so it seems to show something else."
NEW_DOMAIN_NOTE = (
    "The scene differs from those that the model was trained on, so it may have mistaken one step for another."
)


@dataclass(frozen=True)
class StepUncertainty:
    """Signals from inference, other than the actions' confidences, that can make a step unsure."""

    near_misses: Mapping[str, NearMiss] = field(default_factory=dict)
    """By label."""
    status_probs: Mapping[int, float] = field(default_factory=dict)
    """By step index: the total probability of the beam hypotheses that agree on the step's status."""
    unknown_labels: Collection[str] = ()
    """The step labels that the model cannot predict."""
    has_unusable_frames: bool = False
    learned_labels: Collection[str] = ()
    """The model's own labels. A number or condition inside one of them needs no separate check."""
    lookalike_notes: Mapping[float, str] = field(default_factory=dict)
    """By start time: a note for each action that may only resemble its label."""
    is_new_domain: bool = False


def check_procedure(actions: Sequence[Action], steps: str | Iterable[str]) -> Procedure:
    """Verify `steps`, a list or text with one step per line, against `actions` that were already detected."""
    labels = list(dict.fromkeys(action.label for action in actions))
    procedure = parse_procedure(steps, labels)
    if procedure is None:
        raise InputError("Give the expected steps in order, one per line.")
    return verify_steps(
        match_steps_to_labels(procedure, labels), actions, StepUncertainty(learned_labels=labels), VerdictConfig()
    )


def verify_steps(
    procedure: ParsedProcedure, actions: Sequence[Action], uncertainty: StepUncertainty, config: VerdictConfig
) -> Procedure:
    """Return the report on `procedure`. Only actions that reach `config.min_confidence` are matched to steps."""
    step_labels = [label.casefold() for label in procedure.labels]
    detections = [action for action in actions if action.confidence >= config.min_confidence]
    alignment = align_steps(step_labels, [action.label.casefold() for action in detections], procedure.any_order)
    near_misses = {label.casefold(): near_miss for label, near_miss in uncertainty.near_misses.items()}
    for action in sorted(actions, key=lambda action: action.confidence):
        if action.confidence < config.min_confidence:
            probability = max(action.confidence, config.near_miss_threshold)
            near_misses[action.label.casefold()] = NearMiss(action.start, action.end, probability)
    tentative_alignment = _align_with_near_misses(procedure, detections, alignment, near_misses, config)

    reports = []
    for index, step in enumerate(procedure.steps):
        status_prob = uncertainty.status_probs.get(index, 1)
        order_note = _describe_order_error(index, alignment, procedure)
        if step.label in uncertainty.unknown_labels:
            report = Step(step.label, "unsure", [], None, "This model was not trained on this step.")
        elif matches := [detections[position] for position in alignment.matches[index]]:
            if (other_index := alignment.swapped.get(index)) is not None:
                # A swap depends on both actions being correct.
                status_prob = min(status_prob, detections[alignment.matches[other_index][0]].confidence)
            report = _report_detected_step(step, matches, order_note)
            report = _apply_confidence_threshold(report, matches, status_prob, config)
            notes = uncertainty.lookalike_notes
            if lookalikes := [action for action in matches if action.start in notes]:
                report = _mark_unsure(report, notes[lookalikes[0].start])
        else:
            report = _report_undetected_step(step, near_misses.get(step_labels[index]), status_prob, config)
            report = _drop_misleading_link(report, detections, config)
        if not order_note and (note := _describe_order_error(index, tentative_alignment, procedure)):
            report = _mark_unsure(report, f"It may be out of order: {note[0].lower()}{note[1:]}")
        reports.append(_add_step_details(report, step))

    other_actions = [
        action.label
        for action in actions
        if action.confidence < config.min_confidence or action.label.casefold() not in step_labels
    ]
    known_reports = [report for report in reports if report.label not in uncertainty.unknown_labels]
    procedure_note = ""
    if len(known_reports) > 1 and all(report.status == "missed" and not report.times for report in known_reports):
        reports = [replace(report, status="unsure", likeliest=None) for report in reports]
        procedure_note = UNRELATED_VIDEO_NOTE
    elif uncertainty.has_unusable_frames or _is_mostly_low_confidence(actions, config):
        reports = list(map(_mark_undetected_unsure, reports))
    for missed, repeated in _find_confusions(reports, alignment, procedure.any_order):
        note = f"'{reports[missed].label}' may have been mistaken for '{reports[repeated].label}'."
        reports[missed] = _mark_unsure(reports[missed], f"It was not found. {note}")
        reports[repeated] = _mark_unsure(reports[repeated], f"It was found more than once. {note}")
    # A step that is misclassified as another goes undetected, and can make any other look repeated or out of order.
    if uncertainty.is_new_domain and any(not (report.times or report.optional) for report in known_reports):
        reports = list(map(_mark_deviation_unsure, reports))
    learned_labels = {label.casefold() for label in uncertainty.learned_labels}
    reports = [
        _flag_unchecked_conditions(report, step, step.label.casefold() in learned_labels)
        for report, step in zip(reports, procedure.steps, strict=True)
    ]
    return Procedure(reports, other_actions, procedure_note)


def _report_detected_step(step: ParsedStep, actions: Sequence[Action], order_note: str | None) -> Step:
    """Return the report of a step that has `actions`, of which the first best fits the expected order."""
    best_match, *repetitions = actions
    times = sorted((action.start, action.end) for action in actions)
    seconds = round(max(end - start for start, end in times), 2)
    if order_note:
        return Step(step.label, "out of order", times, best_match.confidence, order_note)
    if repetitions:
        # A repetition needs two correct actions, so it has the second highest confidence.
        return Step(step.label, "repeated", times, sorted(action.confidence for action in actions)[-2])
    if seconds < step.min_seconds:
        note = f"It lasted {seconds:g} s, and must last at least {step.min_seconds:g} s."
        return Step(step.label, "missed", times, best_match.confidence, note)
    return Step(step.label, "done", times, best_match.confidence)


def _report_undetected_step(
    step: ParsedStep, near_miss: NearMiss | None, status_prob: float, config: VerdictConfig
) -> Step:
    if near_miss is None:
        return Step(step.label, "missed", [], None)
    time_range = near_miss.start, near_miss.end
    if near_miss.probability >= config.near_miss_threshold or status_prob < config.confidence_threshold:
        return Step(step.label, "unsure", [], None, "Something like it was seen.", time_range)
    return Step(step.label, "missed", [], None, likeliest=time_range)


def _apply_confidence_threshold(
    report: Step, actions: Sequence[Action], status_prob: float, config: VerdictConfig
) -> Step:
    """Cap the confidence of `report` at `status_prob`, and make it unsure if that is below the threshold."""
    confidence = round(min(report.confidence or 0, status_prob), 3)
    if confidence >= config.confidence_threshold:
        return replace(report, confidence=confidence)
    weakest = min(actions, key=lambda action: action.confidence)
    note = f"Probably {report.status}. {report.note}".strip()
    return replace(report, status="unsure", confidence=confidence, note=note, likeliest=(weakest.start, weakest.end))


def _add_step_details(report: Step, step: ParsedStep) -> Step:
    """Add the optional flag, and quote the text of a paraphrased step so that a wrong label match is visible."""
    note = f"{report.note} You wrote '{step.original_text}'.".strip() if step.original_text else report.note
    return replace(report, optional=step.optional, note=note)


def _describe_order_error(index: int, alignment: StepAlignment, procedure: ParsedProcedure) -> str | None:
    if index in alignment.swapped:
        return f"It changed places with '{procedure.steps[alignment.swapped[index]].label}'."
    return "It came too early or too late." if index in alignment.moved else None


def _align_with_near_misses(
    procedure: ParsedProcedure,
    detections: Sequence[Action],
    alignment: StepAlignment,
    near_misses: Mapping[str, NearMiss],
    config: VerdictConfig,
) -> StepAlignment:
    """Repeat the alignment with each undetected step inserted at its near miss, if it has one."""
    labels = [label.casefold() for label in procedure.labels]
    events = [(action.start, action.label.casefold()) for action in detections]
    for label in dict.fromkeys(label for label, matches in zip(labels, alignment.matches, strict=True) if not matches):
        near_miss = near_misses.get(label)
        if (
            near_miss
            and near_miss.probability >= config.near_miss_threshold
            and not _overlaps_confident_action((near_miss.start, near_miss.end), detections, config)
        ):
            events.append((near_miss.start, label))
    if len(events) == len(detections):
        return alignment
    return align_steps(labels, [label for _, label in sorted(events)], procedure.any_order)


def _overlaps_confident_action(time_range: TimeRange, actions: Sequence[Action], config: VerdictConfig) -> bool:
    start, end = time_range
    return any(
        action.confidence >= config.confidence_threshold and action.start < end and start < action.end
        for action in actions
    )


def _drop_misleading_link(report: Step, actions: Sequence[Action], config: VerdictConfig) -> Step:
    """Remove `report.likeliest` if that time range overlaps a confident detection of another action."""
    if report.likeliest and _overlaps_confident_action(report.likeliest, actions, config):
        return replace(report, likeliest=None)
    return report


def _find_confusions(reports: Sequence[Step], alignment: StepAlignment, any_order: bool) -> list[tuple[int, int]]:
    """Return pairs of indices: a missed step, and a step that is repeated where the missed one belongs.

    One misclassified action explains both deviations, so neither is certain.
    """
    matches = alignment.matches
    detected_steps = [index for index, positions in enumerate(matches) if positions]
    repeated_steps = [index for index in detected_steps if reports[index].status == "repeated"]
    confusions = []
    for missed, report in enumerate(reports):
        if report.times or report.optional or report.status != "missed":
            continue
        split = bisect(detected_steps, missed)
        previous, following = detected_steps[:split][-1:], detected_steps[split:][:1]
        for repeated in repeated_steps:
            # If the repeated step is itself a neighbour, any of its occurrences may be the real one.
            positions = matches[repeated]
            lower = max((min(positions) if i == repeated else matches[i][0] for i in previous), default=-1)
            upper = min((max(positions) if i == repeated else matches[i][0] for i in following), default=math.inf)
            if any_order or any(lower < position < upper for position in positions):
                confusions.append((missed, repeated))
                repeated_steps.remove(repeated)
                break
    return confusions


def _is_mostly_low_confidence(actions: Sequence[Action], config: VerdictConfig) -> bool:
    """Return whether actions below `config.min_confidence` make up more than half of the total action time."""
    seconds = sum(action.end - action.start for action in actions if action.confidence < config.min_confidence)
    return seconds > sum(action.end - action.start for action in actions) / 2


def _mark_unsure(report: Step, note: str) -> Step:
    likeliest = report.likeliest or next(iter(report.times), None)
    return replace(report, status="unsure", note=f"{report.note} {note}".strip(), likeliest=likeliest)


def _mark_undetected_unsure(report: Step) -> Step:
    if report.status != "missed" or report.times:
        return report
    note = f"It was not found, but too much of the video is unclear to rule it out. {report.note}".strip()
    return replace(report, status="unsure", note=note)


def _mark_deviation_unsure(report: Step) -> Step:
    """Make a missed, repeated or out-of-order step unsure, because the video comes from a new domain."""
    if report.status in ("done", "unsure") or report.is_excused:
        return report
    return _mark_unsure(report, f"It seems {report.status}. {NEW_DOMAIN_NOTE}")


def _flag_unchecked_conditions(report: Step, step: ParsedStep, is_label_learned: bool) -> Step:
    """Make a step with an unchecked condition unsure, whatever its status.

    "3 times" may require a repetition, and "if dirty" may allow a step to be skipped.
    """
    conditions = [text for text in step.unchecked if not (is_label_learned and is_part_of_label(text, step.label))]
    if not conditions:
        return report
    quoted = " or ".join(f"'{condition}'" for condition in conditions)
    status_note = "" if report.status == "unsure" else f" Apart from that, the step is {report.status}."
    return _mark_unsure(report, f"Could not check {quoted}.{status_note}")
