"""The frame encoder of supervised heads: DINOv2-S patch tokens, pooled with motion weights to suppress the background.

DINOv2 is by Oquab et al. (2023), arXiv 2304.07193.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from pydantic_core import to_json
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, normalize

from brdemo.backbones.frame_encoder import FrameEncoder, get_shared_encoder
from brdemo.backbones.weights import cast_weights, get_backbone_directory, translate_weight_errors
from brdemo.checkpoints.migration import to_format_2_keys
from brdemo.checkpoints.serialization import BackboneId, ConfigModel
from brdemo.video.transforms import MotionTransform

DINOV2_SMALL = BackboneId("timm/vit_small_patch14_dinov2.lvd142m", "4610ca143709d58a633b6397a74412c2c3842454")
TIMM_ARCHITECTURE = "vit_small_patch14_dinov2"
TIMM_WEIGHTS = "model.safetensors"
PATCH_SIZE, HIDDEN_DIM, NUM_LAYERS = 14, 384, 12
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Motion is averaged over cells of 2x2 patches. In pixels.
CELL_SIZE = 2 * PATCH_SIZE

SideLength = Annotated[int, Field(ge=CELL_SIZE, le=20 * CELL_SIZE, multiple_of=CELL_SIZE)]


@dataclass(frozen=True)
class FrameFeatures:
    """The components of a video's frame embeddings, each of shape (num_frames, dim)."""

    appearance: Tensor
    """The motion-weighted patch tokens, L2-normalised."""
    motion_quantiles: Tensor
    """The logarithms of the quantiles of per-cell motion."""
    scene: Tensor
    """The class token, L2-normalised."""

    @property
    def classifier_inputs(self) -> Tensor:
        """The classifier's input, (num_frames, input_dim). It omits `scene`, which mostly encodes the background."""
        return torch.cat([self.appearance, self.motion_quantiles], 1)


class MotionEncoderConfig(ConfigModel):
    """The input size, in pixels, and the pooling of `MotionPooledTower`."""

    long_side: SideLength = 224
    short_side: SideLength = 168
    layers: tuple[Annotated[int, Field(ge=1, le=NUM_LAYERS)], ...] = Field(default=(8, 12), min_length=1)
    """The 1-based blocks whose outputs are pooled. Middle blocks keep more pose, and the last more semantics."""
    motion_floor: float = Field(default=0.1, gt=0)
    """Added to each cell's motion, in 8-bit intensity levels, so that a static frame is pooled uniformly."""
    quantiles: tuple[Annotated[float, Field(ge=0, le=1)], ...] = (0.1, 0.5, 0.75, 0.9, 0.97, 1.0)
    """The quantiles of per-cell motion that end the embedding. They encode how much of the frame moves, how fast."""

    @property
    def embed_dim(self) -> int:
        """The size of a frame embedding."""
        return self.input_dim + self.scene_dim

    @property
    def input_dim(self) -> int:
        """The size of `FrameFeatures.inputs`."""
        return HIDDEN_DIM * len(self.layers) + len(self.quantiles)

    @property
    def scene_dim(self) -> int:
        """The size of `FrameFeatures.scene`."""
        return HIDDEN_DIM

    def split_embeddings(self, embeddings: Tensor) -> FrameFeatures:
        """Split `embeddings` of shape (num_frames, embed_dim) into their components."""
        sizes = [HIDDEN_DIM * len(self.layers), HIDDEN_DIM, len(self.quantiles)]
        appearance, scene, motion_quantiles = embeddings.split(sizes, -1)
        return FrameFeatures(normalize(appearance, dim=-1), motion_quantiles, scene)


class MotionPooledTower(nn.Module):
    """Pools the patch tokens of a timm `VisionTransformer`, weighted by squared motion."""

    def __init__(self, transformer: Any, config: MotionEncoderConfig) -> None:
        super().__init__()
        self.transformer, self.config = transformer, config

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (batch, 4, height, width), which is RGB plus the frame difference, to (batch, embed_dim)."""
        rgb, frame_diff = pixels[:, :3], pixels[:, 3:]
        cell_motion = avg_pool2d(frame_diff.float(), CELL_SIZE) + self.config.motion_floor
        patch_weights = interpolate(cell_motion.square(), scale_factor=CELL_SIZE // PATCH_SIZE).flatten(1)
        # For each layer: patch tokens (batch, num_patches, HIDDEN_DIM) and the class token (batch, 1, HIDDEN_DIM).
        outputs = self.transformer.forward_intermediates(
            rgb,
            [layer - 1 for layer in self.config.layers],
            return_prefix_tokens=True,
            norm=True,
            stop_early=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        appearance = [normalize((patch_weights[..., None] * patches.float()).sum(1), dim=1) for patches, _ in outputs]
        _, class_token = outputs[-1]
        scene = normalize(class_token[:, 0].float(), dim=1)
        motion_quantiles = cell_motion.flatten(1).quantile(cell_motion.new_tensor(self.config.quantiles), dim=1).T
        return torch.cat([*appearance, scene, motion_quantiles.log()], 1)


class MotionTowerLoader:
    """The `TowerLoader` of `MotionPooledTower`. The architecture is fixed: a repository supplies only weights."""

    def __init__(self, backbone_id: BackboneId, config: MotionEncoderConfig) -> None:
        self.backbone_id, self.config = backbone_id, config
        self.directory = get_backbone_directory(backbone_id, [TIMM_WEIGHTS])
        self.embed_dim = config.embed_dim
        self.transform = MotionTransform(config.long_side, config.short_side)
        # Scales the fourth channel to the mean difference between consecutive low-resolution frames, in 8-bit levels.
        num_diffs = len(MotionTransform.offsets) - 1
        self.preprocessing: dict[str, Any] = {"mean": [*IMAGENET_MEAN, 0.0], "std": [*IMAGENET_STD, num_diffs / 255]}

    def reload_locally(self) -> "MotionTowerLoader":
        """Return a loader of the same weights on this machine."""
        return MotionTowerLoader(self.backbone_id, self.config)

    def load_image_tower(self) -> nn.Module:
        """Return a new `MotionPooledTower` in float32 on the CPU."""
        import timm  # It takes seconds to import, and cached work does not need it.

        with torch.device("meta"):  # Skips random initialisation.
            transformer = timm.create_model(TIMM_ARCHITECTURE, num_classes=0, dynamic_img_size=True)
        with translate_weight_errors(self.backbone_id.repo_id):
            transformer.load_state_dict(load_file(self.directory / TIMM_WEIGHTS), strict=True, assign=True)
        return MotionPooledTower(transformer, self.config).float().eval()

    def prepare_for_inference(self, tower: nn.Module, dtype: torch.dtype, device: torch.device) -> nn.Module:
        """Cast the weight matrices of `tower` to `dtype`, move it to `device`, and return it."""
        return cast_weights(tower, dtype).to(device)


def get_motion_encoder(backbone_id: BackboneId, config: MotionEncoderConfig) -> FrameEncoder:
    """Return this process's one encoder for the DINOv2-S weights `backbone_id` and `config`."""

    def build_encoder() -> FrameEncoder:
        # The cache key hashes format 2's key names, so that existing cache files stay valid.
        variant = to_json(to_format_2_keys(config.model_dump(), "movement")).decode()
        return FrameEncoder(MotionTowerLoader(backbone_id, config), variant, allow_int8=False)

    return get_shared_encoder((backbone_id, config), build_encoder)
