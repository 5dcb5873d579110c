"""Handlers that run the Actions tab's job, render its results and load the player.

The session can change while a handler runs, so each discards its output if its job or video has been replaced.
"""

import gradio as gr

from brdemo.actions.export import write_export_files
from brdemo.actions.results import Recognition
from brdemo.errors import VideoError
from brdemo.services.actions_session import ActionsSession, BatchResult, InputVideo, Outcome
from brdemo.services.app_context import AppContext
from brdemo.ui import markup
from brdemo.ui.actions import views
from brdemo.ui.actions.batch_views import render_batch_table
from brdemo.ui.actions.explanation import ExplanationPanel
from brdemo.ui.actions.outcomes import format_summary_csv
from brdemo.ui.actions.study import StudyPanel
from brdemo.ui.auth.identity import get_user
from brdemo.ui.server.cancellation import is_cancelled
from brdemo.ui.server.events import Updates
from brdemo.ui.server.jobs import PROGRESS_BAR, escape_message, job_context, redact_server_paths, run_job
from brdemo.ui.server.media import create_playable_copy
from brdemo.utils.filesystem import atomic_write
from brdemo.video.playback import browser_can_play

EMPTY_HINT = markup.render_hint("Upload or record a video and press Find actions, or click an example.")
READY_HINT = markup.render_hint("Press Find actions. Adding your own labels first gives more accurate results.")
UNPLAYABLE_HINT = markup.render_hint("Your browser may not play this format yet. Find actions transcodes it.")


class ActionsDisplay:
    """The tab's output components, and the handlers that fill them from the `ActionsSession`."""

    def __init__(
        self,
        context: AppContext,
        video: gr.Video,
        player_status: gr.HTML,
        status: gr.HTML,
        rows: gr.HTML,
        result: gr.HTML,
        timeline: gr.HTML,
        explanation: ExplanationPanel,
        study: StudyPanel,
    ) -> None:
        self.sessions = context.sessions
        self.video, self.status, self.rows, self.result, self.timeline = video, status, rows, result, timeline
        self.player_status, self.explanation, self.study = player_status, explanation, study
        self.result_outputs = [rows, *self.clear_result()]

    def clear_result(self) -> Updates:
        """Return the updates that remove the selected video's result."""
        return {self.result: "", self.timeline: "", **self.explanation.reset_panel(has_result=False)}

    def reset_outputs(self, session: ActionsSession) -> Updates:
        """Return the updates that clear the status and the result, and list the videos of `session`."""
        updates = {self.status: "", self.rows: render_batch_table(session)}
        return updates | self.clear_result() | self.study.clear_outputs()

    def clear_player(self) -> Updates:
        """Return the updates that empty the player."""
        return {self.video: None, self.player_status: ""}

    def check_upload(self, request: gr.Request) -> Updates:
        """Probe a new upload, and report whether it is a video and whether browsers can play it."""
        session = self.sessions.get_actions_session(get_user(request))
        video = session.selected_recording
        if video is None or session.job or session.is_batch or video in session.playable_copies.values():
            return {}
        try:
            is_playable = browser_can_play(video.path)
            message = READY_HINT if is_playable else UNPLAYABLE_HINT
        except VideoError as error:
            is_playable, message = False, markup.render_error(redact_server_paths(str(error)))
        if session.selected_recording != video:
            return {}
        if is_playable:
            session.player_video = video
        return {} if session.job else {self.status: message}

    def run_recognition(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Run the session's queued job. The page polls it, and `render_results` shows its results."""
        job = self.sessions.get_actions_session(get_user(request)).job
        if job and run_job(job, bar, is_cancelled) and job.state == "failed":
            raise gr.Error(escape_message(job.message), print_exception=False)
        return {}

    def render_results(self, request: gr.Request) -> Updates:
        """Render the batch table, and the selected video's outcome or preview unless the page already has it."""
        session = self.sessions.get_actions_session(get_user(request))
        job, video, outcome = session.job, session.selected_video, session.get_selected_outcome()
        updates: Updates = {}
        is_rendered = outcome is session.rendered_outcome
        if job and video:
            if outcome is None and (preview := job.result.previews.get(video)):
                analyzed_seconds, recognition = preview
                updates = {self.result: views.render_preview(recognition, analyzed_seconds)}
            elif outcome is not None and not is_rendered:
                updates = self._render_outcome(outcome, video, job.result, request)
        updates[self.rows] = self._render_table(session, request)
        if session.job is not job or session.selected_video != video or session.get_selected_outcome() is not outcome:
            return {}
        if not is_rendered:
            session.rendered_outcome = outcome
        return updates

    def load_player(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Give the player a playable copy of the selected video, unless it has one."""
        session = self.sessions.get_actions_session(get_user(request))
        video = session.selected_recording
        if video is None or session.player_video == video or isinstance(session.get_selected_outcome(), VideoError):
            return {}
        session.player_video = video

        def is_stale() -> bool:
            return session.player_video is not video

        try:
            with job_context(bar, lambda: is_stale() or is_cancelled(), "Preparing the player") as progress:
                video.check_files(progress)
                copy_path = create_playable_copy(
                    video.path, self.sessions.get_session(get_user(request)).served_directory, progress
                )
        except gr.Error:
            if is_stale():
                return {}
            session.player_video = None
            raise
        session.playable_copies[copy_path.name] = video
        return {} if is_stale() else {self.video: str(copy_path), self.player_status: ""}

    def _render_outcome(self, outcome: Outcome, video: InputVideo, batch: BatchResult, request: gr.Request) -> Updates:
        if not isinstance(outcome, Recognition):
            return self.clear_result() | {self.result: markup.render_error(redact_server_paths(str(outcome)))}
        try:
            files, write_error = (
                write_export_files(outcome, self.sessions.get_session(get_user(request)).create_output_directory()),
                "",
            )
        except OSError as error:
            files, write_error = [], _render_write_error("exports", error)
        colors = views.assign_label_colors(batch.get_recognitions().values())
        return {
            self.result: views.render_result(outcome, video.path, batch, files, colors) + write_error,
            self.timeline: views.render_timeline(outcome, colors),
            **self.explanation.reset_panel(has_result=True),
        }

    def _render_table(self, session: ActionsSession, request: gr.Request) -> str:
        job = session.job
        if not (session.is_batch and job and (job.result.outcomes or job.state == "cancelled")):
            return render_batch_table(session)
        csv_text = format_summary_csv(job)
        try:
            path = self.sessions.get_session(get_user(request)).create_output_directory() / "actions.csv"
            with atomic_write(path) as temp_path:
                temp_path.write_bytes(csv_text.encode(errors="replace"))
        except OSError as error:
            return render_batch_table(session) + _render_write_error("table", error)
        return render_batch_table(session, path)


def _render_write_error(description: str, error: OSError) -> str:
    return markup.render_error(
        f"The {description} could not be written: {error.strerror}. Check the disk and try again."
    )
