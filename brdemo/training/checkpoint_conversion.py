"""Converting an official Bridge-Prompt checkpoint (CLIP and fusion module) to brdemo's model format."""

import json
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS, OpenClipLoader, trim_padding
from brdemo.checkpoints.model_card import Provenance, render_model_card
from brdemo.checkpoints.serialization import (
    BUNDLED_BACKBONE,
    BackboneId,
    save_head,
    save_tensors,
    validate_output_directory,
)
from brdemo.datasets.labels import dedupe_labels
from brdemo.errors import InputError, ModelError
from brdemo.models.bridge_prompt import prompts
from brdemo.models.bridge_prompt.fusion import NUM_PREFIX_TOKENS, FusionConfig
from brdemo.models.bridge_prompt.original import (
    SCORE_SCALE,
    BridgePrompt,
    BridgePromptConfig,
    make_zero_membership_weights,
)
from brdemo.utils.filesystem import create_staging_directory, hash_file
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress

# The official checkpoints' text tower was fine-tuned on these exact prompts.
COUNT_PHRASES = ("only one action", *(f"{count} actions" for count in prompts.NUMBERS[1:]))
TEMPLATES = (
    *(f"{subject} is {{}}." for subject in ("the person", "the character", "he or she", "the human", "the scene")),
    *("{} is being done.", "the step is {}", "the action is {}.", "the action step is {}."),
)
FUSION_PREFIX = "transformer."
# Official tensor name to brdemo's.
RENAMED_TENSORS = {"cnt_token": "count_token", "sep_token": "separator", "pos_embed": "positions"}
CLIP_HEAD_DIM = 64
CREDIT = (
    "The weights are those of Bridge-Prompt's authors (Li et al., CVPR 2022), fine-tuned from OpenAI's CLIP. Their "
    "terms, and those of the data set that they were fine-tuned on, apply."
)

StateDict = dict[str, Tensor]


def convert_checkpoint(
    checkpoint: str | Path, labels: str | Iterable[str], out: str | Path, progress: ProgressCallback = no_progress
) -> Path:
    """Convert the `.pt` file `checkpoint` to a model in the directory `out`, and return that path.

    `labels` are the dataset's action names exactly as in training, which the checkpoint does not store.
    """
    checkpoint_path, output_directory, label_list = Path(checkpoint), Path(out), dedupe_labels(labels)
    if not label_list:
        raise InputError("The label list is empty. Give the actions that the checkpoint was trained on, one per line.")
    validate_output_directory(output_directory)
    clip_state, fusion_state = _load_state_dicts(checkpoint_path)
    with create_staging_directory(output_directory.absolute().parent) as backbone_directory:
        try:
            clip_config = {"model_cfg": _infer_clip_config(clip_state)}
            (backbone_directory / OPEN_CLIP_CONFIG).write_text(json.dumps(clip_config, indent=1))
            save_tensors(clip_state, backbone_directory / OPEN_CLIP_WEIGHTS)
            backbone_id = BackboneId(BUNDLED_BACKBONE, hash_file(backbone_directory / OPEN_CLIP_WEIGHTS))
            num_heads = len(clip_state["ln_final.weight"]) // CLIP_HEAD_DIM
            head = _build_head(fusion_state, backbone_id, label_list, num_heads)
        except (KeyError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"{checkpoint_path.name} is not a ViT checkpoint of Bridge-Prompt with its fusion module."
            ) from error
        _store_prompts(head, OpenClipLoader(BackboneId(str(backbone_directory), backbone_id.revision)), progress)
        provenance = Provenance(
            f"Converted from `{checkpoint_path.name}`; brdemo did not train it.",
            f"brdemo convert {checkpoint_path.name} --labels LABELS --out {output_directory.name}",
            CREDIT,
        )
        card = render_model_card(output_directory.name, head.config, provenance)
        save_head(output_directory, head, head.config, card, backbone_directory, full_precision=True)
    return output_directory


