"""`Indexer`: synchronises a gallery's tables with video files on disk."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from brdemo.backbones.frame_encoder import ENCODING_VERSION
from brdemo.errors import InputError, NotAVideoError, VideoError
from brdemo.features.cache import VideoFeatureCache
from brdemo.features.extraction import extract_features
from brdemo.features.throttle import Throttle
from brdemo.features.video_features import VideoFeatures
from brdemo.gallery.index import GalleryIndex
from brdemo.gallery.results import IndexReport
from brdemo.gallery.storage.file_table import VideoFile, is_deleted
from brdemo.gallery.storage.sources import Sources
from brdemo.gallery.storage.span_table import PARTIAL_ENCODING
from brdemo.gallery.storage.store import COMMIT_SECONDS
from brdemo.retrieval.feature_extraction import get_search_sampling_options, to_video_embeddings
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.speech.sidecars import is_subtitle_file
from brdemo.utils.progress import ProgressCallback, track_progress
from brdemo.video.discovery import DirectoryListing, list_videos
from brdemo.video.files import compute_content_hash, format_video_error

UPLOADS_DIRECTORY = "uploads"
SKIP_REASON_NO_VIDEO = "with no moving picture"
SKIP_REASON_REMOVED = "that you removed (to bring one back, index it by name)"


def get_video_names(listings: Mapping[Path, DirectoryListing]) -> dict[Path, str]:
    """Return each listed video's gallery name, which is its path relative to the listed root."""
    names = {}
    for root, listing in listings.items():
        for path in listing.videos:
            name = path.name if path == root else path.relative_to(root).as_posix()
            names[path] = name.encode(errors="replace").decode()
    return names


