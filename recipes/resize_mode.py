"""The resize mode that each pretrained head uses with its backbone."""

from dataclasses import replace

from brdemo.backbones.clip import BACKBONES
from brdemo.checkpoints.serialization import BackboneId, ResizeMode, Task

# By task and backbone repository. Not read from the bundled configs, because the recipes replace those.
RESIZE_MODES: dict[tuple[Task, str], ResizeMode] = {
    ("actions", BACKBONES["fast"].repo_id): "letterbox",
    ("retrieval", BACKBONES["fast"].repo_id): "squash",
}


def apply_pretrained_resize_mode(backbone_id: BackboneId, task: Task) -> BackboneId:
    """Return `backbone_id` with the resize mode of the pretrained `task` head on that backbone, if it sets one.

    `BACKBONES` has one mode for both tasks, and heads of release 0.1.0 store none.
    """
    return replace(backbone_id, resize_mode=RESIZE_MODES.get((task, backbone_id.repo_id), backbone_id.resize_mode))
