"""Load an action head of any kind from a checkpoint."""

from typing import Any

from brdemo.checkpoints.serialization import CONFIG_FILE, LoadedHead, build_head, migrate_format_2, read_checkpoint
from brdemo.errors import ModelError
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.config import ActionsConfig
from brdemo.models.bridge_prompt.migration import migrate_format_1, migrate_format_3
from brdemo.models.bridge_prompt.original import BridgePrompt, BridgePromptConfig
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.head import SupervisedHead
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotConfig, ZeroShotHead

HEAD_CLASSES: dict[str, tuple[type[ActionsConfig], Any]] = {
    "zero_shot": (ZeroShotConfig, ZeroShotHead),
    "supervised": (SupervisedConfig, SupervisedHead),
    "original": (BridgePromptConfig, BridgePrompt),
}


def load_actions_head(model: str) -> LoadedHead[ActionsHead]:
    """Load the head that `model` names (a model name, a directory or a Hub id), migrating older formats."""
    checkpoint = migrate_format_3(migrate_format_2(migrate_format_1(read_checkpoint(model, "actions"))))
    if (kind := str(checkpoint.config_dict.get("kind"))) not in HEAD_CLASSES:
        raise ModelError(
            f"{CONFIG_FILE} of '{model}' has kind='{kind}', which must be one of {', '.join(HEAD_CLASSES)}."
        )
    return build_head(checkpoint, *HEAD_CLASSES[kind])
