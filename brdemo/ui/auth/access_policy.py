"""The access policy: who counts as the owner, who may log in, and the limits on local and public apps."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from brdemo import settings
from brdemo.errors import InputError

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1", "[::1]")
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
HOUR, GIB = 3600, 1 << 30


@dataclass(frozen=True)
class Limits:
    """The upload size limit, retention period and storage quotas of an app."""

    upload_bytes: int
    ttl_seconds: int
    quota_bytes: int
    """For all uploads and results together."""
    user_quota_bytes: int
    """For one user's projects, models and gallery, and separately for their uploads and results."""


LOCAL_LIMITS = Limits(upload_bytes=200 * GIB, ttl_seconds=24 * HOUR, quota_bytes=500 * GIB, user_quota_bytes=500 * GIB)
PUBLIC_LIMITS = Limits(upload_bytes=GIB, ttl_seconds=2 * HOUR, quota_bytes=20 * GIB, user_quota_bytes=4 * GIB)
# Lower than `upload_bytes`, because Gradio downloads a file given by URL into memory.
MAX_URL_FILE_BYTES = 200 << 20
MAX_QUEUE_SIZE, MAX_QUEUE_PER_USER = 200, 100


def is_public_app() -> bool:
    """Return whether the environment makes the app reachable from other machines. Such an app has no owner."""
    return bool(
        os.environ.get("SPACE_ID")
        or os.environ.get("GRADIO_ROOT_PATH")
        or settings.get_env_flag("GRADIO_SHARE")
        or settings.get_env_flag("BRDEMO_PUBLIC")
        or os.environ.get("GRADIO_SERVER_NAME", LOOPBACK_HOSTS[0]) not in LOOPBACK_HOSTS
    )


def is_local_request(headers: Mapping[str, str]) -> bool:
    """Return whether a request has a loopback Host and Origin, and did not pass through a proxy or tunnel."""
    host_url = f"//{headers.get('host', '')}"
    is_loopback = all(urlsplit(url).hostname in LOOPBACK_HOSTS for url in (host_url, headers.get("origin", host_url)))
    is_proxied = any(header in headers for header in PROXY_HEADERS)
    return is_loopback and not is_proxied


def read_credentials() -> list[tuple[str, str]] | None:
    """Parse the `name:password` lines of BRDEMO_LOGIN. Return None if there are none."""
    lines = [line.strip().partition(":") for line in os.environ.get("BRDEMO_LOGIN", "").splitlines() if line.strip()]
    if not all(name and password for name, _, password in lines):
        raise InputError("BRDEMO_LOGIN must be name:password, or several of those, one per line.")
    return [(name, password) for name, _, password in lines] or None
