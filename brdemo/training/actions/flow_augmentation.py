"""Spatial augmentation of flow fields, so that a head depends less on where the camera and the subject are."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from brdemo.models.bridge_prompt.supervised.flow_descriptors import describe_samples

# In half frames, radians, and the logarithm of the scale. Mirroring is left out, because left and right can be labels.
MAX_SHIFT, MAX_ROTATION, MAX_LOG_SCALE = 0.2, 0.15, 0.15


def describe_warped_samples(fields: Tensor, generator: torch.Generator) -> Tensor:
    """Return the descriptors of `fields` (frames, channels, height, width) after one random similarity transform."""
    shift_x, shift_y, rotation, log_scale = 2 * torch.rand(4, generator=generator) - 1
    angle, scale = MAX_ROTATION * rotation, (MAX_LOG_SCALE * log_scale).exp()
    cos, sin = scale * angle.cos(), scale * angle.sin()
    matrix = torch.tensor([[[cos, -sin, MAX_SHIFT * shift_x], [sin, cos, MAX_SHIFT * shift_y]]])
    grid = affine_grid(matrix, [1, *fields.shape[1:]], align_corners=False)
    # All frames share the grid, so they are sampled as the channels of one image.
    warped = grid_sample(fields.flatten(0, 1)[None], grid, padding_mode="border", align_corners=False)
    return describe_samples(warped.view_as(fields))
