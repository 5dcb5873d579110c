"""Video playback: picks a method for each file, and serves it with the original timestamps to authorised users.

Gradio serves only files in its cache directory, so `Media` adds a route, whose client is `scripts/media.js`.
"""

import functools
import hashlib
import hmac
import io
import math
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import gradio as gr
from anyio import CapacityLimiter, to_thread
from filelock import FileLock
from PIL import Image
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from brdemo.errors import BrdemoError, InputError
from brdemo.segments import TimeRange
from brdemo.services.temp_storage import TempStorage
from brdemo.ui.auth.access_policy import is_local_request
from brdemo.ui.auth.cookies import SESSION_COOKIE_NAME
from brdemo.ui.auth.identity import get_user
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback
from brdemo.video.files import get_file_version
from brdemo.video.playback import PORTABLE_MEDIA_TYPES, PlaybackInfo, get_playback_info, remux_to_mp4
from brdemo.video.preview import extract_thumbnails, write_preview
from brdemo.video.transcode import STREAMING_QUALITY, transcode_clip

MEDIA_URL = "gradio_api/brdemo-media"
MAX_GRANTS = 50_000
SEGMENT_SECONDS = 4
# Above this size, transcoding segments on demand starts playback sooner than remuxing the whole file.
MAX_REMUX_BYTES = 1 << 30
DECODERS_PER_RESOURCE = 2
UNAVAILABLE_MESSAGE = "This video is no longer available. Search again."

type FileVersion = tuple[int, ...]
type PlaybackMethod = Literal["direct", "remux", "transcode"]


def select_playback_method(path: Path) -> tuple[PlaybackMethod, PlaybackInfo]:
    """Return the cheapest way to play `path` in a browser that supports its codecs, and its stream properties."""
    info = _probe_playback(path, get_file_version(path))
    if info.media_type is None or (info.needs_remux and path.stat().st_size > MAX_REMUX_BYTES):
        return "transcode", info
    return "remux" if info.needs_remux else "direct", info


def create_playable_copy(path: Path, directory: Path, progress: ProgressCallback) -> Path:
    """Return a copy of `path` in `directory` that every browser plays, reusing an existing one.

    gr.Video cannot use the `Media` route: its value must be a complete file in Gradio's cache directory, which it
    sends back as an input and downloads for trimming. Nor can it negotiate codecs, so rare ones are transcoded.
    """
    method, info = select_playback_method(path)
    suffixes = [suffix for suffix, prefix in PORTABLE_MEDIA_TYPES.items() if (info.media_type or "").startswith(prefix)]
    if not suffixes:
        method = "transcode"
    stem = hashlib.sha256(repr((path, get_file_version(path))).encode()).hexdigest()[:16]
    copy_path = directory / (stem + (suffixes[0] if method == "direct" else ".mp4"))
    if copy_path.exists():
        return copy_path
    if method == "direct":
        with atomic_write(copy_path) as temp_path:
            shutil.copyfile(path, temp_path)
    elif method == "remux":
        remux_to_mp4(path, copy_path)
    else:
        write_preview(path, copy_path, progress=progress)
    return copy_path


@dataclass(frozen=True)
class AccessGrant:
    """Permission to play one file."""

    path: Path
    duration: float
    check: Callable[[], object]
    """Raises if the video may no longer be served."""
    is_owner_only: bool
    cookie: str | None
    """The session cookie of the only browser with access, or None for any browser."""

    def allows_request(self, request: Request) -> bool:
        """Return whether `request` comes from a user to whom this grant was issued."""
        if self.is_owner_only:
            return is_local_request(dict(request.headers))
        return self.cookie in (None, request.cookies.get(SESSION_COOKIE_NAME))


