"""Fixtures for the feature extraction tests."""

import pytest


@pytest.fixture
def batch_sizes(tiny_backbone, monkeypatch):
    """The number of images in each call to the backbone, whose cache starts empty."""
    sizes, encode = [], tiny_backbone.encode_images
    monkeypatch.setattr(tiny_backbone, "encode_images", lambda batch, **_: sizes.append(len(batch)) or encode(batch))
    tiny_backbone.cache.clear()
    return sizes
