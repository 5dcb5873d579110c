"""The interface that `ZeroShotHead`, `SupervisedHead` and `BridgePrompt` implement."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import nn

from brdemo.backbones.clip import get_backbone_for_head
from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.features.sampler import SamplingOptions
from brdemo.features.streams import FeatureStream
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.config import ActionsConfig
from brdemo.models.bridge_prompt.predictions import FramePredictions
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs
from brdemo.segments import Segment
from brdemo.utils.progress import ProgressCallback


class ActionsHead(nn.Module, ABC):
    """The part of an action recognition model that follows the frozen backbone."""

    has_fixed_labels: ClassVar[bool]
    """Whether the head can predict only the labels that it was trained on."""

    def __init__(self, config: ActionsConfig) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    @property
    def classifies_ood_frames(self) -> bool:
        """Whether out-of-distribution frames can have actions. Otherwise they are background."""
        return False

    def get_encoder(self) -> FrameEncoder:
        """Return the encoder that produces this head's input embeddings."""
        return get_backbone_for_head(self.config)

    def prepare_labels(self, labels: Sequence[str], progress: ProgressCallback) -> None:
        """Do any slow work that `labels` need, such as text encoding, before `predict`, which reports no progress."""

    def get_sampling_options(self, labels: Sequence[str], progress: ProgressCallback) -> SamplingOptions:
        """Return how to sample a video for `labels`. By default every sample is encoded, without int8."""
        return SamplingOptions(disable_int8=True)

    def get_streams(self, labels: Sequence[str], progress: ProgressCallback) -> list[FeatureStream]:
        """Return the streams to extract for `labels`. `merge_streams` makes the input of `predict` from them."""
        return [FeatureStream(self.get_encoder(), self.get_sampling_options(labels, progress))]

    def find_lookalikes(
        self, video: VideoFeatures, segments: Sequence[Segment], progress: ProgressCallback
    ) -> dict[float, str]:
        """Return a note, by start time in seconds, for each segment that may show an action similar to its label."""
        return {}

    def explain_windows(self, video: VideoFeatures, labels: Sequence[str]) -> WindowOutputs | None:
        """Return the fusion module's outputs for the windows that `predict` merges, or None if it runs no fusion."""
        return None

    @abstractmethod
    def predict(self, video: VideoFeatures, labels: Sequence[str], with_fusion: bool = True) -> FramePredictions:
        """Return per-frame predictions for `labels`, which must be `config.labels` if the labels are fixed.

        `with_fusion=False` skips the fusion module, for the baseline that measures its contribution.
        """
