import subprocess
import sys
import weakref
from types import SimpleNamespace

import pytest
import torch

import brdemo
from brdemo.backbones.clip import BACKBONES, ClipBackbone, get_backbone_by_name, get_shared_backbone
from brdemo.backbones.frame_encoder import MAX_CACHED_ENCODERS, FrameEncoder
from brdemo.backbones.motion_encoder import DINOV2_SMALL, MotionEncoderConfig, get_motion_encoder
from brdemo.checkpoints.serialization import BackboneId, save_tensors
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplingOptions
from brdemo.runtime import quantization
from brdemo.video.transforms import SquareResize


@pytest.mark.parametrize(
    ("name", "transform", "precision", "expected"),
    [
        ("accurate", SquareResize(224, True), "fp32", "3bbec078f3f04822.sqlite"),
        ("accurate", SquareResize(224, True), "int8", "a1f053fcb8307ea2.sqlite"),
        ("fast", SquareResize(224, False, True), "fp32", "ba24948430aa7dfc.sqlite"),
    ],
)
def test_clip_cache_file_name_is_stable(name, transform, precision, expected):
    loader = SimpleNamespace(backbone_id=BACKBONES[name], embed_dim=1, transform=transform)
    assert FrameEncoder(loader).get_cache(precision).path.name == expected


@pytest.mark.model
def test_motion_cache_file_name_is_stable():
    encoder = get_motion_encoder(DINOV2_SMALL, MotionEncoderConfig())
    assert encoder.get_cache("fp32").path.name == "0dd7228632c2e94f.sqlite"


def test_number_of_unreferenced_encoders_is_bounded(tiny_backbone, tiny_backbone_directory):
    references = [
        weakref.ref(get_shared_backbone(BackboneId(tiny_backbone_directory, str(revision))))
        for revision in range(MAX_CACHED_ENCODERS + 3)
    ]
    assert sum(reference() is not None for reference in references) == MAX_CACHED_ENCODERS
    assert get_backbone_by_name(tiny_backbone_directory) is tiny_backbone


def test_backbone_without_statistics_does_not_use_int8(tiny_backbone):
    assert not tiny_backbone.allow_int8 and tiny_backbone.precision != "int8"


@pytest.mark.skipif(not quantization.has_int8(), reason="int8 needs an x86 processor")
def test_features_for_training_bypass_int8(tiny_backbone, colour_actions, tmp_path, monkeypatch):
    with torch.no_grad():
        statistics = quantization.calibrate_int8(tiny_backbone.loader.load_image_tower(), torch.randn(4, 3, 32, 32))
    save_tensors(quantization.statistics_to_tensors(statistics), statistics_path := tmp_path / "int8.safetensors")
    for module in ("frame_encoder", "image_encoder"):
        monkeypatch.setattr(f"brdemo.backbones.{module}.get_int8_statistics_path", lambda _: statistics_path)

    def extract_embeddings(precision, options):
        monkeypatch.setenv("BRDEMO_PRECISION", precision)
        backbone = ClipBackbone(tiny_backbone.backbone_id)
        return extract_video_features(backbone, colour_actions / "v0.mp4", options).embeddings

    for options, is_equal in ((SamplingOptions(), False), (SamplingOptions(disable_int8=True), True)):
        assert torch.equal(extract_embeddings("int8", options), extract_embeddings("fp32", options)) == is_equal


@pytest.mark.model
def test_cached_recognition_does_not_import_model_libraries():
    script = """
import sys, brdemo
from tests.demo_videos import CAR_SHOT
assert brdemo.Recognizer().recognize(CAR_SHOT.path, ["talking in a car", "rowing a green boat"]).count == 1
print(*{"open_clip", "timm", "torchvision", "transformers", "torch._dynamo", "sympy"} & set(sys.modules))
"""
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)  # Fills the cache.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_search_works_with_unwritable_home(tiny_retrieval, colour_captions, tmp_path, monkeypatch):
    brdemo.Gallery(tmp_path / "gallery", tiny_retrieval).index(colour_captions)
    (tmp_path / "file").touch()
    monkeypatch.setenv("BRDEMO_HOME", str(tmp_path / "file" / "home"))  # Permissions would not stop root.
    assert brdemo.Gallery(tmp_path / "gallery").search("blue", keep_all=True).results[0].video == "blue.mp4"
