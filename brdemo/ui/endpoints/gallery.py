"""Endpoints for search and the gallery."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gradio as gr

from brdemo.errors import InputError
from brdemo.gallery.gallery import Gallery, SearchOptions
from brdemo.gallery.results import SearchResult
from brdemo.services.gallery_service import SAMPLES_SOURCE
from brdemo.services.path_input import parse_path_filters
from brdemo.services.users import User
from brdemo.ui.auth.identity import get_user
from brdemo.ui.endpoints.base import Endpoints, JsonResponse, require_argument
from brdemo.ui.search.export import CLIPS_FORMAT, EXPORT_FORMATS, MomentReference, export_moments
from brdemo.ui.server.jobs import PROGRESS_BAR, job_context, translate_errors

DEFAULT_TOP_K = 10


class Filters(NamedTuple):
    """The filter arguments of an endpoint. A client may send null for any of them."""

    within: str | None
    exclude: str | None
    after: str | None
    before: str | None
    min_duration: float | None
    max_duration: float | None

    def to_options(self, user: User) -> SearchOptions:
        """Return the arguments of a search. Raises `InputError` for a path that `user` may not name."""
        return SearchOptions(
            within=parse_path_filters(user, (self.within or "").splitlines()),
            exclude=(self.exclude or "").splitlines(),
            after=self.after,
            before=self.before,
            min_duration=self.min_duration,
            max_duration=self.max_duration,
        )


class GalleryEndpoints(Endpoints):
    """Searches the default source, exports moments, and edits the user's gallery."""

    def search(
        self,
        request: gr.Request,
        query: str = "",
        top_k: int = DEFAULT_TOP_K,
        keep_all: bool = False,
        within: str = "",
        exclude: str = "",
        after: str = "",
        before: str = "",
        min_duration: float | None = None,
        max_duration: float | None = None,
        explain: bool = False,
        mean_pooling: bool = False,
    ) -> JsonResponse:
        """Find what is seen or said in your gallery or, if it is empty, in the app's gallery or its samples.

        Args:
            query: A sentence, a quoted phrase, a file's name, or steps joined by "then". Optional with a filter.
            top_k: The maximum number of videos to return.
            keep_all: Put videos that do not match in the results, instead of in near_misses.
            within: Search only these directories or videos, one per line, as list_videos names them.
            exclude: Leave out the moments that show these things, one per line.
            after: Only videos recorded on or after this ISO 8601 date.
            before: Only videos recorded before this date.
            min_duration: Only videos of at least this many seconds.
            max_duration: Only videos of at most this many seconds.
            explain: Add each hit's attention, concepts and score terms.
            mean_pooling: Rank by the mean of the frames instead of RIVRL, for comparison.
        """

        def search(gallery: Gallery, options: SearchOptions) -> SearchResult:
            options["explain"] = explain
            return gallery.search(
                query or "", _get_top_k(top_k), keep_all=keep_all, mean_pooling=mean_pooling, **options
            )

        return self._run_search(request, search, Filters(within, exclude, after, before, min_duration, max_duration))

    def search_picture(
        self,
        request: gr.Request,
        picture: str,
        top_k: int = DEFAULT_TOP_K,
        keep_all: bool = False,
        within: str = "",
        exclude: str = "",
        after: str = "",
        before: str = "",
        min_duration: float | None = None,
        max_duration: float | None = None,
    ) -> JsonResponse:
        """Find the moments that look like an image.

        Args:
            picture: An image file, or a short clip.
            top_k: The maximum number of videos to return.
            keep_all: Put videos that do not match in the results, instead of in near_misses.
            within: Search only these directories or videos, one per line, as list_videos names them.
            exclude: Leave out the moments that show these things, one per line.
            after: Only videos recorded on or after this ISO 8601 date.
            before: Only videos recorded before this date.
            min_duration: Only videos of at least this many seconds.
            max_duration: Only videos of at most this many seconds.
        """

        def search(gallery: Gallery, options: SearchOptions) -> SearchResult:
            path = require_argument(picture, "picture")
            return gallery.search_picture(path, _get_top_k(top_k), keep_all=keep_all, **options)

        return self._run_search(request, search, Filters(within, exclude, after, before, min_duration, max_duration))

    def more_like(
        self,
        request: gr.Request,
        id: str,
        start: float,
        end: float,
        top_k: int = DEFAULT_TOP_K,
        within: str = "",
        exclude: str = "",
        after: str = "",
        before: str = "",
        min_duration: float | None = None,
        max_duration: float | None = None,
    ) -> JsonResponse:
        """Find the moments that are most similar to a search result, including those in the same video.

        Args:
            id: The id of a search result.
            start: The start of the moment, in seconds.
            end: The end of the moment, in seconds.
            top_k: The maximum number of videos to return.
            within: Search only these directories or videos, one per line, as list_videos names them.
            exclude: Leave out the moments that show these things, one per line.
            after: Only videos recorded on or after this ISO 8601 date.
            before: Only videos recorded before this date.
            min_duration: Only videos of at least this many seconds.
            max_duration: Only videos of at most this many seconds.
        """
        reference = MomentReference(id=id or "", start=start, end=end)

        def search(gallery: Gallery, options: SearchOptions) -> SearchResult:
            return gallery.more_like(reference.to_hit(gallery), _get_top_k(top_k), **options)

        return self._run_search(request, search, Filters(within, exclude, after, before, min_duration, max_duration))

    def clip(self, request: gr.Request, id: str, start: float, end: float, bar: gr.Progress = PROGRESS_BAR) -> str:
        """Return a moment as an MP4 file with its source's resolution, frame rate and audio.

        Args:
            id: The id of a search result.
            start: The start of the moment, in seconds.
            end: The end of the moment, in seconds.
        """
        with job_context(bar) as progress:
            user, reference = get_user(request), MomentReference(id=id or "", start=start, end=end)
            moment = reference.to_selected_moment(self._get_default_gallery(user))
            return str(export_moments(self.context.sessions, user, [moment], [CLIPS_FORMAT], progress)[0])

    def export_moments(
        self,
        request: gr.Request,
        query: str = "",
        top_k: int = DEFAULT_TOP_K,
        within: str = "",
        moments: str = "",
        formats: str = "",
        exclude: str = "",
        after: str = "",
        before: str = "",
        min_duration: float | None = None,
        max_duration: float | None = None,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> list[str]:
        """Return a query's moments, or selected ones, as clips, a table and timelines for video editors.

        Args:
            query: All of its matching moments are returned, unless moments are given.
            top_k: The maximum number of videos to export from.
            within: Search only these directories or videos, one per line, as list_videos names them.
            moments: One per line: an id, a start and an end in seconds, separated by spaces.
            formats: A comma-separated subset of clips, csv, otio and edl. By default, all.
            exclude: Leave out the moments that show these things, one per line.
            after: Only videos recorded on or after this ISO 8601 date.
            before: Only videos recorded before this date.
            min_duration: Only videos of at least this many seconds.
            max_duration: Only videos of at most this many seconds.
        """
        with job_context(bar) as progress:
            user, query = get_user(request), query or ""
            gallery = self._get_default_gallery(user)
            options = Filters(within, exclude, after, before, min_duration, max_duration).to_options(user)
            lines = [line for line in (moments or "").splitlines() if line.strip()]
            selection = [_parse_moment(line).to_selected_moment(gallery, query) for line in lines]
            selection = selection or gallery.search(query, _get_top_k(top_k), **options).picks()
            format_names = (formats or "").lower().replace(",", " ").split() or EXPORT_FORMATS
            return list(map(str, export_moments(self.context.sessions, user, selection, format_names, progress)))

    def add_videos(
        self, request: gr.Request, videos: list[str], speech: bool = True, bar: gr.Progress = PROGRESS_BAR
    ) -> JsonResponse:
        """Add videos to your gallery, so that search finds them.

        Args:
            videos: The video files, and any subtitle files of the same names.
            speech: Transcribe the videos that have no subtitles.
        """
        with job_context(bar) as progress:
            gallery = self.context.galleries.get_user_gallery(get_user(request), persistent=True)
            return gallery.add_copies(map(Path, require_argument(videos, "video")), progress, speech=speech).to_dict()

    def index_folder(
        self,
        request: gr.Request,
        folder: str,
        restore: bool = False,
        speech: bool = True,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> JsonResponse:
        """Add the videos of a directory to the gallery, without copying them. For the app's owner only.

        Args:
            folder: Its path on the server.
            restore: Also restore videos that were removed.
            speech: Transcribe the videos that have no subtitles.
        """
        with job_context(bar) as progress:
            return self.context.galleries.index_directory(
                get_user(request), folder or "", progress, restore, speech
            ).to_dict()

    def list_videos(self, request: gr.Request) -> JsonResponse:
        """List the videos of your gallery."""
        with translate_errors():
            gallery = self.context.galleries.get_user_gallery(get_user(request))
            return {"videos": [video.to_dict() for video in gallery.videos()]}

    def remove_videos(self, request: gr.Request, ids: str) -> JsonResponse:
        """Remove videos from your gallery. Files in an indexed directory are never deleted.

        Args:
            ids: Ids from list_videos or search, one per line.
        """
        with translate_errors():
            gallery = self.context.galleries.get_user_gallery(get_user(request), persistent=True)
            return {"removed": gallery.remove(*require_argument(ids, "id").split())}

    def _get_default_gallery(self, user: User) -> Gallery:
        return self.context.galleries.get_gallery(user, self.context.galleries.get_default_source(user))

    def _run_search(
        self, request: gr.Request, search: Callable[[Gallery, SearchOptions], SearchResult], filters: Filters
    ) -> JsonResponse:
        user = get_user(request)
        with translate_errors():
            source = self.context.galleries.get_default_source(user)
            gallery = self.context.galleries.get_gallery(user, source)
            response = search(gallery, filters.to_options(user)).to_dict() | {"gallery": source}
            if source == SAMPLES_SOURCE:
                response["samples"] = True
            return response


def _get_top_k(top_k: int | None) -> int:
    return DEFAULT_TOP_K if top_k is None else top_k


def _parse_moment(line: str) -> MomentReference:
    try:
        video_id, start, end = line.split()
        return MomentReference(id=video_id, start=float(start), end=float(end))
    except ValueError as error:
        raise InputError(f"'{line[:80]}' is not an id, a start and an end in seconds.") from error
