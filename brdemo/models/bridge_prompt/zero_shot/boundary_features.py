"""Change-point features of frame embeddings and label scores, which are the zero-shot fusion module's input."""

import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import avg_pool1d, cosine_similarity, pad

from brdemo.checkpoints.serialization import ConfigModel
from brdemo.utils.viterbi import viterbi_decode


class BoundaryFeatureConfig(ConfigModel):
    """The scales at which boundary features are computed."""

    radii: tuple[Annotated[int, Field(ge=1, le=64)], ...] = (1, 2, 4, 8)
    """The lengths, in frames, of the windows that are compared on either side of a frame."""
    transition_penalties: tuple[Annotated[float, Field(ge=0)], ...] = (1.5, 4.0, 10.0)
    """Each gives one feature: whether a Viterbi path with this constant penalty changes label on the frame."""

    @property
    def num_features(self) -> int:
        return 4 * len(self.radii) + len(self.transition_penalties) + 3


def sum_adjacent_windows(values: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """Return, for each row t of `values` (time, channels), the sums of rows [t - radius, t) and [t, t + radius)."""
    sums = radius * avg_pool1d(pad(values.T, (radius, radius - 1))[None], radius, 1)[0].T
    return sums[: len(values)], sums[radius:]


def compute_boundary_features(embeddings: Tensor, scores: Tensor, config: BoundaryFeatureConfig) -> Tensor:
    """Return (time, config.num_features) from `embeddings` (time, embed_dim) and `scores` (time, classes).

    The features are invariant to the order of the classes, so the fusion module transfers to any label list.
    """
    relative_logits = scores - scores.amax(1, keepdim=True)
    features = []
    for radius in config.radii:
        # The log cosine distance between the two windows' embeddings.
        features.append((1.003 - cosine_similarity(*sum_adjacent_windows(embeddings, radius))).log() / 1.5 + 1.5)
        before, after = sum_adjacent_windows(relative_logits, radius)
        transition_gain = before.amax(1) + after.amax(1) - (before + after).amax(1)
        features.append(transition_gain.clamp_min(0).log1p())
        before, after = before / radius, after / radius
        # Twice the squared Hellinger distance between the two windows' class distributions.
        features.append(2 - 2 * (before.softmax(1) * after.softmax(1)).sqrt().sum(1))
        features.append((before - after).std(1).log1p())
    for penalty in config.transition_penalties:
        path = viterbi_decode(relative_logits.cpu().numpy(), penalty)
        features.append(torch.from_numpy(np.diff(path, prepend=path[0]) != 0).to(scores))
    # The margin between the top two classes, the number of classes, and a flag for the first frame.
    features.append(relative_logits.topk(2).values[:, 1].neg().log1p())
    features.append(scores.new_full((len(embeddings),), math.log(scores.shape[1]) / 3 - 1))
    features.append((torch.arange(len(embeddings)) == 0).to(scores))
    return torch.stack(features, 1)
