"""The terminal output of the `recognize` command."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import brdemo
from brdemo.cli.output import print_json, print_message
from brdemo.errors import VideoError
from brdemo.utils.tables import format_seconds

if TYPE_CHECKING:
    from brdemo.actions.explanation.results import Explanation

MIN_PRINTED_PROBABILITY = 0.01


def print_failure(name: str, error: VideoError, as_json: bool) -> None:
    """Print the error of the video `name`. In JSON it goes to standard output, in place of a result."""
    if as_json:
        print_json({"video": name, "error": str(error)})
    else:
        print_message(f"Error: {error}")


def print_recognition(result: "brdemo.Recognition", as_json: bool) -> None:
    """Print the actions of `result`, with its procedure report and explanation if it has them."""
    if as_json:
        print_json(result.to_dict())
        return
    joined = f" ({len(result.joined_files)} files joined)" if result.joined_files else ""
    print(f"{result.display_name}: {result.format_count()} in {format_seconds(result.duration)}{joined}")
    _print_actions(result.actions)
    for warning in result.warnings:
        print_message(f"Warning: {result.display_name}: {warning}")
    if verification := result.procedure:
        print(f"  {verification.format_summary()}")
        for step in verification.steps:
            print(f"    {step.label}: {step.format_status()}. {step.note}".rstrip())
            if step.likeliest:
                print(f"      Likeliest at {_format_range(*step.likeliest)}")
    if result.explanation:
        _print_explanation(result.explanation)


def _print_explanation(explanation: "Explanation") -> None:
    for window in explanation.windows:
        counts = ", ".join(
            f"{count} ({probability:.0%})"
            for count, probability in enumerate(window.count_probabilities, 1)
            if probability >= MIN_PRINTED_PROBABILITY
        )
        print(f"  Window {_format_range(window.start, window.end)}, count token: {counts}")
        for slot in window.slots:
            vote = f"{slot.label or 'no action'} ({slot.probability:.0%})"
            print(f"    {slot.prompt} {_format_range(slot.start, slot.end)}  {vote}")
        print(f'    "{window.sentence}"')
    if explanation.windows:
        print("  Without the fusion:")
        _print_actions(explanation.actions_without_fusion)
    for note in explanation.notes.values():
        print(f"  {note}")


def _print_actions(actions: Iterable["brdemo.Action"]) -> None:
    for position, action in enumerate(actions, 1):
        print(f"{position:4}. {_format_range(action.start, action.end)}  {action.label} ({action.confidence:.0%})")


def print_uncertain_moments(results: Iterable["brdemo.Recognition"], count: int, as_json: bool) -> None:
    """Print the `count` moments of `results` that most need a label. In JSON they are one object, under "uncertain"."""
    from brdemo.actions.uncertainty import find_uncertain_moments

    moments = find_uncertain_moments(results, count)
    if as_json:
        print_json({"uncertain": [moment.to_dict() for moment in moments]})
        return
    print("The moments that most need a label:")
    for position, moment in enumerate(moments, 1):
        name = f"{moment.video} ({moment.region})" if moment.region else moment.video
        print(f"{position:4}. {name} {_format_range(moment.start, moment.end)}  {moment.format_prediction()}")


def _format_range(start: float, end: float) -> str:
    return f"{format_seconds(start)}-{format_seconds(end)}"
