import dataclasses
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from brdemo.datasets.examples import catalog, gmdcsa24

CONTENTS = {f"/data/{video.remote_path}": video.name.encode() * 100 for video in gmdcsa24.VIDEOS}
FIRST_PATH = next(iter(CONTENTS))


class MirrorHandler(BaseHTTPRequestHandler):
    """Serves `CONTENTS`, with the server's `fault` applied to `FIRST_PATH`."""

    def do_GET(self):
        path = unquote(self.path)
        self.server.requested_paths.append(path)
        fault, body = self.server.fault if path == FIRST_PATH else None, CONTENTS[path]
        if fault == "no response":
            self.server.is_closing.wait()
            return
        self.send_response(404 if fault == "not found" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"bad checksum": body[::-1], "truncated": body[:10], "stalled": body[:10]}.get(fault, body))
        if fault == "stalled":
            self.server.is_closing.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local mirror of the dataset, whose files are short byte strings with their own checksums."""
    videos = [
        dataclasses.replace(video, sha256=hashlib.sha256(content).hexdigest())
        for video, content in zip(gmdcsa24.VIDEOS, CONTENTS.values(), strict=True)
    ]
    monkeypatch.setattr(gmdcsa24, "VIDEOS", videos)
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.fault, server.requested_paths, server.is_closing = None, [], threading.Event()
        monkeypatch.setenv("BRDEMO_HOME", str(tmp_path))
        monkeypatch.setenv("BRDEMO_EXAMPLES_URL", f"http://127.0.0.1:{server.server_port}/data/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.is_closing.set()
        server.shutdown()


def get_download_states():
    return [video.is_downloaded() for video in gmdcsa24.VIDEOS]


def test_videos_are_downloaded_once(mirror):
    assert not any(get_download_states())
    gmdcsa24.download_videos()
    gmdcsa24.download_videos()
    assert [video.path.read_bytes() for video in gmdcsa24.VIDEOS] == list(CONTENTS.values())
    assert mirror.requested_paths == list(CONTENTS)


@pytest.mark.parametrize("fault", ["bad checksum", "not found", "truncated", "no response", "stalled"])
def test_failed_download_leaves_no_file_and_is_retried(mirror, fault, monkeypatch, caplog):
    mirror.fault = fault
    with monkeypatch.context() as patch:
        if fault in ("no response", "stalled"):
            patch.setattr(gmdcsa24, "TIMEOUT_SECONDS", 0.5)
        gmdcsa24.download_videos()
    assert sorted(gmdcsa24.VIDEOS[0].path.parent.iterdir()) == [video.path for video in gmdcsa24.VIDEOS[1:]]
    assert "1 of the 4 real example videos could not be downloaded" in caplog.text
    mirror.fault = None
    gmdcsa24.download_videos()
    assert all(get_download_states())


def test_unreachable_host_hides_only_the_real_examples(mirror, monkeypatch, caplog):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))  # Bound without listening, so that connections are refused.
        monkeypatch.setenv("BRDEMO_EXAMPLES_URL", f"http://127.0.0.1:{closed_port.getsockname()[1]}")
        gmdcsa24.download_videos()
    assert caplog.text.count("4 of the 4 real example videos could not be downloaded") == 1
    available_examples = [example for example in catalog.ACTION_EXAMPLES if example.is_available]
    assert available_examples == [catalog.get_opening_example(), catalog.MISSED_STEP_EXAMPLE]
    assert catalog.list_example_queries() == [query for query in catalog.EXAMPLE_QUERIES if "a man" not in query]


def test_corrupt_cached_file_is_hidden_and_replaced(mirror):
    gmdcsa24.download_videos()
    example = catalog.ActionExample("title", gmdcsa24.VIDEOS[0])
    assert example.is_available
    example.get_path().write_bytes(b"corrupt")
    assert not example.is_available
    gmdcsa24.download_videos()
    assert example.is_available and mirror.requested_paths.count(FIRST_PATH) == 2


@pytest.mark.parametrize(
    ("url", "offline", "expected"),
    [
        ("", "", gmdcsa24.DEFAULT_BASE_URL),
        ("", "1", None),
        ("OFF", "", None),
        ("http://127.0.0.1/mirror/", "1", "http://127.0.0.1/mirror"),
    ],
)
def test_base_url(monkeypatch, url, offline, expected):
    monkeypatch.setenv("BRDEMO_EXAMPLES_URL", url)
    monkeypatch.setenv("HF_HUB_OFFLINE", offline)
    assert gmdcsa24.get_base_url() == expected
