"""Per-user storage quotas for uploads."""

import json
from pathlib import Path
from typing import Any

import gradio as gr
from gradio_client.utils import is_file_obj_with_meta, traverse
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brdemo.errors import InputError
from brdemo.services.temp_storage import TempStorage
from brdemo.ui.auth.cookies import SESSION_COOKIE_NAME, get_request_user_id
from brdemo.ui.server.jobs import translate_errors


class UploadQuotaMiddleware:
    """Attributes browser uploads to the user of the session cookie, and returns HTTP 413 if they exceed a quota."""

    def __init__(self, app: ASGIApp, storage: TempStorage) -> None:
        self.app, self.storage = app, storage

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_upload = scope.get("method") == "POST" and scope["path"].endswith("/gradio_api/upload")
        if not is_upload or not (user_id := (request := HTTPConnection(scope)).cookies.get(SESSION_COOKIE_NAME)):
            await self.app(scope, receive, send)
            return
        try:
            await run_in_threadpool(
                self.storage.reserve_storage, user_id, int(request.headers.get("content-length", 0))
            )
        except InputError as error:
            await PlainTextResponse(str(error), 413)(scope, receive, send)
            return
        status_code, body = 0, bytearray()

        async def send_and_record(message: Message) -> None:
            nonlocal status_code
            if message["type"] == "http.response.start":
                status_code = message["status"]
            elif status_code == 200:
                body.extend(message.get("body", b""))
                if not message.get("more_body"):
                    for path in json.loads(body):
                        self.storage.assign_file(user_id, Path(path))
            await send(message)

        # The response lists the stored paths, and must stay uncompressed to be parsed here.
        headers = [(name, value) for name, value in scope["headers"] if name != b"accept-encoding"]
        await self.app({**scope, "headers": headers}, receive, send_and_record)


def enforce_api_upload_quota(blocks: gr.Blocks, storage: TempStorage) -> None:
    """Attribute each file to a user when an event first receives it: gradio_client's uploads identify no session."""
    process_api = blocks.process_api

    def assign_uploads(user_id: str, inputs: Any) -> None:
        paths: set[Path] = set()
        traverse(inputs, lambda file: paths.add(Path(file["path"])), is_file_obj_with_meta)
        new_paths = [path for path in paths if storage.is_new_upload(user_id, path)]
        if new_paths:
            storage.reserve_storage(user_id, sum(path.stat().st_size for path in new_paths))
        for path in new_paths:
            storage.assign_file(user_id, path)

    async def process_api_with_quota(*args: Any, **kwargs: Any) -> Any:
        request = kwargs.get("request")
        if isinstance(request, gr.Request) and (user_id := get_request_user_id(request)):
            with translate_errors():
                await run_in_threadpool(assign_uploads, user_id, kwargs.get("inputs"))
        return await process_api(*args, **kwargs)

    blocks.process_api = process_api_with_quota  # type: ignore[method-assign]
