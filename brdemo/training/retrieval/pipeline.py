"""The retrieval training pipeline: encode captioned videos, train or fine-tune a head, and save it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from brdemo.backbones.clip import ClipBackbone, get_backbone_by_name, get_shared_backbone
from brdemo.checkpoints.model_card import NO_CREDIT, Provenance, get_shareable_name, read_card_credit, render_model_card
from brdemo.checkpoints.serialization import ResizeMode, resolve_model, save_head
from brdemo.datasets.captions import CaptionedVideo
from brdemo.errors import InputError, VideoError
from brdemo.features.extraction import extract_features
from brdemo.models.rivrl.bert import encode_with_bert
from brdemo.models.rivrl.config import SentenceVector
from brdemo.models.rivrl.model import RIVRL
from brdemo.retrieval.feature_extraction import encode_image_or_clip, get_search_sampling_options, to_video_embeddings
from brdemo.retrieval.retriever import Retriever
from brdemo.runtime.devices import device_guard, get_device
from brdemo.training.loop import seed_context
from brdemo.training.retrieval.moment_classifier import get_default_steps, train_moment_classifier
from brdemo.training.retrieval.rivrl import (
    BANK_SIZE,
    EncodedClip,
    calibrate_match_threshold,
    initialize_rivrl,
    train_rivrl,
)
from brdemo.utils.progress import ProgressCallback, track_subtasks

FROM_SCRATCH_STEPS = 800
FROM_SCRATCH_LEARNING_RATE, FINETUNING_LEARNING_RATE = 2e-3, 3e-4
# Privacy notices for the model card. `_get_inherited_terms` matches their exact text in saved cards.
READABLE_BANK_NOTICE = f"Its bank holds up to {BANK_SIZE:,} of the training captions, which can be read back."
STORED_EMBEDDINGS_NOTICE = (
    "It stores no caption text and no image. It does store an embedding of each training caption and of each span's "
    "frames, against which somebody can test a guess."
)
LEGACY_STORED_EMBEDDINGS_NOTICE = (
    "It holds no caption as text, and no picture. It does hold a vector for each taught caption and for the look of "
    "each span, with which somebody can test a guess at them."
)


@dataclass(frozen=True)
class TrainingOptions:
    """The options of `train_retrieval`."""

    model: str
    data_arguments: list[str]
    """The command-line arguments that name the dataset, for the model card."""
    from_scratch: bool
    sentence_vector: SentenceVector
    public_captions: bool
    steps: int | None
    credit: str | None
    resize_mode: ResizeMode | None = None
    """With `from_scratch`, overrides the backbone's default resize mode."""

    def format_command(self, output_directory: Path) -> str:
        """Return the shell command that reproduces the run."""
        arguments = ["brdemo", "train", "retrieval", *self.data_arguments]
        arguments += ["--model", get_shareable_name(self.model), "--out", output_directory.name]
        if self.steps:
            arguments += ["--steps", str(self.steps)]
        if self.from_scratch:
            arguments += ["--from-scratch", "--sentence-vector", self.sentence_vector]
        if self.from_scratch and self.public_captions:
            arguments.append("--public-captions")
        return shlex.join(arguments)


def train_head(
    videos: Sequence[CaptionedVideo], output_directory: Path, options: TrainingOptions, progress: ProgressCallback
) -> Path:
    """Train RIVRL on clip-level captions and a moment classifier on segments, and save the head with its card."""
    captioned_videos = [video for video in videos if video.captions]
    segmented_videos = [video for video in videos if video.segments]
    if options.from_scratch and segmented_videos:
        raise InputError("--from-scratch needs captions of whole clips. Train the new model on spans afterwards.")
    descriptions, terms = [], [options.credit or NO_CREDIT]
    with seed_context(0):
        if options.from_scratch:
            head, description = _train_from_scratch(captioned_videos, options, progress)
            descriptions.append(description)
        else:
            head = (base := Retriever(options.model)).head
            if captioned_videos:
                descriptions.append(_finetune_rivrl(base, captioned_videos, options, progress))
            if segmented_videos:
                descriptions.append(_attach_moment_classifier(base, segmented_videos, options, progress))
    if options.from_scratch and options.public_captions:
        terms = [options.credit or "No terms were stated.", READABLE_BANK_NOTICE]
    if not options.from_scratch:
        terms += _get_inherited_terms(base)
    if head.moment_classifier:
        terms.append(STORED_EMBEDDINGS_NOTICE)
    provenance = Provenance(" ".join(descriptions), options.format_command(output_directory), "\n\n".join(terms))
    with device_guard(head.device):
        head.cpu()
    save_head(output_directory, head, head.config, render_model_card(output_directory.name, head.config, provenance))
    return output_directory


