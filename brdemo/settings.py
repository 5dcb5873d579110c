"""Storage directories and defaults, and the environment variables that override them."""

import functools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

from platformdirs import user_data_path

from brdemo.errors import InputError

DEFAULT_MODEL = "accurate"

Decoder = Literal["pyav", "decord"]

_embedding_cache_override: Path | None = None
_decoder: Decoder = "pyav"


def get_home_directory() -> Path:
    """Return BRDEMO_HOME, or the platform's user data directory for brdemo."""
    return Path(os.environ.get("BRDEMO_HOME") or user_data_path("brdemo", appauthor=False)).expanduser().resolve()


def get_cache_directory(name: str) -> Path:
    """Return the writable cache subdirectory `name`, for files that can be recomputed."""
    return _ensure_writable_directory(get_home_directory() / "cache" / name)


def get_embedding_cache_directory() -> Path:
    """Return the directory of the embedding caches: BRDEMO_VECTOR_CACHE, or cache/vectors in the home directory."""
    return _embedding_cache_override or _ensure_writable_directory(
        Path(os.environ.get("BRDEMO_VECTOR_CACHE") or get_home_directory() / "cache" / "vectors")
    )


def set_embedding_cache_directory(directory: Path) -> None:
    """Override the embedding cache's directory for this process. Call it before any model is loaded."""
    global _embedding_cache_override
    _embedding_cache_override = directory


def _ensure_writable_directory(directory: Path) -> Path:
    """Create and return `directory`. If it is not writable, return a temporary one that lasts until exit."""
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        if os.access(directory, os.W_OK):
            return directory
    return Path(_get_fallback_directory(directory).name)


@functools.cache
def _get_fallback_directory(directory: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=f"brdemo-{directory.name}-")


def get_decoder() -> Decoder:
    """Return the library that decodes frames for feature extraction."""
    return _decoder


@contextmanager
def decoding_with(name: Decoder) -> Iterator[None]:
    """Use the decoder `name`, "pyav" or "decord", for every job that this process starts within the block."""
    global _decoder
    if name not in get_args(Decoder):
        raise InputError(f"Unknown decoder {name!r}. Expected one of: {', '.join(get_args(Decoder))}.")
    previous_decoder, _decoder = _decoder, name
    try:
        yield
    finally:
        _decoder = previous_decoder


def is_dense_sampling_enabled() -> bool:
    """Return whether BRDEMO_THOROUGH is on, which encodes every sampled frame instead of sampling adaptively."""
    return get_env_flag("BRDEMO_THOROUGH")


def get_env_flag(variable: str, default: bool = False) -> bool:
    """Return the environment `variable` as a boolean, or `default` if it is unset or empty."""
    value = os.environ.get(variable)
    return value.lower() in ("1", "t", "true", "yes", "on") if value else default


def get_models_directory() -> Path:
    """Return the directory of locally trained heads: BRDEMO_MODELS, or models in the home directory."""
    return Path(os.environ.get("BRDEMO_MODELS") or get_home_directory() / "models").expanduser().resolve()


def get_default_gallery() -> str:
    """Return BRDEMO_GALLERY, which is a directory or a Hub URL, or else gallery in the home directory."""
    return os.environ.get("BRDEMO_GALLERY") or str(get_home_directory() / "gallery")


def get_default_actions_model() -> str:
    """Return BRDEMO_ACTIONS_MODEL, or `DEFAULT_MODEL`."""
    return os.environ.get("BRDEMO_ACTIONS_MODEL") or DEFAULT_MODEL


def get_default_retrieval_model() -> str | None:
    """Return BRDEMO_RETRIEVAL_MODEL, or None to use the model that the gallery was indexed with."""
    return os.environ.get("BRDEMO_RETRIEVAL_MODEL") or None
