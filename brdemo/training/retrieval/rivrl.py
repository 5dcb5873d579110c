"""Initialising, training and calibrating RIVRL, on captioned videos and on captions without a video."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.clip import ClipBackbone
from brdemo.errors import InputError
from brdemo.models.rivrl.config import RIVRLConfig, SentenceVector
from brdemo.models.rivrl.layers import pad_with_mask
from brdemo.models.rivrl.losses import hybrid_space_loss
from brdemo.models.rivrl.model import RIVRL
from brdemo.models.rivrl.vocabulary import FIRST_WORD_ID, UNKNOWN_ID, build_vocabulary, hash_word
from brdemo.runtime.devices import device_guard
from brdemo.training.loop import run_training_loop
from brdemo.utils.progress import ProgressCallback

BATCH_SIZE = 128
BANK_SIZE = 9000
# For private captions, each bank entry is the mean embedding of this many captions.
CAPTIONS_PER_AVERAGE = 8
# A smaller bank cannot estimate hubness.
MIN_BANK_SIZE = 16
MAX_FRAMES = 32
# Probabilities of masking one word and all words of a caption. Masking makes the text encoder rely on the sentence
# embedding for unseen words and languages.
WORD_DROPOUT, SENTENCE_DROPOUT = 0.15, 0.1
# Weight of the real frame residual that is added to a pseudo-frame.
RESIDUAL_WEIGHT = 0.5
NO_MATCH_QUANTILE, MIN_NEGATIVE_PAIRS = 0.993, 1000
MAX_CALIBRATION_CLIPS, CALIBRATION_BATCH_SIZE = 500, 32


@dataclass(frozen=True)
class EncodedClip:
    """A training clip's captions, with the frozen embeddings of its captions and frames."""

    captions: list[str]
    text_embeddings: Tensor  # (captions, embed_dim)
    bert_embeddings: Tensor  # (captions, bert_dim), where bert_dim is 0 unless the head uses BERT
    frame_embeddings: Tensor | None  # (frames, embed_dim), or None for a caption-only clip


# A clip, and an index into its captions.
CaptionRef = tuple[EncodedClip, int]


