"""Helpers that run `python app.py` in a subprocess and call it."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import psutil

from brdemo import settings
from brdemo.datasets.examples import catalog
from tests.helpers import ROOT

FAST_MODEL_VARIABLES = {"BRDEMO_ACTIONS_MODEL": "fast", "BRDEMO_RETRIEVAL_MODEL": "fast"}


class AppUrl(str):
    """The URL of a running app, with its `process` and its BRDEMO_HOME as `home`."""

    process = home = None
    expected_traceback_count = 0


@contextmanager
def run_app(home, python=sys.executable, checkout=ROOT, arguments=("app.py",), **variables):
    """Start the app with the environment `variables`, and yield its URL. Fail if it logs an unexpected traceback.

    PATH is empty, so the app cannot depend on a system FFmpeg.
    """
    with socket.socket() as port_socket:
        port_socket.bind(("127.0.0.1", 0))
        port = port_socket.getsockname()[1]
    home.mkdir(exist_ok=True)
    if python == sys.executable:  # A fresh installation must generate its own example videos.
        _copy_example_videos(home)
    base_variables = {
        "BRDEMO_HOME": str(home),
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(home / "gradio"),
        "PATH": "",
    }
    log_path = home / "app.log"
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            [python, "-u", *arguments],
            cwd=checkout,
            env=os.environ | base_variables | variables,
            stdout=log_file,
            stderr=log_file,
        )
    try:
        deadline = time.monotonic() + 180
        while "Running on local URL" not in log_path.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()
            time.sleep(0.2)
        url = AppUrl(f"http://127.0.0.1:{port}")
        url.process, url.home = psutil.Process(process.pid), home
        yield url
    finally:
        process.kill()
        process.wait()
    # Gradio prints a traceback when it rejects a path, which some tests provoke.
    expected_count = log_path.read_text().count("it was not uploaded by a user") + url.expected_traceback_count
    assert log_path.read_text().count("Traceback") == expected_count, log_path.read_text()


def _copy_example_videos(home):
    """Copy the cached example videos into `home`, because generating them slows the first start."""
    catalog.list_gallery_videos()
    if not (home / "cache" / "examples").exists():
        shutil.copytree(settings.get_cache_directory("examples"), home / "cache" / "examples")


def wait_until(condition, timeout=60):
    """Poll `condition` for up to `timeout` seconds, and return its first truthy value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def call_tool(url, name=None, /, **arguments):
    """Call the MCP tool `name`, or list the tools if it is None, and return the result."""
    method, parameters = ("tools/call", {"name": name, "arguments": arguments}) if name else ("tools/list", {})
    response = httpx.post(
        f"{url}/gradio_api/mcp/",
        json={"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters},
        headers={"Accept": "application/json, text/event-stream"},
        timeout=120,
    )
    return json.loads(response.text.rpartition("data: ")[2])["result"]


def encode_data_uri(path):
    """Return the MP4 file at `path` as a base64 data URI."""
    return "data:video/mp4;base64," + base64.b64encode(path.read_bytes()).decode()