class MediaServer:
    """Issues media URLs, and serves their `info`, `video`, `segment` and `thumbnail` resources."""

    def __init__(self, storage: TempStorage) -> None:
        self.storage = storage
        self._secret, self._lock = secrets.token_bytes(32), threading.Lock()
        self._grants: dict[str, AccessGrant] = {}
        self._handlers = {
            "info": self._serve_info,
            "video": self._serve_video,
            "segment": self._serve_segment,
            "thumbnail": self._serve_thumbnail,
        }
        # Each resource has its own decoder limit, so that a page of thumbnails does not block the player.
        self._get_limiter = functools.cache(lambda resource: CapacityLimiter(DECODERS_PER_RESOURCE))

    def create_url(
        self,
        request: gr.Request,
        path: Path,
        duration: float,
        check: Callable[[], object] = lambda: None,
        shared: bool = False,
    ) -> str:
        """Return an unguessable URL for `path`, relative to the page. Unless `shared`, it works only for this user.

        `duration` is in seconds. `check` runs before each response, and raises to revoke access.
        """
        is_owner_only = get_user(request).is_owner
        cookie = None if shared or is_owner_only else dict(request.cookies).get(SESSION_COOKIE_NAME)
        identity = repr((path, get_file_version(path), is_owner_only, cookie)).encode()
        token = hmac.new(self._secret, identity, "sha256").hexdigest()[:32]
        with self._lock:
            self._grants.pop(token, None)
            self._grants[token] = AccessGrant(path, duration, check, is_owner_only, cookie)
            if len(self._grants) > MAX_GRANTS:
                del self._grants[next(iter(self._grants))]
        return f"{MEDIA_URL}/{token}"

    def create_route(self) -> Route:
        """Return the route that serves the URLs."""
        return Route(f"/{MEDIA_URL}/{{token}}/{{resource}}", self._serve)

    async def _serve(self, request: Request) -> Response:
        if not await request.app.is_authenticated(request):
            return PlainTextResponse("Log in first.", 401)
        grant, resource = self._grants.get(request.path_params["token"]), request.path_params["resource"]
        if grant is None or resource not in self._handlers or not grant.allows_request(request):
            return PlainTextResponse(UNAVAILABLE_MESSAGE, 404)
        response = await to_thread.run_sync(
            self._create_response, grant, resource, request, limiter=self._get_limiter(resource)
        )
        response.headers.update({"cache-control": "private, no-cache", "x-content-type-options": "nosniff"})
        return response

    def _create_response(self, grant: AccessGrant, resource: str, request: Request) -> Response:
        try:
            grant.check()
            return self._handlers[resource](grant, request)
        except (InputError, OSError):
            return PlainTextResponse(UNAVAILABLE_MESSAGE, 404)
        except BrdemoError as error:
            return PlainTextResponse(str(error), 422)

    def _serve_info(self, grant: AccessGrant, request: Request) -> Response:
        method, playback = select_playback_method(grant.path)
        return JSONResponse(
            {
                "type": None if method == "transcode" else playback.media_type,
                "hasAudio": playback.has_audio,
                "duration": grant.duration,
                "segmentSeconds": SEGMENT_SECONDS,
            }
        )

    def _serve_video(self, grant: AccessGrant, request: Request) -> Response:
        (method, playback), path = select_playback_method(grant.path), grant.path
        if method == "transcode" or playback.media_type is None:
            raise InputError(UNAVAILABLE_MESSAGE)
        if method == "remux":
            directory = self.storage.private_directory / f"remuxed-{request.path_params['token']}"
            directory.mkdir(exist_ok=True)
            directory.touch()  # Postpone expiry while the video is being played.
            with FileLock(directory / "lock"):
                if not (path := directory / "video.mp4").exists():
                    remux_to_mp4(grant.path, path)
        return FileResponse(path, media_type=playback.media_type.partition(";")[0])

    def _serve_segment(self, grant: AccessGrant, request: Request) -> Response:
        start = _parse_seconds(request, "start", grant)
        with tempfile.TemporaryDirectory() as directory:
            segment_path = Path(directory) / "segment.mp4"
            transcode_clip(
                grant.path, segment_path, start, min(start + SEGMENT_SECONDS, grant.duration), STREAMING_QUALITY
            )
            return Response(segment_path.read_bytes(), media_type="video/mp4")

    def _serve_thumbnail(self, grant: AccessGrant, request: Request) -> Response:
        span = _parse_seconds(request, "start", grant), _parse_seconds(request, "end", grant)
        return Response(_encode_thumbnail(grant.path, get_file_version(grant.path), span), media_type="image/jpeg")


def _parse_seconds(request: Request, name: str, grant: AccessGrant) -> float:
    try:
        seconds = float(request.query_params.get(name, ""))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= grant.duration + 1:
        raise BrdemoError(
            f"The parameter {name} must be a time within the video, from 0 to {grant.duration:g} seconds."
        )
    return seconds


@functools.lru_cache(maxsize=256)
def _probe_playback(path: Path, version: FileVersion) -> PlaybackInfo:
    return get_playback_info(path)


@functools.lru_cache(maxsize=1000)
def _encode_thumbnail(path: Path, version: FileVersion, span: TimeRange) -> bytes:
    Image.fromarray(extract_thumbnails(path, [span])[0]).save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue()
