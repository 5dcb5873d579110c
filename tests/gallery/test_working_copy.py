"""A gallery on a file system without hard links, such as exFAT."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

import brdemo
from brdemo.gallery.storage import working_copy
from tests.helpers import write_colour_video

# A preloaded library, which also intercepts LanceDB's native calls.
NO_LINKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
int linkat(int from_fd, const char *from, int to_fd, const char *to, int flags) {
    int (*real)(int, const char *, int, const char *, int) = dlsym(RTLD_NEXT, "linkat");
    if (!strstr(to, "/exfat/")) return real(from_fd, from, to_fd, to, flags);
    errno = EPERM;
    return -1;
}
int link(const char *from, const char *to) { return linkat(AT_FDCWD, from, AT_FDCWD, to, 0); }
"""


def search_gallery(directory, query):
    return [hit.video for hit in brdemo.Gallery(directory).search(query, keep_all=True).results]


@pytest.fixture
def no_links(monkeypatch):
    def link(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr("os.link", link)


def test_index_remove_and_search_without_hard_links(no_links, tmp_path, home, tiny_retrieval, colour_captions):
    gallery = brdemo.Gallery(tmp_path / "gallery", tiny_retrieval)
    gallery.index(colour_captions)
    assert search_gallery(gallery.folder, "red")[0] == "red.mp4"
    assert gallery.remove(gallery.search("red", keep_all=True).results[0].id) == 1
    assert sorted(search_gallery(gallery.folder, "red")) == ["blue.mp4", "green.mp4", "yellow.mp4"]
    assert len(gallery.videos()) == 3 and not any((home / "cache" / "tables").iterdir())


def test_gallery_is_consistent_after_every_write(no_links, tmp_path, monkeypatch, tiny_retrieval):
    red, blue = (write_colour_video(tmp_path / colour / f"{colour}.mp4", [(colour, 3)]) for colour in ("red", "blue"))
    gallery, atomic_write = brdemo.Gallery(tmp_path / "gallery", tiny_retrieval), working_copy.atomic_write
    snapshots = []
    gallery.index(red)

    def snapshot_and_write(*arguments, **options):
        snapshots.append(shutil.copytree(gallery.folder, tmp_path / f"state-{len(snapshots)}"))
        return atomic_write(*arguments, **options)

    monkeypatch.setattr(working_copy, "atomic_write", snapshot_and_write)
    gallery.index(blue)
    assert len(snapshots) > 2 and sorted(search_gallery(gallery.folder, "red")) == ["blue.mp4", "red.mp4"]
    for snapshot in snapshots:
        names = sorted(video.name for video in brdemo.Gallery(snapshot).videos())
        assert "red.mp4" in names and sorted(search_gallery(snapshot, "red")) == names


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it needs Linux and a C compiler")
def test_indexing_succeeds_when_native_link_calls_fail(tmp_path, tiny_retrieval, colour_captions):
    library, directory = tmp_path / "no_links.so", tmp_path / "exfat" / "gallery"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-"], input=NO_LINKS, text=True, check=True)
    command = [
        sys.executable,
        "-m",
        "brdemo",
        "index",
        colour_captions,
        "--gallery",
        directory,
        "--model",
        tiny_retrieval,
    ]
    subprocess.run(command, env=os.environ | {"LD_PRELOAD": str(library)}, check=True)
    assert search_gallery(directory, "red")[0] == "red.mp4"
