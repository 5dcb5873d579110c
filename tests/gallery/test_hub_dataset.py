"""Local copies of galleries on the Hub."""

import gc

from brdemo import Gallery
from tests.gallery.helpers import get_ranked_names


def test_old_revision_is_deleted_only_when_unused(hub, gallery):
    url = gallery.publish("me/videos")
    open_gallery = Gallery(url)
    gallery.remove(gallery.videos()[0].id)
    gallery.publish("me/videos")
    assert (len(get_ranked_names(Gallery(url))), len(get_ranked_names(open_gallery))) == (3, 4)
    old_directory = open_gallery.folder
    del open_gallery
    gc.collect()
    Gallery(url)
    assert not old_directory.exists()
