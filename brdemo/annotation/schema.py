"""The schema of `teaching.json`: an annotation project's videos, labels, segments and training rounds."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from brdemo.datasets.labels import MAX_LABELS, parse_labels
from brdemo.errors import InputError
from brdemo.regions import Region
from brdemo.segments import Segment
from brdemo.sources import VideoSource, with_region

FORMAT_VERSION = 3
# The digits, and the letters that are not among the editor's commands.
LABEL_KEYS = "123456789qwertyuiopafghjklcv"
# Seconds. The editor rounds its times to this.
TIME_STEP = 0.001

type BaseModelName = Literal["default", "fast"]


class StrictModel(BaseModel):
    """Base model that rejects unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Label(StrictModel):
    """An action class. Its id is stable across renames."""

    id: int
    name: str
    key: str
    """The keyboard shortcut, or empty if all of `LABEL_KEYS` were in use."""


class StoredSegment(StrictModel):
    """A segment in seconds, whose `label` is a label id."""

    label: int
    start: float = Field(ge=0)
    end: float
    confidence: float | None = None
    """The model's confidence, or None once the user has set the label."""


class ProjectVideo(StrictModel):
    """An entry of a project: a recording or one of its regions, with annotations and the latest model proposal."""

    id: str
    """The content hash of the recording. Its further entries append "-" and a random suffix."""
    name: str
    """The same for all entries of a recording."""
    file: str
    """Relative to the project directory for a copied video, and absolute otherwise."""
    later_files: list[str] = []
    """The files after `file`, if the recording is joined from several."""
    region: Region | None = None
    group: str = ""
    """The subject or site, all of whose entries are held out together in cross-validation."""
    duration: float
    """In seconds."""
    frame_rate: float
    segments: list[StoredSegment] | None = None
    """The user's annotations. Model predictions go to `proposal` instead."""
    done: bool = False
    revision: int = 0
    """Incremented on each change of `segments` or `done`, to detect conflicting edits from two windows."""
    proposal: list[StoredSegment] | None = None
    proposed_by: str = ""
    """Identifies the model and labels that produced `proposal`."""

    @property
    def recording_id(self) -> str:
        return self.id.partition("-")[0]

    @property
    def region_name(self) -> str:
        """Empty for the whole frame."""
        return self.region.name if self.region else ""

    @property
    def title(self) -> str:
        """The names of the recording and the region, for display."""
        return f"{self.name} ({self.region.name})" if self.region else self.name

    def get_path(self, project_directory: Path) -> Path:
        """Return the path of the recording, cropped to `region`. Its files may no longer exist."""
        return with_region(
            VideoSource([project_directory / file for file in (self.file, *self.later_files)]), self.region
        )

    def has_files(self, project_directory: Path) -> bool:
        """Return whether every file of the recording exists."""
        return all((project_directory / file).exists() for file in (self.file, *self.later_files))

    def set_region(self, region: Region | None) -> None:
        """Replace the region. A proposal for another rectangle is discarded."""
        if (region and region.format_rectangle()) != (self.region and self.region.format_rectangle()):
            self.proposal, self.proposed_by = None, ""
        self.region = region

    def set_segments(self, segments: list[StoredSegment], done: bool) -> None:
        """Replace the annotations and increment `revision`."""
        self.segments, self.done, self.revision = segments, done, self.revision + 1


class TrainingRound(StrictModel):
    """The cross-validation results of one training round."""

    videos: int
    """The number of training videos, where each region counts as one."""
    scores: dict[str, float] | None
    sample_description: str
    """The sample size of the cross-validation, or the reason that `scores` is None."""
    by_label: list[list[str]] = []
    """The table of per-label results, starting with its header row."""


