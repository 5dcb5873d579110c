"""Translating huggingface_hub's exceptions into messages that say what to do."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    LocalTokenNotFoundError,
)

from brdemo.errors import BrdemoError, ModelError, format_exception

logger = logging.getLogger(__name__)

LOGIN_HINT = "run `hf auth login` with a token that has write access"
SPACE_PLAN_HINT = (
    "A Space needs a paid plan, except on ZeroGPU (--hardware zero-a10g), where a verified account older than "
    "30 days can host two."
)
# The Hub returns 403 both for a read-only token and for a feature that the account's plan lacks.
BILLING_ERROR_PATTERN = re.compile(r"\bPRO\b|(?i:payment|billing|credits|subscri|\bplan\b|quota|zero.?gpu|hardware)")


@contextmanager
def translate_hub_errors(repo_id: str, repo_type: str, writing: bool = False) -> Iterator[None]:
    """Re-raise any exception other than `BrdemoError` as a `ModelError` about `repo_id`.

    `repo_type` is "model", "dataset" or "space". `writing` selects the wording for uploads.
    """
    try:
        yield
    except BrdemoError:
        raise
    except Exception as error:  # huggingface_hub propagates its HTTP library's exceptions, and that library varies.
        raise ModelError(_format_error(repo_id, repo_type, writing, error)) from error


def _format_error(repo_id: str, repo_type: str, writing: bool, error: BaseException) -> str:
    if isinstance(error, HFValidationError):
        return f"'{repo_id}' is not a Hub id of the form owner/name."
    if isinstance(error, LocalTokenNotFoundError):
        return f"Publishing needs a Hugging Face account: {LOGIN_HINT}."
    http_error = error if isinstance(error, HfHubHTTPError) else error.__cause__
    if isinstance(http_error, HfHubHTTPError) and http_error.response is not None:
        status = http_error.response.status_code
        return _format_http_error(repo_id, repo_type, writing, status, http_error.server_message or "")
    if isinstance(error, OSError) and error.strerror:
        return f"{repo_id} could not be {'uploaded' if writing else 'downloaded'}: {error.strerror}."
    if isinstance(error, LocalEntryNotFoundError):
        cause = f" ({format_exception(error.__cause__)})" if error.__cause__ else ""
        return (
            f"{repo_id} is not downloaded yet, and the Hugging Face Hub cannot be reached{cause}. "
            "Connect to the internet and try again; later runs work offline."
        )
    logger.error("Hub request for %s failed.", repo_id, exc_info=error)
    if writing:
        return f"The upload of {repo_id} failed ({format_exception(error)})."
    return f"The download of {repo_id} failed ({format_exception(error)}). Completed files are kept for the next try."


def _format_http_error(repo_id: str, repo_type: str, writing: bool, status: int, server_message: str) -> str:
    detail = f": {server_message.strip().removesuffix('.')}" if server_message else ""
    summary = f"The Hugging Face Hub refused {repo_id} (HTTP {status}){detail}."
    if status == 429 and writing:
        return f"{summary} Run this again later to resume the upload."
    if status == 429:
        return f"The Hugging Face Hub is rate-limiting requests for {repo_id} (HTTP 429). Wait five minutes, or log in."
    if status == 402 and repo_type == "space":
        return f"{summary} {SPACE_PLAN_HINT}"
    if "storage" in server_message.lower():
        return f"{summary} Free some storage in the settings of the repository or your account, or upgrade its plan."
    if status == 403 and BILLING_ERROR_PATTERN.search(server_message):
        return f"{summary} {SPACE_PLAN_HINT}" if repo_type == "space" else summary
    if status >= 500:
        return f"The Hugging Face Hub could not serve {repo_id} (HTTP {status}). Try again in a few minutes."
    if status not in (401, 403, 404):
        return summary
    if writing:
        return f"{summary} Check the owner, and {LOGIN_HINT}."
    return (
        f"The Hugging Face Hub has no {repo_type} {repo_id} that you can access (HTTP {status}). "
        f"Check the name and revision; for a private {repo_type}, run `hf auth login`."
    )
