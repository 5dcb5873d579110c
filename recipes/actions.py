"""Train a zero-shot actions head on pseudo-labelled captioned clips and on labelled untrimmed videos.

python -m recipes.actions MODEL CAPTIONED_DIRECTORY LABELLED_DIRECTORY OUT

MODEL is a backbone's name, to train from scratch, or a head's directory, to fine-tune that head.
"""

import sys
from pathlib import Path

import numpy as np
from torch import Tensor

from brdemo.backbones.clip import BACKBONES, ClipBackbone, get_backbone_by_name, get_backbone_for_head
from brdemo.checkpoints.serialization import save_head
from brdemo.cli.output import show_progress_bar
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.captions import load_caption_dataset
from brdemo.datasets.encoded_dataset import LabelledFeatures, get_frame_labels
from brdemo.datasets.labels import dedupe_labels, load_vocabulary
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplingOptions
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.models.bridge_prompt.prompts import SEMANTIC_TEMPLATES
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotConfig, ZeroShotHead
from brdemo.models.rivrl.config import SpanConfig
from brdemo.retrieval.feature_extraction import get_search_sampling_options, to_video_embeddings
from brdemo.retrieval.span_proposals import find_scenes
from brdemo.segments import LabelledVideos
from brdemo.training.actions.train import FROM_SCRATCH_STEPS
from brdemo.training.actions.zero_shot import train_fusion, train_zero_shot_head
from brdemo.training.loop import seed_context
from brdemo.utils.progress import ProgressCallback, track_progress
from recipes.resize_mode import apply_pretrained_resize_mode
from recipes.shared_fusion import SHARED_SETTINGS

FINETUNING_CLIPS, FINETUNING_STEPS, FINETUNING_LEARNING_RATE = 150, 400, 1e-3
MIN_SHOT_FRAMES = 3
# A shot is kept if its clip's label ranks this high, so that the fusion module also trains on realistic errors.
MAX_LABEL_RANK = 8


def standardize_scores(scores: Tensor) -> Tensor:
    """Return z-scores along the last dimension."""
    return (scores - scores.mean(-1, keepdim=True)) / scores.std(-1, keepdim=True).clamp_min(1e-6)


def pseudo_label_shots(
    backbone: ClipBackbone, directory: Path, max_clips: int | None, progress: ProgressCallback
) -> list[LabelledFeatures]:
    """Give each clip the vocabulary label that best matches its frames and first caption, and return its shots."""
    labels = load_vocabulary()
    prompts = [template.format(label) for template in SEMANTIC_TEMPLATES for label in labels]
    label_embeddings = backbone.encode_texts(prompts, progress).unflatten(0, (-1, len(labels))).mean(0)
    clips = sorted((clip.path, clip.captions[0]) for clip in load_caption_dataset(directory, "train") if clip.path)
    paths, captions = zip(*clips[:max_clips], strict=True)
    caption_scores = backbone.encode_texts(captions, progress) @ label_embeddings.T
    caption_scores = standardize_scores(caption_scores - caption_scores.mean(0))
    shots = []
    for path, caption_score in zip(track_progress(paths, "Labelling", progress), caption_scores, strict=True):
        video = extract_video_features(backbone, path, get_search_sampling_options())
        frame_scores = standardize_scores(video.embeddings @ label_embeddings.T)
        label = int((frame_scores.mean(0) + caption_score / 2).argmax())
        for start, end in find_scenes(to_video_embeddings(video), SpanConfig()):
            if end - start >= MIN_SHOT_FRAMES and label in frame_scores[start:end].mean(0).topk(MAX_LABEL_RANK).indices:
                shots.append(LabelledFeatures(video.slice_frames(slice(start, end)), np.full(end - start, label)))
    return shots


def encode_untrimmed_videos(
    backbone: ClipBackbone, dataset: LabelledVideos, progress: ProgressCallback
) -> list[LabelledFeatures]:
    """Return each video's features with its per-frame labels."""
    videos = []
    for path in track_progress(list(dataset.videos), "Reading videos", progress):
        video = extract_video_features(backbone, path, SamplingOptions())
        videos.append(LabelledFeatures(video, get_frame_labels(dataset, path, len(video.embeddings), video.duration)))
    return videos


def train_from_scratch(
    backbone: ClipBackbone, captioned_directory: Path, untrimmed: LabelledVideos, progress: ProgressCallback
) -> ZeroShotHead:
    """Train a new head on all captioned clips and the untrimmed videos."""
    videos = pseudo_label_shots(backbone, captioned_directory, None, progress)
    videos += encode_untrimmed_videos(backbone, untrimmed, progress)
    return train_zero_shot_head(backbone, untrimmed.labels, videos, FROM_SCRATCH_STEPS, progress)


def finetune_head(
    model: str, captioned_directory: Path, untrimmed: LabelledVideos, progress: ProgressCallback
) -> ZeroShotHead:
    """Reset the `SHARED_SETTINGS` of the head `model` to their defaults, and fine-tune its fusion module."""
    head = load_actions_head(model).module
    assert isinstance(head, ZeroShotHead)
    defaults = {name: ZeroShotConfig.model_fields[name].default for name in SHARED_SETTINGS}
    backbone_id = apply_pretrained_resize_mode(head.config.backbone, "actions")
    head.config = head.config.model_copy(update=defaults | {"backbone": backbone_id})
    backbone = get_backbone_for_head(head.config)
    videos = pseudo_label_shots(backbone, captioned_directory, FINETUNING_CLIPS, progress)
    videos += encode_untrimmed_videos(backbone, untrimmed, progress)
    train_fusion(
        head,
        backbone,
        untrimmed.labels,
        videos,
        steps=FINETUNING_STEPS,
        learning_rate=FINETUNING_LEARNING_RATE,
        progress=progress,
    )
    return head


def main(model: str, captioned_directory: str, labelled_directory: str, output_directory: str) -> None:
    dataset = load_action_dataset(Path(labelled_directory), "train")
    untrimmed = LabelledVideos(dedupe_labels([*load_vocabulary(), *dataset.labels]), dataset.videos)
    with show_progress_bar() as progress, seed_context(0):
        if model in BACKBONES:
            head = train_from_scratch(get_backbone_by_name(model), Path(captioned_directory), untrimmed, progress)
        else:
            head = finetune_head(model, Path(captioned_directory), untrimmed, progress)
    save_head(Path(output_directory), head, head.config, card="")  # `recipes.cards` writes the card.


if __name__ == "__main__":
    main(*sys.argv[1:])
