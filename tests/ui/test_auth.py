"""Access control and isolation between visitors, on a local app with tiny models."""

import asyncio
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import gradio as gr
import httpx
import numpy as np
import pytest
from gradio import processing_utils
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from brdemo import Gallery
from brdemo.services.temp_storage import TempStorage
from brdemo.services.users import SessionManager, User
from brdemo.ui import page
from brdemo.ui.auth import access_policy
from brdemo.ui.auth.cookies import SESSION_COOKIE_NAME
from brdemo.ui.auth.heartbeat import HeartbeatRpc
from brdemo.ui.auth.identity import get_user
from brdemo.ui.server.jobs import escape_message
from tests.helpers import write_colour_video, write_images
from tests.ui.server import call_tool, encode_data_uri, run_app, wait_until


@pytest.fixture
def url(tiny_space):
    return tiny_space


@pytest.fixture
def owner_home(tiny_space):
    return tiny_space.home


@pytest.fixture
def visitors(url):
    clients = [Client(url, verbose=False) for _ in range(2)]
    yield clients
    for client in clients:
        client.close()


def search_videos(client, query="red"):
    return [hit["video"] for hit in client.predict(query, keep_all=True, api_name="/search")["results"]]


def list_model_names(client):
    return {model["name"] for model in client.predict(api_name="/list_models")["models"]}


def test_uploads_are_private_to_each_visitor(visitors, url, owner_home, tmp_path):
    first, second = visitors
    upload = write_colour_video(tmp_path / "mine.mp4", [("red", 2)], seed=31)
    assert first.predict([handle_file(upload)], api_name="/add_videos")["added"] == 1
    (video,) = first.predict(api_name="/list_videos")["videos"]
    assert search_videos(first) == ["mine.mp4"]
    assert "mine.mp4" not in search_videos(second) + [video.name for video in Gallery(owner_home / "gallery").videos()]
    with pytest.raises(AppError, match="no video with that id"):
        second.predict(video["id"], 0, 1, api_name="/clip")
    (copy,) = owner_home.glob("gradio/*/private/*/gallery/uploads/*/mine.mp4")
    assert httpx.get(f"{url}/gradio_api/file={copy}").status_code == 403


def test_dropped_connection_keeps_the_session(visitors, url, tmp_path):
    client = visitors[0]
    client.predict([handle_file(write_colour_video(tmp_path / "kept.mp4", [("blue", 2)]))], api_name="/add_videos")
    with httpx.stream("GET", f"{url}/gradio_api/heartbeat/{client.session_hash}") as heartbeat:
        assert "ALIVE" in next(heartbeat.iter_text())
    time.sleep(1)  # Gradio's `unload` would have run by now.
    assert search_videos(client) == ["kept.mp4"]


