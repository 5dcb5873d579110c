"""Endpoints that recognise many videos, and return their results, a report, annotated videos or clips."""

from dataclasses import dataclass
from pathlib import Path

import gradio as gr

from brdemo.actions.batch import recognize_all, select_table_labels
from brdemo.actions.recordings import get_join_warning
from brdemo.actions.results import Recognition
from brdemo.actions.summary_table import summary_csv
from brdemo.actions.uncertainty import find_uncertain_moments
from brdemo.datasets.labels import parse_labels
from brdemo.errors import InputError, VideoError
from brdemo.regions import Region, parse_regions
from brdemo.services.action_media import ActionMediaWriter
from brdemo.services.recognizer_cache import get_recognizer
from brdemo.services.users import User
from brdemo.ui.auth.identity import get_user
from brdemo.ui.endpoints.base import Endpoints, JsonResponse, require_argument
from brdemo.ui.server.jobs import PROGRESS_BAR, escape_message, job_context, redact_server_paths
from brdemo.ui.video_selection import (
    create_uploaded_videos,
    deduplicate_names,
    list_directory_videos,
    resolve_directory,
)
from brdemo.utils.progress import ProgressCallback
from brdemo.video.discovery import CollectedVideos
from brdemo.video.joining import describe_chapters

JOIN_ADVICE = "pass them in this order with join=True"


@dataclass(frozen=True)
class BatchRequest:
    """The arguments that all of these endpoints share, as the client sent them."""

    videos: list[str] | None
    labels: str
    procedure: str
    model: str
    directory: str
    regions: str
    join: bool


@dataclass(frozen=True)
class BatchResponse:
    """The outcomes of a `BatchRequest`, with the labels that get a row in a table."""

    outcomes: list[tuple[str, Recognition | VideoError]]
    table_labels: list[str]
    regions: list[Region]
    notes: list[str]

    def get_recognitions(self) -> list[Recognition]:
        """Return the successful outcomes."""
        return [outcome for _, outcome in self.outcomes if isinstance(outcome, Recognition)]


