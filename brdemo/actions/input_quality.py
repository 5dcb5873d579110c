"""Warn about dark or out-of-distribution frames, and cap the confidence of actions in them."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from brdemo.actions.results import Action
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.config import MIN_BRIGHTNESS, ActionsConfig

# A few affected frames, as from a hand over the lens, do not justify a warning.
MIN_WARNING_FRACTION = 0.2
# Above this, the warning refers to the whole video and gives no percentage.
WHOLE_VIDEO_FRACTION = 0.95


def find_dark_frames(video: VideoFeatures, config: ActionsConfig) -> Tensor:
    """Return a mask (time,) of dark frames. Blank frames, as in a fade, count only if every frame is dark."""
    is_dark = video.brightness < config.min_brightness
    return is_dark if is_dark.all() else is_dark & ~video.blank


def estimate_min_brightness(training_videos: Sequence[VideoFeatures]) -> float:
    """Return `min_brightness` for a supervised head, which handles video about as dark as its training set."""
    brightness = torch.cat([video.brightness[~video.blank] for video in training_videos])
    return round(min(MIN_BRIGHTNESS, float(brightness.quantile(0.1)) / 2), 1)


def get_quality_warning(is_dark: Tensor, is_ood: Tensor, is_ood_classified: bool = False) -> str | None:
    """Return at most one warning from two frame masks. Darkness has priority, since it also causes OOD frames."""
    dark_fraction, ood_fraction = float(is_dark.float().mean()), float(is_ood.float().mean())
    if dark_fraction >= MIN_WARNING_FRACTION:
        return f"{_describe_fraction(dark_fraction)} too dark to analyse, so the actions found there are unreliable."
    if ood_fraction >= MIN_WARNING_FRACTION:
        subject = _describe_fraction(ood_fraction)
        outcome = "the actions found there are unreliable" if is_ood_classified else "no actions are reported there"
        return f"{subject} unlike anything that the model was trained on, so {outcome}."
    return None


def cap_confidences(
    actions: Sequence[Action], video: VideoFeatures, is_unreliable: Tensor, config: ActionsConfig
) -> list[Action]:
    """Return `actions`, with at most `config.max_dark_confidence` where half the frames are unreliable."""

    def cap_confidence(action: Action) -> Action:
        start = min(round(action.start / video.step_seconds), len(is_unreliable) - 1)
        end = max(round(action.end / video.step_seconds), start + 1)
        if is_unreliable[start:end].float().mean() < 0.5 or action.confidence <= config.max_dark_confidence:
            return action
        return replace(action, confidence=config.max_dark_confidence, runners_up=[])

    return list(map(cap_confidence, actions))


def _describe_fraction(fraction: float) -> str:
    return "This video is" if fraction > WHOLE_VIDEO_FRACTION else f"About {fraction:.0%} of this video is"
