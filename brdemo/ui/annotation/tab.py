"""The Teach tab: mounts the annotation editor, which `scripts/annotation/` implements."""

import json
import secrets

import gradio as gr

from brdemo.actions.results import Recognition
from brdemo.datasets.examples.catalog import MISSED_STEP_EXAMPLE
from brdemo.datasets.formats.loader import TABLE_SUFFIXES
from brdemo.errors import InputError
from brdemo.models.bridge_prompt.config import CONFIDENCE_THRESHOLD
from brdemo.services.app_context import AppContext
from brdemo.ui.actions.tab import ActionsTab
from brdemo.ui.annotation.editor_jobs import EditorJobs
from brdemo.ui.annotation.editor_rpc import EditorRpc
from brdemo.ui.auth.identity import get_user
from brdemo.ui.js_components import create_js_component
from brdemo.ui.models.views import METRICS
from brdemo.ui.server.events import Updates, bind_event
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS, PLAYER_QUEUE, PROGRESS_BAR, VIDEO_QUEUE, job_context, run_job
from brdemo.ui.server.media import MediaServer
from brdemo.ui.video_selection import PICKER_SETTINGS

EDITOR_SETTINGS = PICKER_SETTINGS | {
    "tableSuffixes": sorted(TABLE_SUFFIXES),
    "confidenceThreshold": CONFIDENCE_THRESHOLD,
    "scores": {metric: METRICS[metric] for metric in ("edit", "f1@50", "frame_accuracy")},
}


class TeachTab:
    """The editor component, its RPC handlers and the event that runs its jobs."""

    def __init__(self, context: AppContext, media: MediaServer) -> None:
        self.context = context
        self.editor = create_js_component(
            "annotation/main",
            handlers=[*EditorRpc(context, media).calls, *EditorJobs(context).calls],
            events=["run_job", "check_example"],
            settings=EDITOR_SETTINGS,
            html_template="",
            apply_default_css=False,
            elem_id="teach",
        )
        # The editor polls the job, and shows its progress and outcome itself.
        self._job_event = self.editor.run_job(
            self.run_project_job, trigger_mode="multiple", **VIDEO_QUEUE, **NO_PROGRESS_OPTIONS
        )

    def connect_actions_tab(self, actions: ActionsTab, tabs: gr.Tabs) -> None:
        """Connect the Actions tab: open its results in the editor, and refresh its models after each job."""

        def open_in_editor(request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
            session = self.context.sessions.get_actions_session(get_user(request))
            video, job, result = session.selected_video, session.job, session.get_selected_outcome()
            if video is None or job is None or not isinstance(result, Recognition):
                raise InputError("Find the video's actions first.")
            with job_context(bar, initial_stage="Adding the video to the project"):
                editor_target = self.context.projects.add_result(get_user(request), video, job.result.request, result)
            # The nonce changes the value, so that a second click on the same result is also delivered.
            value = json.dumps(editor_target | {"nonce": secrets.token_hex(4)})
            return {self.editor: value, tabs: gr.Tabs(selected="teach"), actions.status: ""}

        bind_event(
            actions.result.correct, open_in_editor, [], [self.editor, tabs], status=actions.status, **PLAYER_QUEUE
        )
        actions.bind_refresh(self._job_event.then)
        actions.bind_run_example(self.editor.check_example, MISSED_STEP_EXAMPLE, tabs)

    def run_project_job(self, event: gr.EventData, request: gr.Request) -> None:
        """Run the project's queued job. It continues if the page is reloaded or closed."""
        if job := self.context.projects.jobs.get_job(
            self.context.projects.open_project(get_user(request), event.project_id).directory
        ):
            run_job(job)
