"""Detect a recording environment that a supervised head was not trained in."""

import torch

from brdemo.actions.decoding.sections import split_into_sections
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.supervised.head import SupervisedHead
from brdemo.runtime.devices import device_guard


def is_new_domain(head: ActionsHead, video: VideoFeatures) -> bool:
    """Return whether most frames are far from every scene prototype, where a head makes confident errors."""
    if not isinstance(head, SupervisedHead):
        return False
    similarities = []
    for section in split_into_sections(len(video.embeddings)):
        with device_guard(head.device):
            scenes = head.config.get_inputs(video.slice_frames(section.output_frames), head.device).scenes
            similarities.append((scenes @ head.prototypes.T).amax(1).cpu())
    return bool(torch.cat(similarities)[~video.blank].median() < head.config.verdicts.min_domain_similarity)
