"""Discovery of videos in directory trees."""

import os
from pathlib import Path

import pytest

from brdemo.errors import InputError
from brdemo.video.discovery import describe_skipped, find_videos, list_videos
from tests.video.clips import write_clock_video


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def get_relative_names(paths, directory):
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def test_listing_finds_videos_and_counts_skipped_files(tmp_path):
    contents = {
        suffix: write_clock_video(tmp_path / f"clip.{suffix}", "mpeg2video").read_bytes()
        for suffix in ("mp4", "ts", "mpg")
    }
    videos = {
        "a.MOV": b"",
        "VID.insv": contents["mp4"],
        "MOV001.MOD": contents["mpg"],
        "tv/cut.ts": contents["ts"][100:],
    }
    hidden_names = ["._a.mp4", ".trash/c.mp4", "#recycle/d.mp4", "$RECYCLE.BIN/S-1/e.mp4", "x/@eaDir/a.mp4/FILM.mp4"]
    skipped_files = dict.fromkeys(hidden_names, b"") | {"@Recycle/tv.ts": contents["ts"], "GL01.LRV": contents["mp4"]}
    skipped_files |= {
        "code/index.ts": b"Go" * 999,
        "code/empty.mts": b"",
        "go.mod": b"module a",
        "export": contents["ts"],
    }
    write_files(
        library := tmp_path / "library", videos | skipped_files | {"notes.txt": b"a", "song.m4a": contents["mp4"]}
    )
    listing = list_videos(library)
    assert get_relative_names(listing.videos, library) == sorted(videos)
    assert get_relative_names(listing.skipped, library) == sorted(skipped_files)
    assert describe_skipped(listing.skipped).startswith("11 skipped: 6 hidden")


def test_directory_links_are_followed_once_and_broken_links_are_reported(tmp_path):
    write_files(tmp_path, dict.fromkeys(["library/z/a.mp4", "elsewhere/b.mp4", "beside.mp4"], b""))
    library = tmp_path / "library"
    for name, target in {"2023": "../elsewhere", "again": "z", "z/loop": "..", "up": "..", "usb": "../gone"}.items():
        (library / name).symlink_to(target)
    listing = list_videos(library)
    assert get_relative_names(listing.videos, library) == ["2023/b.mp4", "z/a.mp4"]
    assert list(listing.unreadable) == [library / "usb"]


def test_unreadable_directory_is_reported_and_the_rest_is_listed(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.mp4": b"", "locked/b.mp4": b""})

    def iterdir(directory):  # File permissions do not apply to root.
        if directory.name == "locked":
            raise PermissionError(13, "Permission denied")
        return (directory / name for name in os.listdir(directory))  # noqa: PTH208

    monkeypatch.setattr(Path, "iterdir", iterdir)
    listing = list_videos(tmp_path)
    assert listing.videos == [tmp_path / "a.mp4"]
    assert listing.get_warnings() == [f"{tmp_path / 'locked'} could not be read: Permission denied."]
    with pytest.raises(InputError, match="locked could not be read"):
        find_videos(tmp_path / "locked")
