"""Opening a gallery with the right model, locking it for writing, and migrating it. Reads never modify it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from brdemo import settings
from brdemo.errors import GalleryError, ModelError
from brdemo.gallery import hub_dataset
from brdemo.gallery.index import GalleryIndex, get_span_layout
from brdemo.gallery.indexer import Indexer
from brdemo.gallery.messages import get_deferred_warnings
from brdemo.gallery.speech_indexer import SpeechIndexer
from brdemo.gallery.storage.manifest import (
    BUNDLED_MODEL,
    FORMAT_VERSION,
    TABLES_DIRECTORY,
    Manifest,
    is_manifest_consistent,
    read_manifest,
    write_manifest,
)
from brdemo.gallery.storage.store import is_corruption_error, replace_damaged_tables
from brdemo.gallery.storage.working_copy import get_tables_directory, open_writable_tables, sync_working_copy
from brdemo.retrieval.retriever import Retriever, get_shared_retriever
from brdemo.utils.progress import ProgressCallback

DISK_FULL_MESSAGES = ("No space left", "not enough space", "quota exceeded", "File too large")
DAMAGED_MESSAGE = "The gallery is damaged. To repair it, index one of its folders again or add a video."


class GalleryConnection:
    """Access to the gallery at `location`, a directory or a Hub URL. `model` overrides the recorded model."""

    def __init__(self, location: str | Path | None = None, model: str | Path | None = None) -> None:
        location_text = str(location or settings.get_default_gallery())
        self.is_from_hub = location_text.startswith(hub_dataset.HUB_PREFIX)
        self._hub_copy = hub_dataset.HubCopy(location_text) if self.is_from_hub else None
        self.directory = self._hub_copy.directory if self._hub_copy else Path(location_text).expanduser().resolve()
        self._model_override = str(model) if model else None
        self._index: GalleryIndex | None = None
        self._write_lock = FileLock(self.directory / "write.lock")

    @property
    def model(self) -> str:
        """The model override, or else the model that the manifest records, or else the default."""
        manifest = read_manifest(self.directory)
        recorded_model = manifest.model if manifest else settings.DEFAULT_MODEL
        return self._model_override or (
            str(self.directory / BUNDLED_MODEL) if recorded_model == BUNDLED_MODEL else recorded_model
        )

    def clear_model_override(self) -> None:
        """Use the model that the manifest records from now on."""
        self._model_override = self._index = None

    def exists(self) -> bool:
        """Return whether the gallery has a readable manifest."""
        return read_manifest(self.directory) is not None

    def open(self) -> GalleryIndex:
        """Return the index, reopened if another process has changed the manifest since the last call."""
        if (manifest := read_manifest(self.directory)) is None:
            raise GalleryError(DAMAGED_MESSAGE)
        if (
            (index := self._index) is None
            or index.manifest != manifest
            or index.tables_directory != get_tables_directory(self.directory)
        ):
            self._index = index = GalleryIndex(self.directory, manifest, self.load_retriever())
        return index

    def read[T](self, operation: Callable[[GalleryIndex], T]) -> T:
        """Return `operation(index)`. It is retried once, since a writer may delete the table version being read."""
        for _ in range(2):
            try:
                return operation(self.open())
            except (RuntimeError, ValueError, OSError) as error:
                if not is_corruption_error(error):
                    raise
                self._index = None
        raise GalleryError(DAMAGED_MESSAGE)

    def load_retriever(self) -> Retriever:
        """Load the retriever for `model`."""
        try:
            return get_shared_retriever(self.model)
        except ModelError as error:
            if self._model_override or not self.exists():
                raise
            raise GalleryError(
                f"The gallery's model cannot be loaded. {error} `brdemo index FOLDER --model M` switches it to another."
            ) from error

    def wait_for_jobs(self, timeout: float) -> None:
        """Block until the write lock is free, for at most `timeout` seconds."""
        if self.directory.exists():
            with suppress(Timeout), self._write_lock.acquire(timeout=timeout):
                pass

    @contextmanager
    def hold_write_lock(self, progress: ProgressCallback, writing: bool = True) -> Iterator[None]:
        """Hold the write lock, and translate disk-full errors. With `writing`, the tables are made writable too."""
        read_manifest(self.directory)  # Raises on a newer format before anything is written.
        self.directory.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                self._write_lock.acquire(timeout=1)
                break
            except Timeout:
                progress("Waiting for another job on this gallery", 0, 0)
        try:
            with open_writable_tables(self.directory) if writing else nullcontext():
                yield
        except (RuntimeError, OSError) as error:
            # LanceDB preserves the OS error's message, but not its errno.
            if not any(message in str(error) for message in DISK_FULL_MESSAGES):
                raise
            raise GalleryError(
                "The disk is full. Finished videos are kept: free some space and run this again."
            ) from error
        finally:
            self._write_lock.release()

    @contextmanager
    def open_indexer(
        self, progress: ProgressCallback, index_again: bool = False, ray: str | None = None, transcribe: bool = False
    ) -> Iterator[Indexer]:
        """Lock the gallery, repair it, migrate it to the current format and to `model`, and yield an `Indexer`.

        `index_again` permits a change of backbone, which decodes every video again. When the block ends, dates and
        subtitles are read and, with `transcribe`, speech is transcribed. The frames are searchable meanwhile.
        """
        with self.hold_write_lock(progress):
            retriever, had_tables = self.load_retriever(), (self.directory / TABLES_DIRECTORY).exists()
            manifest = read_manifest(self.directory)
            damaged_tables = replace_damaged_tables(self.directory, manifest, get_span_layout(retriever.head.config))
            if manifest and (damaged_tables or not is_manifest_consistent(self.directory)):
                manifest = manifest.model_copy(update={"repair_count": manifest.repair_count + len(damaged_tables)})
                write_manifest(self.directory, manifest)
            indexer = Indexer(self._migrate_index(manifest, retriever, progress, index_again, ray))
            self.clear_model_override()
            if had_tables and (damaged_tables or manifest is None):
                indexer.report.warnings.append("The gallery was damaged, so its videos were indexed again.")
            yield indexer
            if (index := indexer.index).manifest.deferred:
                deferred = indexer.get_unencoded_hashes() & set(index.manifest.deferred)
                index.manifest = index.manifest.model_copy(update={"deferred": tuple(sorted(deferred))})
                write_manifest(self.directory, index.manifest)
                indexer.report.warnings += get_deferred_warnings(index.get_deferred_files())
            sync_working_copy(self.directory)
            speech_indexer = SpeechIndexer(index, indexer.requested_paths, indexer.report, progress)
            speech_indexer.read_containers()
            if transcribe:
                speech_indexer.transcribe_videos()
            index.compact_if_fragmented()

    def _migrate_index(
        self,
        manifest: Manifest | None,
        retriever: Retriever,
        progress: ProgressCallback,
        index_again: bool,
        ray: str | None,
    ) -> GalleryIndex:
        """Return an index whose span table belongs to `retriever`, building that table if needed."""
        if manifest and manifest.head_digest == retriever.digest:
            if retriever.name not in (manifest.model, str(self.directory / BUNDLED_MODEL)):
                write_manifest(self.directory, manifest := manifest.model_copy(update={"model": retriever.name}))
            if manifest.format_version < FORMAT_VERSION:
                manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION})
                write_manifest(self.directory, manifest)
            return GalleryIndex(self.directory, manifest, retriever)
        old_index = GalleryIndex(self.directory, manifest, retriever) if manifest else None
        if old_index and not index_again:
            check_backbone(old_index)
        index = GalleryIndex.create(self.directory, retriever, manifest.repair_count if manifest else 0)
        if old_index and shares_backbone(old_index.manifest, retriever):
            index.migrate_spans(old_index, progress)
            index.manifest = index.manifest.model_copy(update={"deferred": old_index.manifest.deferred})
        elif old_index:
            (indexer := Indexer(index)).index_files({}, progress, ray)
            index.manifest = index.manifest.model_copy(update={"deferred": tuple(indexer.get_unencoded_hashes())})
        if retriever.name == str(self.directory / BUNDLED_MODEL):
            index.manifest = index.manifest.model_copy(update={"model": BUNDLED_MODEL})
        index.commit_manifest()
        return index


def shares_backbone(manifest: Manifest, retriever: Retriever) -> bool:
    """Return whether the gallery's frame embeddings come from the backbone of `retriever`."""
    return manifest.backbone.revision == retriever.head.config.backbone.revision


def check_backbone(index: GalleryIndex) -> None:
    """Raise `GalleryError` if the index has videos, and they were encoded by another backbone than its retriever's."""
    if not shares_backbone(index.manifest, index.retriever) and index.files.table.count_rows():
        raise GalleryError(
            f"This gallery was made with the model '{Path(index.manifest.model).name}', and "
            f"'{Path(index.retriever.name).name}' has another backbone, so every video must be indexed again. "
            "Do that on the Models tab, or with `brdemo index --model M --again`."
        )