def _load_state_dicts(path: Path) -> tuple[StateDict, StateDict]:
    """Return the CLIP and fusion state dicts without DataParallel's key prefix. No pickled code is executed."""
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
        clip_state, fusion_state = (
            {key.removeprefix("module."): tensor for key, tensor in checkpoint[name].items()}
            for name in ("model_state_dict", "fusion_model_state_dict")
        )
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{path.name} contains more than tensors, or is not a checkpoint. It was not loaded."
        ) from error
    except (RuntimeError, EOFError) as error:
        raise ModelError(f"{path.name} is damaged or incomplete. Download it again.") from error
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise ModelError(f"{path.name} lacks Bridge-Prompt's model_state_dict or fusion_model_state_dict.") from error
    return clip_state, fusion_state


def _count_layers(state_dict: StateDict, prefix: str) -> int:
    return len({key.removeprefix(prefix).partition(".")[0] for key in state_dict if key.startswith(prefix)})


def _infer_clip_config(clip_state: StateDict) -> dict[str, Any]:
    """Return open_clip's `model_cfg` from the tensor shapes."""
    vision_dim, _, patch_size, _ = clip_state["visual.conv1.weight"].shape
    grid_size = round((len(clip_state["visual.positional_embedding"]) - 1) ** 0.5)
    vocab_size, text_dim = clip_state["token_embedding.weight"].shape
    return {
        "embed_dim": clip_state["text_projection"].shape[1],
        "quick_gelu": True,
        "vision_cfg": {
            "image_size": patch_size * grid_size,
            "patch_size": patch_size,
            "width": vision_dim,
            "layers": _count_layers(clip_state, "visual.transformer.resblocks."),
        },
        "text_cfg": {
            "context_length": len(clip_state["positional_embedding"]),
            "vocab_size": vocab_size,
            "width": text_dim,
            "heads": text_dim // CLIP_HEAD_DIM,
            "layers": _count_layers(clip_state, "transformer.resblocks."),
        },
    }


def _build_head(fusion_state: StateDict, backbone_id: BackboneId, labels: list[str], num_heads: int) -> BridgePrompt:
    # The official forward pass uses only the tensors under FUSION_PREFIX.
    official_weights = {
        key.removeprefix(FUSION_PREFIX): tensor for key, tensor in fusion_state.items() if key.startswith(FUSION_PREFIX)
    }
    weights = {name: official_weights.pop(official_name).squeeze() for official_name, name in RENAMED_TENSORS.items()}
    weights |= {key.replace("transformer_enc.", "encoder."): tensor for key, tensor in official_weights.items()}
    position_count, embed_dim = weights["positions"].shape
    fusion_config = FusionConfig(
        window_size=position_count - NUM_PREFIX_TOKENS,
        num_layers=_count_layers(weights, "encoder.layers."),
        hidden_dim=embed_dim,
        num_heads=num_heads,
        feedforward_dim=len(weights["encoder.layers.0.linear1.weight"]),
        count_logit_scale=SCORE_SCALE,
    )
    config = BridgePromptConfig(
        backbone=backbone_id, embed_dim=embed_dim, fusion=fusion_config, templates=TEMPLATES, labels=tuple(labels)
    )
    head = BridgePrompt(config)
    head.fusion.load_state_dict(weights | make_zero_membership_weights(embed_dim), strict=True)
    return head


@torch.no_grad()
def _store_prompts(head: BridgePrompt, loader: OpenClipLoader, progress: ProgressCallback) -> None:
    """Fill the head's prompt buffers with embeddings from the checkpoint's text tower."""
    tower, tokenizer, slots = loader.load_model().text, loader.load_tokenizer(), range(head.config.fusion.num_slots)

    def encode_texts(texts: list[str]) -> Tensor:
        return tower(trim_padding(tokenizer(texts), tower))

    head.ordinal_prompts = encode_texts([prompts.OrdinalPrompt(slot).text for slot in slots])
    statistical_texts = [f"This clip contains {COUNT_PHRASES[slot]}." for slot in slots]
    head.statistical_prompts = normalize(encode_texts(statistical_texts), dim=1)
    for slot in track_progress(slots, "Encoding the labels", progress):
        ordinal = prompts.ORDINALS[slot]
        for template_index, template in enumerate(TEMPLATES):
            texts = [f"{ordinal}ly, {prompts.SemanticPrompt(template, label).text}" for label in head.config.labels]
            texts.append(f"The {ordinal} action does not exist.")
            head.label_prompts[slot, template_index] = normalize(encode_texts(texts), dim=1)
