"""Head format 2 to format 3, which renames config keys, head kinds and tensors and changes no value."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

# Format 2 key to format 3 key, grouped by the format 2 key of the enclosing object ("" is the top level).
RENAMED_KEYS = {
    "": {
        "switch_costs": "transition_penalty",
        "dark_below": "min_brightness",
        "dark_confidence": "max_dark_confidence",
        "fault_costs": "procedure_penalties",
        "drift": "label_bias",
        "frame_length": "frame_norm",
        "resemblance_weight": "slot_similarity_weight",
        "rivals": "negative_labels",
        "ordinal_length": "ordinal_norm",
        "evidence": "boundary_features",
        "movement": "motion",
        "plan": "sampler",
        "reader": "temporal_model",
        "readers": "num_temporal_models",
        "least_probability": "min_probability",
        "scenes": "num_prototypes",
        "foreign_below": "ood_threshold",
        "foreign_score": "ood_score",
        "least_movement": "min_motion",
        "feature_width": "embed_dim",
        "hidden": "hidden_dim",
        "word_width": "word_embed_dim",
        "input_length": "input_norm",
        "reading_scale": "encoder_output_scale",
        "picture_midpoint": "image_match_threshold",
        "picture_spread": "image_similarity_scale",
        "concept_shown_from": "concept_threshold",
        "taught": "moment_classifier",
        "hub_weight": "hubness_weight",
        "hub_temperature": "hubness_temperature",
    },
    "fusion": {
        "window": "window_size",
        "slots": "num_slots",
        "layers": "num_layers",
        "width": "hidden_dim",
        "heads": "num_heads",
        "feed_forward": "feedforward_dim",
        "count_scale": "count_logit_scale",
    },
    "switch_costs": {"undecided": "base_penalty", "fusion_weight": "boundary_weight", "least": "min_penalty"},
    "calibration": {"fit_odds": "match_calibration"},
    "fit_odds": {
        "over_no_match_slope": "threshold_margin_slope",
        "under_built_in_slope": "vocabulary_gap_slope",
        "indecision_slope": "uncertainty_slope",
    },
    "fault_costs": {"rival_discount": "completed_step_discount"},
    "verdicts": {"sure": "confidence_threshold", "likely": "min_confidence", "near_miss": "near_miss_threshold"},
    "drift": {"min_share": "min_fraction", "max_share": "max_fraction"},
    "rivals": {"lead": "margin", "lookalikes": "num_hard_negatives", "lookalike_lead": "hard_negative_margin"},
    "evidence": {"reaches": "radii", "switch_costs": "transition_penalties"},
    "movement": {
        "still_below": "motion_threshold",
        "noise": "noise_floor",
        "alike_within": "similarity_temperature",
        "most_liveliness": "max_prior",
        "few_labels": "full_weight_label_count",
        "still_change": "motion_floor",
    },
    "plan": {
        "short_shot": "short_shot_length",
        "lead_per_sample": "margin_per_sample",
        "max_dissent": "max_disagreement",
        "lead_of_an_interruption": "min_run_margin",
        "still_distance": "static_distance",
        "distance_per_movement": "distance_per_motion",
    },
    "reader": {"components": "num_components", "label_scale": "logit_scale"},
    "spans": {
        "whole_up_to": "max_single_span_length",
        "window": "window_size",
        "scene_cosine": "scene_similarity_threshold",
        "min_scene": "min_scene_length",
        "scene_handicap": "scene_penalty",
    },
    "moments": {
        "contrast_share": "contrast_fraction",
        "slack": "hysteresis",
        "scene_allowance": "scene_bonus",
        "most_of_a_shot": "min_shot_coverage",
        "max_added": "max_added_frames",
    },
    "taught": {
        "captions": "num_captions",
        "concepts": "num_concepts",
        "places": "num_prototypes",
        "components": "num_components",
        "hidden": "hidden_dim",
        "reach": "window_radius",
        "sharpness": "logit_scale",
        "smoothing": "smoothing_radius",
        "match_from": "match_threshold",
        "familiar_from": "ood_threshold",
        "same_meaning_from": "paraphrase_threshold",
        "same_meaning_within": "paraphrase_tolerance",
    },
}
RENAMED_KINDS = {"untaught": "zero_shot", "taught": "supervised", "paper": "original"}
# Applied to each dot-separated component of a tensor name.
RENAMED_ATTRIBUTES = {
    "readers": "temporal_models",
    "scenes": "prototypes",
    "order_costs": "transition_matrix",
    "centre": "input_mean",
    "basis": "input_projection",
    "reader": "moment_classifier",
    "places": "prototypes",
    "sentences": "caption_embeddings",
    "video_sides": "video_projections",
    "text_sides": "text_projections",
}


def upgrade_config(config: Mapping[str, Any], section: str = "") -> dict[str, Any]:
    """Return a format 2 `config` with format 3 keys. `section` is the key under which a nested object is stored."""
    renamed = RENAMED_KEYS.get(section, {})
    upgraded = {
        renamed.get(key, key): upgrade_config(value, key) if isinstance(value, dict) else value
        for key, value in config.items()
    }
    if "kind" in upgraded:
        upgraded["kind"] = RENAMED_KINDS.get(str(upgraded["kind"]), upgraded["kind"])
    return upgraded


def upgrade_state_dict(state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return a format 2 `state_dict` with format 3 tensor names."""
    return {
        ".".join(RENAMED_ATTRIBUTES.get(attribute, attribute) for attribute in name.split(".")): tensor
        for name, tensor in state_dict.items()
    }


def to_format_2_keys(config: Mapping[str, Any], section: str = "") -> dict[str, Any]:
    """Return a format 3 `config` with format 2 keys, so that hashes stored in galleries and caches stay valid."""
    old_keys = {new: old for old, new in RENAMED_KEYS.get(section, {}).items()}
    items = ((old_keys.get(key, key), value) for key, value in config.items())
    return {key: to_format_2_keys(value, key) if isinstance(value, dict) else value for key, value in items}