def test_heartbeat_prevents_session_expiry(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    sessions = SessionManager(TempStorage(ttl_seconds=100, quota_bytes=1 << 30), is_public=True)
    requests = [gr.Request(session_hash=name, headers={}, cookies={}) for name in ("active", "idle")]
    directories = [sessions.get_session(get_user(request)).private_directory for request in requests]
    for directory in directories:
        os.utime(directory, (time.time() - 101,) * 2)
    HeartbeatRpc(sessions).record_heartbeat(requests[0])
    sessions.storage.evict_entries()
    assert [directory.exists() for directory in directories] == [True, False]


def test_visitor_cannot_modify_the_owner_gallery(visitors, owner_home):
    ids = [video.id for video in Gallery(owner_home / "gallery").videos()]
    assert visitors[0].predict("\n".join(ids), api_name="/remove_videos") == {"removed": 0}
    assert len(search_videos(visitors[1])) == len(ids) == 4


def test_trained_and_active_models_are_private_to_each_visitor(visitors, colour_actions, owner_home):
    first, second = visitors
    videos = [handle_file(path) for path in sorted(colour_actions.glob("*.mp4"))]
    result = first.predict(videos, handle_file(colour_actions / "segments.csv"), "colours", api_name="/teach")
    assert result["cross_validation"]["scores"]["f1@50"] == 100
    first.predict("colours", api_name="/use_model")
    first_actions, second_actions = (client.predict(videos[0], api_name="/recognize")["actions"] for client in visitors)
    assert (
        [action["label"] for action in first_actions]
        == ["red", "green", "blue"]
        != [action["label"] for action in second_actions]
    )
    assert list_model_names(first) - list_model_names(second) == {"colours"}
    with pytest.raises(AppError, match="no actions model named"):
        second.predict("colours", api_name="/delete_model")
    assert first.predict("colours", "paints", api_name="/rename_model")["name"] == "paints"
    assert not (owner_home / "models").exists()


@pytest.mark.parametrize(
    ("endpoint", "arguments"),
    [
        ("/index_folder", ["."]),
        ("/pull_model", ["me/head"]),
        ("/adapt_backbone", ["me/backbone"]),
        ("/publish_model", ["fast", "me/head"]),
        ("/use_model", ["fast", "retrieval"]),
    ],
)
def test_owner_only_endpoints_reject_visitors(visitors, endpoint, arguments):
    with pytest.raises(AppError, match="Only the app's owner"):
        visitors[0].predict(*arguments, api_name=endpoint)


def test_visitor_cannot_read_server_files(url, visitors, owner_home, colour_captions, tiny_actions):
    video = colour_captions / "red.mp4"
    for path in (owner_home / "secret.txt", owner_home / "gallery" / "gallery.json", video, "app.py"):
        assert httpx.get(f"{url}/gradio_api/file={path}").status_code == 403
    file_data = {"path": str(video), "meta": {"_type": "gradio.FileData"}}
    event = httpx.post(f"{url}/gradio_api/call/recognize", json={"data": [file_data, "", "", ""]}).json()["event_id"]
    assert "event: error" in httpx.get(f"{url}/gradio_api/call/recognize/{event}", timeout=60).text
    for value in (str(video), file_data):
        assert call_tool(url, "recognize", video=value)["isError"]
        assert call_tool(url, "add_videos", videos=[value])["isError"]
    with pytest.raises(AppError, match="no actions model named"):
        visitors[0].predict(handle_file(video), model=tiny_actions, api_name="/recognize")


def test_responses_and_page_config_contain_no_server_paths(url, visitors, owner_home):
    client = visitors[0]
    responses = [client.predict(api_name="/list_models"), client.predict("red", keep_all=True, api_name="/search")]
    text = json.dumps(responses) + httpx.get(f"{url}/config").text
    # Gradio's file URLs contain paths in the run's temporary directory.
    assert str(owner_home.parent) not in text.replace(str(owner_home / "gradio"), "")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("The weights of '/home/Jo Doe/models/mine' are damaged.", "The weights of 'mine' are damaged."),
        ("There is no file at C:\\Users\\jo\\a.mp4.", "There is no file at a.mp4."),
        ("The label 'on/off/auto <b>' is odd.", "The label 'on/off/auto &lt;b&gt;' is odd."),
        ("Could not copy /usr/lib/a.mp4 to /usr/share/b.mp4.", "Could not copy a.mp4 to b.mp4."),
        ("/usr/lib/a.mp4 has 0 frames/s.", "a.mp4 has 0 frames/s."),
        ("'/usr/lib/a.mp4' has no label 'on/off'.", "'a.mp4' has no label 'on/off'."),
    ],
)
def test_escape_message_removes_directories_and_escapes_html(message, expected):
    assert escape_message(message) == expected


@pytest.mark.parametrize(
    "text", ["cut / chop / dice", "say /r/ and /l/", "/on/off/", "1 / 2 or 3/4", "https://a.b/usr/c"]
)
def test_escape_message_preserves_text_between_slashes(text):
    for message in (f"The label '{text}' is unknown.", f"Unknown: {text}."):
        assert escape_message(message) == message


def test_escape_message_removes_directories_with_spaces_and_apostrophes(tmp_path):
    (directory := tmp_path / "Jo's videos" / "day 1").mkdir(parents=True)
    assert escape_message(f"{directory}/a.mp4 and '{directory}/b.mp4' differ.") == "a.mp4 and 'b.mp4' differ."


def test_session_cookie_is_set_although_spaces_enable_server_side_rendering(url):
    assert SESSION_COOKIE_NAME in httpx.get(url, timeout=60).cookies


def test_mcp_clients_can_call_only_stateless_endpoints(url, colour_captions):
    response = call_tool(url, "remove_videos", ids="0" * 32)
    assert "session of your own" in response["content"][0]["text"]
    assert not call_tool(url, "recognize", video=encode_data_uri(colour_captions / "red.mp4"))["isError"]


def test_oversized_upload_is_rejected_by_the_client(visitors, tmp_path):
    with (tmp_path / "big.mp4").open("wb") as file:
        file.truncate(access_policy.PUBLIC_LIMITS.upload_bytes + 1)
    with pytest.raises(ValueError, match="exceeds the maximum file size"):
        visitors[0].predict(handle_file(tmp_path / "big.mp4"), api_name="/recognize")