class AnnotationProject(StrictModel):
    """The contents of `teaching.json`."""

    format_version: int = FORMAT_VERSION
    name: str
    """The name of the project and of its model."""
    labels: list[Label] = []
    next_label_id: int = 0
    """The id of the next new label. Ids are never reused."""
    videos: list[ProjectVideo] = []
    """The entries of a recording are adjacent, so that they share one decoding."""
    default_regions: list[Region] = []
    """The regions that a recording gets when it is added."""
    base_model: BaseModelName = "default"
    """What the next round trains: "fast" reads only optical flow."""
    is_example: bool = False
    rounds: list[TrainingRound] = []
    model_digest: str = ""
    """The digest of the last trained weights. A model of the same name with other weights is never overwritten."""
    annotations_digest: str = ""
    """The digest of the annotations that those weights were trained on."""
    trained_label_ids: dict[str, int] = {}
    """Label ids by the case-folded names that its models were trained with. Labels may have been renamed since."""

    def get_video(self, video_id: str) -> ProjectVideo:
        """Return the video with `video_id`, or raise InputError."""
        for video in self.videos:
            if video.id == video_id:
                return video
        raise InputError(f"Video {video_id} is not in this project any more.")

    def get_entries(self, recording_id: str) -> list[ProjectVideo]:
        """Return the entries of a recording: one for each region, and possibly one for the whole frame."""
        return [video for video in self.videos if video.recording_id == recording_id]

    def count_recordings(self) -> int:
        """Return the number of videos, whatever their regions."""
        return len({video.recording_id for video in self.videos})

    def set_group(self, video: ProjectVideo, group: str) -> None:
        """Set the group of `video`, and of its recording's entries that have none. An existing spelling is reused."""
        group = " ".join(group.split())
        spellings = {other.group.casefold(): other.group for other in self.videos if other is not video}
        for entry in self.get_entries(video.recording_id):
            if entry is video or not entry.group:
                entry.group = spellings.get(group.casefold(), group)

    def get_label(self, label_id: int) -> Label:
        """Return the label with `label_id`, or raise InputError."""
        for label in self.labels:
            if label.id == label_id:
                return label
        raise InputError(f"Label {label_id} is not in this project any more.")

    def get_label_ids(self) -> dict[str, int]:
        """Map case-folded label names to label ids."""
        return {label.name.casefold(): label.id for label in self.labels}

    def get_prediction_label_ids(self) -> dict[str, int]:
        """Map the case-folded labels that the project's models predict to current label ids."""
        label_ids = self.get_label_ids()
        current_ids = set(label_ids.values())
        return label_ids | {name: id_ for name, id_ in self.trained_label_ids.items() if id_ in current_ids}

    def add_labels(self, names: str | Iterable[str]) -> None:
        """Add a label for each of `names`, skipping existing labels. Case and whitespace are ignored."""
        existing_names = set(self.get_label_ids())
        for name in parse_labels(names):
            if name.casefold() in existing_names:
                continue
            if len(self.labels) == MAX_LABELS:
                raise InputError(f"A project holds {MAX_LABELS:,} labels at most.")
            used_keys = {label.key for label in self.labels}
            key = next((key for key in LABEL_KEYS if key not in used_keys), "")
            self.labels.append(Label(id=self.next_label_id, name=name, key=key))
            self.next_label_id += 1
            existing_names.add(name.casefold())

    def merge_label(self, source_id: int, target_id: int) -> None:
        """Relabel all segments and proposals of `source_id` as `target_id`, and remove the source label."""
        for video in self.videos:
            if any(segment.label == source_id for segment in video.segments or []):
                video.revision += 1
            for segment in [*(video.segments or []), *(video.proposal or [])]:
                if segment.label == source_id:
                    segment.label = target_id
        self.trained_label_ids = {
            name: target_id if id_ == source_id else id_ for name, id_ in self.trained_label_ids.items()
        }
        self.labels.remove(self.get_label(source_id))

    def remove_label(self, label_id: int) -> None:
        """Remove a label and its proposals. Raise InputError if an annotation uses it."""
        label = self.get_label(label_id)
        for video in self.videos:
            if any(segment.label == label_id for segment in video.segments or []):
                raise InputError(
                    f"“{label.name}” is in use in {video.title}. Relabel or delete its segments first, "
                    "or give it another label's name to merge the two."
                )
            if video.proposal:
                video.proposal = [segment for segment in video.proposal if segment.label != label_id]
        self.labels.remove(label)

    def get_named_segments(self, video: ProjectVideo) -> list[Segment]:
        """Return the annotations of `video` with label names instead of ids."""
        names = {label.id: label.name for label in self.labels}
        return [Segment(names[segment.label], segment.start, segment.end) for segment in video.segments or []]

    def validate_segments(self, video: ProjectVideo, segments: list[StoredSegment]) -> None:
        """Raise InputError unless `segments` have known labels, and are sorted, disjoint and within `video`."""
        label_ids = {label.id for label in self.labels}
        if any(segment.label not in label_ids for segment in segments):
            raise InputError(f"A segment of {video.title} has a label that is not in this project any more.")
        is_in_range = all(segment.start < segment.end <= video.duration + TIME_STEP for segment in segments)
        if not is_in_range or any(following.start < previous.end for previous, following in pairwise(segments)):
            raise InputError(f"The segments of {video.title} overlap, or lie outside the video.")
