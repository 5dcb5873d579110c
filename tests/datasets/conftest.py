import shutil

import numpy as np
import pytest

from tests.helpers import write_images


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    """tea.mp4: 8 s at 10 fps."""
    return write_images(tmp_path_factory.mktemp("video") / "tea.mp4", np.zeros((80, 2, 2, 3), np.uint8), rate=10)


@pytest.fixture
def dataset_directory(tmp_path, video_path):
    shutil.copy(video_path, tmp_path)
    return tmp_path
