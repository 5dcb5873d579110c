"""Binds Gradio events to handlers, and shows each failure in the event's status component."""

import copy
import functools
import html
import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gradio as gr

from brdemo.services.jobs import CANCELLED_MESSAGE
from brdemo.ui import markup
from brdemo.ui.server.cancellation import acknowledge_cancellation, cancel_events
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS, PRIVATE_API_OPTIONS, GradioCancelledError, translate_errors

Updates = dict[Any, Any]
"""New values by component. Omitted components are unchanged."""

NO_RESPONSE_MESSAGE = (
    "The app did not answer. It may be too busy, or an upload may have expired. Try again, or upload it again."
)
IDLE_MESSAGE = "Nothing is running."


def bind_event(
    trigger: Any,
    handler: Callable[..., Updates | Iterator[Updates]],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    *,
    status: gr.HTML,
    on_failure: Updates | None = None,
    on_rejected: Callable[[gr.Request], None] | None = None,
    **options: Any,
) -> Any:
    """Run `handler` on `trigger`, and return the Gradio event for chaining.

    `trigger` is a listener such as `button.click` or `event.then`, or a list of components' listeners. `status` shows
    the progress, and after a failure the error message, while `on_failure` is applied. A cancelled handler updates
    nothing. `on_rejected` is called if the event never reaches `handler`. `options` go to Gradio's listener.
    """
    failure_updates = on_failure or {}

    def get_error_updates(error: gr.Error) -> Updates:
        if isinstance(error, GradioCancelledError):
            return {}
        # Gradio mutates an update while sending it.
        values = {component: copy.copy(value) for component, value in failure_updates.items()}
        return values | {status: markup.render_error(html.unescape(error.message))}

    @functools.wraps(handler)
    def call_handler(*arguments: Any) -> Any:
        try:
            with translate_errors():
                return handler(*arguments) or gr.skip()
        except gr.Error as error:
            return get_error_updates(error) or gr.skip()

    @functools.wraps(handler)
    def iterate_handler(*arguments: Any) -> Iterator[Any]:
        try:
            has_yielded = False
            with translate_errors():
                for updates in handler(*arguments):
                    has_yielded = True
                    yield updates or gr.skip()
            if not has_yielded:  # Gradio empties every output of a generator that yields nothing.
                yield gr.skip()
        except gr.Error as error:
            yield get_error_updates(error) or gr.skip()

    add_listener = functools.partial(gr.on, trigger) if isinstance(trigger, list) else trigger
    event = add_listener(
        iterate_handler if inspect.isgeneratorfunction(handler) else call_handler,
        list(inputs),
        list(dict.fromkeys([status, *outputs, *failure_updates])),
        **{"show_progress_on": status, **PRIVATE_API_OPTIONS, **options},
    )
    _report_unhandled_failure(event, status, on_rejected)
    return event


def _report_unhandled_failure(event: Any, status: gr.HTML, on_rejected: Callable[[gr.Request], None] | None) -> None:
    """Report failures that never reach the handler, such as a full queue or an input that Gradio rejects.

    Gradio's client also fires `failure` for a cancelled event, and only the server can distinguish the two.
    """
    message = markup.render_error(NO_RESPONSE_MESSAGE)

    def get_failure_message(request: gr.Request) -> Any:
        if acknowledge_cancellation(request, event):
            return gr.skip()
        if on_rejected:
            on_rejected(request)
        return message

    failure_event = event.failure(
        get_failure_message, None, status, queue=False, trigger_mode="multiple", **NO_PROGRESS_OPTIONS
    )
    failure_event.failure(None, None, status, js=_format_js_constant(message), **NO_PROGRESS_OPTIONS)


def bind_stop_button(button: gr.Button, events: Sequence[Any], status: gr.HTML) -> Any:
    """Make `button` cancel `events`, and report the outcome as `report_stop` does."""

    def stop_events(request: gr.Request) -> Any:
        return report_stop(status, cancel_events(request, events)) or gr.skip()

    return button.click(stop_events, None, [status], cancels=list(events), **NO_PROGRESS_OPTIONS)


def report_stop(status: gr.HTML, was_running: bool) -> Updates:
    """Return the update that confirms a cancellation. If nothing was running, only show a toast."""
    if was_running:
        return {status: markup.render_hint(CANCELLED_MESSAGE)}
    gr.Info(IDLE_MESSAGE, duration=3)
    return {}


def _format_js_constant(value: str) -> str:
    return f"() => {json.dumps(value)}"
