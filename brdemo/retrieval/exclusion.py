"""Detection of the frames that show an excluded thing.

That thing is often a detail beside the query's subject, too weak to match as a query of its own. So it is scored in
context: along the difference between the embeddings of "a cat with a baby" and "a cat".
"""

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.models.rivrl.config import ExclusionConfig, SpanConfig
from brdemo.retrieval.localization import get_scene_indices
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.video_embeddings import VideoEmbeddings

# The context of an exclusion from a search that has no description, such as one by picture.
DEFAULT_CONTEXT = "a scene"


def compute_exclusion_direction(retriever: Retriever, excluded: str, context: str) -> Tensor:
    """Return the unit vector (embed_dim,) whose dot product with a frame embedding measures `excluded` in `context`."""
    context = context or DEFAULT_CONTEXT
    alone, without, together = retriever.backbone.encode_texts([excluded, context, f"{context} with {excluded}"])
    return normalize(retriever.center_text_embeddings(alone) + normalize(together - without, dim=0), dim=0)


def find_excluded_frames(
    video: VideoEmbeddings, margins: np.ndarray, config: ExclusionConfig, span_config: SpanConfig
) -> np.ndarray:
    """Return a mask (time,) of the frames to leave out, from the exclusion's `margins` (time,) to its threshold.

    Near a detection the threshold is lower by `hysteresis`, and each detection covers the rest of its scene within
    `radius`, because a thing that leaves the frame or is missed in it is usually still there.
    """
    indices = np.arange(len(margins))
    is_near = _get_distances(indices, margins >= 0) <= config.hysteresis_radius
    is_detected = is_near & (margins >= -config.hysteresis)
    # The offset puts frames of different scenes further apart than the radius.
    positions = indices + (config.radius + 1) * get_scene_indices(video, span_config)
    return _get_distances(positions, is_detected) <= config.radius


def _get_distances(positions: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the distance from each of the ascending `positions` to the nearest one in `mask`, or inf."""
    previous = np.maximum.accumulate(np.where(mask, positions, -np.inf))
    following = np.minimum.accumulate(np.where(mask, positions, np.inf)[::-1])[::-1]
    return np.minimum(positions - previous, following - positions)
