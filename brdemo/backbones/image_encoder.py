"""Batched inference with an image tower on one device, at one precision."""

import threading
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from brdemo.checkpoints.serialization import BackboneId
from brdemo.errors import ModelError
from brdemo.runtime import quantization
from brdemo.runtime.devices import (
    OutOfMemoryError,
    Precision,
    autocast,
    device_guard,
    get_matmul_dtype,
    raise_mmap_threshold,
)
from brdemo.runtime.threads import map_over_streams
from brdemo.video.frames import ImageArray
from brdemo.video.transforms import FrameTransform


class TowerLoader(Protocol):
    """A factory of image towers. It is picklable, so that a worker process can build the same tower."""

    backbone_id: BackboneId
    directory: Path
    embed_dim: int
    preprocessing: dict[str, Any]
    """The per-channel "mean" and "std" that normalise pixel values in [0, 1]."""

    @property
    def transform(self) -> FrameTransform:
        """The resize or crop that turns a decoded frame into the tower's input."""

    def reload_locally(self) -> "TowerLoader":
        """Return a loader of the same weights on this machine, downloading them if it was pickled on another."""

    def load_image_tower(self) -> torch.nn.Module:
        """Return a new instance of the tower, in float32 on the CPU."""

    def prepare_for_inference(
        self, tower: torch.nn.Module, dtype: torch.dtype, device: torch.device
    ) -> torch.nn.Module:
        """Cast the weight matrices of `tower` to `dtype`, move it to `device`, and return it."""


def get_int8_statistics_path(backbone_id: BackboneId) -> Path:
    """Return the path of a backbone's int8 calibration file, written by recipes/int8.py. Without it, int8 is off."""
    file_name = f"{Path(backbone_id.repo_id).name}-{backbone_id.revision[:7]}.safetensors"
    return Path(__file__).with_name("int8") / file_name


class ImageEncoder:
    """Encodes images with the tower of `loader`, which is loaded on first use.

    `cache_key` identifies the weights and preprocessing: see `FrameEncoder.get_cache_key`.
    """

    def __init__(self, loader: TowerLoader, cache_key: str, device: torch.device, precision: Precision) -> None:
        self.loader, self.cache_key, self.device, self.precision = loader, cache_key, device, precision
        self.batch_size = _get_batch_size(device, precision)
        raise_mmap_threshold()
        # Serialises loading, and GPU batches, which would otherwise compete for the same memory.
        self._lock = threading.RLock()
        self._tower: torch.nn.Module | None = None

    def preprocess(self, images: Sequence[ImageArray]) -> Tensor:
        """Return uint8 `images` of equal shape as a normalised (batch, channels, height, width) tensor on `device`."""
        mean, std = (torch.tensor(self.loader.preprocessing[key], device=self.device) for key in ("mean", "std"))
        return ((torch.from_numpy(np.stack(images)).to(self.device) / 255 - mean) / std).permute(0, 3, 1, 2)

    def encode(self, images: Sequence[ImageArray]) -> Tensor:
        """Return unnormalised embeddings of shape (len(images), embed_dim) on the CPU.

        When the device runs out of memory, `batch_size` is halved and the batch is retried.
        """
        encode_batch, outputs, start = partial(self._encode_batch, self.get_tower()), [], 0
        while start < len(images):
            batch = _take_same_shape_prefix(images[start : start + self.batch_size])
            try:
                with device_guard(self.device):
                    if self.device.type == "cpu":
                        outputs += map_over_streams(encode_batch, batch)
                    else:
                        with self._lock:
                            outputs.append(encode_batch(batch))
                start += len(batch)
            except OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
        embeddings = torch.cat(outputs)
        if not embeddings.isfinite().all():
            raise ModelError(
                f"Backbone {self.loader.backbone_id.repo_id} produced NaN or infinite embeddings in {self.precision}. "
                "Set BRDEMO_PRECISION=fp32 or, if that is already set, download the backbone again."
            )
        return embeddings

    @torch.no_grad()
    def _encode_batch(self, tower: torch.nn.Module, images: Sequence[ImageArray]) -> Tensor:
        with autocast(self.device, self.precision):
            return tower(self.preprocess(images)).float().cpu()

    @torch.no_grad()
    def get_tower(self) -> torch.nn.Module:
        """Return the frozen tower on `device`. The first call loads it and converts it to `precision`."""
        with device_guard(self.device), self._lock:
            if self._tower is None:
                tower = self.loader.load_image_tower().requires_grad_(False)
                if self.precision == "int8":
                    statistics = quantization.read_statistics(get_int8_statistics_path(self.loader.backbone_id))
                    tower = quantization.quantize_linear_layers(tower, statistics)
                elif self.precision == "bf16" and self.device.type == "cpu":
                    pixels = self.preprocess([self.loader.transform.make_blank_image()])
                    tower = quantization.prepack_linear_layers(tower, pixels)
                self._tower = self.loader.prepare_for_inference(tower, get_matmul_dtype(self.precision), self.device)
            return self._tower

    def move_to(self, device: torch.device) -> None:
        """Move the tower to `device`. ZeroGPU attaches a GPU only after the tower has been built."""
        self._tower = self.get_tower().to(device)
        self.device, self.batch_size = device, _get_batch_size(device, self.precision)


def _get_batch_size(device: torch.device, precision: Precision) -> int:
    if device.type != "cpu":
        return 128
    # The activations of a larger batch exceed the limit that `raise_mmap_threshold` sets.
    return 8 if precision == "bf16" else 4


def _take_same_shape_prefix(images: Sequence[ImageArray]) -> list[ImageArray]:
    """Return the leading images of equal shape. A video can switch between landscape and portrait."""
    return list(takewhile(lambda image: image.shape == images[0].shape, images))
