"""Endpoints for model management."""

from typing import get_args

import gradio as gr

from brdemo.checkpoints.serialization import Task
from brdemo.ui.auth.identity import get_user
from brdemo.ui.endpoints.base import Endpoints, JsonResponse, require_argument
from brdemo.ui.server.jobs import PROGRESS_BAR, job_context, translate_errors


class ModelEndpoints(Endpoints):
    """Lists, activates, renames, deletes, pulls, adapts and publishes models."""

    def list_models(self, request: gr.Request) -> JsonResponse:
        """List the models that you can use, with their sizes, scores and cards."""
        with translate_errors():
            user, models = get_user(request), self.context.models
            entries = [entry for task in get_args(Task) for entry in models.list_models(user, task)]
            active = [models.get_active_model(user, task) for task in get_args(Task)]
            return {"models": [entry.to_dict() | {"in_use": entry in active, "card": entry.card} for entry in entries]}

    def use_model(
        self,
        request: gr.Request,
        name: str,
        task: Task = "actions",
        index_again: bool = False,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> JsonResponse:
        """Switch to another model. A visitor can switch only the actions model, and only for themselves.

        Args:
            name: A name from list_models.
            task: The model's task: actions or retrieval.
            index_again: Reindex the gallery's videos if this search model has another backbone.
        """
        with job_context(bar) as progress:
            user = get_user(request)
            entry = self.context.models.get_model(user, name, task)
            return entry.to_dict() | {
                "warnings": self.context.models.activate_model(user, entry, progress, index_again)
            }

    def rename_model(self, request: gr.Request, name: str, new_name: str, task: Task = "actions") -> JsonResponse:
        """Rename a model that you trained.

        Args:
            name: A name from list_models.
            new_name: Up to 60 letters, digits, spaces and hyphens.
            task: The model's task: actions or retrieval.
        """
        with translate_errors():
            user = get_user(request)
            entry = self.context.models.get_model(user, require_argument(name, "model"), task)
            return self.context.projects.rename_model(user, entry, (new_name or "").strip()).to_dict()

    def delete_model(self, request: gr.Request, name: str, task: Task = "actions") -> JsonResponse:
        """Delete a model that you trained, permanently.

        Args:
            name: A name from list_models.
            task: The model's task: actions or retrieval.
        """
        with translate_errors():
            user = get_user(request)
            entry = self.context.models.get_model(user, require_argument(name, "model"), task)
            self.context.training.delete_model(user, entry)
            return {"deleted": name}

    def pull_model(self, request: gr.Request, hub_id: str) -> JsonResponse:
        """Download a model from the Hugging Face Hub. For the app's owner only.

        Args:
            hub_id: owner/name, or owner/name@revision.
        """
        with translate_errors():
            return self.context.models.pull_model(get_user(request), hub_id or "").to_dict()

    def adapt_backbone(self, request: gr.Request, backbone: str, bar: gr.Progress = PROGRESS_BAR) -> JsonResponse:
        """Create an actions model and a search model for another backbone. For the app's owner only.

        Args:
            backbone: The Hub id of an open_clip model.
        """
        with job_context(bar) as progress:
            entries = self.context.training.adapt_backbone(get_user(request), backbone or "", progress)
            return {"models": [entry.to_dict() for entry in entries]}

    def publish_model(
        self, request: gr.Request, name: str, hub_id: str, task: Task = "actions", public: bool = False
    ) -> JsonResponse:
        """Upload a model to the Hugging Face Hub. For the app's owner only.

        Args:
            name: A name from list_models.
            hub_id: The repository to create or update, as owner/name.
            task: The model's task: actions or retrieval.
            public: Make the repository public.
        """
        with translate_errors():
            name = require_argument(name, "model")
            return {"model": self.context.models.publish_model(get_user(request), name, task, hub_id or "", public)}
