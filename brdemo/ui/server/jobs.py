"""Adapts `services.jobs` to Gradio: queue options, progress bars and user-facing errors."""

import html
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from brdemo.errors import BrdemoError
from brdemo.services.jobs import LOADING_STAGE, Job, JobCancelledError, ProgressReporter
from brdemo.ui.auth.identity import get_user
from brdemo.ui.server.cancellation import is_cancelled
from brdemo.ui.server.messages import remove_directories
from brdemo.ui.server.shutdown import delay_shutdown, is_shutting_down
from brdemo.utils.progress import ProgressCallback

# Gradio injects a progress bar into a handler's parameter whose default value has this type.
PROGRESS_BAR = gr.Progress()

PRIVATE_API_OPTIONS: dict[str, Any] = {"api_visibility": "private"}
NO_PROGRESS_OPTIONS: dict[str, Any] = PRIVATE_API_OPTIONS | {"show_progress": "hidden"}
# Separate concurrency groups keep a search from waiting for a video. With two slots, a long video blocks no short one.
VIDEO_QUEUE: dict[str, Any] = {"concurrency_id": "video", "concurrency_limit": 2}
SEARCH_QUEUE: dict[str, Any] = {"concurrency_id": "search", "concurrency_limit": 2}
PLAYER_QUEUE: dict[str, Any] = {"concurrency_id": "player", "concurrency_limit": 3}
# For displaying results, which must not wait for a transcode.
RENDER_QUEUE: dict[str, Any] = {"concurrency_id": "render", "concurrency_limit": 3}
EXPLAIN_QUEUE: dict[str, Any] = {"concurrency_id": "explain", "concurrency_limit": 2}
# For edits that decode no video, such as removing a video or selecting a model.
EDIT_QUEUE: dict[str, Any] = {"concurrency_id": "edit", "concurrency_limit": 3}

logger = logging.getLogger("brdemo")


class GradioCancelledError(gr.Error):
    """A `JobCancelledError` as Gradio sees it: it ends the event without a toast or a traceback."""

    def __init__(self) -> None:
        message = "Stopped. The embeddings computed so far are cached."
        super().__init__(message, visible=False, print_exception=False)


def escape_message(message: str) -> str:
    """Return `redact_server_paths(message)` escaped for Gradio, which renders messages as HTML."""
    return html.escape(redact_server_paths(message), quote=False)


def redact_server_paths(message: str) -> str:
    """Reduce the server paths in `message` to file names, unless the owner of a private app is the recipient."""
    request = LocalContext.request.get(None)
    is_owner = request is not None and get_user(request).is_owner
    return message if is_owner else remove_directories(message)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Re-raise any exception as a `gr.Error` with a user-facing message."""
    try:
        yield
    except gr.Error:
        raise
    except JobCancelledError:
        raise GradioCancelledError from None
    except Exception as error:
        raise gr.Error(escape_message(_format_error(error)), duration=20, print_exception=False) from None


def _format_error(error: Exception) -> str:
    if isinstance(error, gr.Error):
        return html.unescape(error.message)
    if isinstance(error, BrdemoError):
        return str(error)
    if isinstance(error, OSError):
        advice = "Upload it again" if isinstance(error, FileNotFoundError) else "Check the disk and try again"
        return f"A file could not be used: {error.strerror or error}. {advice}."
    logger.error("A request failed.", exc_info=error)
    return f"brdemo failed unexpectedly ({type(error).__name__}). The app's log has the details."


def run_job(job: Job[Any], bar: gr.Progress | None = None, should_cancel: Callable[[], bool] = lambda: False) -> bool:
    """Run `job` in the current Gradio event, showing its progress on `bar`. Return False if it was no longer queued.

    The event's concurrency group and the fair scheduler thus limit how many jobs run at once. Pass `job.message`
    through `redact_server_paths` before displaying it.
    """
    display = None if bar is None else lambda fraction, stage: bar(fraction, desc=stage)
    with delay_shutdown():
        return job.run(_format_error, lambda: should_cancel() or is_shutting_down(), display)


@contextmanager
def job_context(
    bar: Callable[..., Any], should_cancel: Callable[[], bool] = is_cancelled, initial_stage: str = LOADING_STAGE
) -> Iterator[ProgressCallback]:
    """Yield a progress callback for a handler that returns its result directly, and so needs no `Job` to poll.

    The callback updates `bar`, and raises once `should_cancel()` is true or the app is shutting down.
    """
    with delay_shutdown(), translate_errors():
        bar(0, desc=initial_stage)
        yield ProgressReporter(
            lambda fraction, stage: bar(fraction, desc=stage), lambda: should_cancel() or is_shutting_down()
        )
