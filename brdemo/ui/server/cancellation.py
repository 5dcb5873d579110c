"""Tracks cancelled Gradio events. Gradio cannot interrupt a running function, so handlers poll `is_cancelled`."""

import json
import math
import threading
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_CANCELLATIONS = 256
MAX_ID_LENGTH = 64
# Gradio's client fires `failure` once after `/cancel` returns, and once more if the event ends with an empty output.
MAX_FAILURES_PER_CANCELLATION = 2
FAILURE_TIMEOUT_SECONDS = 30


@dataclass
class Cancellation:
    """A cancelled event. Stop sends two requests in either order: Gradio's `/cancel`, and the button's handler."""

    session_hash: str
    fn_index: int
    is_reported: bool = False
    """Whether the button's handler has counted it."""
    expected_failures: int = 0
    """The number of `failure` events still attributed to it, until the monotonic time `failure_deadline`."""
    failure_deadline: float = math.inf


_cancellations: dict[str, Cancellation] = {}
"""By event id, oldest first."""
_lock = threading.RLock()


def _record_cancellation(event_id: str, session_hash: str, fn_index: int) -> Cancellation:
    with _lock:
        cancellation = _cancellations.setdefault(event_id, Cancellation(session_hash, fn_index))
        if len(_cancellations) > MAX_CANCELLATIONS:
            del _cancellations[next(iter(_cancellations))]
        return cancellation


def _find_cancellations(request: gr.Request, fn_indices: set[int]) -> list[Cancellation]:
    return [c for c in _cancellations.values() if c.session_hash == request.session_hash and c.fn_index in fn_indices]


def cancel_events(request: gr.Request, listeners: Iterable[Mapping[str, Any]]) -> bool:
    """Cancel the session's queued and running events of `listeners`, and return whether there were any."""
    fn_indices, blocks = {listener["id"] for listener in listeners}, LocalContext.blocks.get(None)
    with _lock:
        for event_id, event in list(blocks._queue.event_ids_to_events.items()) if blocks else ():
            if event.session_hash == request.session_hash and event.fn._id in fn_indices:
                _record_cancellation(event_id, event.session_hash, event.fn._id)
        unreported = [c for c in _find_cancellations(request, fn_indices) if not c.is_reported]
        for cancellation in unreported:
            cancellation.is_reported = True
    return bool(unreported)


def acknowledge_cancellation(request: gr.Request, listener: Mapping[str, Any]) -> bool:
    """Return whether the failure that the browser reports for `listener` is a cancellation."""
    with _lock:
        for cancellation in _find_cancellations(request, {listener["id"]}):
            if cancellation.expected_failures and time.monotonic() < cancellation.failure_deadline:
                cancellation.expected_failures -= 1
                return True
    return False


class CancellationMiddleware:
    """ASGI middleware that records `/cancel` requests. Gradio's own route only waits for the function to finish."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, cancellation = bytearray(), None

        async def receive_and_record() -> Message:
            nonlocal cancellation
            message = await receive()
            body.extend(message.get("body", b""))
            if message["type"] == "http.request" and not message.get("more_body"):
                with suppress(ValueError, KeyError, TypeError, OverflowError):
                    cancellation = _record_cancel_request(json.loads(body))
            return message

        try:
            await self.app(scope, receive_and_record if scope.get("path", "").endswith("/cancel") else receive, send)
        finally:
            if cancellation:
                cancellation.failure_deadline = time.monotonic() + FAILURE_TIMEOUT_SECONDS


def _record_cancel_request(fields: Mapping[str, Any]) -> Cancellation:
    # The id is null if the browser cancels before the queue has accepted the event.
    event_id = str(fields["event_id"] or uuid.uuid4())[:MAX_ID_LENGTH]
    cancellation = _record_cancellation(event_id, str(fields["session_hash"])[:MAX_ID_LENGTH], int(fields["fn_index"]))
    cancellation.expected_failures = MAX_FAILURES_PER_CANCELLATION
    return cancellation


def is_cancelled() -> bool:
    """Return whether the current event was cancelled, or its client has disconnected."""
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    if blocks is None or event_id is None:
        return False
    event = blocks._queue.event_ids_to_events.get(event_id)
    return event_id in _cancellations or event is None or not event.alive
