"""Fair scheduling, on Gradio's real queue with a handler that blocks until the test releases it."""

import threading
from collections import defaultdict
from types import SimpleNamespace

import gradio as gr
import httpx
import pytest

from brdemo.ui.auth.cookies import SESSION_COOKIE_NAME
from brdemo.ui.server.jobs import VIDEO_QUEUE
from brdemo.ui.server.scheduling import FairScheduler
from tests.ui.server import wait_until


@pytest.fixture
def app():
    started, releases = [], defaultdict(threading.Event)

    def run_job(name):
        started.append(name)
        releases[name].wait(120)

    with gr.Blocks(analytics_enabled=False) as blocks:
        gr.Button().click(run_job, gr.Textbox(), **VIDEO_QUEUE)
    FairScheduler(blocks._queue, max_waiting_per_user=4).install()
    _, url, _ = blocks.launch(prevent_thread_lock=True, quiet=True, ssr_mode=False)

    def submit(name):
        """The first letter of `name` is the user. Each request has a new session, as after a reload."""
        releases[name].clear()
        body = {"data": [name], "fn_index": 0, "session_hash": name}
        return httpx.post(
            f"{url}gradio_api/queue/join", json=body, cookies={SESSION_COOKIE_NAME: name[0]}, timeout=60
        ).status_code

    def finish_and_get_next(name):
        started_count = len(started)
        releases[name].set()
        wait_until(lambda: len(started) > started_count)
        return started[started_count]

    for name in ("a1", "a2", "a3", "a4", "a5", "a6"):
        assert submit(name) == 200
        wait_until(lambda name=name: name > "a2" or name in started)
    yield SimpleNamespace(submit=submit, started=started, finish_and_get_next=finish_and_get_next, releases=releases)
    for release in releases.values():
        release.set()
    blocks.close()


def test_second_user_starts_immediately_and_other_users_precede_the_backlog(app):
    app.submit("b1")
    wait_until(lambda: "b1" in app.started)
    for name in ("b2", "c1", "d1"):
        app.submit(name)
    assert app.started == ["a1", "a2", "b1"]
    app.releases["a1"].set()
    first_job = app.finish_and_get_next("b1")
    second_job = app.finish_and_get_next(first_job)
    assert {first_job, second_job, app.finish_and_get_next(second_job)} == {"b2", "c1", "d1"}
    assert app.finish_and_get_next("a2") == "a3"


def test_one_user_cannot_fill_the_queue(app):
    assert (app.submit("a7"), app.submit("b1")) == (503, 200)
