"""Annotated videos and clips of recognition results, for the page and the endpoints, with a limit for visitors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brdemo.actions.results import Recognition
from brdemo.errors import InputError, VideoError
from brdemo.regions import Region
from brdemo.services.users import SessionManager, User
from brdemo.utils.progress import ProgressCallback, track_subtasks

# The limit on the total duration of the video that one request from a visitor writes.
MAX_VISITOR_SECONDS = 600


@dataclass(frozen=True)
class ActionMediaWriter:
    """Writes MP4 files for `user` to download. `regions` and `labels` are those of the run that gave the results."""

    sessions: SessionManager
    user: User
    regions: Sequence[Region]
    labels: Sequence[str]

    def write_annotated_videos(self, results: Sequence[Recognition], progress: ProgressCallback) -> list[Path]:
        """Write one annotated video for each result, and return the paths."""
        from brdemo.study.annotated_video import write_annotated_video

        directory = self._create_directory(sum(result.duration for result in results))
        return [
            write_annotated_video(
                result, result.recording, directory, regions=self.regions, labels=self.labels, progress=subprogress
            )
            for result, subprogress in track_subtasks(results, "Writing the annotated video", progress)
        ]

    def write_clips(self, results: Sequence[Recognition], progress: ProgressCallback) -> list[Path]:
        """Write one clip for each action, and return the paths."""
        from brdemo.study.clips import write_action_clips

        if not any(result.actions for result in results):
            raise InputError("No action was found, so there is no clip to save.")
        directory = self._create_directory(sum(a.end - a.start for result in results for a in result.actions))
        paths = []
        for result, subprogress in track_subtasks(results, "Writing clips", progress):
            clip_paths, failures = write_action_clips(
                result, result.recording, directory, regions=self.regions, progress=subprogress
            )
            if failures:
                raise VideoError(failures[0])
            paths += clip_paths
        return paths

    def _create_directory(self, seconds: float) -> Path:
        if not self.user.is_owner and seconds > MAX_VISITOR_SECONDS:
            raise InputError(
                f"A visitor can save {MAX_VISITOR_SECONDS} seconds of video at a time, and this is {seconds:,.0f}. "
                "Use a shorter video, or run brdemo on your own machine."
            )
        return self.sessions.get_session(self.user).create_output_directory()
