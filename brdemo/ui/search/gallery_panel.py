"""The Search tab's panel for adding, listing and removing the videos of the user's gallery."""

from pathlib import Path

import gradio as gr

from brdemo.errors import GalleryError, InputError
from brdemo.gallery.gallery import Gallery
from brdemo.gallery.messages import format_names
from brdemo.gallery.results import IndexReport
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.services.app_context import AppContext
from brdemo.services.gallery_service import USER_SOURCE
from brdemo.ui import markup
from brdemo.ui.auth.identity import get_user
from brdemo.ui.search.tab import SearchTab
from brdemo.ui.server.events import Updates, bind_event, bind_stop_button
from brdemo.ui.server.jobs import EDIT_QUEUE, NO_PROGRESS_OPTIONS, PROGRESS_BAR, VIDEO_QUEUE, job_context
from brdemo.utils.tables import format_seconds

MAX_LISTED_VIDEOS = 2000
MAX_MESSAGES = 10
# A cancelled job saves its finished videos within this time.
CANCEL_TIMEOUT_SECONDS = 30


class GalleryPanel:
    """The panel's components and event handlers."""

    def __init__(self, context: AppContext, search: SearchTab) -> None:
        self.galleries, self.source = context.galleries, search.source
        with gr.Accordion("Your videos: add or remove", open=False) as panel:
            retention = "for two hours after you leave" if context.sessions.is_public else "in the gallery"
            gr.Markdown(f"A copy of each upload is kept {retention}.")
            speech = gr.Checkbox(
                True,
                label="Transcribe speech",
                info="Runs once the pictures are searchable, on videos without subtitles. Subtitles are always read.",
            )
            self.uploads = gr.File(
                label="Add videos, with any subtitle files", file_count="multiple", height=140, elem_id="gallery-upload"
            )
            with gr.Row(equal_height=True, visible=False) as self.directory_row:
                directory = gr.Textbox(
                    label="Or a folder on this machine", info="Its videos stay where they are.", max_lines=1, scale=4
                )
                restore = gr.Checkbox(label="Bring back videos that I removed")
                index_button = gr.Button("Index the folder")
            with gr.Column(elem_id="gallery-status"):
                self.status, self.count = gr.HTML(elem_classes="status"), gr.HTML()
            stop_button = gr.Button("Stop indexing", size="sm")
            self.table = gr.Dataframe(
                headers=["Video", "Length", "File", "Recorded"],
                datatype="str",
                interactive=False,
                max_height=300,
                show_search="search",
                elem_id="gallery-list",
            )
            with gr.Row(equal_height=True):
                self.selection = gr.Dropdown(
                    [],
                    multiselect=True,
                    label="Videos to remove",
                    info="An upload's copy is deleted. Files in an indexed folder never are.",
                    scale=4,
                )
                remove_button = gr.Button("Remove from the gallery")
            with gr.Row(equal_height=True, visible=False, elem_id="gallery-confirmation") as self.confirmation:
                self.confirmation_text = gr.HTML(scale=4)
                confirm_button = gr.Button("Delete permanently", variant="stop")
                cancel_button = gr.Button("Keep them")

        list_outputs = [self.count, self.table, self.selection, self.directory_row]
        options = {"status": self.status, **VIDEO_QUEUE}
        upload_options = {"on_failure": {self.uploads: None}, **options}
        upload_event = bind_event(
            self.uploads.upload, self.add_uploads, [self.uploads, speech], [self.source], **upload_options
        )
        index_triggers = [index_button.click, directory.submit]
        index_event = bind_event(
            index_triggers, self.index_directory, [directory, restore, speech], [self.source], **options
        )
        removal_outputs = [self.confirmation, self.confirmation_text, *list_outputs]
        removal_events = [
            bind_event(button.click, handler, [self.selection], removal_outputs, status=self.status, **EDIT_QUEUE)
            for button, handler in ((remove_button, self.request_removal), (confirm_button, self.remove_videos))
        ]
        # A confirmation covers only the selection that it names.
        dismiss_triggers = [cancel_button.click, self.selection.change]
        gr.on(dismiss_triggers, lambda: gr.update(visible=False), None, self.confirmation, **NO_PROGRESS_OPTIONS)
        list_options = {"status": self.count, **NO_PROGRESS_OPTIONS}
        for trigger in (panel.expand, upload_event.then, index_event.then):
            bind_event(trigger, self.list_videos, [], list_outputs, **list_options)
        stop_event = bind_stop_button(stop_button, [upload_event, index_event], self.status)
        bind_event(stop_event.then, self.refresh_after_cancel, [], [*list_outputs, self.uploads], **list_options)
        for event in (index_event, *removal_events):
            search.prune_results_after(event)
        for event in (upload_event, index_event):
            search.clear_stale_error_after(event)

    def add_uploads(
        self, paths: list[str], speech: bool, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Updates:
        """Copy the uploaded files into the gallery, and index them."""
        with job_context(bar) as progress:
            gallery = self.galleries.get_user_gallery(get_user(request), persistent=True)
            report = gallery.add_copies(map(Path, paths), progress, speech=speech)
        return {self.status: _render_report(report), self.uploads: None, self.source: USER_SOURCE}

    def index_directory(
        self, directory: str, restore: bool, speech: bool, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Updates:
        """Index a server-side directory in place. `restore` also adds videos that were removed."""
        with job_context(bar) as progress:
            report = self.galleries.index_directory(get_user(request), directory, progress, restore, speech)
        return {self.status: _render_report(report), self.source: USER_SOURCE}

    def request_removal(self, ids: list[str] | None, request: gr.Request) -> Updates:
        """Remove the entries at once, unless that deletes an upload, which needs confirmation."""
        gallery, selected_ids = self.galleries.get_user_gallery(get_user(request)), set(ids or ())
        uploads = [video for video in gallery.videos() if video.id in selected_ids and gallery.is_upload(video)]
        if not uploads:
            return self.remove_videos(ids, request)
        names = format_names([video.display_name for video in uploads])
        upload_count = markup.format_count(len(uploads), "upload")
        message = f"This deletes the gallery's copy of {upload_count}: {names}. It cannot be undone."
        return {
            self.confirmation: gr.update(visible=True),
            self.confirmation_text: markup.render_warning(message),
            self.status: "",
        }

    def remove_videos(self, ids: list[str] | None, request: gr.Request) -> Updates:
        """Remove the entries without confirmation."""
        if not ids:
            raise InputError("Choose the videos to remove first.")
        status = markup.render_hint(f"{self.galleries.get_user_gallery(get_user(request)).remove(*ids)} removed.")
        return self.list_videos(request) | {self.status: status, self.confirmation: gr.update(visible=False)}

    def refresh_after_cancel(self, request: gr.Request) -> Updates:
        """Wait for a cancelled job to save its finished videos, then list the gallery."""
        self.galleries.get_user_gallery(get_user(request)).wait_for_jobs(CANCEL_TIMEOUT_SECONDS)
        return self.list_videos(request) | {self.uploads: None}

    def list_videos(self, request: gr.Request) -> Updates:
        """Refresh the count, the table and the choices for removal."""
        user = get_user(request)
        directory_row_update = gr.update(visible=user.is_owner)
        try:
            gallery = self.galleries.get_user_gallery(user)
            videos = gallery.videos()
        except GalleryError as error:  # Indexing repairs the gallery, so the directory box must stay available.
            return {self.count: markup.render_error(str(error)), self.directory_row: directory_row_update}
        message = f"The gallery holds {markup.format_count(len(videos), 'video')}."
        message += " Search it from the top of this tab." if videos else " Add some to search them."
        if len(videos) > MAX_LISTED_VIDEOS:
            message += f" The first {MAX_LISTED_VIDEOS:,} are listed."
        states = {video: _describe_file(gallery, video) for video in videos[:MAX_LISTED_VIDEOS]}
        rows = [
            [video.display_name, format_seconds(video.duration), state, video.date or ""]
            for video, state in states.items()
        ]
        choices = [(_format_choice(video, state), video.id) for video, state in states.items()]
        return {
            self.count: markup.render_hint(message),
            self.table: gr.update(value=rows, visible=bool(rows)),
            self.selection: gr.update(choices=choices, value=[]),
            self.directory_row: directory_row_update,
        }


def _describe_file(gallery: Gallery, video: VideoFile) -> str:
    """Return the file's status, with its directory if another entry has the same name or content.

    That reveals no server path to a visitor, whose gallery contains only uploads.
    """
    is_upload = gallery.is_upload(video)
    location = f" in {video.path.parent}" if video.name_suffix and not is_upload else ""
    if not video.is_available():
        return f"missing{location}"
    return "uploaded copy" if is_upload and (video.id_suffix or video.name_suffix) else f"found{location}"


def _format_choice(video: VideoFile, state: str) -> str:
    if video.name_suffix:
        return f"{video.display_name} ({format_seconds(video.duration)}, {state})"
    return video.name if state == "found" else f"{video.name} ({state})"


def _render_report(report: IndexReport) -> str:
    messages = [*map(markup.render_error, report.failures), *map(markup.render_warning, report.warnings)]
    if len(messages) > MAX_MESSAGES:
        messages[MAX_MESSAGES:] = [
            markup.render_hint(f"And {len(messages) - MAX_MESSAGES} more. `brdemo index` lists them all.")
        ]
    return markup.render_hint(report.summary()) + "".join(messages)