def initialize_rivrl(
    backbone: ClipBackbone,
    clips: Sequence[EncodedClip],
    sentence_vector: SentenceVector,
    public_captions: bool,
    progress: ProgressCallback,
) -> RIVRL:
    """Return an untrained head that matches the zero-shot backbone, with concept weights from the concepts' prompts.

    Unless `public_captions` is set, the head stores only hashed words and averaged caption embeddings.
    """
    words, concepts = build_vocabulary(caption for clip in clips for caption in clip.captions)
    if not public_captions:  # Words of equal frequency are in text order, which would leak the captions.
        words, concepts = sorted(words, key=hash_word), sorted(concepts, key=hash_word)
    serialize_word = str if public_captions else hash_word
    bank_captions = _select_bank_captions(clips)
    config = RIVRLConfig(
        backbone=backbone.backbone_id,
        embed_dim=backbone.embed_dim,
        sentence_vector=sentence_vector,
        bank_size=len(bank_captions) if public_captions else max(1, len(bank_captions) // CAPTIONS_PER_AVERAGE),
        bank_holds="public captions" if public_captions else "averages",
        hashed_words=not public_captions,
        words=tuple(map(serialize_word, words)),
        concepts=tuple(map(serialize_word, concepts)),
    )
    if config.bank_size < MIN_BANK_SIZE:
        config = config.model_copy(update={"hubness_weight": 0.0})
    head = RIVRL(config)
    head.text_mean = torch.cat([clip.text_embeddings for clip in clips]).mean(0)
    head.frame_mean = torch.stack(
        [clip.frame_embeddings.mean(0) for clip in clips if clip.frame_embeddings is not None]
    ).mean(0)
    queries = _collate_captions(head, bank_captions)
    if not public_captions:
        queries = _average_queries(*queries[1:], config.bank_size)
    head.bank.set_queries(*queries, head.text_mean)
    concept_embeddings = backbone.encode_texts([f"a video of {concept}" for concept in concepts], progress)
    for space in head.spaces:
        for projection in (space.text, space.video):
            projection.concept.weight.data = normalize(concept_embeddings - concept_embeddings.mean(0), dim=1)
    return head


def _select_bank_captions(clips: Sequence[EncodedClip]) -> list[CaptionRef]:
    """Return up to `BANK_SIZE` distinct captions, from as many different clips as possible."""

    def get_sort_key(caption: CaptionRef) -> tuple[bool, int]:
        clip, caption_index = caption
        # Captions of still images come last, because queries describe videos.
        is_still_image = clip.frame_embeddings is not None and len(clip.frame_embeddings) == 1
        return is_still_image, caption_index

    captions = list({text: (clip, index) for clip in clips for index, text in enumerate(clip.captions)}.values())
    random.Random(0).shuffle(captions)
    return sorted(captions, key=get_sort_key)[:BANK_SIZE]


def _average_queries(
    text_embeddings: Tensor, bert_embeddings: Tensor, group_count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return `group_count` queries without words, each the mean of neighbours along the first principal component."""
    direction = torch.pca_lowrank(text_embeddings, q=1)[2][:, 0]
    groups = (text_embeddings @ direction).argsort().tensor_split(group_count)
    return (
        torch.full((group_count, 1), UNKNOWN_ID),
        normalize(torch.stack([text_embeddings[group].mean(0) for group in groups]), dim=1),
        torch.stack([bert_embeddings[group].mean(0) for group in groups]),
    )


def _collate_captions(head: RIVRL, captions: Sequence[CaptionRef]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the captions' token ids, text embeddings and BERT embeddings."""
    return (
        head.vocabulary.encode([clip.captions[index] for clip, index in captions]),
        torch.stack([clip.text_embeddings[index] for clip, index in captions]),
        torch.stack([clip.bert_embeddings[index] for clip, index in captions]),
    )


class PseudoFrameSampler:
    """Synthesises frame embeddings for a caption-only clip, by mapping its other captions across the modality gap."""

    def __init__(self, head: RIVRL, clips: Sequence[EncodedClip]) -> None:
        with device_guard(head.device):
            self.frame_mean, self.text_mean = head.frame_mean.cpu(), head.text_mean.cpu()
        pairs = [(clip.frame_embeddings, clip.text_embeddings) for clip in clips if clip.frame_embeddings is not None]
        middle_frames = torch.stack([frames[len(frames) // 2] for frames, _ in pairs]) - self.frame_mean
        mean_texts = torch.stack([texts.mean(0) for _, texts in pairs]) - self.text_mean
        centered_texts = mean_texts - mean_texts.mean(0)
        # Least-squares regression of frame embeddings on text embeddings, with one scalar slope.
        self.slope = float((middle_frames * centered_texts).sum() / centered_texts.square().sum().clamp_min(1e-6))
        self.residuals = middle_frames - self.slope * centered_texts

    def __call__(self, text_embeddings: Tensor) -> Tensor:
        """Return 2 to 7 normalised pseudo-frames from `text_embeddings` of shape (captions, embed_dim)."""
        indices = torch.randint(len(text_embeddings), (int(torch.randint(2, 8, ())),))
        centered_texts = (text_embeddings[indices] + text_embeddings.mean(0)) / 2 - self.text_mean
        residuals = self.residuals[torch.randint(len(self.residuals), indices.shape)]
        return normalize(self.frame_mean + self.slope * centered_texts + RESIDUAL_WEIGHT * residuals, dim=1)


def train_rivrl(
    head: RIVRL, clips: Sequence[EncodedClip], *, steps: int, learning_rate: float, progress: ProgressCallback
) -> None:
    """Train `head` in place on its device, with the hybrid space loss of both video branches."""
    rng, device = random.Random(0), head.device
    sample_pseudo_frames = PseudoFrameSampler(head, clips)
    concept_targets = torch.stack([head.vocabulary.build_concept_targets(clip.captions) for clip in clips])

    def sample_frames(clip: EncodedClip, caption_index: int) -> Tensor:
        if clip.frame_embeddings is None:
            texts = clip.text_embeddings
            return sample_pseudo_frames(torch.cat([texts[:caption_index], texts[caption_index + 1 :]]))
        return clip.frame_embeddings[torch.randperm(len(clip.frame_embeddings))[:MAX_FRAMES].sort().values]

    def compute_batch_loss() -> Tensor:
        clip_indices = torch.randint(len(clips), (min(BATCH_SIZE, 2 * len(clips)),))
        captions = [(clips[index], rng.randrange(len(clips[index].captions))) for index in clip_indices.tolist()]
        token_ids, text_embeddings, bert_embeddings = _collate_captions(head, captions)
        is_masked = (torch.rand(token_ids.shape) < WORD_DROPOUT) | (torch.rand(len(token_ids), 1) < SENTENCE_DROPOUT)
        token_ids = token_ids.masked_fill(is_masked & (token_ids >= FIRST_WORD_ID), UNKNOWN_ID)
        texts = head.forward_text(token_ids.to(device), text_embeddings.to(device), bert_embeddings.to(device))
        videos = head.forward_video(*pad_with_mask([sample_frames(*caption) for caption in captions], device))
        concepts = concept_targets[clip_indices].to(device)
        is_same_clip = (clip_indices[:, None] == clip_indices).to(device)
        losses = [
            hybrid_space_loss(text, video, concepts, is_same_clip) for text, video in zip(texts, videos, strict=True)
        ]
        return torch.stack(losses).sum()

    run_training_loop({head: learning_rate}, compute_batch_loss, steps, progress)


def calibrate_match_threshold(head: RIVRL, clips: Sequence[EncodedClip]) -> None:
    """Set the head's `match_midpoint` to the `NO_MATCH_QUANTILE` of the scores of negative caption-clip pairs."""
    videos = [(clip, clip.frame_embeddings[:MAX_FRAMES]) for clip in clips if clip.frame_embeddings is not None]
    videos = videos[:MAX_CALIBRATION_CLIPS]
    captions, bank = _select_bank_captions(clips), head.encode_bank()
    texts = head.encode_texts(*(tensor.to(head.device) for tensor in _collate_captions(head, captions)))
    batches = batched((embeddings for _, embeddings in videos), CALIBRATION_BATCH_SIZE)
    scores = torch.cat([head.compute_scores(texts, head.encode_spans(list(batch), bank)) for batch in batches], 1).cpu()
    is_positive = torch.tensor(
        [[clip.captions[index] in candidate.captions for candidate, _ in videos] for clip, index in captions]
    )
    if is_positive.all():
        raise InputError("Training needs videos with different captions.")
    midpoint = scores[~is_positive].quantile(NO_MATCH_QUANTILE)
    if (~is_positive).sum() < MIN_NEGATIVE_PAIRS:  # Too few to estimate the tail, so move halfway to the positives.
        midpoint = torch.maximum(midpoint, (midpoint + scores[is_positive].median()) / 2)
    head.config = head.config.model_copy(update={"match_midpoint": round(float(midpoint), 3)})
