"""Galleries on the Hugging Face Hub, as dataset repositories that contain the tables and the videos."""

import hashlib
import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from brdemo import settings
from brdemo.checkpoints.publish import collect_files, collect_head_files
from brdemo.checkpoints.serialization import BUNDLED_BACKBONE
from brdemo.errors import GalleryError
from brdemo.gallery.index import GalleryIndex
from brdemo.gallery.storage.database import connect_database
from brdemo.gallery.storage.file_table import FileTable
from brdemo.gallery.storage.manifest import BUNDLED_MODEL, FILE_NAME, write_manifest
from brdemo.gallery.storage.status_table import compute_sidecar_digest
from brdemo.gallery.storage.store import FILE_TABLE_NAME
from brdemo.hub.download import HUB_ID_PATTERN, download_snapshot
from brdemo.hub.upload import VIDEOS_DIRECTORY, UploadFiles
from brdemo.utils.filesystem import atomic_write, to_long_path
from brdemo.utils.progress import no_progress
from brdemo.video.discovery import VIDEO_SUFFIXES

HUB_PREFIX = "hf://datasets/"
DIRECTORY_PREFIXES = ("tables/", f"{VIDEOS_DIRECTORY}/", "model/")
# Length of each of a local copy's two directory names. Table files add 130 characters, and Windows limits paths to 260.
NAME_LENGTH = 12
DATASET_CARD = """---
tags: [brdemo, video]
viewer: false
---

A gallery of videos for brdemo, with their search index, which includes any subtitles and transcripts of their speech.
Open it with `BRDEMO_GALLERY={address}`.
"""
TRANSCRIPT_NOTICE = "The upload includes the transcripts, subtitles or descriptions of %d video(s), as readable text."

logger = logging.getLogger("brdemo")


@contextmanager
def export_portable_files(index: GalleryIndex, model: str, prefix: str = "") -> Iterator[UploadFiles]:
    """Yield the files of a self-contained copy of `index`, with its videos and, if `model` is local, its model.

    The tables are rewritten, because old table versions contain local paths. Transcripts log a warning.
    """
    videos = {file.content_hash: file for file in index.files.read_files() if file.is_intact()}
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        exported = GalleryIndex.create(directory, index.retriever)
        exported_paths = {
            content_hash: directory / _get_repo_path(content_hash, file.path) for content_hash, file in videos.items()
        }
        exported.files.upsert_files(
            [
                replace(file, path=exported_paths[content_hash], mtime_ns=0, stored_date=file.recorded_at)
                for content_hash, file in videos.items()
            ]
        )
        if index.is_current:
            exported.spans.copy_rows(index.spans, videos)
            exported.spans.build_indexes()
        else:
            exported.migrate_spans(index, no_progress)
        exported.transcripts.copy_rows(index.transcripts, videos)
        if video_count := len(exported.transcripts.get_content_hashes()):
            logger.warning(TRANSCRIPT_NOTICE, video_count)
        # Subtitle files are not exported. With their digest, refreshing the copy would drop their passages.
        statuses = index.statuses.read_statuses()
        exported.statuses.upsert_statuses(
            [
                replace(statuses[content_hash], sidecar_digest=compute_sidecar_digest([]))
                for content_hash in videos.keys() & statuses
            ]
        )
        manifest = exported.manifest
        files: UploadFiles = {
            prefix + _get_repo_path(content_hash, file.path): file.path for content_hash, file in videos.items()
        }
        if Path(model).is_absolute():
            files |= collect_head_files(model, "retrieval", f"{prefix}model/")
            manifest = manifest.model_copy(update={"model": BUNDLED_MODEL})
        if Path(manifest.backbone.repo_id).is_absolute():
            manifest = manifest.model_copy(update={"backbone": replace(manifest.backbone, repo_id=BUNDLED_BACKBONE)})
        write_manifest(directory, manifest)
        yield files | collect_files(directory, prefix)


def _get_repo_path(content_hash: str, video: Path) -> str:
    """Shard into 256 directories, as the Hub allows 10,000 files in each. Its LFS rules match on the extension."""
    suffix = video.suffix.lower() if video.suffix.lower() in VIDEO_SUFFIXES else ".video"
    return f"{VIDEOS_DIRECTORY}/{content_hash[:2]}/{content_hash}{suffix}"


class HubCopy:
    """A local copy of `hf://datasets/owner/name[@revision]`, which works offline once downloaded.

    Copies of older revisions are deleted when no `HubCopy` in any process uses them.
    """

    def __init__(self, url: str) -> None:
        if not (hub_id := HUB_ID_PATTERN.fullmatch(url.removeprefix(HUB_PREFIX))):
            raise GalleryError(f"'{url}' is not a URL of the form {HUB_PREFIX}owner/name.")
        snapshot = download_snapshot(
            hub_id[1], hub_id[2], [FILE_NAME], [f"{prefix}*" for prefix in DIRECTORY_PREFIXES], "dataset"
        )
        # Migrating a gallery writes to it, so it cannot be used directly from the read-only Hub cache.
        copies_directory = (
            settings.get_cache_directory("galleries") / hashlib.sha256(hub_id[0].encode()).hexdigest()[:NAME_LENGTH]
        )
        copies_directory.mkdir(exist_ok=True)
        self.directory = copies_directory / snapshot.name[:NAME_LENGTH]
        self._usage_lock = FileLock(
            copies_directory / f"{self.directory.name}.{secrets.token_hex(8)}.lock", thread_local=False
        )
        with FileLock(copies_directory / "update.lock"):
            self._usage_lock.acquire()
            if not self.directory.exists():
                with atomic_write(self.directory) as temp_path:
                    shutil.copytree(to_long_path(snapshot), to_long_path(temp_path), copy_function=_link_or_copy)
                    _validate_video_paths(temp_path, url)
            for copy_directory in [path for path in copies_directory.glob("[0-9a-f]*") if path.is_dir()]:
                if not _find_held_locks(copy_directory):
                    shutil.rmtree(to_long_path(copy_directory), ignore_errors=True)


def _find_held_locks(copy_directory: Path) -> list[Path]:
    """Return the lock files that are held on a copy, and delete those that exited processes left behind."""
    held_locks = []
    for lock_path in copy_directory.parent.glob(f"{copy_directory.name}.*.lock"):
        try:
            with FileLock(lock_path, timeout=0):
                pass
            lock_path.unlink(missing_ok=True)
        except Timeout:
            held_locks.append(lock_path)
    return held_locks


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:  # The Hub cache is on another file system.
        shutil.copyfile(source, target)


def _validate_video_paths(directory: Path, url: str) -> None:
    """Reject a table that references local files outside the dataset, which the app would serve to visitors."""
    try:
        files = FileTable(connect_database(directory).open_table(FILE_TABLE_NAME), directory).read_files()
    except (ValueError, RuntimeError) as error:
        raise GalleryError(f"The tables of {url} are missing or damaged. Publish it again.") from error
    if not all(file.path.resolve().is_relative_to(directory.resolve() / VIDEOS_DIRECTORY) for file in files):
        raise GalleryError(f"{url} names files outside itself, so it was not opened.")
