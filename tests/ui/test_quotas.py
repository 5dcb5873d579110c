"""Storage quotas and file expiry."""

import os
import shutil
import time
from pathlib import Path

import gradio as gr
import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from starlette.middleware import Middleware

from brdemo.errors import InputError
from brdemo.services.temp_storage import TempStorage
from brdemo.services.users import SessionManager, User
from brdemo.ui.auth.cookies import SESSION_COOKIE_NAME
from brdemo.ui.server.uploads import UploadQuotaMiddleware, enforce_api_upload_quota

MB = 1 << 20


@pytest.fixture
def sessions(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    return SessionManager(TempStorage(ttl_seconds=1000, quota_bytes=10 * MB, user_quota_bytes=4 * MB), is_public=True)


def write_file(path, size_mb, age_seconds=0):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.urandom(int(size_mb * MB)))
    for entry in (path, path.parent):
        os.utime(entry, (time.time() - age_seconds,) * 2)
    return path


def write_project(sessions, user_id, size_mb):
    return write_file(
        sessions.get_session(User(user_id, is_owner=False)).private_directory / "project", size_mb, age_seconds=900
    )


def write_upload(sessions, user_id, size_mb, age_seconds):
    path = write_file(sessions.storage.served_directory / f"{user_id}-{age_seconds}" / "a.mp4", size_mb, age_seconds)
    sessions.storage.assign_file(user_id, path)
    return path


def test_user_quota_evicts_only_that_users_oldest_uploads(sessions):
    other_files = [
        write_project(sessions, "a", 1),
        write_upload(sessions, "a", 1, 800),
        write_project(sessions, "b", 1),
    ]
    uploads = [write_upload(sessions, "b", 1.5, age_seconds) for age_seconds in range(8)]
    sessions.storage.assign_file("a", uploads[-1])
    sessions.storage.evict_entries()
    assert all(path.exists() for path in other_files)
    assert [index for index, path in enumerate(uploads) if path.exists()] == [0, 1, 7]


def test_total_quota_evicts_from_the_largest_user_and_never_a_project(sessions):
    other_files = [write_project(sessions, user_id, 3) for user_id in "ab"] + [write_upload(sessions, "a", 1, 800)]
    upload = write_upload(sessions, "c", 3.5, 0)
    sessions.storage.evict_entries()
    assert all(path.exists() for path in other_files) and not upload.exists()
    with pytest.raises(InputError, match=r"server's storage quota of 10\.0 MB"):
        sessions.reserve_storage(User("d", is_owner=False), 4 * MB)


@pytest.fixture
def url(sessions, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(sessions.storage.served_directory))
    with gr.Blocks(analytics_enabled=False) as blocks:
        gr.Button().click(lambda path: path, gr.File(), gr.Textbox(), api_name="store")
    enforce_api_upload_quota(blocks, sessions.storage)
    app_kwargs = {"middleware": [Middleware(UploadQuotaMiddleware, sessions.storage)]}
    yield blocks.launch(prevent_thread_lock=True, quiet=True, ssr_mode=False, app_kwargs=app_kwargs)[1]
    blocks.close()


def test_browser_and_api_uploads_are_rejected_until_the_user_frees_storage(sessions, url, tmp_path):
    video, client = write_file(tmp_path / "a.mp4", 2), Client(url, verbose=False)

    def upload_from_browser(user_id):
        files = {"files": ("b.mp4", bytes(2 * MB))}
        return httpx.post(f"{url}gradio_api/upload", files=files, cookies={SESSION_COOKIE_NAME: user_id}, timeout=60)

    projects = [write_project(sessions, user_id, 3) for user_id in ("a", client.session_hash)]
    sessions.storage.evict_entries()
    response = upload_from_browser("a")
    assert response.status_code == 413 and "your storage quota of 4.0 MB" in response.text
    with pytest.raises(AppError, match=r"your storage quota of 4\.0 MB"):
        client.predict(handle_file(video), api_name="/store")
    assert upload_from_browser("b").status_code == 200
    for project in projects:
        project.unlink()
    browser_path = Path(upload_from_browser("a").json()[0])
    api_path = Path(client.predict(handle_file(video), api_name="/store"))
    assert not sessions.storage.is_new_upload("a", browser_path)
    assert not sessions.storage.is_new_upload(client.session_hash, api_path)
    assert sessions.storage.is_new_upload("a", api_path)
    client.close()


def test_sweep_enforces_expiry_and_quota_and_startup_removes_stale_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    storage = TempStorage(ttl_seconds=100, quota_bytes=25_000)

    def write_upload(name, age):
        (storage.served_directory / name).write_bytes(bytes(10_000))
        os.utime(storage.served_directory / name, (time.time() - age,) * 2)

    write_upload("example", 999)
    storage.pin_served_files()
    write_upload("expired", 101)
    storage.evict_entries()
    assert [path.name for path in storage.served_directory.iterdir()] == ["example"]
    for age in (1, 2, 3):
        write_upload(f"age-{age}", age)
    storage.evict_entries()
    assert sorted(path.name for path in storage.served_directory.iterdir()) == ["age-1", "age-2", "example"]
    stale_run = shutil.copytree(storage.directory, tmp_path / "brdemo-app-stale")
    TempStorage(100, 100)
    assert (storage.directory.exists(), stale_run.exists()) == (True, False)
