"""The check that torch can run kernels on this machine's NVIDIA GPU."""

import os
import shutil

import torch


def get_cuda_warning() -> str | None:
    """Return a warning if there is an NVIDIA GPU that torch cannot use. Return None if it works or there is none."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not torch.cuda.is_available() and (is_hidden or not shutil.which("nvidia-smi")):
        return None
    try:
        # `is_available` is also true for a GPU that this build of torch has no kernels for.
        matrix = torch.ones(8, 8, dtype=torch.float16, device="cuda")
        (matrix @ matrix).sum().item()
    except (AssertionError, RuntimeError) as error:  # A build without CUDA raises AssertionError.
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].removesuffix(".")
        return (
            f"torch {torch.__version__} cannot use the NVIDIA GPU ({reason}). Close other programs that use it, "
            "update the driver, or install a matching build from https://pytorch.org/get-started/locally."
        )
    return None
