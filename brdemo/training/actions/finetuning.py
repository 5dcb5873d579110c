"""End-to-end fine-tuning of both towers and the fusion module, as in the paper, plus frame and alignment losses."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from brdemo.backbones.clip import ClipBackbone
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS, TOKENIZER_FILES, trim_padding
from brdemo.checkpoints.serialization import BUNDLED_BACKBONE, BackboneId, save_tensors
from brdemo.datasets.encoded_dataset import get_frame_labels
from brdemo.features.image_source import decode_all_samples
from brdemo.models.bridge_prompt import prompts
from brdemo.models.bridge_prompt.fusion import center_and_normalize
from brdemo.models.bridge_prompt.losses import (
    IGNORE_INDEX,
    PromptTargets,
    compute_prompt_losses,
    compute_slot_assignment_loss,
)
from brdemo.models.bridge_prompt.original import SCORE_SCALE, BridgePrompt, BridgePromptConfig
from brdemo.runtime.devices import autocast, device_guard
from brdemo.segments import LabelledVideos
from brdemo.training.actions.window_sampling import build_slot_targets, sample_window
from brdemo.training.loop import run_training_loop, seed_context
from brdemo.utils.filesystem import atomic_write, hash_file
from brdemo.utils.progress import ProgressCallback, track_progress
from brdemo.video.files import compute_content_hash
from brdemo.video.frames import count_samples
from brdemo.video.probe import probe_video

BACKBONE_LEARNING_RATE, FUSION_LEARNING_RATE = 5e-6, 5e-5
# Multiplies both rates when only the last blocks are tuned, which is for short runs on a CPU.
PARTIAL_TUNING_RATE_SCALE = 10
EPOCHS = 50
ORDINAL_PROMPT_NORM = 4


@dataclass(frozen=True)
class LabelledImages:
    """One video's decoded frames, with a label index for each."""

    images: np.ndarray  # (frames, size, size, 3), memory-mapped
    labels: np.ndarray  # (frames,)


def get_checkpoint_name(
    dataset: LabelledVideos, backbone_id: BackboneId, steps: int, batch_size: int, block_count: int | None = None
) -> str:
    """Return the resume checkpoint's file name, which differs between runs with different arguments.

    The name hashes reprs, so renaming `LabelledVideos`, `Segment`, `BackboneId` or their fields orphans checkpoints.
    """
    arguments = (dataset, backbone_id, steps, batch_size, *([block_count] if block_count else []))
    digest = hashlib.sha256(repr(arguments).encode()).hexdigest()
    return f"{digest[:16]}.safetensors"


def _freeze_early_blocks(clip_model: Any, block_count: int) -> None:
    """Freeze both towers, except for the last `block_count` Transformer blocks of each."""
    clip_model.requires_grad_(False)
    for name, module in clip_model.named_modules():
        if name.rpartition(".")[2] in ("resblocks", "blocks"):  # open_clip's name, and timm's.
            module[-block_count:].requires_grad_()