def test_size_limit_applies_to_files_given_by_url(monkeypatch, tmp_path):
    async def fake_get(url, max_bytes=None):
        raise LookupError(max_bytes)

    monkeypatch.setattr(processing_utils, "async_ssrf_protected_get", fake_get)
    blocks, media = SimpleNamespace(launch=lambda **_: None), MagicMock()
    page.serve_page(blocks, MagicMock(), media, access_policy.PUBLIC_LIMITS, credentials=None)
    with pytest.raises(LookupError, match=str(access_policy.MAX_URL_FILE_BYTES)):
        asyncio.run(processing_utils.async_ssrf_protected_download("http://127.0.0.1/a.mp4", str(tmp_path)))


@pytest.mark.parametrize("reason", ["cancelled", "disconnected"])
def test_cancelled_or_disconnected_call_stops_its_decoder(url, tmp_path, reason):
    noise = np.random.default_rng(len(reason)).integers(0, 255, (40_000, 8, 8, 3), np.uint8)
    video = write_images(tmp_path / "long.mp4", noise, rate=1)
    script = "import sys; from gradio_client import *; client = Client(sys.argv[1]);"
    script += "job = client.submit(handle_file(sys.argv[2]), api_name='/recognize'); input(); job.cancel(); input()"
    with subprocess.Popen([sys.executable, "-c", script, url, video], stdin=subprocess.PIPE, bufsize=0) as process:
        try:
            wait_until(lambda: find_decoders(url, "long.mp4"))
            time.sleep(3)  # Past probing, and into decoding.
            assert not are_decoders_idle(url)
            process.stdin.write(b"\n") if reason == "cancelled" else process.kill()
            wait_until(lambda: are_decoders_idle(url), 15)  # Decoding it all would take minutes.
        finally:
            process.kill()


def are_decoders_idle(url):
    def get_cpu_times():
        return [child.cpu_times().user for child in url.process.children()]

    initial_times = get_cpu_times()
    time.sleep(2)
    return get_cpu_times() == initial_times


def find_decoders(url, name):
    return [child for child in url.process.children() if any(name in file.path for file in child.open_files())]


def test_login_protects_the_page_api_and_mcp_and_proxied_users_are_visitors(tmp_path, tiny_models):
    with run_app(tmp_path, BRDEMO_LOGIN="jo:a:b\nsam:c", HF_HUB_OFFLINE="1", **tiny_models) as url:
        assert {
            connection.laddr.ip for connection in url.process.net_connections() if connection.status == "LISTEN"
        } == {"127.0.0.1"}
        assert httpx.get(f"{url}/config").status_code == 401
        assert httpx.post(f"{url}/gradio_api/mcp/", json={}).status_code == 401
        with pytest.raises(ValueError, match="Could not login"):
            Client(url, auth=("jo", "c"), verbose=False)
        owner = Client(url, auth=("jo", "a:b"), verbose=False)
        assert owner.config["analytics_enabled"] is False
        with pytest.raises(AppError, match="not a Hub id"):
            owner.predict("nonsense", api_name="/pull_model")
        proxied = Client(url, auth=("sam", "c"), headers={"X-Forwarded-For": "127.0.0.2"}, verbose=False)
        with pytest.raises(AppError, match="Only the app's owner"):
            proxied.predict("nonsense", api_name="/pull_model")


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"host": "localhost:7860", "origin": "http://localhost:7860"}, True),
        ({"host": "[::1]:7860"}, True),
        ({"host": "videos.example"}, False),
        ({"host": "127.0.0.1:7860", "origin": "https://other.example"}, False),
        ({"host": "127.0.0.1:7860", "origin": "null"}, False),
    ],
)
def test_is_local_request_requires_a_loopback_host_and_origin(headers, expected):
    assert access_policy.is_local_request(headers) == expected


@pytest.mark.parametrize(("is_public", "expected"), [("0", True), ("1", False)])
def test_local_user_is_the_owner_only_of_a_private_app(monkeypatch, is_public, expected):
    monkeypatch.setenv("BRDEMO_PUBLIC", is_public)
    request = gr.Request(session_hash="page", headers={"host": "127.0.0.1"}, cookies={SESSION_COOKIE_NAME: "browser"})
    assert get_user(request) == User("browser", is_owner=expected, page_id="page")
