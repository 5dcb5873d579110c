"""Sentences that say what each part of an explanation decided, and what it did not."""

from collections.abc import Sequence

from brdemo.actions.results import Action
from brdemo.models.bridge_prompt.config import ActionsConfig
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs

NO_FUSION_NOTE = "This model has no fusion module, so no prompt decided the result. It classifies each frame directly."
BASELINE_NOTE = "The same features and decoder, with the transition penalty of a boundary probability of 50%."
PROCEDURE_NOTE = (
    "The procedure also constrained the result. The count's distribution and the timeline without the fusion do not "
    "use it."
)


def describe_parts(outputs: WindowOutputs, config: ActionsConfig) -> dict[str, str]:
    """Return a note on each kind of prompt, for a head with `config` that produced `outputs`."""
    decides_boundaries = config.transition_penalty.boundary_weight > 0
    slot_notes = [
        "The slots' boundaries, averaged over the windows, tell the decoder where an action may start."
        if decides_boundaries
        else "The decoder gives the slots' boundaries no weight in this model.",
        "Their votes, averaged likewise, are one part of each frame's label scores. A classifier of single "
        "frames is the other, and can outweigh them."
        if outputs.decides_labels
        else "Their votes did not decide the labels: those come from the frames' own scores, over each whole action.",
    ]
    notes = {
        "count": "The count token did not decide the video's count. It is a prior on how many slots this window fills."
        if outputs.decides_labels or decides_boundaries
        else "The count token did not decide anything in this model.",
        "slots": " ".join(slot_notes),
        "sentence": "The sentence is assembled from the slots, and did not decide the result.",
    }
    if not outputs.has_text_prompts:
        notes["prompts"] = "This model learned its prompts as vectors, so the sentences here only name them."
    return notes


def compare_timelines(with_fusion: Sequence[Action], without_fusion: Sequence[Action]) -> str:
    """Return a note on what the fusion module changed in one video."""
    if len(with_fusion) != len(without_fusion):
        return f"The fusion changed the count from {len(without_fusion)} to {len(with_fusion)}."
    pairs = list(zip(with_fusion, without_fusion, strict=True))
    if any(first.label != second.label for first, second in pairs):
        return "The fusion changed the labels, and not the count."
    shifts = [max(abs(first.start - second.start), abs(first.end - second.end)) for first, second in pairs]
    if any(shifts):
        return f"The fusion moved boundaries by up to {max(shifts):.1f} s. It did not change the count or the labels."
    return "The fusion did not decide this result: the timeline is the same without it."
