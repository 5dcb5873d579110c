"""The Models tab: list, activate, rename, delete, pull and publish models, and adapt backbones."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from brdemo.backbones.clip import BACKBONES
from brdemo.checkpoints.registry import ModelEntry
from brdemo.checkpoints.serialization import Task
from brdemo.datasets.annotation_import import truncate_messages
from brdemo.services.app_context import AppContext
from brdemo.services.users import User
from brdemo.ui import markup
from brdemo.ui.auth.identity import get_user
from brdemo.ui.models.views import render_model_card, render_model_table
from brdemo.ui.server.events import Updates, bind_event, bind_stop_button
from brdemo.ui.server.jobs import EDIT_QUEUE, NO_PROGRESS_OPTIONS, PROGRESS_BAR, VIDEO_QUEUE, job_context

TASK_CHOICES = [("Actions", "actions"), ("Search", "retrieval")]
ADAPTATION_HELP = (
    "Any open_clip model on the Hub, as owner/name. This makes an actions model and a search model for it, and needs "
    "no videos. A large one needs a GPU."
)


class ModelsTab:
    """The tab's components and event handlers. Handlers take the selected model's `name` and `task`."""

    def __init__(self, context: AppContext, tab: gr.Tab) -> None:
        self.context, self.models = context, context.models
        self.last_active_name = gr.Textbox(visible=False)
        with gr.Row():
            with gr.Column():
                self.task = gr.Radio(TASK_CHOICES, value="actions", label="Models for")
                self.table = gr.HTML(elem_id="models-list")
            with gr.Column():
                with gr.Row(elem_id="models-picker"):
                    self.model = gr.Dropdown(
                        [], label="Model to read about or use", allow_custom_value=True, min_width=220
                    )
                    use_button = gr.Button("Use this model", variant="primary", scale=0, min_width=180)
                self.status = gr.HTML(elem_id="models-status", elem_classes="status")
                with gr.Row(visible=False) as self.reindex_row:
                    reindex_button = gr.Button("Index them again and switch", variant="primary")
                    stop_reindex_button = gr.Button("Stop")
                self.card = gr.Markdown(container=True, max_height=360, latex_delimiters=[], elem_id="model-card")
                with gr.Accordion("Rename or delete this model", open=False, visible=False) as self.edit_panel:
                    new_name = gr.Textbox(label="New name", max_lines=1)
                    with gr.Row():
                        rename_button, delete_button = gr.Button("Rename"), gr.Button("Delete")
                    self.confirm_button = gr.Button("Delete it for good", variant="stop", visible=False)
                with gr.Column(visible=False) as self.hub_panel:
                    with gr.Accordion("Pull a model from the Hub", open=False):
                        source_id = gr.Textbox(
                            label="Hub id", placeholder="owner/name, or owner/name@revision", max_lines=1
                        )
                        pull_button = gr.Button("Pull")
                    with gr.Accordion("Publish this model to the Hub", open=False):
                        target_id = gr.Textbox(
                            label="Repository", placeholder="you/name", info="Run `hf auth login` first.", max_lines=1
                        )
                        public = gr.Checkbox(label="Let everybody see it")
                        self.publish_button = gr.Button("Publish")
                    with gr.Accordion("Advanced", open=False):
                        backbone = gr.Textbox(
                            label="Adapt another backbone",
                            placeholder=BACKBONES["paper"].repo_id,
                            info=ADAPTATION_HELP,
                            max_lines=1,
                        )
                        with gr.Row():
                            adapt_button, stop_adapt_button = gr.Button("Adapt"), gr.Button("Stop adapting")
        selection = [self.model, self.task]
        self._bind_event(tab.select, self.refresh_table, [*selection, self.last_active_name], **NO_PROGRESS_OPTIONS)
        self._bind_event(self.task.input, self.select_task, [self.task], **NO_PROGRESS_OPTIONS)
        self._bind_event(
            self.model.input, self.show_model, selection, trigger_mode="always_last", **NO_PROGRESS_OPTIONS
        )
        self._bind_event(use_button.click, self.request_activation, selection, **EDIT_QUEUE)
        reindex_event = self._bind_event(reindex_button.click, self.reindex_and_activate, selection, **VIDEO_QUEUE)
        bind_stop_button(stop_reindex_button, [reindex_event], self.status)
        self._bind_event([rename_button.click, new_name.submit], self.rename_model, [*selection, new_name])
        self._bind_event(delete_button.click, self.request_deletion, [self.model], **NO_PROGRESS_OPTIONS)
        self._bind_event(self.confirm_button.click, self.delete_model, selection)
        self._bind_event([pull_button.click, source_id.submit], self.pull_model, [source_id])
        adapt_triggers = [adapt_button.click, backbone.submit]
        adapt_event = self._bind_event(adapt_triggers, self.adapt_backbone, [backbone], **VIDEO_QUEUE)
        bind_stop_button(stop_adapt_button, [adapt_event], self.status)
        self._bind_event(self.publish_button.click, self.publish_model, [*selection, target_id, public])

    def refresh_table(self, name: str | None, task: Task, last_active_name: str, request: gr.Request) -> Updates:
        """Refresh the table. The selection is kept unless the active model has changed since the last render."""
        user = get_user(request)
        active_entry = self.models.get_active_model(user, task)
        entries = {entry.name: entry for entry in self.models.list_models(user, task)}
        if active_entry.name == last_active_name and name in entries:
            return self._render_table(user, entries[name])
        return self._render_tab(user, active_entry)

    def select_task(self, task: Task, request: gr.Request) -> Updates:
        """List the models for `task`, and select the active one."""
        user = get_user(request)
        return self._render_tab(user, self.models.get_active_model(user, task))

    def show_model(self, name: str, task: Task, request: gr.Request) -> Updates:
        """Show the model's card and the controls that apply to it."""
        user = get_user(request)
        return self._render_details(user, self.models.get_model(user, name, task))

    def request_activation(
        self, name: str, task: Task, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Updates:
        """Activate the model, or ask for confirmation if the gallery must be reindexed first."""
        user = get_user(request)
        entry = self.models.get_model(user, name, task)
        if task == "retrieval" and (count := self.context.galleries.count_videos_to_reindex(user, entry.model)):
            message = (
                f"{entry.name} uses other embeddings, so the gallery's {markup.format_count(count, 'video')} must be "
                f"indexed again. Search uses {self.models.get_active_model(user, task).name} until then."
            )
            return {self.status: markup.render_warning(message), self.reindex_row: gr.update(visible=True)}
        return self._activate_model(user, entry, bar, reindex=False)

    def reindex_and_activate(
        self, name: str, task: Task, request: gr.Request, bar: gr.Progress = PROGRESS_BAR
    ) -> Updates:
        """Reindex the gallery with the model, and activate it."""
        user = get_user(request)
        return self._activate_model(user, self.models.get_model(user, name, task), bar, reindex=True)

    def rename_model(self, name: str, task: Task, new_name: str, request: gr.Request) -> Updates:
        """Rename the model and its annotation project."""
        user = get_user(request)
        entry = self.context.projects.rename_model(user, self.models.get_model(user, name, task), new_name.strip())
        return self._render_tab(user, entry, f"{name} is now named {entry.name}.")

    def request_deletion(self, name: str) -> Updates:
        """Show the button that confirms the deletion."""
        return {self.status: "", self.confirm_button: gr.update(value=f"Delete “{name}” for good", visible=True)}

    def delete_model(self, name: str, task: Task, request: gr.Request) -> Updates:
        """Delete the model, and select the active one."""
        user = get_user(request)
        self.context.training.delete_model(user, self.models.get_model(user, name, task))
        message = f"Deleted {name}. Any segments that you gave it are still on the Teach tab."
        return self._render_tab(user, self.models.get_active_model(user, task), message)

    def pull_model(self, hub_id: str, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Download `hub_id`, and select it without activating it."""
        user = get_user(request)
        with job_context(bar):
            entry = self.models.pull_model(user, hub_id)
        return self._render_tab(user, entry, f"Pulled {entry.name}. Press Use this model to switch.")

    def adapt_backbone(self, backbone: str, request: gr.Request, bar: gr.Progress = PROGRESS_BAR) -> Updates:
        """Create both tasks' models for `backbone`, and select the actions model."""
        user = get_user(request)
        with job_context(bar) as progress:
            actions_entry, retrieval_entry = self.context.training.adapt_backbone(user, backbone, progress)
        message = (
            f"Made “{actions_entry.name}” and, under Search, “{retrieval_entry.name}”. "
            "Press Use this model to switch to each."
        )
        return self._render_tab(user, actions_entry, message)

    def publish_model(self, name: str, task: Task, hub_id: str, public: bool, request: gr.Request) -> Updates:
        """Upload the model to the repository `hub_id`."""
        user = get_user(request)
        entry = self.models.get_model(user, name, task)
        published_id = self.models.publish_model(user, entry.name, task, hub_id, public)
        message = f"Published {_describe_model(entry)} {'for everybody' if public else 'privately'} as {published_id}."
        return {self.status: markup.render_hint(message)}

    def _activate_model(self, user: User, entry: ModelEntry, bar: gr.Progress, reindex: bool) -> Updates:
        with job_context(bar) as progress:
            warnings = self.models.activate_model(user, entry, progress, reindex)
        updates = self._render_tab(user, entry, f"Now using {entry.name}.")
        updates[self.status] += "".join(map(markup.render_warning, truncate_messages(warnings)))
        return updates

    def _bind_event(self, trigger: Any, handler: Callable[..., Updates], inputs: Sequence[Any], **options: Any) -> Any:
        outputs = [self.task, self.table, self.model, self.last_active_name, self.card]
        outputs += [self.reindex_row, self.edit_panel, self.confirm_button, self.hub_panel, self.publish_button]
        return bind_event(trigger, handler, inputs, outputs, status=self.status, **options)

    def _render_tab(self, user: User, selected_entry: ModelEntry, message: str = "") -> Updates:
        updates = self._render_table(user, selected_entry) | self._render_details(user, selected_entry)
        return updates | {self.status: markup.render_hint(message) if message else ""}

    def _render_table(self, user: User, selected_entry: ModelEntry) -> Updates:
        entries = self.models.list_models(user, selected_entry.task)
        active_entry = self.models.get_active_model(user, selected_entry.task)
        return {
            self.task: selected_entry.task,
            self.table: render_model_table(entries, active_entry),
            self.model: gr.update(choices=[entry.name for entry in entries], value=selected_entry.name),
            self.last_active_name: active_entry.name,
            self.hub_panel: gr.update(visible=user.is_owner),
        }

    def _render_details(self, user: User, entry: ModelEntry) -> Updates:
        return {
            self.status: "",
            self.card: render_model_card(entry),
            self.publish_button: f"Publish {_describe_model(entry)}",
            self.reindex_row: gr.update(visible=False),
            self.confirm_button: gr.update(visible=False),
            self.edit_panel: gr.update(visible=entry in self.context.training.list_user_models(user)),
        }


def _describe_model(entry: ModelEntry) -> str:
    return f"the {'actions' if entry.task == 'actions' else 'search'} model “{entry.name}”"
