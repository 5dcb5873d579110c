"""Loads a `transformers` model from a downloaded snapshot."""

from pathlib import Path
from typing import Any

import torch

from brdemo.backbones.weights import translate_weight_errors


def load_pretrained(model_class: Any, directory: Path, repo_id: str, dtype: torch.dtype = torch.float32) -> Any:
    """Return the model in `directory` in evaluation mode. Raise `ModelError` if the files of `repo_id` are damaged."""
    from transformers.utils.logging import set_tqdm_hook

    # Loading takes under a second, and its progress bar would print over the command's own.
    previous_hook = set_tqdm_hook(
        lambda factory, arguments, options: factory(*arguments, **options | {"disable": True})
    )
    try:
        with translate_weight_errors(repo_id):
            return model_class.from_pretrained(directory, use_safetensors=True, dtype=dtype).eval()
    finally:
        set_tqdm_hook(previous_hook)