class BatchEndpoints(Endpoints):
    """Each endpoint recognises its videos. Features are cached, so a second call on the same videos is fast."""

    def recognize_many(
        self,
        request: gr.Request,
        videos: list[str] | None = None,
        labels: str = "",
        procedure: str = "",
        model: str = "",
        folder: str = "",
        regions: str = "",
        join: bool = False,
        explain: bool = False,
        uncertain: int = 0,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> JsonResponse:
        """Find the actions of many videos. A video that fails gets an error entry, and does not stop the others.

        Args:
            videos: The video files, or the numbered images of one video.
            labels: The actions to look for, one per line. If empty, the model's labels.
            procedure: Expected steps in order, one per line. Adds a report on them.
            model: A name from list_models. If empty, the active model.
            folder: A directory of videos on the server. For the app's owner only.
            regions: NAME=X,Y,WIDTH,HEIGHT in fractions of the frame, one per line. Each gets its own result.
            join: Read the videos, in the order given, as one recording.
            explain: Add the model's intermediate outputs to each result.
            uncertain: The number of moments to list that most need a label, across all videos.
        """
        with job_context(bar) as progress:
            if (uncertain := uncertain or 0) < 0:
                raise InputError(f"uncertain is a number of moments, and cannot be {uncertain}.")
            arguments = BatchRequest(videos, labels, procedure, model, folder, regions, join)
            batch = self._recognize_batch(get_user(request), arguments, progress, explain)
            moments = find_uncertain_moments(batch.get_recognitions(), uncertain)
            return {
                "results": [_serialize_outcome(name, outcome) for name, outcome in batch.outcomes],
                "table": summary_csv(batch.outcomes, batch.table_labels, has_procedure=bool(parse_labels(procedure))),
                "notes": batch.notes,
                **({"uncertain": [moment.to_dict() for moment in moments]} if uncertain else {}),
            }

    def report(
        self,
        request: gr.Request,
        videos: list[str] | None = None,
        labels: str = "",
        procedure: str = "",
        model: str = "",
        folder: str = "",
        regions: str = "",
        join: bool = False,
        groups: str | None = None,
        bin_seconds: float | None = None,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> list[str]:
        """Find the actions of many videos, and return report.html with its tables as CSV files.

        Args:
            videos: The video files.
            labels: The actions to look for, one per line. If empty, the model's labels.
            procedure: Expected steps in order, one per line.
            model: A name from list_models. If empty, the active model.
            folder: A directory of videos on the server. For the app's owner only.
            regions: NAME=X,Y,WIDTH,HEIGHT in fractions of the frame, one per line. Each gets its own result.
            join: Read the videos, in the order given, as one recording.
            groups: A table with the columns video and group, to compare groups.
            bin_seconds: The length of a time bin. If empty, it is chosen from the durations.
        """
        from brdemo.study.groups import find_groups, read_groups
        from brdemo.study.report import write_report
        from brdemo.study.statistics import validate_bin_seconds

        with job_context(bar) as progress:
            user = get_user(request)
            validate_bin_seconds(bin_seconds)
            group_table = read_groups(Path(groups)) if groups else None
            if folder and not groups:
                group_table = find_groups([resolve_directory(user, folder)])
            arguments = BatchRequest(videos, labels, procedure, model, folder, regions, join)
            batch = self._recognize_batch(user, arguments, progress)
            _show_warnings(batch.notes)
            paths = write_report(
                batch.outcomes,
                self.context.sessions.get_session(user).create_output_directory(),
                batch.table_labels,
                groups=group_table,
                bin_seconds=bin_seconds,
                progress=progress,
            )
            return list(map(str, paths))

    def render(
        self,
        request: gr.Request,
        videos: list[str] | None = None,
        labels: str = "",
        procedure: str = "",
        model: str = "",
        regions: str = "",
        join: bool = False,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> list[str]:
        """Find the actions of videos, and return an MP4 for each result that shows its labels and timeline.

        Args:
            videos: The video files.
            labels: The actions to look for, one per line. If empty, the model's labels.
            procedure: Expected steps in order, one per line.
            model: A name from list_models. If empty, the active model.
            regions: NAME=X,Y,WIDTH,HEIGHT in fractions of the frame, one per line. Each gets its own result.
            join: Read the videos, in the order given, as one recording.
        """
        with job_context(bar) as progress:
            arguments = BatchRequest(videos, labels, procedure, model, "", regions, join)
            writer, results = self._prepare_media(get_user(request), arguments, progress)
            return list(map(str, writer.write_annotated_videos(results, progress)))

    def action_clips(
        self,
        request: gr.Request,
        videos: list[str] | None = None,
        labels: str = "",
        procedure: str = "",
        model: str = "",
        regions: str = "",
        join: bool = False,
        bar: gr.Progress = PROGRESS_BAR,
    ) -> list[str]:
        """Find the actions of videos, and return an MP4 clip of each action.

        Args:
            videos: The video files.
            labels: The actions to look for, one per line. If empty, the model's labels.
            procedure: Expected steps in order, one per line.
            model: A name from list_models. If empty, the active model.
            regions: NAME=X,Y,WIDTH,HEIGHT in fractions of the frame, one per line. Each gets its own result.
            join: Read the videos, in the order given, as one recording.
        """
        with job_context(bar) as progress:
            arguments = BatchRequest(videos, labels, procedure, model, "", regions, join)
            writer, results = self._prepare_media(get_user(request), arguments, progress)
            return list(map(str, writer.write_clips(results, progress)))

    def _prepare_media(
        self, user: User, arguments: BatchRequest, progress: ProgressCallback
    ) -> tuple[ActionMediaWriter, list[Recognition]]:
        """Return a writer and the results. A failed video raises, because a list of files has no entry for it."""
        batch = self._recognize_batch(user, arguments, progress)
        for _, outcome in batch.outcomes:
            if isinstance(outcome, VideoError):
                raise outcome
        _show_warnings(batch.notes)
        return ActionMediaWriter(
            self.context.sessions, user, batch.regions, batch.table_labels
        ), batch.get_recognitions()

    def _recognize_batch(
        self, user: User, arguments: BatchRequest, progress: ProgressCallback, explain: bool = False
    ) -> BatchResponse:
        regions = parse_regions(arguments.regions)
        videos = self._collect_videos(user, arguments)
        names = [name for name, _ in videos.named_paths]
        note = get_join_warning(names) if arguments.join else describe_chapters(map(Path, names), JOIN_ADVICE)
        recognizer = get_recognizer(self.context.models.get_model(user, arguments.model))
        outcomes = recognize_all(
            recognizer,
            videos,
            arguments.labels,
            procedure=arguments.procedure,
            regions=regions,
            join=arguments.join,
            explain=explain,
            progress=progress,
        )
        redacted_outcomes = [
            (name, VideoError(redact_server_paths(str(outcome))) if isinstance(outcome, VideoError) else outcome)
            for name, outcome in outcomes
        ]
        notes = [*videos.notes, note] if note else videos.notes
        return BatchResponse(redacted_outcomes, select_table_labels(recognizer, arguments.labels), regions, notes)

    def _collect_videos(self, user: User, arguments: BatchRequest) -> CollectedVideos:
        """Return the videos of the server's directory and the uploads under unique names."""
        listed_videos, notes = list_directory_videos(user, arguments.directory) if arguments.directory else ([], [])
        uploaded_videos = create_uploaded_videos(
            [(path.name, path) for path in map(Path, arguments.videos or [])],
            self.context.sessions.get_session(user).create_output_directory,
        )
        videos = deduplicate_names(require_argument(listed_videos + uploaded_videos, "video"))
        named_paths = [(video.name, video.path) for video in videos]
        return CollectedVideos(named_paths, {video.path for video in listed_videos}, notes)


def _show_warnings(notes: list[str]) -> None:
    for note in notes:
        gr.Warning(escape_message(note))


def _serialize_outcome(name: str, outcome: Recognition | VideoError) -> JsonResponse:
    if isinstance(outcome, VideoError):
        return {"video": name, "error": str(outcome)}
    return outcome.to_dict()
