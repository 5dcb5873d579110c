"""Exceptions with user-facing messages, which the web UI and the CLI display without a traceback."""


class BrdemoError(Exception):
    """Base class of the errors that a user can fix."""


class InputError(BrdemoError):
    """A query, label, table or directory is invalid."""


class VideoError(BrdemoError):
    """A video cannot be read."""

    video = ""
    """The video's name in the results of a batch, corresponding to `Recognition.video`."""


class NotAVideoError(VideoError):
    """The file is a valid audio file or still image. In a directory of videos, it does not count as a failure."""


class ModelError(BrdemoError):
    """Weights cannot be found, downloaded or loaded."""


class GalleryError(BrdemoError):
    """A gallery cannot be opened or modified."""


def format_exception(error: BaseException) -> str:
    """Return the type and text of an unexpected exception, for a message to the user."""
    return f"{type(error).__name__}: {error}"
