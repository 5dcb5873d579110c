"""Device and precision selection, and the guard around all work on a device."""

import functools
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import joblib
import numpy as np
import torch

from brdemo.errors import ModelError
from brdemo.runtime import quantization
from brdemo.runtime.cuda import get_cuda_warning
from brdemo.video.frames import ImageArray

if TYPE_CHECKING:
    from brdemo.backbones.image_encoder import ImageEncoder
    from brdemo.speech.transcript import Word

Precision = Literal["fp32", "fp16", "bf16", "int8"]
RemoteEncodeFn = Callable[["ImageEncoder", Sequence[ImageArray]], torch.Tensor]
RemoteTranscribeFn = Callable[[Sequence[np.ndarray]], list[list["Word"]]]

OUT_OF_MEMORY_MESSAGE = "The GPU has no memory left. Close other programs that use it, or set BRDEMO_DEVICE=cpu."

logger = logging.getLogger("brdemo")


class OutOfMemoryError(ModelError):
    """The device ran out of memory."""


@dataclass(frozen=True)
class Hardware:
    """Where models run."""

    device: torch.device
    name: str
    """The device's name, as displayed to the user."""
    remote_encode_fn: RemoteEncodeFn | None = None
    """Encodes images on a GPU that is allocated per call (ZeroGPU)."""
    remote_transcribe_fn: RemoteTranscribeFn | None = None
    """Runs `Whisper.transcribe_clips` on such a GPU. All other work stays on `device`."""


CPU = Hardware(torch.device("cpu"), "CPU")

_hardware_override: Hardware | None = None
_mps_lock = threading.RLock()


def set_hardware(hardware: Hardware) -> None:
    """Override device detection, for a host such as ZeroGPU. Call it before any model is loaded."""
    global _hardware_override
    _hardware_override = hardware


def get_hardware() -> Hardware:
    """Return the override of `set_hardware`, else the device in BRDEMO_DEVICE, else the fastest working device."""
    return _hardware_override or detect_hardware(os.environ.get("BRDEMO_DEVICE", "").lower())


@functools.cache
def detect_hardware(requested: str) -> Hardware:
    """Return the `requested` device type ("cuda", "mps" or "cpu"), or the fastest working one if it is empty."""
    if requested == "cpu":
        return CPU
    cuda_warning = get_cuda_warning()
    available = {}
    if torch.cuda.is_available() and not cuda_warning:
        available["cuda"] = Hardware(torch.device("cuda"), f"{torch.cuda.get_device_name()} (CUDA)")
    if torch.backends.mps.is_available():
        available["mps"] = Hardware(torch.device("mps"), "Apple GPU (MPS)")
    available["cpu"] = CPU
    if requested and requested not in available:
        message = f"BRDEMO_DEVICE is '{requested}', but this machine offers: {', '.join(available)}."
        raise ModelError(f"{message} {cuda_warning}" if cuda_warning else message)
    if cuda_warning:
        logger.warning("%s Until then, brdemo runs on the CPU.", cuda_warning)
        return Hardware(CPU.device, "CPU (the NVIDIA GPU cannot be used; the log says why)")
    return available[requested or next(iter(available))]


def get_device() -> torch.device:
    """Return the device of `get_hardware`."""
    return get_hardware().device


def describe_device(device: torch.device) -> str:
    """Return the name of `device` for display."""
    return get_hardware().name if device.type == get_device().type else device.type.upper()


@contextmanager
def device_guard(device: torch.device, out_of_memory_message: str = OUT_OF_MEMORY_MESSAGE) -> Iterator[None]:
    """Wrap work on `device`, and translate torch's out-of-memory errors into `OutOfMemoryError`.

    On MPS it also holds a lock, because concurrent use from two threads crashes the process.
    """
    with _mps_lock if device.type == "mps" else nullcontext():
        try:
            yield
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS raises a plain RuntimeError.
                raise
            raise OutOfMemoryError(out_of_memory_message) from None


def get_supported_precisions(device: torch.device) -> list[Precision]:
    """Return the precisions that `device` supports natively, fastest first. Emulated ones are slower than fp32."""
    precisions: list[Precision] = []
    if device.type == "cuda":
        precisions.append("fp16")
    if device.type == "cpu" and quantization.has_bf16():
        precisions.append("bf16")
    if device.type == "cpu" and quantization.has_int8():
        precisions.append("int8")
    return [*precisions, "fp32"]


def select_precision(device: torch.device, allow_int8: bool = True) -> Precision:
    """Return BRDEMO_PRECISION or else the fastest precision on `device`. Without `allow_int8`, int8 becomes fp32."""
    supported = get_supported_precisions(device)
    requested = os.environ.get("BRDEMO_PRECISION", "").lower() or supported[0]
    if requested not in supported:
        raise ModelError(f"BRDEMO_PRECISION is '{requested}', but this device offers: {', '.join(supported)}.")
    if requested == "int8" and not allow_int8:
        return "fp32"
    return next(precision for precision in supported if precision == requested)


def limit_threads_to_cpu_quota() -> None:
    """Cap torch's thread count at the usable cores. In a container, torch counts the host's and oversubscribes."""
    if torch.get_num_threads() > (core_count := joblib.cpu_count()):
        torch.set_num_threads(core_count)


def raise_mmap_threshold() -> None:
    """Make glibc reuse freed activation buffers instead of unmapping them and page-faulting them in again.

    Freeing an mmapped block of up to 32 MiB raises glibc's dynamic mmap threshold to that size, and its trim
    threshold to twice that (see `man mallopt`). This saves about 13% of indexing time on a CPU.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def get_matmul_dtype(precision: Precision) -> torch.dtype:
    """Return the floating-point dtype of weight matrices at `precision`. Under int8, unquantised layers use float32."""
    return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    """Return the `torch.autocast` context for `precision`. It is disabled for fp32 and int8."""
    dtype = get_matmul_dtype(precision)
    return torch.autocast("cpu", enabled=False) if dtype == torch.float32 else torch.autocast(device.type, dtype)
