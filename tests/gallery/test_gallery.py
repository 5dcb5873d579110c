"""The `Gallery` interface: opening, removal and input validation."""

import shutil

import pytest

from brdemo import Gallery
from brdemo.errors import GalleryError, InputError
from tests.gallery.helpers import get_entry, get_ranked_names
from tests.helpers import COLOURS, write_colour_video


def test_reopened_gallery_uses_recorded_model(gallery):
    assert [get_ranked_names(Gallery(gallery.folder), colour)[0] for colour in COLOURS] == [f"{c}.mp4" for c in COLOURS]


def test_remove_deletes_uploads_but_not_originals(gallery, video_directory, tmp_path):
    upload = write_colour_video(tmp_path / "upload.mp4", [("red", 2)])
    (tmp_path / "bad.mp4").write_text("oops")
    gallery.add_copies([upload, tmp_path / "bad.mp4"])
    moved_gallery = Gallery(gallery.folder.rename(tmp_path / "moved"))
    assert "upload.mp4" in get_ranked_names(moved_gallery)
    assert moved_gallery.remove(*(video.id for video in moved_gallery.videos())) == 5
    assert not list(moved_gallery.folder.rglob("*.mp4"))
    assert upload.exists()
    assert len(list(video_directory.glob("*.mp4"))) == 4


def test_remove_keeps_duplicates(gallery, video_directory, tmp_path):
    shutil.copy(video_directory / "red.mp4", tmp_path / "duplicate.mp4")
    gallery.add_copies([tmp_path / "duplicate.mp4"])
    duplicate, original = get_entry(gallery, "duplicate.mp4"), get_entry(gallery, "red.mp4")
    with pytest.raises(InputError, match="Several entries"):
        gallery.remove(duplicate.content_hash)
    assert gallery.remove(original.id) == 1
    assert duplicate.path.exists()
    assert get_ranked_names(gallery)[0] == gallery.get_video(duplicate.id).name == "duplicate.mp4"


def test_search_in_missing_gallery_creates_no_directory(tmp_path):
    with pytest.raises(GalleryError, match="empty"):
        Gallery(tmp_path / "none").search("red")
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("query", "top_k", "message"), [(" ", 1, "empty"), ("a" * 1001, 1, "longer"), ("red", 0, "between")]
)
def test_invalid_query_is_rejected(gallery, query, top_k, message):
    with pytest.raises(InputError, match=message):
        gallery.search(query, top_k)


def test_query_clip_over_duration_limit_is_rejected(gallery, tmp_path):
    with pytest.raises(InputError, match="60 seconds at most"):
        gallery.search_picture(write_colour_video(tmp_path / "long.mp4", [("red", 61)]))
