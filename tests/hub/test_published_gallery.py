"""Publishing a gallery as a dataset on the fake Hub, and opening it from there."""

import shutil
from dataclasses import replace

import pytest

import brdemo
from brdemo import settings
from brdemo.checkpoints.publish import collect_files
from brdemo.errors import GalleryError
from brdemo.gallery.storage.database import connect_database
from brdemo.gallery.storage.file_table import FileTable
from brdemo.hub.upload import upload_files
from brdemo.utils.filesystem import to_extended_windows_path
from tests.helpers import run_cli


@pytest.fixture
def gallery(tmp_path, colour_captions, tiny_retrieval):
    gallery = brdemo.Gallery(tmp_path / "gallery", tiny_retrieval)
    gallery.index(shutil.copytree(colour_captions, tmp_path / "source-videos"))
    return gallery


def test_published_gallery_is_searchable_without_indexing(hub, gallery, tmp_path, capsys, monkeypatch):
    (yellow,) = (video for video in gallery.videos() if video.name == "yellow.mp4")
    gallery.publish("me/videos")
    gallery.remove(yellow.id)
    expected = gallery.search("red", keep_all=True).to_dict()
    assert run_cli(capsys, "publish-gallery", "me/videos", "--gallery", gallery.folder)[0] == 0
    published = hub.repositories["dataset", "me/videos"]
    assert published.private
    for private_text in (str(tmp_path.parent), yellow.id):
        for files in published.commits.values():
            assert not any(private_text.encode() in name.encode() + content for name, content in files.items())
    for directory in (gallery.folder, tmp_path / "source-videos"):
        shutil.rmtree(directory)
    monkeypatch.setattr("brdemo.features.local_backend.probe_video", None)
    downloaded_gallery = brdemo.Gallery("hf://datasets/me/videos")
    assert downloaded_gallery.search("red", keep_all=True).to_dict() == expected
    with pytest.raises(GalleryError, match="cannot be changed here"):
        downloaded_gallery.remove(downloaded_gallery.videos()[0].id)


def test_published_paths_fit_hub_and_windows_limits(hub, gallery):
    url = gallery.publish(f"{'o' * 40}/{'n' * 90}")
    names = hub.repositories["dataset", url.removeprefix("hf://datasets/")].files
    assert {name.count("/") for name in names if name.startswith("videos/")} == {2}
    directory = brdemo.Gallery(url).folder
    max_path_length = max(
        len(str(path.relative_to(settings.get_home_directory()))) for path in directory.parent.rglob("*")
    )
    assert len(rf"C:\Users\{'u' * 20}\AppData\Local\brdemo") + max_path_length < 248


@pytest.mark.parametrize(
    ("path", "extended"),
    [(r"C:\a", r"\\?\C:\a"), (r"\\nas\share\a", r"\\?\UNC\nas\share\a"), (r"\\?\C:\a", r"\\?\C:\a")],
)
def test_windows_path_gets_extended_length_prefix(path, extended):
    assert to_extended_windows_path(path) == extended


def test_path_traversal_in_downloaded_gallery_is_rejected(hub, gallery, tmp_path):
    with gallery.export_portable_files() as files:
        directory = files["gallery.json"].parent
        escaping_file = replace(gallery.videos()[0], path=directory / "videos" / ".." / ".." / "private_text.mp4")
        FileTable(connect_database(directory).open_table("files"), directory).upsert_files([escaping_file])
        upload_files(files | collect_files(directory), "untrusted/videos", "dataset", True, [])
    with pytest.raises(GalleryError, match="names files outside itself"):
        brdemo.Gallery("hf://datasets/untrusted/videos")
