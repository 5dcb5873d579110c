"""Copy one zero-shot actions head's fusion module and decoding settings into another. Their backbones may differ.

python -m recipes.shared_fusion SOURCE_HEAD TARGET_HEAD OUT
"""

import sys
from pathlib import Path

import torch

from brdemo.checkpoints.serialization import save_head
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotHead
from brdemo.training.adapt.actions import transfer_fusion
from recipes.resize_mode import apply_pretrained_resize_mode

SHARED_SETTINGS = ("transition_penalty", "negative_labels", "motion")


@torch.no_grad()
def main(source_model: str, target_model: str, output_directory: str) -> None:
    source, target = load_actions_head(source_model).module, load_actions_head(target_model).module
    assert isinstance(source, ZeroShotHead) and isinstance(target, ZeroShotHead)
    transfer_fusion(source, target)
    settings = {name: getattr(source.config, name) for name in SHARED_SETTINGS}
    backbone_id = apply_pretrained_resize_mode(target.config.backbone, "actions")
    config = target.config.model_copy(update=settings | {"backbone": backbone_id})
    save_head(Path(output_directory), target, config, card="")  # `recipes.cards` writes the card.


if __name__ == "__main__":
    main(*sys.argv[1:])
