"""The state of one page's Actions tab: its input videos, and the recognition job for them."""

import functools
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from brdemo.actions.batch import recognize_all, select_table_labels
from brdemo.actions.explanation.results import Explanation
from brdemo.actions.recordings import sort_for_joining
from brdemo.actions.results import Recognition
from brdemo.checkpoints.registry import ModelEntry
from brdemo.errors import BrdemoError, InputError
from brdemo.regions import Region, parse_regions
from brdemo.services.jobs import LOADING_STAGE, Job
from brdemo.services.recognizer_cache import get_model_version, get_recognizer
from brdemo.sources import VideoSource, get_files, get_region, with_region
from brdemo.utils.progress import ProgressCallback
from brdemo.video.discovery import CollectedVideos
from brdemo.video.joining import join_videos

# A large batch publishes its partial results about this many times.
MAX_BATCH_UPDATES = 100
# The page has a row for each region of each video.
MAX_ROWS = 8000

type Outcome = Recognition | BrdemoError


@dataclass(frozen=True)
class InputVideo:
    """A video selected by the user. `path` may be a `VideoSource`, for joined files or for a region."""

    name: str
    """The display name, including any subdirectory."""
    path: Path
    mtime_ns: int = 0
    """Distinguishes the file from a later one at the same path."""

    @property
    def region_name(self) -> str:
        """The name of the region, or "" for the whole frame."""
        return region.name if (region := get_region(self.path)) else ""

    @property
    def recording(self) -> "InputVideo":
        """This video without its region."""
        return replace(self, path=with_region(self.path, None))

    def check_files(self, progress: ProgressCallback) -> None:
        """Raise InputError if the video consists of files that cannot be joined."""
        join_videos(get_files(self.path), progress)


@dataclass(frozen=True)
class FormInput:
    """The text of the labels, procedure and regions boxes."""

    labels: str = ""
    steps: str = ""
    regions: str = ""


@dataclass(frozen=True)
class RecognitionRequest:
    """Everything besides the video that determines a result."""

    form_input: FormInput
    model: ModelEntry
    model_version: int
    is_example: bool = False


@dataclass(frozen=True)
class ModelInfo:
    """Model properties needed for display, copied because the model may be renamed or deleted later."""

    table_labels: Sequence[str] = ()
    is_supervised: bool = False
    device_name: str = ""


@dataclass(eq=False)
class BatchResult:
    """The result of a recognition job. `outcomes` grows as the job proceeds."""

    request: RecognitionRequest
    videos: list[InputVideo]
    outcomes: dict[InputVideo, Outcome]
    model_info: ModelInfo = ModelInfo()
    previews: dict[InputVideo, tuple[float, Recognition]] = field(default_factory=dict)
    """The seconds analysed so far and the partial result, for the video in progress."""

    def get_recognitions(self) -> dict[InputVideo, Recognition]:
        """Return the successful outcomes, in input order."""
        outcomes = ((video, self.outcomes.get(video)) for video in self.videos)
        return {video: outcome for video, outcome in outcomes if isinstance(outcome, Recognition)}

    def explain_video(self, video: InputVideo, progress: ProgressCallback) -> Explanation:
        """Return the explanation of the result of `video`, from its cached features."""
        form_input, model = self.request.form_input, self.request.model
        if get_model_version(model) != self.request.model_version:
            raise InputError("The model has changed since this result. Press Find actions again.")
        result = get_recognizer(model).recognize(
            video.path, form_input.labels, procedure=form_input.steps, explain=True, progress=progress
        )
        assert result.explanation
        return result.explanation


