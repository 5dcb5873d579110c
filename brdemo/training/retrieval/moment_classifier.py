"""Training the moment classifier on captioned segments of untrimmed videos."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, cross_entropy, normalize

from brdemo.errors import InputError
from brdemo.models.rivrl.config import MomentClassifierConfig
from brdemo.models.rivrl.moment_classifier import MomentClassifier
from brdemo.models.rivrl.vocabulary import MAX_CONCEPTS, Vocabulary, split_words
from brdemo.retrieval.query_normalization import normalize_action_phrase
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.runtime.devices import device_guard
from brdemo.segments import Segment
from brdemo.training.loop import run_training_loop
from brdemo.utils.progress import ProgressCallback

MIN_STEPS, STEPS_PER_SEGMENT, MAX_STEPS = 200, 3, 1500
BATCH_SIZE, LEARNING_RATE = 96, 4e-3
MAX_CAPTIONS, MAX_PROTOTYPES, MAX_PCA_FRAMES = 2000, 256, 20_000
# Augmentation: speed jitter, per-frame noise, and a per-window offset that simulates another room.
SPEED_RANGE, FRAME_NOISE_STD, WINDOW_OFFSET_STD = (0.7, 1.4), 0.3, 0.6
LABEL_SMOOTHING = 0.05

TrainingExample = tuple[VideoEmbeddings, Sequence[Segment]]


def get_default_steps(segment_count: int) -> int:
    """Return the number of training steps for a dataset of `segment_count` segments."""
    return min(MAX_STEPS, max(MIN_STEPS, STEPS_PER_SEGMENT * segment_count))


def train_moment_classifier(
    retriever: Retriever, examples: Sequence[TrainingExample], steps: int, progress: ProgressCallback
) -> MomentClassifier:
    """Train a per-frame classifier over the segments' captions. Frames outside every segment are background."""
    captions = sorted({normalize_action_phrase(segment.label) for _, segments in examples for segment in segments})
    if len(captions) > MAX_CAPTIONS:
        raise InputError(f"The spans have {len(captions):,} different captions; the limit is {MAX_CAPTIONS:,}.")
    targets = torch.cat([_build_frame_targets(video, segments, captions) for video, segments in examples])
    non_blank = torch.cat([~video.blank for video, _ in examples])
    if len(targets[non_blank].unique(dim=0)) < 2:
        raise InputError("Training search needs two different captions, or some video that no caption describes.")
    concept_targets = _build_concept_targets(captions)
    classifier = _initialize_classifier(retriever, examples, captions, concept_targets.shape[1])
    window_sampler = _WindowSampler(
        [classifier.project_frames(video.embeddings) for video, _ in examples], classifier.config.window_radius
    )
    # Inverse square root frequency, which partly balances rare captions.
    sampling_weights = targets @ targets.sum(0).clamp_min(1).rsqrt() * non_blank
    device = retriever.device

    def compute_batch_loss() -> Tensor:
        indices = torch.multinomial(sampling_weights, BATCH_SIZE, replacement=True)
        videos = classifier.forward_video(window_sampler.sample_windows(indices).to(device))
        texts = classifier.forward_text()
        batch_targets, caption_concepts = targets[indices].to(device), concept_targets.to(device)
        frame_concepts = (batch_targets @ caption_concepts).clamp_max(1)
        losses = [
            cross_entropy(logits, batch_targets, label_smoothing=LABEL_SMOOTHING)
            for logits in classifier.compute_logits(videos, texts)
        ]
        losses += [binary_cross_entropy(video.concepts, frame_concepts) for video in videos]
        losses += [binary_cross_entropy(text.concepts, caption_concepts) for text in texts]
        return torch.stack(losses).sum()

    with device_guard(device):
        classifier.to(device)
    run_training_loop({classifier: LEARNING_RATE}, compute_batch_loss, steps, progress)
    return classifier


def _build_frame_targets(video: VideoEmbeddings, segments: Sequence[Segment], captions: list[str]) -> Tensor:
    """Return soft targets of shape (frames, captions + 1), background last. Overlapping captions split a frame."""
    targets = torch.zeros(len(video.embeddings), len(captions) + 1)
    for segment in segments:
        targets[video.get_frame_mask(*segment.time_range), captions.index(normalize_action_phrase(segment.label))] = 1
    targets[:, -1] = ~targets.any(1)
    return normalize(targets, p=1, dim=1)


def _build_concept_targets(captions: Sequence[str]) -> Tensor:
    """Return targets of shape (captions + 1, concepts). Stop words are kept: "up" or "down" may be all that differs."""
    words = list(dict.fromkeys(word for caption in captions for word in split_words(caption)))[:MAX_CONCEPTS] or [""]
    return torch.stack([Vocabulary((), words).build_concept_targets([caption]) for caption in [*captions, ""]])


def _initialize_classifier(
    retriever: Retriever, examples: Sequence[TrainingExample], captions: list[str], num_concepts: int
) -> MomentClassifier:
    """Return an untrained classifier with its PCA projection, prototypes and caption embeddings set."""
    embeddings = torch.cat([video.embeddings[~video.blank] for video, _ in examples])
    embeddings = embeddings[torch.randperm(len(embeddings))[:MAX_PCA_FRAMES]]
    segment_means = torch.stack(
        [
            retriever.center_frame_embeddings(video.embeddings[video.get_frame_mask(*segment.time_range)]).mean(0)
            for video, segments in examples
            for segment in segments
        ]
    )
    prototypes = segment_means[torch.randperm(len(segment_means))[:MAX_PROTOTYPES]]
    config = MomentClassifierConfig(
        num_captions=len(captions), num_concepts=num_concepts, num_prototypes=len(prototypes), wording_version=2
    )
    classifier = MomentClassifier(config, retriever.head.config.embed_dim)
    classifier.input_mean, classifier.prototypes = embeddings.mean(0), normalize(prototypes, dim=1)
    classifier.caption_embeddings = retriever.encode_normalized_captions(captions)
    _, singular_values, directions = torch.linalg.svd(embeddings - classifier.input_mean, full_matrices=False)
    rank = min(config.num_components, len(singular_values))
    # Partial whitening boosts the low-variance directions of small movements, without letting noise dominate.
    stds = (singular_values[:rank] / len(embeddings) ** 0.5).clamp_min(1e-4)
    classifier.components[:, :rank] = directions[:rank].T / (stds * stds.mean()).sqrt()
    return classifier


class _WindowSampler:
    """Samples augmented windows from the concatenated frame features of several videos."""

    def __init__(self, video_features: Sequence[Tensor], window_radius: int) -> None:
        lengths = torch.tensor([len(features) for features in video_features])
        self.features, self.offsets = torch.cat(list(video_features)), torch.arange(-window_radius, window_radius + 1)
        # For each frame, the indices of its video's first and last frames.
        self.min_indices = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
        self.max_indices = (lengths.cumsum(0) - 1).repeat_interleave(lengths)

    def sample_windows(self, centers: Tensor) -> Tensor:
        """Return windows around the frame indices `centers`, of shape (batch, 2 * window_radius + 1, features)."""
        speeds = torch.empty(len(centers), 1).uniform_(*SPEED_RANGE)
        positions = centers[:, None] + speeds * self.offsets
        positions = positions.clamp(self.min_indices[centers, None], self.max_indices[centers, None])
        lower, upper = self.features[positions.floor().long()], self.features[positions.ceil().long()]
        windows = lower.lerp(upper, positions.frac()[..., None])
        windows = windows + FRAME_NOISE_STD * torch.randn_like(windows)
        return windows + WINDOW_OFFSET_STD * torch.randn_like(windows[:, :1])
