"""Selection of input videos, from uploads or from a server-side directory."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, Field

from brdemo.errors import InputError
from brdemo.services.actions_session import InputVideo
from brdemo.services.path_input import parse_directory
from brdemo.services.temp_storage import TempStorage
from brdemo.services.users import User
from brdemo.utils.filesystem import make_unique_name
from brdemo.video.discovery import SNAPSHOT_DIRECTORIES, SYSTEM_DIRECTORIES, VIDEO_SUFFIXES, collect_videos
from brdemo.video.image_sequences import IMAGE_NAME, MIN_IMAGE_COUNT, RATE_FILE_NAME, find_image_sequence

MAX_VIDEOS = 2000
PICKER_SETTINGS = {
    "suffixes": sorted(VIDEO_SUFFIXES),
    "skippedFolders": sorted(SYSTEM_DIRECTORIES | SNAPSHOT_DIRECTORIES),
    "maxVideos": MAX_VIDEOS,
}
IMAGE_PICKER_SETTINGS = {
    "images": {"pattern": IMAGE_NAME.pattern, "minCount": MIN_IMAGE_COUNT, "rateFile": RATE_FILE_NAME}
}
IMAGES_NAME = "images"


class Upload(BaseModel):
    """A file that a browser script has uploaded. The client supplies both fields, so they are untrusted."""

    name: str = Field(min_length=1, max_length=1000)
    path: Path

    def resolve_path(self, storage: TempStorage) -> Path:
        """Return the resolved `path`, or raise InputError unless it is a file in the upload directory."""
        path = self.path.resolve()
        if not (path.is_relative_to(storage.served_directory) and path.is_file()):
            raise InputError(f"The upload of {self.name} no longer exists. Upload it again.")
        return path


def create_input_video(path: Path, name: str | None = None) -> InputVideo:
    """Return an `InputVideo` with the file's current modification time. `name` defaults to the file name."""
    return InputVideo(name or path.name, path, path.stat().st_mtime_ns)


def create_uploaded_videos(
    uploads: Iterable[tuple[str, Path]], create_directory: Callable[[], Path]
) -> list[InputVideo]:
    """Return a video for each (name, path) of `uploads`, except that a directory's numbered images become one video.

    Gradio stores each upload in a directory of its own, so the images are linked into one from `create_directory`.
    """
    videos: list[InputVideo] = []
    images: defaultdict[PureWindowsPath, dict[str, InputVideo]] = defaultdict(dict)
    for name, path in uploads:
        videos.append(video := create_input_video(path, name))
        relative_path = PureWindowsPath(name)  # Its `name` has no separator of any platform.
        if IMAGE_NAME.fullmatch(relative_path.name) or relative_path.name == RATE_FILE_NAME:
            images[relative_path.parent][relative_path.name] = video
    for parent, members in images.items():
        if find_image_sequence(Path(), members):
            (directory := create_directory() / IMAGES_NAME).mkdir()
            for name, member in members.items():
                (directory / name).hardlink_to(member.path)
            linked_videos = set(members.values())
            videos = [video for video in videos if video not in linked_videos]
            videos.append(create_input_video(directory, parent.as_posix() if parent.name else IMAGES_NAME))
    return videos


def resolve_directory(user: User, directory_text: str) -> Path:
    """Return the path of a server-side directory that exists. For the owner only."""
    user.require_owner("read a folder of the server")
    directory = Path(parse_directory(directory_text)).expanduser()
    if not directory.exists():
        raise InputError(f"There is no folder at {directory}.")
    return directory


def list_directory_videos(user: User, directory_text: str) -> tuple[list[InputVideo], list[str]]:
    """Return the videos in a server-side directory, and warnings about skipped files. For the owner only."""
    collection = collect_videos([resolve_directory(user, directory_text)])
    return deduplicate_names(create_input_video(path, name) for name, path in collection.named_paths), collection.notes


def deduplicate_names(videos: Iterable[InputVideo]) -> list[InputVideo]:
    """Return `videos` with unique names, which key the result table. More than `MAX_VIDEOS` raise InputError."""
    videos_by_name: dict[str, InputVideo] = {}
    for video in videos:
        name = make_unique_name(video.name, videos_by_name)
        videos_by_name[name] = replace(video, name=name)
        if len(videos_by_name) > MAX_VIDEOS:
            raise InputError(f"The page takes {MAX_VIDEOS:,} videos at a time. `brdemo recognize` takes any number.")
    return list(videos_by_name.values())
