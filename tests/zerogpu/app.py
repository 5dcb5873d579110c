# ruff: noqa: E402
"""Runs the app with the real `spaces` package, and the CPU as its workers' GPU.

It logs the events that the tests check, each with its process id.
"""

import os
from pathlib import Path

import torch  # isort: skip


def log_event(event):
    print(f"\n{os.getpid()}: {event}", flush=True)


log_event("torch is imported")

import spaces.zero.torch
from spaces.zero.torch import patching

from brdemo.backbones.image_encoder import ImageEncoder
from brdemo.backbones.open_clip_loader import OpenClipLoader
from brdemo.runtime.devices import OUT_OF_MEMORY_MESSAGE, OutOfMemoryError
from brdemo.speech.whisper import Whisper
from brdemo.ui.app import launch


def initialize_fake_gpu(uuid):
    """Query the device count, as CUDA initialisation does. This loads the driver unless a result was inherited."""
    torch.cuda.is_available()
    ImageEncoder.move_to, Whisper.move_to = move_to_fake_gpu, move_whisper_to_fake_gpu


def move_to_fake_gpu(encoder, device, move_to=ImageEncoder.move_to):
    assert device.type == "cuda"
    if Path(os.environ["BRDEMO_HOME"], "simulate-oom").exists():
        raise OutOfMemoryError(OUT_OF_MEMORY_MESSAGE)
    move_to(encoder, torch.device("cpu"))
    encoder.get_tower().float()  # On a CPU, fp16 takes minutes per image.
    encoder.precision = "fp32"


def move_whisper_to_fake_gpu(whisper, device):
    assert device.type == "cuda"
    whisper.model.float()


def load_packed_weights(callback):
    """Restore the weights from the files that `spaces` packed at launch."""
    for pack in patching.tensor_packs:
        content, offset = bytearray(Path(pack.path()).read_bytes()), 0
        for tensor, size, padded_size in [*(entry for batch in pack.batches for entry in batch), *pack.big_tensors]:
            values = torch.frombuffer(content[offset : offset + size], dtype=tensor.dtype)
            for placeholder in pack.fakes[tensor]:
                placeholder.data = values.as_strided(tensor.shape, tensor.stride())
            offset += padded_size


def load_and_log(loader, load_model=OpenClipLoader.load_model):
    log_event("a backbone is loaded")
    return load_model(loader)


spaces.zero.torch.init, spaces.zero.torch.move, OpenClipLoader.load_model = (
    initialize_fake_gpu,
    load_packed_weights,
    load_and_log,
)
launch()
