"""The encoder and the embedding cache, as feature extraction uses them."""

import open_clip
import pytest
import torch
from PIL import Image, ImageOps
from torch.nn.functional import normalize

from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.embedding_cache import EmbeddingCache
from brdemo.video.pyav_reader import open_pyav
from tests.demo_videos import CAR_SHOT


def test_end_of_a_long_text_affects_its_embedding(tiny_backbone):
    first, second = tiny_backbone.encode_texts(["word " * 60 + "dog", "word " * 60 + "piano"])
    assert not torch.allclose(first, second, atol=1e-3)


def test_embedding_cache_evicts_its_oldest_entries(tmp_path):
    cache = EmbeddingCache(tmp_path / "cache", max_entries=2)
    cache.put({"a": b"1", "b": b"2", "c": b"3"})
    assert cache.get("abc") == {"b": b"2", "c": b"3"}


@pytest.mark.model
def test_embeddings_match_open_clip():
    backbone = get_backbone_by_name("fast")
    reference_model, _, preprocess = open_clip.create_model_and_transforms(f"local-dir:{backbone.loader.directory}")
    with open_pyav(CAR_SHOT.path) as reader:
        _, frame = next(reader.iter_frames())
        image_embedding = normalize(backbone.encode_images([backbone.transform.apply(frame)]))
        letterboxed = ImageOps.pad(Image.fromarray(frame.to_image(round(144 * frame.aspect), 144)), (224, 224))
    texts = ["a man", "a man talks in the back of a car"]
    with torch.no_grad():
        assert (
            float(
                image_embedding @ reference_model.eval().encode_image(preprocess(letterboxed)[None], normalize=True)[0]
            )
            > 0.97
        )
        expected_text_embeddings = reference_model.encode_text(open_clip.tokenize(texts), normalize=True)
    assert (backbone.encode_texts(texts) * expected_text_embeddings).sum(1).min() > 0.999
