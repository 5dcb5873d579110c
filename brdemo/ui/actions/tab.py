"""The Actions tab: action recognition on one video or a batch.

Each user action is handled in two steps. A fast handler updates the page's `ActionsSession`; these run one at a time,
in submission order. Slow handlers then act on the session's current state, and discard work that has become stale.
"""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import gradio as gr

from brdemo.actions.explanation.results import PAPER_URL
from brdemo.actions.recordings import get_join_warning, sort_for_joining
from brdemo.checkpoints.registry import ModelEntry
from brdemo.datasets.examples import catalog
from brdemo.datasets.labels import PRESETS, dedupe_labels, load_preset, parse_labels, split_single_line
from brdemo.errors import InputError
from brdemo.regions import parse_regions
from brdemo.services.action_examples import select_example_model
from brdemo.services.actions_session import ActionsSession, FormInput, InputVideo, RecognitionRequest
from brdemo.services.app_context import AppContext
from brdemo.services.recognizer_cache import get_model_version
from brdemo.ui import markup
from brdemo.ui.actions.display import EMPTY_HINT, ActionsDisplay
from brdemo.ui.actions.explanation import ExplanationPanel
from brdemo.ui.actions.form_storage import persist_text
from brdemo.ui.actions.study import SMALL_BUTTON, StudyPanel
from brdemo.ui.auth.identity import get_user
from brdemo.ui.js_components import create_js_component, format_js_import
from brdemo.ui.server.cancellation import cancel_events
from brdemo.ui.server.events import Updates, bind_event, report_stop
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS, PLAYER_QUEUE, RENDER_QUEUE, VIDEO_QUEUE
from brdemo.ui.video_selection import (
    IMAGE_PICKER_SETTINGS,
    PICKER_SETTINGS,
    Upload,
    create_input_video,
    create_uploaded_videos,
    deduplicate_names,
    list_directory_videos,
    resolve_directory,
)
from brdemo.video.joining import describe_chapters

JOIN_TITLE = "Join the files into one recording"
MAX_LISTED_NAMES = 8
PAPER_TITLE = "Bridge-Prompt: Towards Ordinal Action Understanding in Instructional Videos"
PAPER_CREDIT = f'<p class="hint">Built on {markup.render_link(PAPER_URL, PAPER_TITLE)} (Li et al., CVPR 2022).</p>'
SESSION_QUEUE: dict[str, Any] = {
    "concurrency_id": "actions-session",
    "concurrency_limit": 1,
    "trigger_mode": "multiple",
    **NO_PROGRESS_OPTIONS,
}
SHOW_REGIONS_JS = f"async (text) => {{ (await {format_js_import('actions_regions')}).showRegions(text); }}"
OPENING_EXAMPLE_JS = f"async () => {{ (await {format_js_import('opening_example')}).runOpeningExample(); }}"
POLL_JOB_JS = f"async () => (await {format_js_import('recognition_result')}).pollJob()"


