"""Locating and casting backbone weights, for both the open_clip and the timm loader."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import nn

from brdemo.checkpoints.serialization import REDOWNLOAD_HINT, BackboneId
from brdemo.errors import ModelError
from brdemo.hub.download import download_snapshot

TOKEN_EMBEDDING_KEY = "token_embedding.weight"


def get_backbone_directory(backbone_id: BackboneId, required: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """Return a local backbone's directory, or download the `required` and `optional` files of a Hub backbone."""
    if (directory := Path(backbone_id.repo_id)).is_absolute():
        return directory
    return download_snapshot(backbone_id.repo_id, backbone_id.revision, required, optional)


@contextmanager
def translate_weight_errors(repo_id: str) -> Iterator[None]:
    """Raise `ModelError` if the block fails to read or load the weights of the backbone `repo_id`."""
    try:
        yield
    except (SafetensorError, RuntimeError, FileNotFoundError) as error:
        raise ModelError(
            f"The weights of {repo_id} are damaged, or do not match its config. {REDOWNLOAD_HINT}"
        ) from error


def cast_weights(tower: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Cast the weight matrices of `tower` to `dtype` in place, and return it.

    Every tensor except the token embedding is copied, which releases the memory-mapped pages that loading touched.
    """
    for name, parameter in tower.named_parameters():
        if name != TOKEN_EMBEDDING_KEY:
            is_matrix = name.endswith("weight") and parameter.ndim > 1 and "embedding" not in name
            parameter.data = parameter.data.to(dtype if is_matrix else parameter.dtype, copy=True)
    for buffer in tower.buffers():  # ZeroGPU deletes a downloaded file that a "cuda" tensor is still mapped from.
        buffer.data = buffer.data.clone()
    return tower