class BridgePromptTrainer:
    """Fine-tunes a backbone and a new `BridgePrompt` head on `dataset`.

    Decoded frames and checkpoints are stored in `work_directory`, so that the same command resumes an interrupted run.
    With `block_count`, only that many last blocks of each tower are tuned.
    """

    def __init__(
        self, backbone: ClipBackbone, dataset: LabelledVideos, work_directory: Path, block_count: int | None = None
    ) -> None:
        self.backbone, self.dataset, self.work_directory = backbone, dataset, work_directory
        self.class_names = [*dataset.labels, prompts.BACKGROUND_LABEL]
        config = BridgePromptConfig.for_finetuning(backbone.backbone_id, backbone.embed_dim, dataset.labels)
        with device_guard(backbone.device):
            self.clip_model: Any = backbone.loader.load_model().to(backbone.device)
            with seed_context(0):
                self.head = BridgePrompt(config).to(backbone.device)
        self.block_count = block_count
        if block_count:
            _freeze_early_blocks(self.clip_model, block_count)
        else:
            self.clip_model.set_grad_checkpointing()
        self.slots = range(config.fusion.num_slots)

    def fit(self, steps: int | None, batch_size: int, progress: ProgressCallback) -> tuple[BridgePrompt, Path]:
        """Train for `steps` (by default `EPOCHS` epochs), and return the head and the tuned backbone's directory."""
        paths = list(self.dataset.videos)
        videos = [self._load_images(path) for path in track_progress(paths, "Reading videos", progress)]
        frame_counts = torch.tensor([float(len(video.labels)) for video in videos])
        steps = steps or max(1, int(EPOCHS * frame_counts.sum() / (batch_size * self.head.config.fusion.window_size)))

        def compute_batch_loss() -> Tensor:
            indices = torch.multinomial(frame_counts, batch_size, replacement=True)
            return self._compute_loss([videos[index] for index in indices.tolist()])

        checkpoint_name = get_checkpoint_name(
            self.dataset, self.backbone.backbone_id, steps, batch_size, self.block_count
        )
        scale = PARTIAL_TUNING_RATE_SCALE if self.block_count else 1
        learning_rates = {
            self.clip_model: scale * BACKBONE_LEARNING_RATE,
            self.head.fusion: scale * FUSION_LEARNING_RATE,
        }
        with seed_context(0):
            run_training_loop(
                learning_rates, compute_batch_loss, steps, progress, self.work_directory / checkpoint_name
            )
        with device_guard(self.backbone.device):
            self._store_prompts()
            backbone_directory = self._save_backbone()
        revision = hash_file(backbone_directory / OPEN_CLIP_WEIGHTS)
        backbone_id = replace(self.backbone.backbone_id, repo_id=BUNDLED_BACKBONE, revision=revision)
        self.head.config = self.head.config.model_copy(update={"backbone": backbone_id})
        return self.head.cpu(), backbone_directory

    def _load_images(self, path: Path) -> LabelledImages:
        transform, duration = self.backbone.transform, probe_video(path).duration
        sample_count = count_samples(duration)
        cache_name = f"{compute_content_hash(path)}-{transform.side}-{transform.squash}-{transform.letterbox}.rgb"
        cache_path = self.work_directory / cache_name
        if not cache_path.exists():
            with atomic_write(cache_path) as temp_path, temp_path.open("wb") as file:
                file.writelines(image.tobytes() for image in decode_all_samples(path, transform))
        labels = get_frame_labels(self.dataset, path, sample_count, duration)
        shape = (sample_count, transform.side, transform.side, 3)
        return LabelledImages(np.memmap(cache_path, np.uint8, "r", shape=shape), labels)

    def _encode_texts(self, texts: Sequence[str]) -> Tensor:
        with autocast(self.backbone.device, self.backbone.precision):
            token_ids = trim_padding(self.backbone.tokenize(texts), self.clip_model.text)
            return self.clip_model.encode_text(token_ids, normalize=True).float()

    def _encode_slot_prompts(self) -> tuple[Tensor, Tensor]:
        """Return the ordinal and statistical prompt embeddings, each (num_slots, embed_dim).

        Unlike the paper's, they are centred: short runs did not converge on nearly identical embeddings.
        """
        ordinal = self._encode_texts([prompts.OrdinalPrompt(slot).text for slot in self.slots])
        statistical = self._encode_texts([prompts.StatisticalPrompt(slot + 1).text for slot in self.slots])
        return ORDINAL_PROMPT_NORM * center_and_normalize(ordinal), center_and_normalize(statistical)

    def _encode_class_prompts(self, template: str, slot: int) -> Tensor:
        return self._encode_texts([prompts.SemanticPrompt(template, name, slot).text for name in self.class_names])

    def _compute_loss(self, videos: Sequence[LabelledImages]) -> Tensor:
        """Return the loss on one random window of each video."""
        config, device = self.head.config, self.backbone.device
        windows = [(video, sample_window(video.labels, config.fusion)) for video in videos]
        frame_slots, slot_labels = build_slot_targets(
            [video.labels[window] for video, window in windows], len(self.slots), len(config.labels)
        )
        template = config.templates[int(torch.randint(len(config.templates), ()))]
        semantic_texts = [
            prompts.EmptySlotPrompt(slot).text
            if label == IGNORE_INDEX
            else prompts.SemanticPrompt(template, self.class_names[label], slot).text
            for row in slot_labels.tolist()
            for slot, label in enumerate(row)
        ]
        integrated_texts = [
            prompts.IntegratedPrompt([self.class_names[label] for label in row if label != IGNORE_INDEX]).text
            for row in slot_labels.tolist()
        ]
        ordinal, statistical = self._encode_slot_prompts()
        semantic = self._encode_texts(semantic_texts).unflatten(0, slot_labels.shape)
        integrated = self._encode_texts(integrated_texts)
        targets = PromptTargets(frame_slots.to(device), slot_labels.to(device), statistical, semantic, integrated)
        pixels = self.backbone.image_encoder.preprocess(
            [image for video, window in windows for image in video.images[window]]
        )
        mask = targets.frame_slots != IGNORE_INDEX
        with autocast(self.backbone.device, self.backbone.precision):
            embeddings = self.clip_model.encode_image(pixels, normalize=True).float()
            padded_embeddings = pad_sequence(list(embeddings.split(mask.sum(1).tolist())), batch_first=True)
            output = self.head.fusion(padded_embeddings, mask, ordinal, statistical)
        # Not in the paper: a per-frame classification loss trains the towers while the fusion module is still random.
        class_embeddings = self._encode_class_prompts(template, int(torch.randint(len(self.slots), ())))
        frame_labels = targets.slot_labels[mask.nonzero()[:, 0], targets.frame_slots[mask]]
        frame_loss = cross_entropy(SCORE_SCALE * embeddings @ class_embeddings.T, frame_labels)
        prompt_loss = sum(compute_prompt_losses(output, targets, config.fusion.count_logit_scale, SCORE_SCALE).values())
        return prompt_loss + frame_loss + compute_slot_assignment_loss(output, targets.frame_slots)

    @torch.no_grad()
    def _store_prompts(self) -> None:
        """Fill the head's prompt buffers with embeddings from the tuned text tower."""
        self.head.ordinal_prompts, self.head.statistical_prompts = self._encode_slot_prompts()
        for slot in self.slots:
            for template_index, template in enumerate(self.head.config.templates):
                self.head.label_prompts[slot, template_index] = self._encode_class_prompts(template, slot)

    def _save_backbone(self) -> Path:
        directory = self.work_directory / BUNDLED_BACKBONE
        directory.mkdir(exist_ok=True)
        for name in (OPEN_CLIP_CONFIG, *TOKENIZER_FILES):
            if (self.backbone.loader.directory / name).exists():
                shutil.copyfile(self.backbone.loader.directory / name, directory / name)
        save_tensors(self.clip_model.state_dict(), directory / OPEN_CLIP_WEIGHTS)
        return directory
