"""Frozen CLIP-style backbones, whose image and text towers share one embedding space."""

import functools
import hashlib
import textwrap
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.embedding_cache import pack_embedding, unpack_embeddings
from brdemo.backbones.frame_encoder import FrameEncoder, get_shared_encoder
from brdemo.backbones.open_clip_loader import (
    OPEN_CLIP_CONFIG,
    OPEN_CLIP_WEIGHTS,
    TOKENIZER_FILES,
    OpenClipLoader,
    trim_padding,
)
from brdemo.checkpoints.serialization import CONFIG_FILE, BackboneId, HeadConfig
from brdemo.errors import ModelError
from brdemo.hub.download import download_snapshot
from brdemo.runtime.devices import autocast, device_guard, get_matmul_dtype
from brdemo.utils.filesystem import hash_file
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress
from brdemo.video.transforms import SquareResize

TEXT_BATCH_SIZE = 64

BACKBONES = {
    "accurate": BackboneId("timm/ViT-B-16-SigLIP2", "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa"),
    "fast": BackboneId(
        "timm/vit_base_patch32_clip_224.openai", "a6f597a30f7b82c51704746581f9a4e41421e878", resize_mode="letterbox"
    ),
    "paper": BackboneId(
        "timm/vit_base_patch16_clip_224.openai", "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d", resize_mode="letterbox"
    ),
}


class ClipBackbone(FrameEncoder):
    """The image and text towers of an open_clip model. Each is loaded on first use."""

    loader: OpenClipLoader
    transform: SquareResize

    def __init__(self, backbone_id: BackboneId) -> None:
        super().__init__(OpenClipLoader(backbone_id))
        self._text_tower_lock = threading.Lock()
        self._tokenizer_lock = threading.Lock()

    def warm_up(self) -> None:
        """Load the tokenizer and both towers now instead of on first use."""
        self._encode_text_batch(["warming up"])
        super().warm_up()

    def encode_texts(self, texts: Sequence[str], progress: ProgressCallback = no_progress) -> Tensor:
        """Return L2-normalised embeddings of shape (len(texts), embed_dim) on the CPU, using the cache.

        A text that exceeds the context length is not truncated: it is split, and its embeddings are averaged.
        """
        keys = {text: f"text:{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:32]}" for text in texts}
        cached = self.cache.get_embeddings(keys.values(), self.embed_dim)
        uncached = sorted((text for text, key in keys.items() if key not in cached), key=len)
        batch_starts = range(0, len(uncached), TEXT_BATCH_SIZE)
        for start in track_progress(batch_starts, "Encoding text", progress if uncached else no_progress):
            batch = uncached[start : start + TEXT_BATCH_SIZE]
            embeddings = self._encode_text_batch(batch)
            entries = {keys[text]: pack_embedding(row) for text, row in zip(batch, embeddings, strict=True)}
            self.cache.put(entries)
            cached |= entries
        return unpack_embeddings([cached[keys[text]] for text in texts])

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        """Return padded or truncated token ids of shape (len(texts), context_length) on `device`."""
        with self._tokenizer_lock:
            return self._tokenizer(list(texts)).to(self.device)

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return self.loader.load_tokenizer()

    @functools.cached_property
    def _pad_token_id(self) -> int:
        return int(self.tokenize([""])[0, -1])

    @functools.cached_property
    def _text_tower(self) -> Any:
        tower = self.loader.load_text_tower().requires_grad_(False)
        dtype = get_matmul_dtype(self.precision)
        if dtype == torch.float32 and self.device.type == "cpu":  # The weights stay memory-mapped, without a copy.
            return tower
        return self.loader.prepare_for_inference(tower, dtype, self.device)

    def _encode_text_batch(self, texts: Sequence[str]) -> Tensor:
        with device_guard(self.device):
            with self._text_tower_lock:
                tower = self._text_tower
            token_ids = self.tokenize(texts)
            with torch.no_grad(), autocast(self.device, self.precision):
                embeddings = normalize(tower(trim_padding(token_ids, tower)).float(), dim=-1).cpu()
            truncated_rows = (token_ids[:, -1] != self._pad_token_id).nonzero().flatten().tolist()
        for row in truncated_rows:
            substrings = textwrap.wrap(texts[row], 2 * len(texts[row]) // 3)
            embeddings[row] = normalize(self._encode_text_batch(substrings).mean(0), dim=0)
        return embeddings


def get_shared_backbone(backbone_id: BackboneId) -> ClipBackbone:
    """Return this process's one instance of the backbone `backbone_id`."""
    return get_shared_encoder(backbone_id, lambda: ClipBackbone(backbone_id))


def get_backbone_for_head(config: HeadConfig) -> ClipBackbone:
    """Return the backbone that a head's `config` names, after checking that their embedding sizes match."""
    backbone = get_shared_backbone(config.backbone)
    if backbone.embed_dim != config.embed_dim:
        raise ModelError(
            f"The head's {CONFIG_FILE} has embed_dim={config.embed_dim}, "
            f"but backbone {config.backbone.repo_id} has embed_dim={backbone.embed_dim}."
        )
    return backbone


def get_backbone_by_name(name: str) -> ClipBackbone:
    """Return a backbone for a new head. `name` is a key of `BACKBONES`, or an open_clip model's directory or Hub id."""
    if name in BACKBONES:
        return get_shared_backbone(BACKBONES[name])
    if (weights_path := Path(name) / OPEN_CLIP_WEIGHTS).is_file():
        return _get_uncropped_backbone(BackboneId(str(Path(name).resolve()), hash_file(weights_path)))
    repo_id, _, revision = name.removeprefix("hf-hub:").partition("@")
    commit = download_snapshot(repo_id, revision or None, [OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS], TOKENIZER_FILES).name
    return _get_uncropped_backbone(BackboneId(repo_id, commit))


def _get_uncropped_backbone(backbone_id: BackboneId) -> ClipBackbone:
    """Return the backbone, with letterboxing in place of a centre crop."""
    backbone = get_shared_backbone(backbone_id)
    return backbone if backbone.transform.squash else get_shared_backbone(replace(backbone_id, resize_mode="letterbox"))
