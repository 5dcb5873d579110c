"""The Actions tab's outputs for a study: the report on all videos, and the selected one's annotated video and clips."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import gradio as gr

from brdemo.actions.chapters import add_spoken_titles
from brdemo.actions.export import write_export_files
from brdemo.actions.results import Recognition
from brdemo.errors import InputError
from brdemo.regions import parse_regions
from brdemo.services.action_media import ActionMediaWriter
from brdemo.services.actions_session import ActionsSession, BatchResult
from brdemo.services.app_context import AppContext
from brdemo.services.jobs import Job
from brdemo.ui import markup
from brdemo.ui.actions.outcomes import list_outcomes
from brdemo.ui.auth.identity import get_user
from brdemo.ui.search.export import bundle_files
from brdemo.ui.server.cancellation import is_cancelled
from brdemo.ui.server.events import Updates, bind_event, bind_stop_button
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS, PROGRESS_BAR, VIDEO_QUEUE, job_context, redact_server_paths
from brdemo.utils.progress import ProgressCallback

SMALL_BUTTON: dict[str, Any] = {"size": "sm", "scale": 0, "min_width": 0}
SCROLL_TO_REPORT_JS = (
    "() => { requestAnimationFrame(() => "
    "document.querySelector('#study-status .problem, #actions-report').scrollIntoView()); }"
)


class StudyPanel:
    """Buttons that write files from the session's results, with their progress and download links.

    The constructor creates the controls. `create_report_view` then creates the rest, elsewhere in the layout.
    """

    def __init__(self, context: AppContext) -> None:
        self.sessions = context.sessions
        with gr.Column(elem_id="actions-study"):
            with gr.Row(elem_classes="button-row"):
                gr.HTML("Make:", elem_classes="caption")
                self._report_button = gr.Button("Report", **SMALL_BUTTON)
                self._video_button = gr.Button("Annotated video", **SMALL_BUTTON)
                self._clips_button = gr.Button("Clips", **SMALL_BUTTON)
                self._chapters_button = gr.Button("Chapters from speech", **SMALL_BUTTON)
                self._cancel_button = gr.Button("Cancel writing", elem_id="study-cancel", **SMALL_BUTTON)
            self.status = gr.HTML(elem_id="study-status", elem_classes="status")

    def create_report_view(self) -> None:
        """Create the report's options and its frame in the current layout, and bind all events."""
        with gr.Column(elem_id="actions-report"):
            with gr.Row(elem_id="report-options"):
                groups = gr.File(label="Groups to compare: a table with the columns video and group")
                bin_seconds = gr.Textbox(
                    label="Time bin in seconds", placeholder="Automatic. Type a number, then Enter", max_lines=1
                )
            self.report = gr.HTML(elem_id="report-view")
        triggers = [self._report_button.click, groups.change, bin_seconds.submit]
        options = {"status": self.status, **VIDEO_QUEUE}
        report_event = bind_event(
            triggers,
            self.write_report,
            [groups, bin_seconds],
            [self.report],
            trigger_mode="always_last",
            show_progress_on=[self.status, self.report],
            **options,
        )
        report_event.success(None, js=SCROLL_TO_REPORT_JS, **NO_PROGRESS_OPTIONS)
        events = [
            report_event,
            bind_event(self._video_button.click, self.write_annotated_video, [], [], **options),
            bind_event(self._clips_button.click, self.write_clips, [], [], **options),
            bind_event(self._chapters_button.click, self.write_spoken_chapters, [], [], **options),
        ]
        bind_stop_button(self._cancel_button, events, self.status)

    def clear_outputs(self) -> Updates:
        """Return the updates that remove the report and the links."""
        return {self.status: "", self.report: ""}

    def write_report(
        self, groups_path: str | None, bin_text: str, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Updates:
        """Write the report on every video of the job, and show it. A server directory's own groups are the default."""
        from brdemo.study.groups import find_groups
        from brdemo.study.report import write_report

        session, job = self._get_job(request)
        with _open_progress(session, job, bar) as progress:
            paths = write_report(
                list_outcomes(job),
                self.sessions.get_session(get_user(request)).create_output_directory(),
                job.result.model_info.table_labels,
                groups=groups_path or (find_groups([session.directory]) if session.directory else None),
                bin_seconds=_parse_bin_seconds(bin_text),
                progress=progress,
            )
        return {self.status: "", self.report: _render_report(paths)} if session.job is job else {}

    def write_annotated_video(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Write the selected result's annotated video, and link it."""
        return self._write_media(ActionMediaWriter.write_annotated_videos, request, bar)

    def write_clips(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Write a clip of each action of the selected result, and link them as one file."""
        return self._write_media(ActionMediaWriter.write_clips, request, bar)

    def write_spoken_chapters(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Write the selected result's chapter list with titles from what is said, and link it."""
        session, job = self._get_job(request)
        result = _get_selected_result(session)
        with _open_progress(session, job, bar) as progress:
            titled = add_spoken_titles(result, progress)
            directory = self.sessions.get_session(get_user(request)).create_output_directory()
            (path,) = write_export_files(titled, directory, ["chapters"])
        warnings = map(redact_server_paths, titled.warnings[len(result.warnings) :])
        message = _render_download(result, path) + "".join(map(markup.render_warning, warnings))
        return {self.status: message} if session.job is job else {}

    def _write_media(self, write_files: Callable[..., list[Path]], request: gr.Request, bar: gr.Progress) -> Updates:
        session, job = self._get_job(request)
        result = _get_selected_result(session)
        regions = parse_regions(job.result.request.form_input.regions)
        writer = ActionMediaWriter(self.sessions, get_user(request), regions, job.result.model_info.table_labels)
        with _open_progress(session, job, bar) as progress:
            path = bundle_files(write_files(writer, [result], progress))
        return {self.status: _render_download(result, path)} if session.job is job else {}

    def _get_job(self, request: gr.Request) -> tuple[ActionsSession, Job[BatchResult]]:
        session = self.sessions.get_actions_session(get_user(request))
        if (job := session.job) is None or not job.result.outcomes:
            raise InputError("Find the actions first.")
        return session, job


def _get_selected_result(session: ActionsSession) -> Recognition:
    if not isinstance(result := session.get_selected_outcome(), Recognition):
        raise InputError("Open a video that has a result first.")
    return result


def _render_download(result: Recognition, path: Path) -> str:
    link = markup.render_file_link(path, f"Save {path.name}")
    return f'<p class="links">Ready, from {markup.escape_text(result.display_name)}: {link}</p>'


def _open_progress(
    session: ActionsSession, job: Job[BatchResult], bar: gr.Progress
) -> AbstractContextManager[ProgressCallback]:
    """Return a progress context that also cancels the work when `job` is replaced."""
    return job_context(bar, lambda: session.job is not job or is_cancelled(), "Starting")


def _parse_bin_seconds(text: str) -> float | None:
    try:
        return float(text) if text.strip() else None
    except ValueError:
        raise InputError(f"The time bin '{text}' is not a number of seconds, such as 60.") from None


def _render_report(paths: list[Path]) -> str:
    """Render links to `paths`, and the first one in a frame. Gradio serves HTML files only as downloads."""
    links = "".join(markup.render_file_link(path, path.name) for path in paths)
    document = markup.escape_text(paths[0].read_text(encoding="utf-8"))
    return f'<div class="links">Save: {links}</div><iframe title="Report" sandbox srcdoc="{document}"></iframe>'
