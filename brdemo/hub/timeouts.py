"""Clamping huggingface_hub's timeouts to the range that the operating system accepts."""

from huggingface_hub import constants

# The HTTP client passes its timeout to epoll or poll, which take milliseconds as a 32-bit integer (24 days at most).
MAX_TIMEOUT_SECONDS = 24 * 3600


def clamp_timeouts() -> None:
    """Limit HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT to `MAX_TIMEOUT_SECONDS` in this process.

    Some Hub mirrors recommend values that raise `OverflowError` on each new connection. huggingface_hub reads these
    constants on every download, so the limit also covers transformers, timm and open_clip.
    """
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)
