"""The heads that were trained on the folds of a dataset, and the one head that they make together."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import nn

from brdemo.datasets.encoded_dataset import LabelledFeatures
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.head import SupervisedHead
from brdemo.runtime.devices import device_guard
from brdemo.training.actions.folds import Fold
from brdemo.training.actions.frame_dataset import FrameDataset
from brdemo.training.actions.supervised_components import create_head


@dataclass(frozen=True)
class Ensemble:
    """Heads with one temporal model each, and the config that is tuned for them."""

    config: SupervisedConfig
    videos: Sequence[LabelledFeatures]
    folds: Sequence[Fold]
    heads: Sequence[SupervisedHead]
    """One for each fold, then possibly one that was trained on all `videos`."""

    @property
    def fold_heads(self) -> Sequence[SupervisedHead]:
        return self.heads[: len(self.folds)]

    def merge_heads(self) -> SupervisedHead:
        """Return a head with all temporal models, whose other components are fitted on all videos."""
        head = create_head(self.config, FrameDataset.from_videos(self.videos, self.config), seed=0)
        head.temporal_models = nn.ModuleList(model for member in self.heads for model in member.ensemble)
        head.config = head.config.model_copy(update={"num_temporal_models": len(head.temporal_models)})
        with device_guard(device := self.heads[0].device):
            return head.to(device)
