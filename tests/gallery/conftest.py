"""Fixtures: an indexed gallery of four single-colour videos."""

import shutil

import pytest

from brdemo import Gallery
from tests.gallery.helpers import create_colour_head


@pytest.fixture(scope="session")
def colour_model(tmp_path_factory, tiny_retrieval, colour_captions):
    return create_colour_head(tiny_retrieval, colour_captions, tmp_path_factory.mktemp("colour-search") / "colours")


@pytest.fixture
def video_directory(tmp_path, colour_captions):
    return shutil.copytree(colour_captions, tmp_path / "videos")


@pytest.fixture
def gallery(tmp_path, video_directory, colour_model):
    gallery = Gallery(tmp_path / "gallery", colour_model)
    gallery.index(video_directory)
    return gallery