@dataclass
class ActionsSession:
    """The input videos of one page, the selected one, and the job whose results apply to them."""

    files: list[InputVideo] = field(default_factory=list)
    directory: Path | None = None
    """The server-side directory that `files` were listed from."""
    recordings: list[InputVideo] = field(default_factory=list)
    """`files`, or the one recording that they were joined into."""
    videos: list[InputVideo] = field(default_factory=list)
    """An entry for each recording, or for each of its regions once a job has regions."""
    selected_video: InputVideo | None = None
    player_video: InputVideo | None = None
    """The selected recording, once a playable file of it has been requested for the player."""
    job: Job[BatchResult] | None = None
    rendered_outcome: Outcome | None = None
    """The outcome on the page, so that a job's later updates do not render it again."""
    playable_copies: dict[str, InputVideo] = field(default_factory=dict)
    """The original of each copy made for the player, by the copy's file name. Recognition uses the original."""
    _last_result: BatchResult | None = None
    _example_input: FormInput | None = None
    _stashed_input: FormInput = FormInput()

    @property
    def is_batch(self) -> bool:
        """Whether there is more than one video or region."""
        return len(self.videos) > 1

    @property
    def selected_recording(self) -> InputVideo | None:
        """The selected video without its region, which is what the player shows."""
        return self.selected_video.recording if self.selected_video else None

    def set_videos(self, videos: list[InputVideo], directory: Path | None = None) -> None:
        """Replace the input videos, select the first, and discard the job."""
        self.files, self.directory = videos, directory
        self._set_recordings(videos)

    def set_joined(self, is_joined: bool) -> None:
        """Read `files` as one recording or separately. Checking them is slow, and left to the job and the player."""
        recordings = self.files
        if is_joined and len(self.files) > 1:
            paths = {file.name: file.path for file in self.files}
            names, mtime_ns = sort_for_joining(paths), max(file.mtime_ns for file in self.files)
            recordings = [InputVideo(names[0], VideoSource([paths[name] for name in names]), mtime_ns)]
        self._set_recordings(recordings)

    def _set_recordings(self, recordings: list[InputVideo]) -> None:
        self.discard_job()
        self.videos = self.recordings = recordings
        self.player_video = None
        self.select_video(recordings[0] if recordings else None)

    def select_video(self, video: InputVideo | None) -> None:
        """Make `video` the one whose result and playback are shown. The regions of a recording share the player."""
        self.selected_video, self.rendered_outcome = video, None
        if self.player_video != self.selected_recording:
            self.player_video = None

    def discard_job(self) -> None:
        """Cancel the job, and stop showing its results."""
        job, self.job, self.rendered_outcome = self.job, None, None
        if job:
            job.cancel()

    def submit_job(self, request: RecognitionRequest) -> None:
        """Create the job for `request`, reusing the last job's recognitions if its request was equal."""
        self.discard_job()
        self._apply_regions(parse_regions(request.form_input.regions))
        result = BatchResult(request, self.videos, {})
        if self._last_result and self._last_result.request == request:
            recognitions = self._last_result.get_recognitions()
            result.outcomes = {video: recognitions[video] for video in self.videos if video in recognitions}
            result.model_info = self._last_result.model_info
        self._last_result, self.job = result, Job(self._recognize_videos, result, LOADING_STAGE)

    def cancel_queued_job(self) -> None:
        """Cancel the job if it has not started, because the event that would run it was rejected."""
        if (job := self.job) and job.state == "queued":
            job.cancel()

    def get_selected_outcome(self) -> Outcome | None:
        """Return the selected video's outcome, if the job has produced it."""
        job, video = self.job, self.selected_video
        return job.result.outcomes.get(video) if job and video else None

    def stash_form_input(self, form_input: FormInput, example_input: FormInput) -> None:
        """Save the user's `form_input` while the boxes show `example_input`."""
        self._stashed_input, self._example_input = self.restore_form_input(form_input), example_input

    def restore_form_input(self, form_input: FormInput) -> FormInput:
        """Return `form_input` with the stashed text in each box that still has the example's text."""
        example_input, self._example_input = self._example_input, None
        if example_input is None:
            return form_input
        texts = zip(astuple(form_input), astuple(example_input), astuple(self._stashed_input), strict=True)
        return FormInput(*(stashed if current == example else current for current, example, stashed in texts))

    def _apply_regions(self, regions: Sequence[Region]) -> None:
        """List each region of each recording, and keep the selected recording selected."""
        if (row_count := len(self.recordings) * len(regions)) > MAX_ROWS:
            raise InputError(
                f"These videos and regions give {row_count:,} results, and the page takes {MAX_ROWS:,} at a time. "
                "`brdemo recognize` takes any number."
            )
        self.videos = [
            replace(recording, path=with_region(recording.path, region))
            for recording in self.recordings
            for region in regions
        ] or self.recordings
        if self.selected_video not in self.videos:
            self.select_video(
                next((video for video in self.videos if video.recording == self.selected_recording), None)
            )

    def _recognize_videos(self, job: Job[BatchResult], progress: ProgressCallback) -> str:
        result, form_input = job.result, job.result.request.form_input
        result.videos[0].check_files(progress)  # Joined files are the only recording.
        recognizer = get_recognizer(result.request.model)
        result.model_info = ModelInfo(
            select_table_labels(recognizer, form_input.labels), recognizer.has_fixed_labels, recognizer.device_name
        )
        pending_videos = [video for video in result.videos if video not in result.outcomes]
        on_preview = functools.partial(_publish_preview, job, pending_videos[0]) if len(pending_videos) == 1 else None
        outcomes = recognize_all(
            recognizer,
            CollectedVideos([(video.name, video.path) for video in pending_videos]),
            form_input.labels,
            procedure=form_input.steps,
            progress=progress,
            on_preview=on_preview,
        )
        update_interval = 1 + len(pending_videos) // MAX_BATCH_UPDATES
        for index, (video, (_, outcome)) in enumerate(zip(pending_videos, outcomes, strict=True)):
            result.outcomes[video] = outcome
            if not job.is_active:
                break
            if video == self.selected_video or index % update_interval == 0:
                job.publish_result()
        return ""


def _publish_preview(job: Job[BatchResult], video: InputVideo, analyzed_seconds: float, preview: Recognition) -> None:
    job.result.previews[video] = analyzed_seconds, preview
    job.publish_result()