class ActionsTab:
    """The tab's components, and the handlers that update the `ActionsSession`."""

    def __init__(self, context: AppContext) -> None:
        self.context = context
        self._cancellable_events: list[Any] = []
        self._create_components()
        self._bind_events()

    def _create_components(self) -> None:
        with gr.Row(elem_id="actions-sources", elem_classes="button-row"):
            with gr.Row(elem_id="actions-examples", elem_classes="button-row"):
                gr.HTML("Examples:", elem_classes="caption")
                self.examples = {example: _create_example_button(example) for example in catalog.ACTION_EXAMPLES}
            self.picker = create_js_component(
                "batch_upload",
                events=["picked"],
                settings=PICKER_SETTINGS | IMAGE_PICKER_SETTINGS,
                elem_id="actions-picker",
            )
        with gr.Column(elem_id="actions-layout"):
            with gr.Column(elem_id="actions-controls"):
                with gr.Column(elem_id="actions-input"):
                    self.video = gr.Video(
                        label="Video", elem_id="actions-player", webcam_options=gr.WebcamOptions(mirror=False)
                    )
                    self.player_status = gr.HTML(elem_id="player-status", elem_classes="status")
                    timeline = create_js_component("actions_player", elem_id="actions-timeline")
                    self._create_form()
                with gr.Column(elem_id="actions-settings"):
                    self._create_settings()
            with gr.Column(elem_id="actions-result"):
                self.status = gr.HTML(EMPTY_HINT, elem_id="actions-status", elem_classes="status")
                rows = create_js_component("video_rows", events=["opened"], elem_id="actions-rows")
                self.result = create_js_component(
                    "recognition_result",
                    handlers=[self.get_recognition_status],
                    events=["correct", "job_updated"],
                    elem_id="actions-output",
                )
                study, explanation = StudyPanel(self.context), ExplanationPanel(self.context)
        study.create_report_view()
        self.display = ActionsDisplay(
            self.context, self.video, self.player_status, self.status, rows, self.result, timeline, explanation, study
        )

    def _create_form(self) -> None:
        with gr.Row(elem_id="actions-form"):
            self.labels = _create_textbox(
                "actions-labels", "Labels (optional)", "One per line, such as:\npouring water"
            )
            self.steps = _create_textbox(
                "actions-steps", "Check a procedure", "The expected steps,\nin order (optional)"
            )
            self.regions = _create_textbox("actions-regions", "Regions", "Drag on the video, or type:\nleft=0,0,0.5,1")
        self._textboxes = [self.labels, self.steps, self.regions]
        self.join = gr.Checkbox(label=JOIN_TITLE, visible=False, container=False, elem_id="actions-join")
        with gr.Row(elem_id="actions-buttons"):
            self.find_button = gr.Button(
                "Find actions", variant="primary", scale=3, min_width=0, elem_id="actions-find"
            )
            self.cancel_button = gr.Button("Cancel", scale=1, min_width=0)
            create_js_component("actions_regions", elem_id="actions-draw")

    def _create_settings(self) -> None:
        with gr.Row(elem_classes="button-row"):
            gr.HTML("Add built-in labels:", elem_classes="caption")
            self.presets = {name: gr.Button(name, **SMALL_BUTTON) for name in PRESETS}
        with gr.Row():
            self.model = gr.Dropdown([], label="Model", allow_custom_value=True)
            self.directory = gr.Textbox(label="Folder on the server", placeholder="Its path, then Enter", max_lines=1)
        gr.HTML(PAPER_CREDIT, elem_id="actions-paper")

    def _bind_events(self) -> None:
        inputs = [self.video, self.model, *self._textboxes]
        self._bind_recognition(
            self._bind_session_update(
                self.find_button.click, self.find_actions, inputs, on_failure=self.display.clear_result()
            )
        )
        upload_event = self._bind_session_update(self.video.change, self.set_upload, [self.video, *self._textboxes])
        self._bind_followup(
            upload_event, self.display.check_upload, [], self.status, PLAYER_QUEUE | NO_PROGRESS_OPTIONS
        )
        for example, button in self.examples.items():
            self._bind_example(button.click, example)
        self._bind_player_load(self._bind_session_update(self.picker.picked, self.set_uploads, self._textboxes))
        self._bind_player_load(
            self._bind_session_update(self.directory.submit, self.set_directory, [self.directory, *self._textboxes])
        )
        self._bind_player_load(self._bind_session_update(self.join.input, self.set_joined, [self.join]))
        row_event = self._bind_session_update(self.display.rows.opened, self.select_row, [])
        self._bind_player_load(row_event)
        for trigger in (row_event.success, self.result.job_updated):
            # The status component is not an output, because updating it would remove the job's progress bar.
            options = {"trigger_mode": "always_last", **RENDER_QUEUE, **NO_PROGRESS_OPTIONS}
            bind_event(
                trigger, self.display.render_results, [], self.display.result_outputs, status=self.result, **options
            )
        self._bind_session_update(self.video.clear, self.close_video, self._textboxes)
        self._bind_session_update(self.cancel_button.click, self.cancel_job, [], cancels=self._cancellable_events)
        self._bind_session_update(self.model.input, self.select_model, [self.model])
        preset_events = [
            self._bind_session_update(button.click, self.add_preset, [gr.State(name), self.labels])
            for name, button in self.presets.items()
        ]
        self.regions.change(None, self.regions, js=SHOW_REGIONS_JS, trigger_mode="always_last", **NO_PROGRESS_OPTIONS)
        persist_text(self.labels, [event.success for event in preset_events])
        persist_text(self.steps)
        persist_text(self.regions)

    def bind_open_video(self, event: Any, path: gr.State, tabs: gr.Tabs) -> None:
        """On `event`, switch to this tab and recognise the whole frame of the video whose path is in `path`."""

        def open_video(request: gr.Request, path: Path | None, model: str | None, *texts: str) -> Updates:
            if path is None:
                return {}
            entry = self.context.models.get_model(get_user(request), model)
            updates = self._set_videos([create_input_video(path)], FormInput(*texts), request)
            form_input = self._get_updated_input(updates, texts)
            whole_frame_input = replace(form_input, regions="")
            self._get_session(request).stash_form_input(form_input, whole_frame_input)
            self._submit_job(whole_frame_input, entry, request)
            return updates | self.display.clear_player() | {self.regions: ""}

        cleared_outputs = self.display.clear_result() | self.display.clear_player() | {self.display.rows: ""}
        event(lambda: gr.Tabs(selected="actions"), None, tabs, **NO_PROGRESS_OPTIONS)
        open_event = self._bind_session_update(
            event, open_video, [path, self.model, *self._textboxes], on_failure=cleared_outputs
        )
        self._bind_player_load(open_event)
        self._bind_recognition(open_event)

    def bind_run_example(self, event: Any, example: catalog.ActionExample, tabs: gr.Tabs) -> None:
        """On `event`, switch to this tab and run `example`."""
        event(lambda: gr.Tabs(selected="actions"), None, tabs, **NO_PROGRESS_OPTIONS)
        self._bind_example(event, example)

    def bind_refresh(self, trigger: Any) -> None:
        """On `trigger`, update the model dropdown, and the visibility of the directory input and the examples."""
        bind_event(
            trigger,
            self._get_settings_updates,
            [],
            [self.model, self.directory, *self.examples.values()],
            status=self.status,
            **NO_PROGRESS_OPTIONS,
        )

    def find_actions(self, request: gr.Request, player_path: str | None, model: str | None, *texts: str) -> Updates:
        """Submit a recognition job for the session's videos. Here and below, `texts` are the fields of `FormInput`."""
        # An error after `set_upload` would discard the updates that restore the stashed text.
        entry = self.context.models.get_model(get_user(request), model)
        parse_regions(FormInput(*texts).regions)
        # The player's `change` event for a new video may not have arrived yet.
        updates = self.set_upload(request, player_path, *texts)
        self._submit_job(self._get_updated_input(updates, texts), entry, request)
        return updates | self.display.reset_outputs(self._get_session(request))

    def set_upload(self, request: gr.Request, player_path: str | None, *texts: str) -> Updates:
        """Make an upload, a recording or a trimmed clip the only video. Ignore the app's own playable copies."""
        session = self._get_session(request)
        if not player_path:
            return {}
        path = Path(player_path)
        is_selected = session.selected_recording is not None and session.selected_recording.path == path
        if is_selected or path.name in session.playable_copies:
            return {}
        return self._set_videos([InputVideo(path.name, path)], FormInput(*texts), request)

    def run_example(self, request: gr.Request, example: catalog.ActionExample, *texts: str) -> Updates:
        """Submit a job for an example video, replacing the user's text while that video is open."""
        session, example_input = self._get_session(request), FormInput(example.labels, example.steps)
        entry = select_example_model(self.context.models, get_user(request), example)
        session.set_videos([create_input_video(example.get_path())])
        session.stash_form_input(FormInput(*texts), example_input)
        self._submit_job(example_input, entry, request, is_example=True)
        updates = self.display.reset_outputs(session) | self.display.clear_player() | self._reset_join(session)
        return updates | dict(zip(self._textboxes, astuple(example_input), strict=True))

    def set_uploads(self, request: gr.Request, event: gr.EventData, *texts: str) -> Updates:
        """Make the files that `batch_upload.js` has uploaded the session's videos."""
        if not event.uploads:
            raise InputError(event.error)
        uploads = map(Upload.model_validate, event.uploads)
        videos = create_uploaded_videos(
            [(upload.name, upload.resolve_path(self.context.storage)) for upload in uploads],
            self.context.sessions.get_session(get_user(request)).create_output_directory,
        )
        updates = self._set_videos(deduplicate_names(videos), FormInput(*texts), request)
        return updates | self._describe_batch([event.error], request)

    def set_directory(self, request: gr.Request, directory_text: str, *texts: str) -> Updates:
        """Make the videos in a server-side directory the session's videos."""
        directory = resolve_directory(get_user(request), directory_text)
        videos, warnings = list_directory_videos(get_user(request), directory_text)
        return self._set_videos(videos, FormInput(*texts), request, directory) | self._describe_batch(warnings, request)

    def set_joined(self, is_joined: bool, request: gr.Request) -> Updates:
        """Read the session's files as one recording, or separately."""
        session = self._get_session(request)
        session.set_joined(is_joined)
        return self.display.reset_outputs(session) | self._describe_batch([], request)

    def select_row(self, event: gr.EventData, request: gr.Request) -> Updates:
        """Select the video or region whose row was clicked. The player is kept if it has the same recording."""
        session = self._get_session(request)
        matches = (video for video in session.videos if (video.name, video.region_name) == (event.name, event.region))
        session.select_video(next(matches, None))
        return self.display.clear_result() | ({} if session.player_video else self.display.clear_player())

    def close_video(self, request: gr.Request, *texts: str) -> Updates:
        """Handle the player's Clear button: deselect a video of a batch, or remove a single video."""
        session = self._get_session(request)
        if len(session.recordings) > 1:
            session.select_video(None)
            return self.display.clear_result() | {self.player_status: ""}
        return self._set_videos([], FormInput(*texts), request) | {self.status: EMPTY_HINT}

    def cancel_job(self, request: gr.Request) -> Updates:
        """Cancel the recognition job and any transcode for the player."""
        job = self._get_session(request).job
        had_events = cancel_events(request, self._cancellable_events)
        # A new job is active before the browser has submitted its event.
        was_active = job is not None and job.cancel()
        return report_stop(self.status, had_events or was_active)

    def get_recognition_status(self, request: gr.Request) -> dict[str, Any] | None:
        """Return the `id`, `revision` and `active` flag of the session's job, for the page to poll."""
        job = self._get_session(request).job
        return {"id": job.id, "active": job.is_active, "revision": job.revision} if job else None

    def select_model(self, name: str | None, request: gr.Request) -> Updates:
        """Store `name` as the user's action model."""
        self.context.models.select_model(get_user(request), self.context.models.get_model(get_user(request), name))
        return {}

    def add_preset(self, name: str, labels: str) -> Updates:
        """Append the built-in label list `name` to `labels`."""
        current_labels = split_single_line(parse_labels(labels))
        return {self.labels: "\n".join(dedupe_labels([*current_labels, *load_preset(name)]))}

    def _get_settings_updates(self, request: gr.Request) -> Updates:
        names = [entry.name for entry in self.context.models.list_models(get_user(request), "actions")]
        return {
            self.model: gr.update(choices=names, value=self.context.models.get_active_model(get_user(request)).name),
            self.directory: gr.update(visible=get_user(request).is_owner),
            **{button: gr.update(visible=example.is_available) for example, button in self.examples.items()},
        }

    def _get_session(self, request: gr.Request) -> ActionsSession:
        return self.context.sessions.get_actions_session(get_user(request))

    def _get_updated_input(self, updates: Updates, texts: Sequence[str]) -> FormInput:
        return FormInput(*map(updates.get, self._textboxes, texts))

    def _submit_job(
        self, form_input: FormInput, model: ModelEntry, request: gr.Request, is_example: bool = False
    ) -> None:
        session = self._get_session(request)
        session.discard_job()
        if not session.videos:
            raise InputError("Upload or record a video first, or click an example.")
        session.submit_job(RecognitionRequest(form_input, model, get_model_version(model), is_example))

    def _describe_batch(self, warnings: list[str], request: gr.Request) -> Updates:
        """Return the updates that empty the player, and say what will be read and whether to join it."""
        session = self._get_session(request)
        names = [file.name for file in session.files]
        if len(session.recordings) < len(names):
            summary = f"One recording in {len(names):,} files: {_abbreviate_names(sort_for_joining(names))}."
            warnings = [*warnings, get_join_warning(names)]
        else:
            summary = f"{markup.format_count(len(names), 'video')}."
            warnings = [*warnings, describe_chapters(map(Path, names), f"tick '{JOIN_TITLE}'")]
        status_html = markup.render_hint(f"{summary} Press Find actions.")
        status_html += "".join(map(markup.render_warning, filter(None, warnings)))
        return self.display.clear_player() | {self.status: status_html}

    def _reset_join(self, session: ActionsSession) -> Updates:
        return {self.join: gr.update(value=False, visible=len(session.files) > 1)}

    def _set_videos(
        self, videos: list[InputVideo], form_input: FormInput, request: gr.Request, directory: Path | None = None
    ) -> Updates:
        session = self._get_session(request)
        session.set_videos(videos, directory)
        updates = self.display.reset_outputs(session) | self._reset_join(session) | {self.player_status: ""}
        texts = zip(self._textboxes, astuple(form_input), astuple(session.restore_form_input(form_input)), strict=True)
        # Omit unchanged boxes, because the user may be typing in them.
        return updates | {textbox: restored for textbox, current, restored in texts if restored != current}

    def _bind_session_update(
        self, trigger: Any, handler: Callable[..., Updates], inputs: Sequence[Any], **options: Any
    ) -> Any:
        outputs = [*self.display.result_outputs, *self.display.study.clear_outputs(), self.video, self.player_status]
        outputs += [self.join, *self._textboxes]
        return bind_event(trigger, handler, inputs, outputs, status=self.status, **SESSION_QUEUE, **options)

    def _bind_followup(
        self,
        event: Any,
        handler: Callable[..., Updates],
        outputs: Sequence[Any],
        status: gr.HTML,
        options: dict[str, Any],
    ) -> Any:
        return bind_event(event.success, handler, [], outputs, status=status, trigger_mode="multiple", **options)

    def _bind_example(self, trigger: Any, example: catalog.ActionExample) -> None:
        event = self._bind_session_update(trigger, self.run_example, [gr.State(example), *self._textboxes])
        self._bind_player_load(event)
        self._bind_recognition(event)

    def _bind_recognition(self, event: Any) -> None:
        # Otherwise a job that a full queue rejects would stay queued, and the page would poll it forever.
        options = VIDEO_QUEUE | {"on_rejected": lambda request: self._get_session(request).cancel_queued_job()}
        job_event = self._bind_followup(event, self.display.run_recognition, [], self.status, options)
        self._cancellable_events.append(job_event)
        for trigger in (event.success, job_event.then):
            trigger(None, js=POLL_JOB_JS, **NO_PROGRESS_OPTIONS)
        # Transcoding can take longer than recognition, so it comes second.
        self._bind_player_load(job_event)

    def _bind_player_load(self, event: Any) -> None:
        self._cancellable_events.append(
            self._bind_followup(event, self.display.load_player, [self.video], self.player_status, PLAYER_QUEUE)
        )


def _create_example_button(example: catalog.ActionExample) -> gr.Button:
    element_id = "actions-opening-example" if example == catalog.get_opening_example() else None
    return gr.Button(example.title, visible=example.is_available, elem_id=element_id, **SMALL_BUTTON)


def _abbreviate_names(names: list[str]) -> str:
    return ", ".join(names if len(names) <= MAX_LISTED_NAMES else [*names[: MAX_LISTED_NAMES - 2], "...", names[-1]])


def _create_textbox(element_id: str, label: str, placeholder: str) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder=placeholder, lines=2, max_lines=5, min_width=100, elem_id=element_id)
