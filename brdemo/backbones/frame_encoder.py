"""An image encoder together with its device, precision and embedding cache."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import astuple
from typing import Any

from torch import Tensor

from brdemo import settings
from brdemo.backbones.embedding_cache import EmbeddingCache
from brdemo.backbones.image_encoder import ImageEncoder, TowerLoader, get_int8_statistics_path
from brdemo.runtime.devices import Hardware, Precision, get_hardware, limit_threads_to_cpu_quota, select_precision
from brdemo.runtime.model_cache import ModelCache
from brdemo.video.frames import ImageArray
from brdemo.video.optical_flow import FlowTransform
from brdemo.video.transforms import MotionTransform, SquareResize

# Part of the cache key. Increment it when sampling or preprocessing changes, to invalidate cached embeddings.
ENCODING_VERSION = 3
# How each transform appears in the cache key. These are stored strings, independent of class and field names.
TRANSFORM_KEY_FORMATS: dict[type, str] = {
    SquareResize: "Square(side={}, squash={}, letterbox={})",
    MotionTransform: "MovementView(long_side={}, short_side={})",
    FlowTransform: "Flow(pixel_count={})",
}
# Enough for the three named CLIP backbones, DINOv2 and flow. An encoder that a loaded head references is never freed.
MAX_CACHED_ENCODERS = 5

_encoders: ModelCache[Any] = ModelCache(MAX_CACHED_ENCODERS)


class FrameEncoder:
    """Encodes video frames with a frozen tower. It is loaded on first use, so fully cached work never loads it.

    `variant` is added to the cache key, and describes any setting besides the weights that changes the embeddings.
    `hardware` defaults to the process's.
    """

    def __init__(
        self, loader: TowerLoader, variant: str = "", allow_int8: bool = True, hardware: Hardware | None = None
    ) -> None:
        limit_threads_to_cpu_quota()
        self.backbone_id, self.loader, self.variant = loader.backbone_id, loader, variant
        self.embed_dim, self.transform = loader.embed_dim, loader.transform
        self.hardware = hardware or get_hardware()
        self.device, self.device_name = self.hardware.device, self.hardware.name
        self.uses_zerogpu = self.hardware.remote_encode_fn is not None
        """If true, each `encode_images` call uses the user's GPU quota and must run on the request's thread."""
        self.allow_int8 = allow_int8 and get_int8_statistics_path(loader.backbone_id).is_file()
        self.precision = select_precision(self.device, self.allow_int8)
        cache_key = self.get_cache_key(self.precision)
        self.image_encoder = ImageEncoder(loader, cache_key, self.device, self.precision)
        # int8 separates scenes as well as fp32, but loses the fine-grained differences that supervised heads need.
        self.float_image_encoder = (
            ImageEncoder(loader, cache_key, self.device, "fp32") if self.precision == "int8" else self.image_encoder
        )
        self.cache = self.get_cache(self.precision)

    def get_cache_key(self, precision: Precision) -> str:
        """Return a hash of everything that determines the embeddings at `precision`."""
        transform: Any = self.transform
        transform_key = TRANSFORM_KEY_FORMATS[type(transform)].format(*astuple(transform))
        # `backbone_id` includes a local backbone's path, because the revision in its config is not verified.
        description = f"{self.backbone_id}{self.variant} {transform_key} {precision} {ENCODING_VERSION}"
        return hashlib.sha256(description.encode(errors="replace")).hexdigest()[:16]

    def get_cache(self, precision: Precision) -> EmbeddingCache:
        """Return the cache of this encoder's embeddings at `precision`."""
        return EmbeddingCache(settings.get_embedding_cache_directory() / f"{self.get_cache_key(precision)}.sqlite")

    def warm_up(self) -> None:
        """Load the tower now instead of on first use."""
        self.image_encoder.get_tower()

    def encode_images(self, images: Sequence[ImageArray], disable_int8: bool = False) -> Tensor:
        """Return unnormalised embeddings of shape (len(images), embed_dim) on the CPU.

        `images` are outputs of `transform`. With `disable_int8`, fp32 is used instead of int8.
        """
        encoder = self.float_image_encoder if disable_int8 else self.image_encoder
        remote_encode_fn = self.hardware.remote_encode_fn
        return remote_encode_fn(encoder, images) if remote_encode_fn else encoder.encode(images)


def get_shared_encoder[Encoder: FrameEncoder](key: Hashable, build_encoder: Callable[[], Encoder]) -> Encoder:
    """Return the one instance for `key` that all heads share, calling `build_encoder` if there is none."""
    return _encoders.get_or_load((key, settings.get_embedding_cache_directory(), get_hardware()), build_encoder)
