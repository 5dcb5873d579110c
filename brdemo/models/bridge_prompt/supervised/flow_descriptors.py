"""The descriptors through which a supervised head reads optical flow. Trained weights depend on every constant here."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from brdemo.backbones.flow_encoder import SUBSTEP_FIELD_SHAPE
from brdemo.video.optical_flow import FIELD_HEIGHT, FIELD_WIDTH, NUM_DIRECTIONS, NUM_MOTION_CHANNELS

NUM_CELLS = FIELD_HEIGHT * FIELD_WIDTH
QUANTILES = (0.1, 0.5, 0.75, 0.9, 0.97, 1.0)
NUM_MOMENTS = 3 * NUM_DIRECTIONS + 5
DESCRIPTOR_SIZES = {
    "flow": NUM_DIRECTIONS * NUM_CELLS // 4,
    "change": NUM_CELLS,
    "luma": NUM_CELLS,
    "moments": NUM_MOMENTS,
    "quantiles": len(QUANTILES),
}
"""The parts of a sample's descriptor, in order."""
DESCRIPTOR_DIM = sum(DESCRIPTOR_SIZES.values())
SUBSTEP_DESCRIPTOR_DIM = math.prod(SUBSTEP_FIELD_SHAPE) + NUM_MOTION_CHANNELS + NUM_DIRECTIONS


def describe_samples(fields: Tensor) -> Tensor:
    """Return descriptors (frames, DESCRIPTOR_DIM) of `FlowFields.samples`."""
    flow, change, luma = fields.split([NUM_DIRECTIONS, 1, 1], 1)
    sorted_change = avg_pool2d(change, 2).flatten(1).sort(1).values
    ranks = [round(quantile * (sorted_change.shape[1] - 1)) for quantile in QUANTILES]
    parts = [
        avg_pool2d(flow, 2).sqrt(),
        (change + 0.5).log(),
        _standardize_luma(luma),
        _compute_moments(flow),
        (torch.stack([sorted_change[:, rank] for rank in ranks], 1) + 0.1).log(),
    ]
    return torch.cat([part.flatten(1) for part in parts], 1)


def describe_substeps(fields: Tensor) -> Tensor:
    """Return descriptors (substeps, SUBSTEP_DESCRIPTOR_DIM) of `FlowFields.substeps`."""
    motion, luma = fields.flatten(2).split([NUM_MOTION_CHANNELS, 1], 1)
    # A change in luma is about 16 times the flow that causes it.
    motion = motion * motion.new_tensor([1] * NUM_DIRECTIONS + [1 / 16])[:, None]
    totals = motion.sum(2)
    directions = totals[:, :NUM_DIRECTIONS] / (totals[:, :NUM_DIRECTIONS].sum(1, keepdim=True) + 0.02)
    return torch.cat([motion.sqrt().flatten(1), luma[:, 0] / 128, totals.sqrt(), directions], 1)


def describe_scene(fields: Tensor) -> Tensor:
    """Return unit vectors (frames, NUM_CELLS) whose cosine is the correlation of the frames' luma."""
    return normalize(_standardize_luma(fields[:, -1]), dim=1)


def _standardize_luma(luma: Tensor) -> Tensor:
    luma = luma.flatten(1)
    return (luma - luma.mean(1, keepdim=True)) / (luma.std(1, keepdim=True) + 5)


def _compute_moments(flow: Tensor) -> Tensor:
    """Return the position and extent of the motion, and each direction's mean and first moments around its centre."""
    y, x = (
        torch.cartesian_prod(torch.linspace(-0.75, 0.75, FIELD_HEIGHT), torch.linspace(-1, 1, FIELD_WIDTH)).to(flow).T
    )
    flow = flow.flatten(2)
    weights = normalize(flow.sum(1).square() + 1e-5, p=1, dim=1)
    center_x, center_y = weights @ x, weights @ y
    dx, dy = x - center_x[:, None], y - center_y[:, None]
    moments = (flow @ torch.stack([weights, 4 * weights * dx, 4 * weights * dy], 2)).flatten(1)
    spreads = [(weights * offsets.square()).sum(1).sqrt() for offsets in (dx, dy)]
    shape = torch.stack([center_x, center_y, *spreads, 4 * (weights * dx * dy).sum(1)], 1)
    return torch.cat([moments.sign() * moments.abs().sqrt(), shape], 1)
