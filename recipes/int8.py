"""Calibrate the bundled int8 statistics of each backbone, and validate them on held-out images.

python -m recipes.int8 BACKBONE...
"""

import sys

import torch
from torch.nn.functional import cosine_similarity

from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.image_encoder import get_int8_statistics_path
from brdemo.checkpoints.serialization import save_tensors
from brdemo.datasets.examples.packaged_media import load_calibration_images
from brdemo.runtime import quantization

MIN_COSINE = 0.97


@torch.no_grad()
def calibrate_backbone(name: str) -> None:
    """Save the int8 statistics of the backbone `name`, unless its embeddings deviate too far from fp32."""
    backbone = get_backbone_by_name(name)
    tower = backbone.loader.load_image_tower()
    pixels = backbone.image_encoder.preprocess(load_calibration_images(backbone.transform)).cpu()
    is_held_out = torch.arange(len(pixels)) % 4 == 3
    statistics = quantization.calibrate_int8(tower, pixels[~is_held_out])
    fp32_embeddings = tower(pixels[is_held_out])
    int8_embeddings = quantization.quantize_linear_layers(tower, statistics)(pixels[is_held_out])
    mean = fp32_embeddings.mean(0)  # Without centring, the shared mean would inflate the similarity.
    cosine = cosine_similarity(fp32_embeddings - mean, int8_embeddings - mean).mean()
    print(f"{name}: the cosine similarity of int8 to fp32 embeddings is {cosine:.3f}")
    if cosine < MIN_COSINE:
        raise SystemExit(f"That is below MIN_COSINE={MIN_COSINE}, so the statistics were not saved.")
    save_tensors(quantization.statistics_to_tensors(statistics), get_int8_statistics_path(backbone.backbone_id))


if __name__ == "__main__":
    for backbone_name in sys.argv[1:]:
        calibrate_backbone(backbone_name)
