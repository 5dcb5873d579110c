"""Convert a head's `WindowOutputs` to `Window` results, with times in seconds and label names."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from brdemo.actions.decoding.sections import Section
from brdemo.actions.decoding.segmentation import NUM_RUNNERS_UP
from brdemo.actions.explanation.results import Slot, Vote, Window
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.prompts import BACKGROUND_LABEL, IntegratedPrompt, OrdinalPrompt
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs
from brdemo.utils.viterbi import find_runs


def build_windows(
    outputs: WindowOutputs, section: Section, video: VideoFeatures, labels: Sequence[str]
) -> Iterator[Window]:
    """Yield the windows whose centre is in the output frames of `section`. `labels` names the scored columns."""
    class_names = [*labels, None]
    token_frames = section.input_frames.start + outputs.token_indices
    top_votes = outputs.label_probs.topk(min(1 + NUM_RUNNERS_UP, len(class_names)))
    median_slots = compute_median_slots(outputs.slot_assignments).numpy()
    for index, frames in enumerate(token_frames.tolist()):
        if not section.output_frames.start <= frames[len(frames) // 2] < section.output_frames.stop:
            continue
        times = [video.get_start_seconds(frame) for frame in (*frames, frames[-1] + 1)]
        slots = []
        for slot, start, end in find_runs(median_slots[index]):
            names = (class_names[column] for column in top_votes.indices[index, slot].tolist())
            best, *runners_up = map(Vote, names, _round_values(top_votes.values[index, slot], 3))
            slots.append(
                Slot(
                    ordinal=slot + 1,
                    label=best.label,
                    probability=best.probability,
                    start=times[start],
                    end=times[end],
                    prompt=OrdinalPrompt(slot).text,
                    runners_up=runners_up,
                    frame_probabilities=_round_values(outputs.slot_assignments[index, slot], 2),
                )
            )
        sentence = IntegratedPrompt([slot.label or BACKGROUND_LABEL for slot in slots]).text
        yield Window(times[0], times[-1], _round_values(outputs.count_probs[index], 4), slots, sentence)


def compute_median_slots(slot_assignments: Tensor) -> Tensor:
    """Return each frame's median slot (windows, frames). Unlike the mode, it never decreases or skips a slot."""
    return (slot_assignments.cumsum(1)[:, :-1] < 0.5).sum(1)


def _round_values(values: Tensor, digits: int) -> list[float]:
    return [round(value, digits) for value in values.tolist()]
