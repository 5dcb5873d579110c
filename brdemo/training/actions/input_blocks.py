"""How training treats each block of a supervised head's input columns."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.flow_descriptors import DESCRIPTOR_SIZES

APPEARANCE_COMPONENTS = 64
# PCA is fitted on at most this many frames.
MAX_PCA_FRAMES = 8192


@dataclass(frozen=True)
class InputBlock:
    """Consecutive input columns of one kind."""

    size: int
    num_components: int | None
    """The principal components that the temporal model reads, or None if it reads each column, standardised."""
    probe_scale: float
    """Multiplies the columns for the probe, to balance them against a unit-norm appearance embedding."""
    noise_scale: float = 1.0
    """Multiplies the training noise."""
    min_std: float = 1e-3
    """A block that varies less is not amplified further."""

    @property
    def output_size(self) -> int:
        return self.num_components or self.size

    def fit_projection(self, centered_inputs: Tensor) -> Tensor:
        """Return the matrix (size, output_size) that gives `centered_inputs` (frames, size) unit variance."""
        if self.num_components is None:
            return centered_inputs.square().mean(0).sqrt().clamp_min(self.min_std).reciprocal().diag()
        inputs = centered_inputs[:: 1 + len(centered_inputs) // MAX_PCA_FRAMES]
        # `eigh` sorts by ascending eigenvalue. The components share one scale, so that minor ones stay small.
        components = torch.linalg.eigh(inputs.T @ inputs)[1][:, -self.num_components :]
        return components / (inputs @ components).square().mean().sqrt().clamp_min(self.min_std)


FLOW_BLOCKS = (
    InputBlock(DESCRIPTOR_SIZES["flow"], 32, probe_scale=0.03, min_std=0.02),
    InputBlock(DESCRIPTOR_SIZES["change"], 24, probe_scale=0.005, min_std=0.2),
    InputBlock(DESCRIPTOR_SIZES["luma"], 24, probe_scale=0.003, min_std=0.2),
    InputBlock(DESCRIPTOR_SIZES["moments"], None, probe_scale=0.03, min_std=0.03),
    InputBlock(DESCRIPTOR_SIZES["quantiles"], None, probe_scale=0.03, noise_scale=0.5, min_std=0.3),
)
"""In the order of `DESCRIPTOR_SIZES`."""
NUM_FLOW_COMPONENTS = sum(block.output_size for block in FLOW_BLOCKS)


def list_input_blocks(config: SupervisedConfig) -> list[InputBlock]:
    """Return the blocks of `HeadInputs.frames`, in order."""
    quantile_count = len(config.motion.quantiles) if config.motion else 0
    blocks = []
    if embed_dim := config.appearance_dim - quantile_count:
        blocks.append(InputBlock(embed_dim, min(APPEARANCE_COMPONENTS, embed_dim), probe_scale=1))
    if quantile_count:
        blocks.append(InputBlock(quantile_count, None, probe_scale=0.03, noise_scale=0.2, min_std=0.3))
    if not blocks:
        return list(FLOW_BLOCKS)
    # Fields depend on the scene's layout, so they would make the probe worse at a new site than appearance alone.
    return [*blocks, *(replace(block, probe_scale=0) if block.num_components else block for block in FLOW_BLOCKS)]
