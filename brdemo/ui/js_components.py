"""Gradio components implemented by the ES modules in `scripts/`, and the RPC dispatcher that they call."""

import html
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from pydantic import ConfigDict, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from brdemo import __version__
from brdemo.ui.server.jobs import translate_errors

# Reverse proxies forward paths under gradio_api. The version invalidates the browser's module cache.
SCRIPTS_URL = f"gradio_api/brdemo-{__version__}"


def create_scripts_route() -> Mount:
    """Return the route that serves `scripts/`."""
    return Mount(f"/{SCRIPTS_URL}", StaticFiles(directory=Path(__file__).with_name("scripts")))


def format_js_import(module: str) -> str:
    """Return a JavaScript expression that imports `scripts/{module}.js`."""
    return f"import(new URL('{SCRIPTS_URL}/{module}.js', document.baseURI))"


def create_js_component(
    module: str,
    *,
    handlers: Sequence[Callable[..., Any]] = (),
    events: Sequence[str] = (),
    settings: dict[str, Any] | None = None,
    **options: Any,
) -> gr.HTML:
    """Return a component that calls the `mount` function of `scripts/{module}.js` on load.

    The module receives `settings`, may trigger `events`, and may invoke the handlers in `calls` by their `__name__`.
    A handler takes the request, then keyword arguments that are validated against its annotations.
    `options` go to gr.HTML.
    """
    # Gradio registers a custom event only if its name occurs in the component's script.
    settings_json = json.dumps({"events": list(events), **(settings or {})})
    script = (
        f"{format_js_import(module)}"
        f".then(({{ mount }}) => mount({{ element, trigger, props, server, upload, watch, "
        f"settings: {settings_json} }}));"
    )
    return gr.HTML(js_on_load=script, server_functions=[_create_dispatcher(handlers)] if handlers else None, **options)


def _create_dispatcher(calls: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    validate = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    handlers = {function.__name__: validate(function) for function in calls}

    async def call(message: dict[str, Any], request: gr.Request) -> dict[str, Any]:
        # Server functions receive Starlette's request, whose body has the session hash.
        gradio_request = gr.Request(request, session_hash=(await request.json())["session_hash"])  # type: ignore[arg-type]
        LocalContext.request.set(gradio_request)  # As in an event handler, for `redact_server_paths`.
        try:
            with translate_errors():
                return {
                    "result": await run_in_threadpool(handlers[message["name"]], gradio_request, **message["arguments"])
                }
        except gr.Error as error:
            return {"error": html.unescape(error.message)}

    return call
