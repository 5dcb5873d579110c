"""Migrate action head checkpoints from format 1 to 2 and from 3 to 4, in memory.

Format 1 hard-coded many settings. They are spelled out here, so that no later default can change such a head. All
string keys are stored names of formats 1 and 2, which `brdemo.checkpoints.migration` maps to the current names.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from brdemo.checkpoints.serialization import CONFIG_FILE, REDOWNLOAD_HINT, Checkpoint
from brdemo.errors import ModelError
from brdemo.models.bridge_prompt.fusion import center_and_normalize
from brdemo.models.bridge_prompt.original import make_zero_membership_weights

ConfigDict = dict[str, Any]
StateDict = dict[str, Tensor]

ORDINAL_PROMPT_NORM = 4
# Format 1 measured motion between adjacent embeddings. Those are now mostly interpolated, so pixel motion is used.
MOTION_PRIOR = {
    "still_below": 0.07,
    "steepness": 2.0,
    "noise": 0.005,
    "alike_within": 0.06,
    "most_liveliness": 2.0,
    "weight": 1.5,
    "few_labels": 12,
}
# The logit margin between the true label and the others in a format 1 probe.
PROBE_MARGIN = 5.0


def migrate_format_1(checkpoint: Checkpoint) -> Checkpoint:
    """Return `checkpoint` in format 2 if it is in format 1, otherwise unchanged."""
    if int(checkpoint.config_dict["format_version"]) > 1:
        return checkpoint
    try:
        old_config = checkpoint.config_dict
        if old_config["fusion"]["frame_tokens"] != "evidence":
            config, state_dict = _migrate_original(old_config, checkpoint.state_dict)
        elif old_config["taught"]:
            config, state_dict = _migrate_supervised(old_config, checkpoint.state_dict)
        else:
            config, state_dict = _migrate_zero_shot(old_config), checkpoint.state_dict
    except (KeyError, TypeError, ValueError, RuntimeError, IndexError) as error:
        raise ModelError(
            f"The weights of '{checkpoint.model}' do not fit its {CONFIG_FILE}. {REDOWNLOAD_HINT}"
        ) from error
    return replace(checkpoint, config_dict=config, state_dict=state_dict)


def migrate_format_3(checkpoint: Checkpoint) -> Checkpoint:
    """Return `checkpoint` in format 4. A supervised head that skipped samples without motion now encodes them all."""
    if int(checkpoint.config_dict["format_version"]) > 3:
        return checkpoint
    config_dict = {key: value for key, value in checkpoint.config_dict.items() if key != "min_motion"}
    return replace(checkpoint, config_dict=config_dict | {"format_version": 4})


def _migrate_common_fields(old_config: ConfigDict, count_scale: float = 12.0) -> ConfigDict:
    fusion_sizes = {key: value for key, value in old_config["fusion"].items() if key != "frame_tokens"}
    return {
        **{key: old_config[key] for key in ("task", "backbone", "feature_width", "vote_temperature", "labels")},
        "format_version": 2,
        "fusion": fusion_sizes | {"stride": max(fusion_sizes["window"] // 4, 1), "count_scale": count_scale},
        "switch_costs": {
            "undecided": old_config["switch_cost"],
            "fusion_weight": old_config["fusion_weight"],
            "least": 0.5,
        },
        "blank_score": 4.0,
        "calibration": {"vote_slope": 1.0, "length_slope": 0.0, "bias": 0.0},
    }


def _migrate_zero_shot(old_config: ConfigDict) -> ConfigDict:
    return _migrate_common_fields(old_config) | {
        "kind": "untaught",
        "templates": old_config["templates"],
        "score_scale": 100.0,
        "no_match_score": old_config["no_match_score"],
        "rivals": {"lead": 5.5, "lookalikes": 0},
        "ordinal_length": 4.0,
        "evidence": {"reaches": [1, 2, 4, 8], "switch_costs": [1.5, 4.0, 10.0]},
        "movement": MOTION_PRIOR,
    }


def _migrate_original(old_config: ConfigDict, old_state_dict: StateDict) -> tuple[ConfigDict, StateDict]:
    state_dict = {key: tensor.float() for key, tensor in old_state_dict.items() if key != "motion_direction"}
    original_fields = {"kind": "paper", "templates": old_config["templates"], "score_scale": 100.0}
    if old_config["fusion"]["frame_tokens"] == "raw features":
        converted_fields = {"frame_length": None, "resemblance_weight": 100.0, "frame_weight": 0.0}
        state_dict |= {
            f"fusion.{key}": tensor for key, tensor in make_zero_membership_weights(old_config["feature_width"]).items()
        }
        return _migrate_common_fields(old_config, count_scale=100.0) | original_fields | converted_fields, state_dict
    finetuned_fields = {
        "frame_length": old_config["feature_width"] ** 0.5 / 2,
        "resemblance_weight": 0.0,
        "frame_weight": 1.0,
    }
    state_dict["ordinal_prompts"] = ORDINAL_PROMPT_NORM * center_and_normalize(state_dict["ordinal_prompts"])
    state_dict["statistical_prompts"] = center_and_normalize(state_dict["statistical_prompts"])
    return _migrate_common_fields(old_config) | original_fields | finetuned_fields, state_dict


def _migrate_supervised(old_config: ConfigDict, old_state_dict: StateDict) -> tuple[ConfigDict, StateDict]:
    """Keep the probe, which held all label information, and drop the fusion module, whose input had no embeddings."""
    mean, weight, prototypes = (old_state_dict[f"probe.{name}"].float() for name in ("centre", "weight", "prototypes"))
    bias = -mean @ weight
    if not prototypes[-1].any():  # The training data had no background frames.
        weight[:, -1], bias[-1] = 0, -2 * PROBE_MARGIN
    state_dict = {
        "probe.weight": weight.T,
        "probe.bias": bias,
        "scenes": prototypes,
        "order_costs": torch.zeros(len(prototypes), len(prototypes)),
    }
    config = _migrate_common_fields(old_config) | {
        "kind": "taught",
        "movement": None,
        "readers": 0,
        "scenes": len(prototypes),
        "probe_weight": 1.0,
        "fusion_weight": 0.0,
        "foreign_below": float(old_state_dict["probe.foreign_below"]),
        "foreign_score": PROBE_MARGIN,
    }
    return config, state_dict
