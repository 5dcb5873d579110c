"""A motion prior, which separates labels that look alike in a single frame, such as walking and standing."""

from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.checkpoints.serialization import ConfigModel

MOVING_LABELS = ("moving", "in motion", "moving quickly across the scene")
STATIC_LABELS = ("keeping still", "motionless", "posing without moving")


class MotionPriorConfig(ConfigModel):
    """Settings of the motion prior. Motion is the fraction of pixels that change in half a second."""

    motion_threshold: float = Field(default=0.07, gt=0)
    """The motion that separates static frames from moving ones."""
    steepness: float = 2.0
    noise_floor: float = Field(default=0.005, gt=0)
    """The motion that noise can cause in a static scene."""
    similarity_temperature: float = Field(default=0.06, gt=0)
    """Labels whose embeddings are within about this cosine distance are compared with each other."""
    max_prior: float = 2.0
    weight: float = 2.0
    full_weight_label_count: int = 6
    """`weight` decays above this label count, because in a long list some high-motion label matches almost anything."""


def normalize_motion(motion: Tensor, config: MotionPriorConfig) -> Tensor:
    """Map changed-pixel fractions to the range from -1 (static) to 1 (moving)."""
    return (config.steepness * ((motion + config.noise_floor) / config.motion_threshold).log()).clamp(-1, 1)


def compute_motion_prior(label_embeddings: Tensor, motion_direction: Tensor, config: MotionPriorConfig) -> Tensor:
    """Return how much more motion each label implies than the labels that are similar to it, (labels,)."""
    implied_motion = label_embeddings @ motion_direction
    unit_embeddings = normalize(label_embeddings, dim=1)
    neighbour_weights = (unit_embeddings @ unit_embeddings.T / config.similarity_temperature).softmax(1)
    return (implied_motion - neighbour_weights @ implied_motion).clamp(-config.max_prior, config.max_prior)


def apply_motion_prior(
    scores: Tensor, motion: Tensor, label_embeddings: Tensor, motion_direction: Tensor, config: MotionPriorConfig
) -> Tensor:
    """Re-rank `scores` (time, templates, labels) by each label's agreement with `motion` (time,).

    Each frame keeps its maximum score, so the prior never changes the decision between action and background.
    """
    weight = config.weight * min(1, config.full_weight_label_count / len(label_embeddings))
    prior = compute_motion_prior(label_embeddings, motion_direction, config)
    agreement = normalize_motion(motion, config)[:, None, None] * prior
    adjusted = scores + weight * agreement
    return adjusted + scores.amax(2, keepdim=True) - adjusted.amax(2, keepdim=True)
