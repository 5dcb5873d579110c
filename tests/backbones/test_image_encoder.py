from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import cosine_similarity

from brdemo.backbones.clip import BACKBONES, get_backbone_by_name
from brdemo.backbones.image_encoder import ImageEncoder, get_int8_statistics_path
from brdemo.datasets.examples.packaged_media import load_calibration_images
from brdemo.errors import ModelError
from brdemo.runtime import quantization
from brdemo.video.seeking import decode_frames_from
from tests import demo_videos

CLIP_INT8_LAYERS = [
    f"transformer.resblocks.{block}.{layer}"
    for block in range(12)
    for layer in ("attn.out_proj", "mlp.c_fc", "mlp.c_proj")
]
SIGLIP_INT8_LAYERS = [
    "trunk.attn_pool.kv",
    *(
        f"trunk.blocks.{block}.{layer}"
        for block in range(12)
        for layer in ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")
    ),
]


def make_encoder(backbone, precision):
    return ImageEncoder(backbone.loader, "test", torch.device("cpu"), precision)


@pytest.mark.parametrize("max_batch_size", [3, 1, 0])
def test_batch_size_is_reduced_on_out_of_memory(tiny_backbone, max_batch_size):
    encoder = make_encoder(tiny_backbone, "fp32")
    images = list(np.random.default_rng(0).integers(0, 255, (11, 32, 32, 3), np.uint8))
    expected = encoder.encode(images)

    def reject_large_batch(_, inputs):
        if len(inputs[0]) > max_batch_size:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    encoder.get_tower().register_forward_pre_hook(reject_large_batch)
    if max_batch_size:
        assert torch.allclose(encoder.encode(images), expected, atol=1e-4)
        assert encoder.batch_size <= 2 * max_batch_size  # A batch is split over two streams.
    else:
        with pytest.raises(ModelError, match="no memory left"):
            encoder.encode(images)


@pytest.mark.parametrize(
    ("name", "layers"), [("accurate", SIGLIP_INT8_LAYERS), ("fast", CLIP_INT8_LAYERS), ("paper", CLIP_INT8_LAYERS)]
)
def test_int8_statistics_keys_are_stable(name, layers):
    path = get_int8_statistics_path(BACKBONES[name])
    expected = {f"{layer}/{field}" for layer in layers for field in ("centre", "smoothing", "scales", "bias")}
    assert load_file(path).keys() == expected
    assert quantization.statistics_to_tensors(quantization.read_statistics(path)).keys() == expected


@pytest.mark.model
@pytest.mark.skipif(not quantization.has_int8(), reason="int8 needs an x86 processor")
@pytest.mark.parametrize(("name", "layers"), [("accurate", SIGLIP_INT8_LAYERS), ("fast", CLIP_INT8_LAYERS)])
def test_int8_embeddings_match_fp32(name, layers):
    backbone = get_backbone_by_name(name)
    images = [
        backbone.transform.apply(next(decode_frames_from(demo_videos.CYCLIST_SHOT.path, time))[1]) for time in (1, 7, 9)
    ]
    encoder = make_encoder(backbone, "int8")
    assert cosine_similarity(encoder.encode(images), make_encoder(backbone, "fp32").encode(images)).min() > 0.98
    modules = encoder.get_tower().named_modules()
    assert {path for path, module in modules if isinstance(module, quantization.Int8Linear)} == set(layers)
    assert backbone.allow_int8


@pytest.mark.model
def test_concurrent_callers_get_their_own_embeddings():
    backbone = get_backbone_by_name("fast")
    images = load_calibration_images(backbone.transform)[:12]
    expected = torch.cat([backbone.encode_images([image]) for image in images])
    with ThreadPoolExecutor(3) as pool:
        actual = torch.cat(list(pool.map(backbone.encode_images, (images[:5], images[5:6], images[6:]))))
    assert cosine_similarity(expected, actual).min() > 0.999