class Indexer:
    """One indexing run. The caller must hold the gallery's write lock.

    Every run also encodes the videos whose spans are missing or partial. Those with an older encoding version are
    searchable, so only a refresh, which is a run without files, encodes them again.
    """

    def __init__(self, index: GalleryIndex) -> None:
        self.index, self.sources = index, Sources(index.directory)
        self.report = IndexReport()
        self.files_by_path = {file.path: file for file in index.files.read_files()}
        self.encoding_versions = index.spans.get_encoding_versions()
        self.durations = {
            file.content_hash: file.duration
            for file in self.files_by_path.values()
            if self.encoding_versions.get(file.content_hash, PARTIAL_ENCODING) != PARTIAL_ENCODING
        }
        """Duration in seconds, by content hash, of the videos that need no encoding."""
        self.new_files: list[VideoFile] = []
        self.new_embeddings: dict[str, VideoEmbeddings] = {}
        self.requested_paths: set[Path] | None = None
        """The files that the run was asked for, or None if it refreshes the whole gallery."""
        self.partial_file: VideoFile | None = None
        """A long video that is searchable up to the position encoded so far."""

    def index_listings(
        self, listings: Mapping[Path, DirectoryListing], restore: bool, progress: ProgressCallback, ray: str | None
    ) -> IndexReport:
        """Index the listed videos, and prune the entries of files that left the listed directories.

        `restore` also indexes files that the user removed.
        """
        for root, listing in listings.items():
            self.report.warnings += listing.get_warnings()
            self.report.passed_over += listing.skipped.values()
            if restore or root.is_file():
                self.sources.clear_removals(root)
        names = get_video_names(listings)
        self.index_files(names, progress, ray, roots=list(listings))
        listed_hashes = {file.content_hash for path, file in self.files_by_path.items() if path in names}
        self._prune_entries(
            [
                file
                for path, file in self.files_by_path.items()
                if path not in names and _should_prune(file, listed_hashes, listings)
            ]
        )
        return self.report

    def index_files(
        self,
        names: Mapping[Path, str],
        progress: ProgressCallback,
        ray: str | None = None,
        roots: Sequence[Path] = (),
    ) -> IndexReport:
        """Index the files in `names`, which maps paths to gallery names, and record `roots` in sources.json."""
        requested = self._exclude_removed({**self._find_lost_files(), **names})
        self.requested_paths = set(requested) if names or roots else None
        self.sources.roots.update(roots)
        self.sources.save()
        self._schedule_older_encodings()
        outdated = {
            path: file.name
            for path, file in self.files_by_path.items()
            if file.content_hash not in self.durations and file.is_available()
        }
        changed = outdated | {path: name for path, name in requested.items() if not self._is_unchanged(path)}
        self.report.unchanged = len(requested.keys() - changed.keys())
        try:
            self._encode_videos(self._find_pending_files(changed, progress), changed, progress, ray)
        finally:
            self._commit_pending()
        self.index.compact_tables()
        return self.report

    def get_unencoded_hashes(self) -> set[str]:
        """Return the content hashes of the entries that still need encoding."""
        return {file.content_hash for file in self.files_by_path.values()} - self.durations.keys()

    def _schedule_older_encodings(self) -> None:
        """In a refresh, mark the videos with an older encoding version for encoding. Otherwise, warn about them."""
        older_hashes = {
            file.content_hash
            for file in self.files_by_path.values()
            if self.encoding_versions.get(file.content_hash) not in (None, PARTIAL_ENCODING, ENCODING_VERSION)
            and file.is_available()
        }
        if self.requested_paths is None:
            self.durations = {key: value for key, value in self.durations.items() if key not in older_hashes}
        elif older_hashes:
            self.report.warnings.append(
                f"{len(older_hashes):,} video(s) keep the embeddings of an earlier brdemo. For the most accurate "
                "results, run `brdemo index` without a folder, which encodes them again."
            )

    def _find_lost_files(self) -> dict[Path, str]:
        """Return uploads that the file table lacks and, if a repair emptied it, the videos under the recorded roots."""
        upload_paths = [*self.index.directory.glob(f"{UPLOADS_DIRECTORY}/*/[!.]*")]
        lost_files = {
            path: path.name for path in upload_paths if path not in self.files_by_path and not is_subtitle_file(path)
        }
        was_emptied = not self.files_by_path and bool(self.encoding_versions or self.index.manifest.repair_count)
        for root in self.sources.roots if was_emptied else ():
            try:
                lost_files |= get_video_names({root: list_videos(root)})
            except InputError as error:
                self.report.warnings.append(str(error))
        return lost_files

    def _exclude_removed(self, names: Mapping[Path, str]) -> dict[Path, str]:
        indexed_hashes, remaining = {file.content_hash for file in self.files_by_path.values()}, {}
        for path, name in names.items():
            try:
                is_upload = path.is_relative_to(self.index.directory / UPLOADS_DIRECTORY)
                is_new = path not in self.files_by_path and not is_upload
                if is_new and self.sources.removed and self.sources.was_removed(path, indexed_hashes):
                    self.report.passed_over.append(SKIP_REASON_REMOVED)
                    continue
            except (VideoError, OSError):
                pass  # Feature extraction will report the error.
            remaining[path] = name
        return remaining

    def _is_unchanged(self, path: Path) -> bool:
        return path in self.files_by_path and self.files_by_path[path].is_unmodified()

    def _find_pending_files(self, names: Mapping[Path, str], progress: ProgressCallback) -> dict[Path, os.stat_result]:
        """Return the files that need encoding, and add moved or duplicate ones.

        Only files of a known size are hashed.
        """
        sizes, pending = {file.size for file in self.files_by_path.values() if file.content_hash in self.durations}, {}
        for path in track_progress(list(names), "Looking for moved files", progress):
            try:
                # Stat before reading, so that the next run detects a file that was still being written.
                stat = path.stat()
                if stat.st_size in sizes and (content_hash := compute_content_hash(path)) in self.durations:
                    self.report.recognised += 1
                    self._add_file(path, names[path], stat, content_hash)
                else:
                    pending[path] = stat
            except VideoError as error:
                self._report_error(names[path], error)
            except OSError as error:
                self.report.failures.append(f"{names[path]} cannot be opened: {error.strerror}.")
        return pending

    def _encode_videos(
        self,
        pending: Mapping[Path, os.stat_result],
        names: Mapping[Path, str],
        progress: ProgressCallback,
        ray: str | None,
    ) -> None:
        if not pending:
            return
        sampling = get_search_sampling_options(self.index.retriever.head.config.sampler)
        last_commit_time = time.monotonic()
        throttle = Throttle(COMMIT_SECONDS)

        def on_partial_result(path: Path, cache: VideoFeatureCache) -> None:
            is_indexed = (
                path in self.files_by_path
                or cache.content_hash in self.encoding_versions
                or cache.content_hash in self.durations
            )
            if not is_indexed and throttle.is_due(cache):
                with throttle.time_update(cache):
                    self._commit_partial_video(path, names[path], pending[path], cache)

        backbone = self.index.retriever.backbone
        videos = extract_features(backbone, list(pending), sampling, "Indexing", progress, ray, on_partial_result)
        for video, (path, stat) in zip(videos, pending.items(), strict=True):
            try:
                if isinstance(video, VideoError):
                    raise video
                self._add_embeddings(video, path, names[path])
                self._add_file(path, names[path], stat, video.content_hash)
            except VideoError as error:
                self._report_error(names[path], error)
            if self.partial_file or time.monotonic() - last_commit_time > COMMIT_SECONDS:
                self._commit_pending()
                last_commit_time = time.monotonic()

    def _report_error(self, name: str, error: VideoError) -> None:
        if isinstance(error, NotAVideoError):
            self.report.passed_over.append(SKIP_REASON_NO_VIDEO)
            self.report.warnings.append(format_video_error(name, error))
        else:
            self.report.failures.append(format_video_error(name, error))

    def _add_embeddings(self, video: VideoFeatures, path: Path, name: str) -> None:
        is_new = video.content_hash not in self.durations
        if is_new:
            self.new_embeddings[video.content_hash] = to_video_embeddings(video)
            self.durations[video.content_hash] = video.duration
        is_blank = bool(video.blank.all())
        if path in self.files_by_path and self.files_by_path[path].content_hash == video.content_hash:
            if is_blank:
                self.report.unchanged += 1
            else:
                self.report.refreshed += 1
        elif not is_new:
            self.report.recognised += 1
        else:
            warnings = ["It is blank, so no search will find it."] if is_blank else video.warnings
            self.report.warnings += [f"{name}: {warning}" for warning in warnings]
            self.report.added += 1

    def _add_file(self, path: Path, name: str, stat: os.stat_result, content_hash: str) -> None:
        file = VideoFile(path, name, stat.st_size, stat.st_mtime_ns, content_hash, self.durations[content_hash])
        if self.files_by_path.get(path) != file:
            self.new_files.append(file)
            self.files_by_path[path] = file

    def _commit_partial_video(self, path: Path, name: str, stat: os.stat_result, cache: VideoFeatureCache) -> None:
        """Store the encoded start of a video, marked as outdated so that the next run completes it after a crash."""
        assert cache.summary
        self._commit_pending()
        self.partial_file = VideoFile(
            path, name, stat.st_size, stat.st_mtime_ns, cache.content_hash, cache.summary.duration
        )
        self.index.add_embeddings(
            {cache.content_hash: replace(to_video_embeddings(cache.get_features()), encoding_version=PARTIAL_ENCODING)}
        )
        self.index.files.upsert_files([self.partial_file])

    def _commit_pending(self) -> None:
        embeddings, files, self.new_embeddings, self.new_files = self.new_embeddings, self.new_files, {}, []
        # These have spans from an older encoding, or from a run that crashed between its two writes.
        replaced = embeddings.keys() & self.encoding_versions.keys()
        if self.partial_file:
            self.index.files.delete_files([self.partial_file])
            replaced.add(self.partial_file.content_hash)
            self.partial_file = None
        self.index.spans.delete_videos(replaced)
        self.index.add_embeddings(embeddings)
        self.index.files.upsert_files(files)

    def _prune_entries(self, files: Sequence[VideoFile]) -> None:
        self.report.forgotten = len(files)
        if files:
            self.index.files.delete_files(files)
            self.index.compact_tables()


def _should_prune(file: VideoFile, listed_hashes: set[str], listings: Mapping[Path, DirectoryListing]) -> bool:
    """Return whether the entry of `file`, which was not listed, should be pruned.

    A missing or empty directory may be an unmounted drive, so its entries stay unless they are in `listed_hashes`.
    """
    if not is_deleted(file.path):
        was_indexed_directly = file.name == file.path.name
        return not was_indexed_directly and any(file.path in listing.skipped for listing in listings.values())
    if file.content_hash in listed_hashes:
        return True
    was_scanned = any(file.path.is_relative_to(root) for root in listings)
    try:
        return was_scanned and any(file.path.parent.iterdir())
    except OSError:
        return False