def _get_inherited_terms(base: Retriever) -> list[str]:
    """Return the base model's credit and terms, which still apply: a tuned head keeps its weights and caption bank."""
    credit = read_card_credit(resolve_model(base.name, "retrieval")[0])
    credit = credit.replace(STORED_EMBEDDINGS_NOTICE, "").replace(LEGACY_STORED_EMBEDDINGS_NOTICE, "").strip()
    terms = [
        f"It inherits the weights and the caption bank of `{get_shareable_name(base.name)}`, with that model's terms:",
        credit or "That model's card states no terms.",
    ]
    if base.head.config.bank_holds == "public captions" and READABLE_BANK_NOTICE not in credit:
        terms.append(READABLE_BANK_NOTICE)
    return terms


def _train_from_scratch(
    videos: Sequence[CaptionedVideo], options: TrainingOptions, progress: ProgressCallback
) -> tuple[RIVRL, str]:
    """Train and calibrate a new head, and return it with a description for its card."""
    backbone = get_backbone_by_name(options.model)
    if options.resize_mode:
        backbone = get_shared_backbone(replace(backbone.backbone_id, resize_mode=options.resize_mode))
    steps = options.steps or FROM_SCRATCH_STEPS
    clips = encode_clips(backbone, videos, options.sentence_vector == "bert", progress)
    head = initialize_rivrl(backbone, clips, options.sentence_vector, options.public_captions, progress)
    with device_guard(device := get_device()):
        head.to(device)
    train_rivrl(head, clips, steps=steps, learning_rate=FROM_SCRATCH_LEARNING_RATE, progress=progress)
    with device_guard(device):
        calibrate_match_threshold(head, clips)
    return head, f"Trained from scratch for {steps} steps, on {_describe_clips(clips)}."


def _finetune_rivrl(
    base: Retriever, videos: Sequence[CaptionedVideo], options: TrainingOptions, progress: ProgressCallback
) -> str:
    """Fine-tune `base.head` in place, and return a description for its card."""
    clips = encode_clips(base.backbone, videos, base.head.config.sentence_vector == "bert", progress)
    steps = options.steps or min(FROM_SCRATCH_STEPS, 30 + len(clips) // 8)
    train_rivrl(base.head, clips, steps=steps, learning_rate=FINETUNING_LEARNING_RATE, progress=progress)
    return f"Fine-tuned for {steps} steps, on {_describe_clips(clips)}."


def _attach_moment_classifier(
    base: Retriever, videos: Sequence[CaptionedVideo], options: TrainingOptions, progress: ProgressCallback
) -> str:
    """Train a moment classifier that replaces any in `base.head`, and return a description for the card."""
    segment_count = sum(len(video.segments) for video in videos)
    steps = options.steps or get_default_steps(segment_count)
    paths = [video.path for video in videos if video.path]
    # Use the indexer's sampling, so that the classifier trains on the embeddings that a gallery stores.
    sampling_options = get_search_sampling_options(base.head.config.sampler)
    extracted = extract_features(base.backbone, paths, sampling_options, "Reading videos", progress)
    examples = []
    for features, video in zip(extracted, videos, strict=True):
        if isinstance(features, VideoError):
            raise features
        examples.append((to_video_embeddings(features), video.segments))
    base.head.moment_classifier = train_moment_classifier(base, examples, steps, progress)
    base.head.config = base.head.config.model_copy(update={"moment_classifier": base.head.moment_classifier.config})
    return (
        f"Its moment classifier was trained for {steps} steps, on {segment_count:,} captioned spans of "
        f"{len(videos):,} videos."
    )


def _describe_clips(clips: Sequence[EncodedClip]) -> str:
    caption_count = sum(len(clip.captions) for clip in clips)
    with_frames_count = sum(clip.frame_embeddings is not None for clip in clips)
    return f"{caption_count:,} captions of {len(clips):,} clips, {with_frames_count:,} with frames"


def encode_clips(
    backbone: ClipBackbone, videos: Sequence[CaptionedVideo], with_bert: bool, progress: ProgressCallback
) -> list[EncodedClip]:
    """Encode each video's captions and frames. Skip blank videos, and caption-only entries with a single caption."""
    # A caption-only entry needs a second caption from which to sample pseudo-frames.
    videos = [video for video in videos if video.path or len(video.captions) > 1]
    captions = [caption for video in videos for caption in video.captions]
    caption_counts = [len(video.captions) for video in videos]
    embeddings_by_video = zip(
        backbone.encode_texts(captions, progress).split(caption_counts),
        encode_with_bert(captions, with_bert).split(caption_counts),
        strict=True,
    )
    clips = []
    for (video, video_progress), (text_embeddings, bert_embeddings) in zip(
        track_subtasks(videos, "Reading videos", progress), embeddings_by_video, strict=True
    ):
        if video.path is None:
            clips.append(EncodedClip(video.captions, text_embeddings, bert_embeddings, None))
        elif len(frame_embeddings := encode_image_or_clip(backbone, video.path, progress=video_progress)):
            clips.append(EncodedClip(video.captions, text_embeddings, bert_embeddings, frame_embeddings))
    if sum(clip.frame_embeddings is not None for clip in clips) < 2:
        raise InputError("Training needs at least two captioned videos that are not blank.")
    return clips
