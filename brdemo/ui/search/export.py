"""Export of selected search results as downloadable clips and tables."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from brdemo.errors import InputError, VideoError
from brdemo.gallery import export
from brdemo.gallery.gallery import Gallery
from brdemo.gallery.results import Hit, SelectedMoment
from brdemo.services.users import SessionManager, User
from brdemo.utils.filesystem import atomic_write, retry_while_in_use
from brdemo.utils.progress import ProgressCallback

CLIPS_FORMAT = "clips"
EXPORT_FORMATS = (CLIPS_FORMAT, *(suffix.removeprefix(".") for suffix in export.TABLE_FORMATTERS))
# The limit on the total duration of the clips in one request from a visitor.
MAX_CLIP_SECONDS = 300
MAX_MOMENT_TEXT_LENGTH = 100_000


class MomentReference(BaseModel):
    """A moment as a client specifies it: a video id, and unvalidated times in seconds."""

    id: str
    start: float | None
    end: float | None
    score: float = 0
    text: str | None = Field(default=None, max_length=MAX_MOMENT_TEXT_LENGTH)

    def to_hit(self, gallery: Gallery) -> Hit:
        """Look up the video in `gallery`, validate the times, and clamp `end` to the video's duration."""
        video, start, end = gallery.get_video(self.id), self.start, self.end
        if start is None or end is None or not 0 <= start < min(end, video.duration):
            raise InputError(f"Give a start and a later end, in seconds, within the video's {video.duration:.1f}.")
        end = min(end, round(video.duration, 3))
        return Hit(video.name, video.id, video.path, start, end, self.score, duration=video.duration, text=self.text)

    def to_selected_moment(self, gallery: Gallery, query: str = "") -> SelectedMoment:
        """Return the validated moment for export, labelled with `query`."""
        hit = self.to_hit(gallery)
        return SelectedMoment.from_hit(query, hit, hit.displayed_moments[0])


def export_moments(
    sessions: SessionManager,
    user: User,
    moments: Sequence[SelectedMoment],
    formats: Sequence[str],
    progress: ProgressCallback,
) -> list[Path]:
    """Write `moments` in each of `formats`, and return the files. Only the owner's tables contain server paths."""
    if unknown_formats := [name for name in formats if name not in EXPORT_FORMATS]:
        raise InputError(f"There is no format '{unknown_formats[0]}'. Choose among {', '.join(EXPORT_FORMATS)}.")
    if not moments:
        raise InputError("There is no moment to save. Search, then click a result or tick some.")
    directory = sessions.get_session(user).create_output_directory()
    clip_paths: list[Path] = []
    if CLIPS_FORMAT in formats:
        if not user.is_owner and sum(moment.end - moment.start for moment in moments) > MAX_CLIP_SECONDS:
            raise InputError(f"A visitor's clips last {MAX_CLIP_SECONDS} seconds at most, together. Choose fewer.")
        clip_paths, failures = export.write_clips(moments, directory, progress)
        if failures:
            raise VideoError(failures[0])
    table_paths = [directory / f"moments.{name}" for name in dict.fromkeys(formats) if name != CLIPS_FORMAT]
    return clip_paths + [export.write_table(moments, path, with_paths=user.is_owner) for path in table_paths]


def bundle_files(paths: Sequence[Path]) -> Path:
    """Return the only file in `paths`, or move several into a ZIP archive and return that."""
    if len(paths) == 1:
        return paths[0]
    archive_path = paths[0].with_name("clips.zip")
    with atomic_write(archive_path) as temp_path, zipfile.ZipFile(temp_path, "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    for path in paths:
        retry_while_in_use(path.unlink)
    return archive_path
