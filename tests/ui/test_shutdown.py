"""Graceful shutdown of the app process."""

import signal
import sys

import numpy as np
import pytest
from gradio_client import Client, handle_file

from tests.helpers import write_images
from tests.ui.server import run_app, wait_until


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_during_a_request_exits_cleanly(tmp_path, tiny_actions, tiny_retrieval):
    noise = np.random.default_rng(0).integers(0, 255, (10_000, 8, 8, 3), np.uint8)
    video = write_images(tmp_path / "hours.mp4", noise, rate=1)
    model_variables = {"BRDEMO_ACTIONS_MODEL": tiny_actions, "BRDEMO_RETRIEVAL_MODEL": tiny_retrieval}
    with run_app(tmp_path / "home", BRDEMO_THOROUGH="1", **model_variables) as url:
        client = Client(url, verbose=False)
        request = client.submit(handle_file(video), api_name="/recognize")
        wait_until(lambda: request.done() or any(step.progress for step in request.status().progress_data or ()), 180)
        assert not request.done(), request.result()
        decoders = url.process.children()
        url.process.send_signal(signal.SIGINT)
        assert url.process.wait(60) == 0
        client.close()
    wait_until(lambda: all(not decoder.is_running() or decoder.status() == "zombie" for decoder in decoders))
    assert not list((tmp_path / "home" / "gradio").rglob("*.mp4"))
