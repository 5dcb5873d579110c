"""Adapting a RIVRL head to another backbone.

The query bank holds thousands of captions with their source embeddings. Encoding them again gives pairs, from
which an orthogonal map between the two spaces is fitted and folded into every layer that takes or outputs embeddings.
"""

import torch
from torch import Tensor

from brdemo.backbones.clip import ClipBackbone
from brdemo.models.rivrl.hybrid_space import HybridProjection
from brdemo.models.rivrl.model import RIVRL
from brdemo.models.rivrl.vocabulary import FIRST_WORD_ID
from brdemo.training.adapt.paired_embeddings import PairedEmbeddings, shift_threshold
from brdemo.training.retrieval.rivrl import NO_MATCH_QUANTILE
from brdemo.utils.progress import ProgressCallback

# Weights whose input is a frame embedding.
FRAME_INPUT_WEIGHTS = (
    "previewing.gru.gru.weight_ih_l0",
    "previewing.gru.gru.weight_ih_l0_reverse",
    "intensive.project.weight",
)


@torch.no_grad()
def adapt_retrieval(
    source: RIVRL, backbone: ClipBackbone, images: PairedEmbeddings, progress: ProgressCallback
) -> RIVRL:
    """Return a copy of `source` for `backbone`, with rotated weights and with thresholds rescaled on `images`."""
    token_ids, source_texts, bert_embeddings = source.bank.get_queries(source.text_mean)
    target_texts = backbone.encode_texts(decode_bank_captions(source), progress)
    progress("Fitting the search model", 0, 0)
    rotation = _fit_rotation(source_texts, target_texts, images)

    backbone_settings = {"backbone": backbone.backbone_id, "embed_dim": backbone.embed_dim}
    target = RIVRL(source.config.model_copy(update=backbone_settings)).eval()
    # The source means cover more data than the bank and the calibration images, so add the rotated difference.
    target.text_mean = target_texts.mean(0) + (source.text_mean - source_texts.mean(0)) @ rotation
    target.frame_mean = images.target.mean(0) + (source.frame_mean - images.source.mean(0)) @ rotation
    target.bank.set_queries(token_ids, target_texts, bert_embeddings, target.text_mean)
    _copy_rotated_weights(source, target, rotation)
    _match_concept_biases(source, target, images)
    _rescale_config(source, target, images)
    return target


def decode_bank_captions(head: RIVRL) -> list[str]:
    """Return the query bank's captions from their token ids, without punctuation or out-of-vocabulary words."""
    words = head.config.words
    return [
        " ".join(words[token_id - FIRST_WORD_ID] for token_id in token_ids if token_id >= FIRST_WORD_ID)
        for token_ids in head.bank.words.tolist()
    ]


def _fit_rotation(source_texts: Tensor, target_texts: Tensor, images: PairedEmbeddings) -> Tensor:
    """Return the orthogonal Procrustes solution, of shape (source embed_dim, target embed_dim).

    The mean image embeddings are one more pair, because images lie apart from texts (the modality gap).
    """
    covariance = source_texts.T @ target_texts / len(source_texts) + images.source.mean(0).outer(images.target.mean(0))
    left_vectors, _, right_vectors = torch.linalg.svd(covariance, full_matrices=False)
    return left_vectors @ right_vectors


def _copy_rotated_weights(source: RIVRL, target: RIVRL, rotation: Tensor) -> None:
    weights = {name: parameter.data for name, parameter in source.named_parameters()}
    for name in FRAME_INPUT_WEIGHTS:
        weights[name] = weights[name] @ rotation
    for name, module in source.named_modules():
        if isinstance(module, HybridProjection):
            latent_weight = rotation.T @ weights[f"{name}.latent.1.weight"]
            if name.endswith(".text"):  # Its last input columns take the backbone's text embedding.
                encoder_columns, backbone_columns = latent_weight.tensor_split([source.text_encoder.output_dim], 1)
                latent_weight = torch.cat([encoder_columns, backbone_columns @ rotation], 1)
            weights[f"{name}.latent.1.weight"] = latent_weight
            weights[f"{name}.concept.weight"] = weights[f"{name}.concept.weight"] @ rotation
    target.load_state_dict(target.state_dict() | weights)


def _match_concept_biases(source: RIVRL, target: RIVRL, images: PairedEmbeddings) -> None:
    """Restore each concept's mean logit, which shifts because mean embeddings differ between backbones."""
    source_means = _compute_mean_concept_logits(source, images.source)
    target_means = _compute_mean_concept_logits(target, images.target)
    for projection, source_mean, target_mean in zip(_get_projections(target), source_means, target_means, strict=True):
        projection.concept.bias.add_(source_mean - target_mean)


def _get_projections(head: RIVRL) -> list[HybridProjection]:
    return [*(space.text for space in head.spaces), *(space.video for space in head.spaces)]


def _compute_mean_concept_logits(head: RIVRL, image_embeddings: Tensor) -> list[Tensor]:
    """Return the mean logits of each of `_get_projections`: over the bank for text, and over the images for video."""
    bank = head.encode_bank()
    latents = [*bank.latents, *head.encode_spans(list(image_embeddings[:, None]), bank).latents]
    scale = head.config.space.concept_scale
    return [
        projection.concept(scale * latent.mean(0))
        for projection, latent in zip(_get_projections(head), latents, strict=True)
    ]


def _rescale_config(source: RIVRL, target: RIVRL, images: PairedEmbeddings) -> None:
    """Rescale the score weights to the source's standard deviation, so that score margins in the config stay valid."""
    config, source_bank, target_bank = target.config, source.encode_bank(), target.encode_bank()
    std_ratio = images.compute_std_ratio(source_bank.centered_embeddings, target_bank.centered_embeddings)
    distance_ratio = images.compute_distance_ratio()
    scene_threshold = 1 - distance_ratio * (1 - config.spans.scene_similarity_threshold)
    rescaled_settings = {
        "frame_weight": round(config.frame_weight / std_ratio, 4),
        "latent_weight": round(config.latent_weight / std_ratio, 4),
        "cosine_weight": round(config.cosine_weight / std_ratio, 4),
        "prior_weight": round(config.prior_weight / std_ratio, 4),
        "attention_temperature": round(config.attention_temperature * std_ratio, 4),
        "moments": config.moments.model_copy(update={"tolerance": round(config.moments.tolerance * std_ratio, 4)}),
        # These were tuned on the source's backbone.
        **dict.fromkeys(("ranking", "matching", "exclusion")),
        "sampler": config.sampler.scale_distances(distance_ratio),
        "spans": config.spans.model_copy(update={"scene_similarity_threshold": round(scene_threshold, 3)}),
    }
    target.config = config.model_copy(update=rescaled_settings)
    source_scores = source.compute_scores(source_bank, source.encode_spans(list(images.source[:, None]), source_bank))
    target_scores = target.compute_scores(target_bank, target.encode_spans(list(images.target[:, None]), target_bank))
    midpoint = shift_threshold(config.match_config.match_midpoint, source_scores, target_scores, NO_MATCH_QUANTILE)
    target.config = target.config.model_copy(update={"match_midpoint": round(midpoint, 3)})
