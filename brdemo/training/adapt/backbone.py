"""`adapt_backbone`: adapt both pretrained heads to another backbone, and save them."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from brdemo.backbones.clip import get_backbone_by_name, get_backbone_for_head
from brdemo.checkpoints.model_card import Provenance, get_shareable_name, read_card_credit, render_model_card
from brdemo.checkpoints.registry import get_model_entry
from brdemo.checkpoints.serialization import load_head, save_head, validate_output_directory
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotHead
from brdemo.models.rivrl.config import RIVRLConfig
from brdemo.models.rivrl.model import RIVRL
from brdemo.settings import DEFAULT_MODEL
from brdemo.training.adapt.actions import adapt_actions
from brdemo.training.adapt.paired_embeddings import PairedEmbeddings
from brdemo.training.adapt.retrieval import adapt_retrieval
from brdemo.training.loop import seed_context
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback, no_progress

UNEVALUATED_WARNING = (
    "It has not been evaluated on this backbone, and its thresholds were rescaled on a few calibration images."
)


@dataclass(frozen=True)
class AdaptedHeads:
    """The directories of the two adapted heads."""

    actions: Path
    retrieval: Path


def adapt_backbone(backbone: str, out: str | Path, progress: ProgressCallback = no_progress) -> AdaptedHeads:
    """Adapt the pretrained heads to `backbone`, an open_clip Hub id or directory, and write `out` atomically."""
    output_directory = Path(out)
    validate_output_directory(output_directory)
    with atomic_write(output_directory) as temp_directory:
        save_adapted_heads(backbone, AdaptedHeads(temp_directory / "actions", temp_directory / "retrieval"), progress)
        if output_directory.exists():
            output_directory.rmdir()
    return AdaptedHeads(output_directory / "actions", output_directory / "retrieval")


def save_adapted_heads(backbone_name: str, directories: AdaptedHeads, progress: ProgressCallback) -> None:
    """Adapt the default actions and retrieval heads to `backbone_name`, and save them in `directories`."""
    progress("Fetching the backbone", 0, 0)
    backbone = get_backbone_by_name(backbone_name)
    source_actions = load_actions_head(DEFAULT_MODEL).module
    source_retrieval = load_head(DEFAULT_MODEL, RIVRLConfig, RIVRL).module
    assert isinstance(source_actions, ZeroShotHead)
    progress("Comparing it with the pretrained backbone", 0, 0)
    images = PairedEmbeddings.from_backbones(get_backbone_for_head(source_actions.config), backbone)
    with seed_context(0):
        actions_head = adapt_actions(source_actions, backbone, images, progress)
        retrieval_head = adapt_retrieval(source_retrieval, backbone, images, progress)

    description = f"Adapted from the pretrained head `{DEFAULT_MODEL}`, with no further training and no new data."
    command = shlex.join(["brdemo", "adapt", get_shareable_name(backbone_name), "--out", "DIR"])
    for head, directory in ((actions_head, directories.actions), (retrieval_head, directories.retrieval)):
        credit = read_card_credit(get_model_entry(DEFAULT_MODEL, head.config.TASK).folder)
        provenance = Provenance(description, command, credit, weaknesses=UNEVALUATED_WARNING)
        save_head(directory, head, head.config, render_model_card(directory.name, head.config, provenance))
