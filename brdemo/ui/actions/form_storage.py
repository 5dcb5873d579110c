"""Persists text boxes across a reload, in the browser tab's sessionStorage."""

import json
from collections.abc import Sequence
from typing import Any

import gradio as gr
from gradio.context import Context

from brdemo.ui.js_components import format_js_import
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS


def persist_text(textbox: gr.Textbox, triggers: Sequence[Any] = ()) -> None:
    """Store the value of `textbox` on user input and on each of `triggers`, and restore it on load.

    Other changes, such as an example's labels, are not stored. gr.BrowserState would share one value among all browser
    tabs, and lose it when the app restarts.
    """
    module, element_id = format_js_import("form_storage"), json.dumps(textbox.elem_id)
    for trigger in triggers:
        trigger(
            None,
            textbox,
            js=f"async (text) => {{ (await {module}).storeText({element_id}, text); }}",
            **NO_PROGRESS_OPTIONS,
        )
    assert Context.root_block is not None
    Context.root_block.load(
        None, None, textbox, js=f"async () => (await {module}).restoreText({element_id})", **NO_PROGRESS_OPTIONS
    )
