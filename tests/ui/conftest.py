"""Session-scoped apps, shared because startup is slow. A test that changes their state must restore it."""

import shutil

import pytest

from brdemo import Gallery
from brdemo.backbones.clip import get_backbone_by_name
from tests.ui.browser import open_page
from tests.ui.server import FAST_MODEL_VARIABLES, run_app


@pytest.fixture(scope="session")
def fast_app(tmp_path_factory):
    """A local app with the pretrained `fast` models. It runs offline, to verify that cached models need no Hub."""
    assert get_backbone_by_name("fast").loader.directory.is_dir()
    with run_app(tmp_path_factory.mktemp("app"), HF_HUB_OFFLINE="1", **FAST_MODEL_VARIABLES) as url:
        yield url


@pytest.fixture(scope="session")
def tiny_space(tmp_path_factory, tiny_models, tiny_retrieval, colour_captions):
    """A public app whose owner has a gallery of four videos and a private file."""
    home = tmp_path_factory.mktemp("owner")
    Gallery(home / "gallery", tiny_retrieval).index(colour_captions)
    (home / "secret.txt").write_text("the owner's secret")
    # Spaces enable server-side rendering and provide Node.
    environment = {"SPACE_ID": "owner/space", "GRADIO_SSR_MODE": "true", "GRADIO_NODE_PATH": shutil.which("node") or ""}
    with run_app(home, HF_HUB_OFFLINE="1", **environment, **tiny_models) as url:
        yield url


@pytest.fixture
def page(browser, fast_app):
    with open_page(browser, fast_app) as page:
        yield page
