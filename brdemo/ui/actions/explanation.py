"""The panel that explains the selected result. `scripts/explanation_panel.js` renders it."""

import json
import secrets
from dataclasses import asdict, replace

import gradio as gr

from brdemo.actions.explanation.results import Explanation
from brdemo.actions.export import write_export_files
from brdemo.actions.results import Recognition
from brdemo.services.app_context import AppContext
from brdemo.ui import markup
from brdemo.ui.actions import views
from brdemo.ui.auth.identity import get_user
from brdemo.ui.js_components import create_js_component
from brdemo.ui.server.cancellation import is_cancelled
from brdemo.ui.server.events import Updates, bind_event
from brdemo.ui.server.jobs import EXPLAIN_QUEUE, PROGRESS_BAR, job_context


class ExplanationPanel:
    """Computes an explanation on request: after the result is on the page, and only while the panel is open."""

    def __init__(self, context: AppContext) -> None:
        self.sessions = context.sessions
        self.panel = create_js_component(
            "explanation_panel",
            events=["explain"],
            html_template="",
            apply_default_css=False,
            elem_id="actions-explanation",
        )
        self.status = gr.HTML(elem_id="explanation-status", elem_classes="status")
        bind_event(
            self.panel.explain,
            self.explain_result,
            [],
            [self.panel],
            status=self.status,
            trigger_mode="always_last",
            **EXPLAIN_QUEUE,
        )

    def reset_panel(self, has_result: bool) -> Updates:
        """Return the updates that hide the panel, or that offer it for a new result."""
        return {self.panel: json.dumps({"id": secrets.token_hex(8)}) if has_result else "", self.status: ""}

    def explain_result(self, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Explain the selected result, unless another is selected meanwhile."""
        user = get_user(request)
        session = self.sessions.get_actions_session(user)
        job, video, result = session.job, session.selected_video, session.get_selected_outcome()
        if not (job and video and isinstance(result, Recognition)):
            return {}

        def is_stale() -> bool:
            return session.get_selected_outcome() is not result

        with job_context(bar, lambda: is_stale() or is_cancelled(), "Explaining the result") as progress:
            explanation = job.result.explain_video(video, progress)
        directory = self.sessions.get_session(user).create_output_directory()
        (path,) = write_export_files(replace(result, explanation=explanation), directory, ["json"])
        value = _serialize_panel(result, explanation, list(job.result.get_recognitions().values()))
        return (
            {} if is_stale() else {self.panel: json.dumps(value | {"url": markup.get_file_url(path)}), self.status: ""}
        )


def _serialize_panel(result: Recognition, explanation: Explanation, batch: list[Recognition]) -> dict[str, object]:
    baseline = replace(result, actions=explanation.actions_without_fusion)
    return {
        "duration": result.duration,
        "actions": list(map(asdict, result.actions)),
        "colors": views.assign_label_colors([*batch, baseline]),
        "explanation": explanation.to_dict(),
    }
