"""Endpoints for action recognition and training."""

from pathlib import Path

import gradio as gr

from brdemo.actions.chapters import add_spoken_titles, get_chapter_warning
from brdemo.actions.export import write_export_files
from brdemo.actions.results import Recognition
from brdemo.datasets.action_dataset import apply_unused_regions
from brdemo.datasets.annotation_import import import_annotations
from brdemo.errors import InputError
from brdemo.regions import parse_regions
from brdemo.services.recognizer_cache import get_recognizer
from brdemo.services.users import User
from brdemo.ui.auth.identity import get_user
from brdemo.ui.endpoints.base import Endpoints, JsonResponse, require_argument
from brdemo.ui.server.jobs import PROGRESS_BAR, job_context, redact_server_paths, translate_errors


class ActionEndpoints(Endpoints):
    """Recognises actions in one video, and trains supervised models."""

    def recognize(
        self,
        request: gr.Request,
        video: str,
        labels: str = "",
        procedure: str = "",
        model: str = "",
        region: str = "",
        explain: bool = False,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> JsonResponse:
        """Count the actions in a video, and name them in order.

        Args:
            video: The video file.
            labels: The actions to look for, one per line. If empty, the model's labels.
            procedure: Expected steps in order, one per line. Adds a report on them.
            model: A name from list_models. If empty, the active model.
            region: NAME=X,Y,WIDTH,HEIGHT in fractions of the frame, to analyse only that part.
            explain: Add the model's intermediate outputs, and the distribution of the count.
        """
        return self._recognize_video(get_user(request), video, labels, procedure, model, region, bar, explain).to_dict()

    def export(
        self,
        request: gr.Request,
        video: str,
        labels: str = "",
        procedure: str = "",
        model: str = "",
        region: str = "",
        spoken_chapters: bool = False,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> list[str]:
        """Find a video's actions, and return them as JSON, CSV, WebVTT and chapter files.

        Args:
            video: The video file.
            labels: The actions to look for, one per line. If empty, the model's labels.
            procedure: Expected steps in order, one per line. Adds a report on them to the JSON.
            model: A name from list_models. If empty, the active model.
            region: NAME=X,Y,WIDTH,HEIGHT in fractions of the frame, to analyse only that part.
            spoken_chapters: Title the chapters by what is said in them.
        """
        result = self._recognize_video(get_user(request), video, labels, procedure, model, region, bar)
        if spoken_chapters:
            with job_context(bar) as progress:
                result = add_spoken_titles(result, progress)
        if warning := get_chapter_warning(result):
            gr.Warning(warning)
        with translate_errors():
            directory = self.context.sessions.get_session(get_user(request)).create_output_directory()
            return list(map(str, write_export_files(result, directory)))

    def teach(
        self,
        request: gr.Request,
        videos: list[str],
        segments: str,
        name: str,
        replace: bool = False,
        subject: str = "",
        regions: str = "",
        model: str = "",
        bar: gr.Progress = PROGRESS_BAR,
    ) -> JsonResponse:
        """Train a supervised model on labelled videos. Then pass its name to recognize.

        Args:
            videos: The video files.
            segments: A table with the columns video, start, end and label, or another tool's export.
            name: A name for the model.
            replace: Replace a model of that name that you trained before.
            subject: The subject to import from a BORIS table that has several.
            regions: NAME=X,Y,WIDTH,HEIGHT, one per line, for the table's regions or subjects of those names.
            model: accurate (the default), or fast for a model that reads only optical flow.
        """
        with job_context(bar) as progress:
            if model and model not in ("accurate", "fast"):
                raise InputError(f"The model to train is 'accurate' or 'fast', not '{model}'.")
            paths = {Path(file).name: Path(file) for file in require_argument(videos, "video")}
            if len(paths) < len(set(videos)):
                raise InputError(
                    "Two of the videos have the same name. Rename one, so that the table can tell them apart."
                )
            tables, parsed_regions = [Path(require_argument(segments, "table of segments"))], parse_regions(regions)
            imported = import_annotations(
                tables, paths, progress=progress, subject=subject or None, regions=parsed_regions
            )
            dataset = apply_unused_regions(imported.to_dataset(paths), parsed_regions)
            result = self.context.training.train_model(
                get_user(request), dataset, (name or "").strip(), progress, replace, use_fast_model=model == "fast"
            )
            return result.to_dict() | {"notes": list(map(redact_server_paths, imported.notes))}

    def _recognize_video(
        self,
        user: User,
        video: str,
        labels: str,
        procedure: str,
        model: str,
        region: str,
        bar: gr.Progress,
        explain: bool = False,
    ) -> Recognition:
        with job_context(bar) as progress:
            recognizer = get_recognizer(self.context.models.get_model(user, model))
            path = require_argument(video, "video")
            return recognizer.recognize(
                path, labels, procedure=procedure, region=region, explain=explain, progress=progress
            )
