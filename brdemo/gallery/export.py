"""Export of moments as video clips, a CSV table, or a timeline for a video editor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from brdemo.errors import InputError
from brdemo.gallery.results import SelectedMoment
from brdemo.gallery.timeline_export import to_edl, to_otio
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.utils.tables import format_csv
from brdemo.video import clips


def to_csv(moments: Sequence[SelectedMoment]) -> str:
    """Return CSV text with one row per moment."""
    rows = [
        (moment.query, moment.video, str(moment.exported_path), moment.start, moment.end, moment.score)
        + (("speech", moment.text) if moment.text else ("visual", ""))
        for moment in moments
    ]
    return format_csv(["query", "video", "path", "start", "end", "score", "source", "text"], rows)


TABLE_FORMATTERS: dict[str, Callable[[Sequence[SelectedMoment]], str]] = {
    ".csv": to_csv,
    ".otio": to_otio,
    ".edl": to_edl,
}


def validate_table_name(path: Path) -> None:
    """Raise `InputError` unless the extension of `path` is a supported table format."""
    if path.suffix.lower() not in TABLE_FORMATTERS:
        raise InputError(f"The file name {path.name} must end in one of {', '.join(TABLE_FORMATTERS)}.")


def write_table(picks: Sequence[SelectedMoment], path: str | Path, *, with_paths: bool = True) -> Path:
    """Write `picks` to `path` in the format of its extension, and return the path.

    Without `with_paths`, videos are identified by their gallery names instead of their local paths.
    """
    path = Path(path).expanduser()
    validate_table_name(path)
    text = TABLE_FORMATTERS[path.suffix.lower()]([replace(moment, is_private=not with_paths) for moment in picks])
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(text.encode(errors="replace"))
    return path


def write_clips(
    picks: Sequence[SelectedMoment], folder: str | Path, progress: ProgressCallback = no_progress
) -> tuple[list[Path], list[str]]:
    """Write an MP4 clip of each of `picks` into `folder`, without overwriting any file.

    Returns the paths written, and an error message for each clip that failed.
    """
    moment_clips = (clips.Clip(moment.path, moment.start, moment.end, Path(moment.video).stem) for moment in picks)
    return clips.write_clips(moment_clips, Path(folder).expanduser(), progress)
