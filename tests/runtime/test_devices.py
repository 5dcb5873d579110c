"""Device selection on simulated machines, with `torch.cuda` and `torch.backends.mps` patched."""

import os

import pytest
import torch

from brdemo.backbones.clip import ClipBackbone
from brdemo.errors import ModelError
from brdemo.runtime import devices
from brdemo.training import loop
from brdemo.utils.progress import no_progress

CPU = torch.device("cpu")
OUT_OF_MEMORY_ERRORS = [
    torch.OutOfMemoryError("CUDA out of memory."),
    RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
]


@pytest.fixture
def simulate_cuda(monkeypatch, tmp_path):
    """Hide all GPUs, and yield a function that adds a CUDA device whose first operation raises `error`, if given."""

    def add_cuda_device(error=None, is_available=True):
        real_ones = torch.ones

        def fake_ones(*size, device, **options):
            if error:
                raise error
            return real_ones(*size, **options)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Fake GPU")
        monkeypatch.setattr(torch, "ones", fake_ones)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices.detect_hardware.cache_clear()
    yield add_cuda_device
    devices.detect_hardware.cache_clear()


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_fastest_available_device_is_selected(simulate_cuda, monkeypatch, caplog, has_cuda, has_mps, expected):
    if has_cuda:
        simulate_cuda()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert (devices.get_device().type, caplog.text) == (expected, "")
    monkeypatch.setenv("BRDEMO_DEVICE", "tpu")
    with pytest.raises(ModelError, match="offers"):
        devices.get_device()


def test_unsupported_gpu_warns_and_falls_back_to_cpu(simulate_cuda, monkeypatch, caplog):
    simulate_cuda(RuntimeError("CUDA error: no kernel image is available for execution on the device\nCUDA kernel..."))
    assert devices.get_device() == CPU
    assert "no kernel image" in caplog.text and "cannot be used" in devices.describe_device(CPU)
    monkeypatch.setenv("BRDEMO_DEVICE", "cuda")
    with pytest.raises(ModelError, match=r"no kernel image.*install a matching build"):
        devices.get_device()


@pytest.mark.skipif(os.name == "nt", reason="the fake nvidia-smi has no .exe suffix")
@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize(
    "error",
    [AssertionError("Torch not compiled with CUDA enabled"), RuntimeError("The NVIDIA driver is too old")],
)
def test_gpu_that_torch_cannot_see_warns_unless_hidden(simulate_cuda, monkeypatch, tmp_path, caplog, error, is_hidden):
    (tmp_path / "nvidia-smi").touch(0o755)
    simulate_cuda(error, is_available=False)
    if is_hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.get_device() == CPU
    assert (f"cannot use the NVIDIA GPU ({error})" in caplog.text) != is_hidden


@pytest.mark.parametrize("error", OUT_OF_MEMORY_ERRORS)
def test_out_of_memory_is_translated_in_training_and_text_encoding(tiny_backbone, monkeypatch, error):
    def raise_error(*_, **__):
        raise error

    layer = torch.nn.Linear(1, 1)
    monkeypatch.setattr(torch.optim.AdamW, "step", raise_error)
    with pytest.raises(devices.OutOfMemoryError, match="memory") as training_error:
        loop.run_training_loop({layer: 0.1}, lambda: layer.weight.sum(), 2, no_progress)
    assert str(training_error.value) != devices.OUT_OF_MEMORY_MESSAGE
    monkeypatch.setattr(torch.nn.LayerNorm, "forward", raise_error)
    monkeypatch.setattr(torch.nn.functional, "layer_norm", raise_error)
    with pytest.raises(ModelError, match="no memory left"):
        ClipBackbone(tiny_backbone.backbone_id).encode_texts([f"uncached text {error}"])
