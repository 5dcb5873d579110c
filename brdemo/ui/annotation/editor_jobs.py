"""RPC handlers of the annotation editor that submit a job: training, proposing segments and adding a directory."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from brdemo.actions.recognizer import Recognizer
from brdemo.actions.results import Action
from brdemo.annotation import active_learning
from brdemo.annotation.provenance import Provenance
from brdemo.annotation.schema import ProjectVideo
from brdemo.annotation.store import ProjectStore
from brdemo.annotation.tables import import_table
from brdemo.checkpoints.registry import ModelEntry
from brdemo.datasets.annotation_import import truncate_messages
from brdemo.datasets.examples import tea_videos
from brdemo.datasets.formats.loader import TABLE_SUFFIXES
from brdemo.errors import InputError, VideoError
from brdemo.services.app_context import AppContext
from brdemo.services.jobs import Job
from brdemo.services.path_input import parse_directory
from brdemo.services.project_service import hash_weights, make_numbered_name
from brdemo.services.recognizer_cache import get_recognizer
from brdemo.services.users import User
from brdemo.training.actions.train import TrainingResult
from brdemo.ui import markup
from brdemo.ui.auth.identity import get_user
from brdemo.ui.server.jobs import redact_server_paths
from brdemo.ui.video_selection import list_directory_videos
from brdemo.utils.progress import ProgressCallback, track_progress, track_subtasks
from brdemo.video.files import format_video_error


class EditorJobs:
    """The handlers are listed in `calls`. Each project has at most one active job, which the editor polls."""

    def __init__(self, context: AppContext) -> None:
        self.context, self.jobs, self.models = context, context.projects.jobs, context.models
        self.calls: list[Callable[..., Any]] = [
            self.get_job_status,
            self.cancel_job,
            self.train_actions,
            self.train_example,
            self.propose_segments,
            self.train_retrieval,
            self.add_directory,
        ]

    def get_job_status(self, request: gr.Request, project_id: str) -> dict[str, Any]:
        """Return the status of the project's latest job, and the project's `version`."""
        store = self.context.projects.open_project(get_user(request), project_id)
        job = self.jobs.get_job(store.directory)
        status = None
        if job:
            status = job.get_status()
            status |= {"message": redact_server_paths(status["message"]), "result": job.result}
        return {"job": status, "version": store.get_change_token()}

    def cancel_job(self, request: gr.Request, project_id: str) -> None:
        """Cancel the project's active job."""
        self.jobs.cancel_job(self.context.projects.open_project(get_user(request), project_id).directory)

    def train_actions(self, request: gr.Request, project_id: str) -> None:
        """Submit a job that trains the project's model, then proposes segments for every unfinished video."""
        store = self.context.projects.open_project(get_user(request), project_id)

        def run(job: Job[dict[str, Any]], progress: ProgressCallback) -> str:
            return self._run_round(get_user(request), store, job, progress)

        self.jobs.submit_job(store.directory, Job(run, {}, operation="train_actions"))

    def train_example(self, request: gr.Request, project_id: str) -> None:
        """Submit a job that adds the example's videos with their labels, keeping the user's edits, and trains."""
        store = self.context.projects.open_project(get_user(request), project_id)

        def run(job: Job[dict[str, Any]], progress: ProgressCallback) -> str:
            directory = tea_videos.get_project_directory()
            paths = [recording.get_path() for recording in tea_videos.TRAINING_RECORDINGS]
            video_ids = {
                path.name: store.add_video(path, path.name, copy=True)
                for path in track_progress(paths, "Adding videos", progress)
            }
            for table_name in ("labels.txt", "segments.csv"):
                import_table(store, directory / table_name, video_ids, "keep")
            return self._run_round(get_user(request), store, job, progress)

        self.jobs.submit_job(store.directory, Job(run, {}, "Drawing the example's videos", operation="train_example"))

    def propose_segments(self, request: gr.Request, project_id: str, video_id: str) -> None:
        """Submit a job that proposes segments for one video: zero-shot until any video is done, then supervised."""
        store = self.context.projects.open_project(get_user(request), project_id)

        def run(job: Job[dict[str, Any]], progress: ProgressCallback) -> str:
            project = store.load()
            if any(other.done and other.segments for other in project.videos):
                model = self._train_if_stale(get_user(request), store, progress)
                version = hash_weights(model.folder)
            elif project.labels:
                model = self.models.get_zero_shot_model(get_user(request))
                version = f"{model.name} on {[label.name for label in project.labels]}"
            else:
                raise InputError("Add the labels first.")
            if failures := self._save_proposals(store, get_recognizer(model), version, [video_id], progress):
                raise InputError(failures[0])
            count_text = markup.format_count(len(store.load().get_video(video_id).proposal or []), "segment")
            if get_recognizer(model).has_fixed_labels:
                return f"“{model.name}” proposes {count_text}."
            return (
                f"The zero-shot model is confident of {count_text}. "
                "Once one video is done, proposals come from your own model."
            )

        self.jobs.submit_job(store.directory, Job(run, {}, operation=("propose_segments", video_id)))

    def train_retrieval(self, request: gr.Request, project_id: str) -> None:
        """Submit a job that trains a retrieval model, under a new name because the gallery uses the last one."""
        store = self.context.projects.open_project(get_user(request), project_id)

        def run(job: Job[dict[str, Any]], progress: ProgressCallback) -> str:
            project, galleries = store.load(), self.context.galleries
            name = make_numbered_name(
                f"{project.name} search", self.context.training.get_reserved_names(get_user(request))
            )
            output_directory = self.models.get_models_directory(get_user(request), persistent=True) / name
            return galleries.train_model(
                get_user(request),
                active_learning.build_training_dataset(project, store.directory),
                output_directory,
                progress,
            )

        self.jobs.submit_job(store.directory, Job(run, {}, operation="train_retrieval"))

    def add_directory(self, request: gr.Request, project_id: str, directory: str) -> None:
        """Submit a job that adds a server-side directory. Its result has the videos' ids by name, and the tables."""
        store = self.context.projects.open_project(get_user(request), project_id)
        videos, warnings = list_directory_videos(get_user(request), directory)

        def run(job: Job[dict[str, Any]], progress: ProgressCallback) -> str:
            initial_count, video_ids = store.load().count_recordings(), {}
            for video in track_progress(videos, "Adding videos", progress):
                try:
                    video_ids[video.name] = store.add_video(video.path, video.name, copy=False)
                except VideoError as error:
                    warnings.append(format_video_error(video.name, error))
            tables = [{"name": path.name, "path": str(path)} for path in _list_tables(directory)]
            job.result = {"videoIds": video_ids, "tables": tables}
            if tables:
                warnings.insert(
                    0, f"The folder also contains {', '.join(truncate_messages([table['name'] for table in tables]))}."
                )
            return " ".join(
                [
                    f"{markup.format_count(store.load().count_recordings() - initial_count, 'video')} added.",
                    *truncate_messages(warnings),
                ]
            )

        self.jobs.submit_job(store.directory, Job(run, {}, operation=("add_directory", directory)))

    def _run_round(self, user: User, store: ProjectStore, job: Job[Any], progress: ProgressCallback) -> str:
        model = self._train_if_stale(user, store, progress)
        job.is_preemptible = True
        video_ids = [video.id for video in store.load().videos if not video.done]
        failures = self._save_proposals(store, get_recognizer(model), hash_weights(model.folder), video_ids, progress)
        sentences = [f"“{model.name}” is ready, and selected on the Actions tab.", *truncate_messages(failures)]
        if suggested_video := active_learning.select_next_video(store.load()):
            sentences.append(f"Label {suggested_video.title} next: the model is least confident about it.")
        return " ".join(sentences)

    def _train_if_stale(self, user: User, store: ProjectStore, progress: ProgressCallback) -> ModelEntry:
        model = self.context.projects.sync_model(user, store)
        project = store.load()
        examples_digest = active_learning.compute_annotations_digest(project)
        if model is None or examples_digest != project.annotations_digest:
            dataset = active_learning.build_training_dataset(project, store.directory)

            def write_provenance(trained: TrainingResult) -> None:
                Provenance(
                    project_id=store.id,
                    model_digest=hash_weights(trained.folder),
                    annotations_digest=examples_digest,
                    label_ids={
                        label.name.casefold(): label.id for label in project.labels if label.name in dataset.labels
                    },
                    round=active_learning.summarize_round(len(dataset.videos), trained.cross_validation),
                ).write(trained.folder)

            self.context.training.train_model(
                user, dataset, project.name, progress, model is not None, write_provenance, project.base_model == "fast"
            )
            self.context.projects.sync_model(user, store)
            model = self.models.get_model(user, project.name)
        self.models.select_model(user, model)
        return model

    def _save_proposals(
        self, store: ProjectStore, model: Recognizer, version: str, video_ids: list[str], progress: ProgressCallback
    ) -> list[str]:
        """Save each entry's proposal as soon as it is predicted. Return the error messages of failed recordings."""
        failures, requested_ids = [], set(video_ids)
        recording_ids = dict.fromkeys(video.recording_id for video in store.load().videos if video.id in requested_ids)
        for recording_id, video_progress in track_subtasks(list(recording_ids), "Proposing segments", progress):
            try:
                project = store.load()
                entries = project.get_entries(recording_id)
                if entries := [
                    entry for entry in entries if entry.id in requested_ids and entry.proposed_by != version
                ]:
                    paths = [active_learning.require_video_path(entry, store.directory) for entry in entries]
                    labels = [label.name for label in project.labels]
                    proposals = active_learning.propose_actions(model, paths, labels, video_progress)
                    for actions, entry in zip(proposals, entries, strict=True):
                        _save_proposal(store, entry, actions, model, version)
            except (InputError, VideoError) as error:
                failures.append(str(error))
        return failures


def _save_proposal(
    store: ProjectStore, entry: ProjectVideo, actions: list[Action], model: Recognizer, version: str
) -> None:
    with store.edit_project() as project:
        video = project.get_video(entry.id)
        if video.region == entry.region:  # The user may have moved it during the prediction.
            label_ids = project.get_prediction_label_ids() if model.has_fixed_labels else project.get_label_ids()
            video.proposal, video.proposed_by = active_learning.convert_to_segments(actions, label_ids, video), version


def _list_tables(directory_text: str) -> list[Path]:
    paths = sorted(Path(parse_directory(directory_text)).expanduser().absolute().glob("[!.]*"))
    return [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES and path.is_file()]
