"""Real, uncut videos from the GMDCSA24 dataset (Alam et al., 2024; MIT licence), downloaded by commit and checksum."""

import functools
import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from brdemo import settings

REPOSITORY = "ekramalam/GMDCSA24-A-Dataset-for-Human-Fall-Detection-in-Videos"
DEFAULT_BASE_URL = f"https://raw.githubusercontent.com/{REPOSITORY}/5abac7693229900cf80f722e878fbb119211fc1c"
TIMEOUT_SECONDS = 20
"""The limit for connecting, and for each read."""

logger = logging.getLogger("brdemo")


@dataclass(frozen=True)
class RemoteVideo:
    """A file of the dataset's repository."""

    name: str
    """The local file name. It says nothing of the content, because a search also matches file names."""
    remote_path: str
    sha256: str

    @property
    def path(self) -> Path:
        """The location in the cache."""
        return settings.get_cache_directory("examples/gmdcsa24") / self.name

    def is_downloaded(self) -> bool:
        """Return whether the cached file exists and has the expected checksum."""
        try:
            status = self.path.stat()
            return _compute_sha256(self.path, status.st_size, status.st_mtime_ns) == self.sha256
        except OSError:
            return False


CHAIR_FALL = RemoteVideo(
    "home-1.mp4", "Subject 1/Fall/15.mp4", "c428eb70c50a1ba819ee074add3b5389f6494273eec8228c697a807fc48445bb"
)
WALKING_FALL = RemoteVideo(
    "home-2.mp4", "Subject 3/Fall/16.mp4", "28c03494de00d7aefc6baa5b976da66ef51962e6157f84e16caffc03279972fa"
)
SQUATS = RemoteVideo(
    "home-3.mp4", "Subject 3/ADL/07.mp4", "aefbdc248f169ec30bdfb0e81a39fec11b63e315fea6e5be2057615ffecb2c2f"
)
READING = RemoteVideo(
    "home-4.mp4", "Subject 1/ADL/12.mp4", "ba4b775bbccd031d588f065dba1812a3befd46f6eccbf1a9f6a130a3c50a6a94"
)
VIDEOS = (CHAIR_FALL, WALKING_FALL, SQUATS, READING)


def get_base_url() -> str | None:
    """Return BRDEMO_EXAMPLES_URL or `DEFAULT_BASE_URL`. It is None if that variable is "off", or in offline mode."""
    base_url = os.environ.get("BRDEMO_EXAMPLES_URL", "").strip()
    if not base_url:
        return None if settings.get_env_flag("HF_HUB_OFFLINE") else DEFAULT_BASE_URL
    return None if base_url.lower() == "off" else base_url.rstrip("/")


def download_videos() -> None:
    """Download the missing `VIDEOS`. Failures are logged as one warning, because the app works without them."""
    base_url, missing_videos = get_base_url(), [video for video in VIDEOS if not video.is_downloaded()]
    if base_url is None or not missing_videos:
        return
    import pooch

    downloader, errors = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**16), []
    for video in missing_videos:
        url = f"{base_url}/{quote(video.remote_path)}"
        try:
            pooch.retrieve(url, video.sha256, video.name, video.path.parent, downloader=downloader)
        except (OSError, ValueError) as error:  # pooch raises ValueError for a checksum mismatch.
            errors.append(error)
    if errors:
        logger.warning(
            "%d of the %d real example videos could not be downloaded, so their examples are hidden. The next start "
            "tries again, unless BRDEMO_EXAMPLES_URL=off. First error: %s",
            len(errors),
            len(VIDEOS),
            errors[0],
        )


@functools.lru_cache(maxsize=16)
def _compute_sha256(path: Path, size: int, mtime_ns: int) -> str:
    """`size` and `mtime_ns` are cache keys: a file is read again only after it has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
