"""`Gallery`: the public interface for indexing and searching videos."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypedDict, Unpack

from brdemo.backbones.frame_encoder import ENCODING_VERSION
from brdemo.errors import GalleryError, InputError
from brdemo.gallery import hub_dataset
from brdemo.gallery.connection import DAMAGED_MESSAGE, GalleryConnection, check_backbone, shares_backbone
from brdemo.gallery.filters import DateBound, PathFilter, VideoFilter
from brdemo.gallery.index import GalleryIndex, batch_by_duration
from brdemo.gallery.indexer import UPLOADS_DIRECTORY
from brdemo.gallery.queries import ImageQuery, MoreLikeQuery, Query
from brdemo.gallery.query_parser import parse_exclusions, parse_query
from brdemo.gallery.results import Hit, IndexReport, SearchResult
from brdemo.gallery.search import Searcher, SearchSettings
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.storage.manifest import FRAME_TIMES_FORMAT_VERSION, TABLES_DIRECTORY
from brdemo.gallery.storage.sources import Sources
from brdemo.hub.upload import UploadFiles, upload_files
from brdemo.retrieval.feature_extraction import encode_image_or_clip
from brdemo.retrieval.retriever import get_shared_retriever
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.speech.sidecars import find_sidecars, is_subtitle_file, match_sidecars
from brdemo.utils.filesystem import atomic_write, retry_while_in_use
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.utils.tables import validate_text
from brdemo.video.discovery import list_videos
from brdemo.video.files import compute_content_hash

MAX_QUERY_CLIP_SECONDS = 60
OLD_FORMAT_WARNING = (
    "An earlier brdemo made this gallery. Run `brdemo index` once, for faster searches and exact cut times."
)


class SearchOptions(TypedDict, total=False):
    """The keyword arguments that every search takes. `VideoFilter` defines the bounds."""

    within: PathFilter
    after: DateBound
    before: DateBound
    min_duration: float | None
    max_duration: float | None
    exclude: str | Sequence[str] | None
    """Descriptions of things. The moments that show one are left out."""
    explain: bool
    """Whether each hit gets an `explanation`."""


class Gallery:
    """A searchable index of videos, stored in `folder`, which is a directory or `hf://datasets/owner/name`.

    Nothing is written until videos are added, and reads never modify it. Without `model`, it uses the model that it
    records. Another head on the same backbone can search it immediately, and the next indexing run migrates it to that
    head without decoding. Another backbone needs `switch_model`.
    """

    def __init__(self, folder: str | Path | None = None, model: str | Path | None = None) -> None:
        self._connection = GalleryConnection(folder, model)
        self.folder, self.is_from_hub = self._connection.directory, self._connection.is_from_hub

    @property
    def model(self) -> str:
        """The name or path of the retrieval model in use."""
        return self._connection.model

    def index(
        self,
        *paths: str | Path,
        restore: bool = False,
        speech: bool = True,
        ray: str | None = None,
        progress: ProgressCallback = no_progress,
    ) -> IndexReport:
        """Index new and changed videos in `paths`, which are directories or files. They are never moved or modified.

        A removed video is skipped unless its own path is given or `restore` is set. `ray` is a Ray cluster's address.
        With `speech`, videos without subtitles are transcribed once their frames are searchable.
        """
        self._check_writable()
        roots = [Path(path).expanduser().resolve() for path in paths]
        listings = {root: list_videos(root) for root in roots}
        if not any(listing.videos or listing.unreadable or listing.skipped for listing in listings.values()):
            warnings = [warning for listing in listings.values() for warning in listing.get_warnings()]
            raise InputError(" ".join([f"There are no videos in {', '.join(map(str, paths))}.", *warnings]))
        with self._connection.open_indexer(progress, transcribe=speech) as indexer:
            return indexer.index_listings(listings, restore, progress, ray)

    def add_copies(
        self, videos: Iterable[Path], progress: ProgressCallback = no_progress, *, speech: bool = True
    ) -> IndexReport:
        """Copy `videos` into the gallery and index the copies. Use this for temporary files such as uploads.

        A subtitle file among them is copied beside the video of its name, which may be an earlier copy.
        """
        self._check_writable()
        paths = list(videos)
        video_paths = list(filterfalse(is_subtitle_file, paths))
        with self._connection.open_indexer(progress, transcribe=speech and bool(video_paths)) as indexer:
            copy_paths = {}
            try:
                for video in video_paths:
                    copy_path = self.folder / UPLOADS_DIRECTORY / compute_content_hash(video) / video.name
                    copy_paths[copy_path] = video.name
                    if not copy_path.exists():
                        _copy_upload(video, copy_path)
                earlier_paths = [file.path for file in indexer.files_by_path.values() if self.is_upload(file)]
                for sidecar in filter(is_subtitle_file, paths):
                    if not (
                        matched := match_sidecars(copy_paths, [sidecar]) or match_sidecars(earlier_paths, [sidecar])
                    ):
                        indexer.report.failures.append(f"{sidecar.name} is not named after any uploaded video.")
                    for copy_path in matched:
                        _copy_upload(sidecar, copy_path.with_name(sidecar.name))
                        copy_paths[copy_path] = copy_path.name
                return indexer.index_files(copy_paths, progress)
            finally:
                self._delete_copies(copy_paths.keys() - {file.path for file in indexer.index.files.read_files()})

    def refresh(
        self, progress: ProgressCallback = no_progress, *, speech: bool = True, ray: str | None = None
    ) -> IndexReport:
        """Repair the gallery, migrate it to the current format and to `model`, and re-encode outdated videos.

        It also reads changed subtitles and, with `speech`, completes the transcription of every video.
        """
        with self._connection.open_indexer(progress, transcribe=speech) as indexer:
            return indexer.index_files({}, progress, ray)

    def wait_for_jobs(self, seconds: float) -> None:
        """Block until no job is writing to the gallery, for at most `seconds`."""
        self._connection.wait_for_jobs(seconds)

    def is_outdated(self) -> bool:
        """Return whether `refresh` would make searches faster or more accurate."""

        def needs_refresh(index: GalleryIndex) -> bool:
            outdated_hashes = [
                content_hash
                for content_hash, version in index.spans.get_encoding_versions().items()
                if version != ENCODING_VERSION
            ]
            outdated_files = index.files.read_files(outdated_hashes) + index.get_deferred_files()
            return not index.is_current or any(file.is_available() for file in outdated_files)

        return self._connection.exists() and self._connection.read(needs_refresh)

    def count_videos_to_reindex(self, model: str) -> int:
        """Return the number of videos that `switch_model(model)` must decode."""
        if self.is_empty() or self._connection.read(
            lambda index: shares_backbone(index.manifest, get_shared_retriever(model))
        ):
            return 0
        return len({video.content_hash for video in self.videos()})

    def switch_model(
        self, model: str, *, index_again: bool = False, ray: str | None = None, progress: ProgressCallback = no_progress
    ) -> IndexReport:
        """Migrate the gallery to `model`. The old model serves searches meanwhile, and stays if this is cancelled.

        Another backbone requires `index_again`, since every video is decoded again. An unreadable video keeps its
        entry, is listed in the warnings, and is encoded by the first indexing run that can read it.
        """
        with GalleryConnection(self.folder, model).open_indexer(progress, index_again, ray) as indexer:
            self._connection.clear_model_override()
            return indexer.index_files({}, progress, ray)

    def videos(self) -> list[VideoFile]:
        """Return all entries, sorted by name."""
        return self._connection.read(lambda index: index.files.read_files()) if self._connection.exists() else []

    def get_video(self, video_id: str) -> VideoFile:
        """Return the entry with `video_id`.

        Raises `InputError` if there is none, or if its file is missing or changed.
        """
        for file in (
            self._connection.read(lambda index: index.files.find_by_id(video_id)) if self._connection.exists() else ()
        ):
            if file.is_intact():
                return file
        raise InputError("The gallery has no video with that id. Search again for a current one.")

    def iter_video_embeddings(self) -> Iterator[tuple[str, VideoEmbeddings]]:
        """Yield the content hash and frame embeddings of each video that is not blank."""
        for batch in batch_by_duration({video.content_hash: video for video in self.videos()}.values()):
            yield from self._connection.open().spans.read_embeddings(batch).items()

    def is_empty(self) -> bool:
        """Return whether the gallery has no entries."""
        return not self._connection.exists() or self._connection.read(lambda index: index.files.table.count_rows()) == 0

    def is_upload(self, file: VideoFile) -> bool:
        """Return whether `file` is a copy inside the gallery, which `remove` deletes."""
        return file.path.parent == self.folder / UPLOADS_DIRECTORY / file.content_hash

    def remove(self, *ids: str) -> int:
        """Remove the entries with `ids`, and return their number.

        Only copies inside the gallery are deleted from disk.
        """
        self._check_writable()
        if self.is_empty():
            return 0
        with self._connection.hold_write_lock(no_progress):
            files = self._connection.read(lambda index: {_find_entry(index, video_id) for video_id in ids})
            removed = [file for file in files if file]
            uploads = list(filter(self.is_upload, removed))
            sources = Sources(self.folder)
            sources.mark_removed(set(removed) - set(uploads))
            sources.save()
            self._connection.open().files.delete_files(removed)
            self._delete_copies(file.path for file in uploads)
            self._connection.read(GalleryIndex.compact_tables)
        return len(removed)

    def search(
        self,
        query: str = "",
        top_k: int = 10,
        *,
        keep_all: bool = False,
        names: bool = True,
        speech: bool = True,
        mean_pooling: bool = False,
        **options: Unpack[SearchOptions],
    ) -> SearchResult:
        """Return the `top_k` best videos that show or say `query`, each with all its matching moments.

        `keep_all` puts videos below the match threshold in `results` too. `names=False` ignores file names, and
        `speech=False` what is said. `mean_pooling` ranks by the baseline instead of the head. An empty query with a
        filter lists the videos.
        """
        parsed = parse_query(validate_text(query, "query"), _get_exclusions(options))
        if not any(character.isalnum() or not character.isascii() for character in parsed.text):
            if parsed.text or parsed.exclusions or not _parse_filter(options).is_active:
                raise InputError("The query is empty. Describe what you are looking for, such as 'a dog in the snow'.")
            result = self._run_search(query, Searcher.list_files, top_k, keep_all, options)
            return replace(result, interpretation="The videos that pass the filters, newest first.")

        def find_hits(searcher: Searcher) -> list[Hit]:
            return searcher.search_text(parsed, names, speech, mean_pooling)

        result = self._run_search(query, find_hits, top_k, keep_all, options | {"exclude": parsed.exclusions})
        if result.names_only:
            return result
        return replace(result, interpretation=parsed.describe(), excluded=parsed.all_exclusions)

    def search_picture(
        self, picture: str | Path, top_k: int = 10, *, keep_all: bool = False, **options: Unpack[SearchOptions]
    ) -> SearchResult:
        """Return the moments that resemble `picture`, an image file or a short clip.

        The options are those of `search`.
        """
        path = Path(picture)

        def find_hits(searcher: Searcher) -> list[Hit]:
            retriever = searcher.retriever
            embeddings = encode_image_or_clip(
                retriever.backbone, path, retriever.head.config.sampler, MAX_QUERY_CLIP_SECONDS
            )
            if not len(embeddings):
                raise InputError(f"{path.name} is blank, so it cannot be used as a query.")
            return searcher.search_query(ImageQuery(retriever, embeddings))

        return self._run_search(path.name, find_hits, top_k, keep_all, options)

    def more_like(self, hit: Hit, top_k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """Return the moments that look most like `hit`, including others in its video, even if they do not match."""

        def find_hits(searcher: Searcher) -> list[Hit]:
            index = searcher.index
            for batch in index.iter_video_batches(files := index.files.find_by_id(hit.id)):
                return searcher.search_query(MoreLikeQuery(searcher.retriever, batch.videos[0], hit.start, hit.end))
            if files:
                raise InputError(f"{hit.video} is blank, so it cannot be used as a query.")
            raise GalleryError(f"{hit.video} is no longer in the gallery.")

        return self._run_search(f"more like {hit.video}", find_hits, top_k, True, options)

    def run_query(self, query: Query, top_k: int = 10) -> list[Hit]:
        """Return the matches of a prebuilt `query`, such as an ablated one in an evaluation."""
        return self._run_search("", lambda searcher: searcher.search_query(query), top_k, False, {}).results

    def publish(self, repo_id: str, *, public: bool = False, progress: ProgressCallback = no_progress) -> str:
        """Upload the gallery, with its videos and transcripts, as the Hub dataset `repo_id`, and return its URL."""
        url = hub_dataset.HUB_PREFIX + repo_id
        with self.export_portable_files() as files:
            card = {"README.md": hub_dataset.DATASET_CARD.format(address=url).encode()}
            upload_files({**files, **card}, repo_id, "dataset", public, hub_dataset.DIRECTORY_PREFIXES, progress)
        return url

    @contextmanager
    def export_portable_files(self, prefix: str = "") -> Iterator[UploadFiles]:
        """Yield the files of a self-contained copy of the gallery, keyed by relative paths that start with `prefix`."""
        if not any(video.is_available() for video in self.videos()):
            raise GalleryError(
                "The gallery is empty, or none of its videos can be found, so there is nothing to upload."
            )
        with (
            self._connection.hold_write_lock(no_progress, writing=False),
            hub_dataset.export_portable_files(self._connection.open(), self.model, prefix) as files,
        ):
            yield files

    def _run_search(
        self, title: str, find_hits: Callable[[Searcher], list[Hit]], top_k: int, keep_all: bool, options: SearchOptions
    ) -> SearchResult:
        video_filter = _parse_filter(options)
        settings = SearchSettings(top_k, keep_all, options.get("explain", False), _get_exclusions(options))
        if not self._connection.exists() and any((self.folder / TABLES_DIRECTORY).glob("spans-*")):
            raise GalleryError(DAMAGED_MESSAGE)
        if self.is_empty():
            raise GalleryError("The gallery is empty. Add videos first, in the app or with `brdemo index FOLDER`.")

        def search_index(index: GalleryIndex) -> SearchResult:
            check_backbone(index)
            files = video_filter.select_files(index.files.read_files()) if video_filter.is_active else None
            if files == []:
                return SearchResult(title, [], ["No video passes the filters."], excluded=list(settings.exclusions))
            searcher = Searcher(index, settings, files)
            result = searcher.build_result(title, find_hits(searcher))
            format_warnings = [OLD_FORMAT_WARNING] if index.manifest.format_version < FRAME_TIMES_FORMAT_VERSION else []
            return replace(result, warnings=result.warnings + format_warnings)

        return self._connection.read(search_index)

    def _check_writable(self) -> None:
        if self.is_from_hub:
            raise GalleryError("A gallery on the Hub cannot be changed here. Change the original and publish it again.")

    @staticmethod
    def _delete_copies(copy_paths: Iterable[Path]) -> None:
        for copy_path in copy_paths:
            # A duplicate under another name in the same directory keeps its own subtitle files.
            for path in (*find_sidecars([copy_path]).get(copy_path, ()), copy_path):
                retry_while_in_use(partial(path.unlink, missing_ok=True))
            with suppress(OSError):  # The directory may still hold a duplicate under another name.
                copy_path.parent.rmdir()


def _copy_upload(source: Path, destination: Path) -> None:
    with atomic_write(destination) as temp_path:
        shutil.copyfile(source, temp_path)


def _parse_filter(options: SearchOptions) -> VideoFilter:
    """An unknown option raises `TypeError` here."""
    arguments: dict[str, Any] = {name: value for name, value in options.items() if name not in ("exclude", "explain")}
    return VideoFilter.parse(**arguments)


def _get_exclusions(options: SearchOptions) -> tuple[str, ...]:
    exclude = options.get("exclude") or ()
    return parse_exclusions([exclude] if isinstance(exclude, str) else exclude)


def _find_entry(index: GalleryIndex, video_id: str) -> VideoFile | None:
    files = index.files.find_by_id(video_id)
    if len(files) > 1:
        choices = ", ".join(f"{file.id} for {file.name}" for file in files)
        raise InputError(f"Several entries hold that video, so nothing was removed. Use one of these ids: {choices}.")
    return files[0] if files else None
