import errno
import hashlib
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from brdemo.utils import filesystem
from brdemo.utils.filesystem import atomic_write, hash_file


class FakeWindows:
    """Windows' rules for `os.mkdir`, `os.replace` and `os.unlink`, over the real file system."""

    def __init__(self, monkeypatch):
        self.open_paths, self.owner_only_paths = set(), set()
        self.sleep_count, self.close_after_sleeps = 0, None
        self.real_mkdir, self.real_replace, self.real_unlink = os.mkdir, os.replace, os.unlink
        for name in ("mkdir", "replace", "unlink"):
            monkeypatch.setattr(os, name, getattr(self, name))
        monkeypatch.setattr(filesystem, "time", SimpleNamespace(time=filesystem.time.time, sleep=self.sleep))

    def mkdir(self, path, mode=0o777):
        self.real_mkdir(path, mode)
        if mode == 0o700:
            self.owner_only_paths.add(Path(path))

    def replace(self, source, destination):
        self.check_closed(source, 32, source, destination)
        self.check_closed(destination, 5, source, destination)
        if Path(destination).is_dir():
            raise self.create_error(5, source, destination)
        self.real_replace(source, destination)
        if self.owner_only_paths.intersection(Path(source).parents):  # A move keeps the inherited ACL.
            self.owner_only_paths.add(Path(destination))

    def unlink(self, path, **options):
        # shutil.rmtree passes a name relative to dir_fd, so files are compared by inode.
        status = os.stat(path, **options)  # noqa: PTH116
        if any(os.path.samestat(status, open_path.stat()) for open_path in self.open_paths):
            raise self.create_error(32, path, None)
        self.real_unlink(path, **options)

    def sleep(self, _):
        self.sleep_count += 1
        if self.sleep_count == self.close_after_sleeps:
            self.open_paths.clear()

    def check_closed(self, path, winerror, *filenames):
        if any(open_path.is_relative_to(path) for open_path in self.open_paths):
            raise self.create_error(winerror, *filenames)

    @staticmethod
    def create_error(winerror, filename, filename2):
        error = PermissionError(errno.EACCES, "Access is denied", str(filename), None, filename2 and str(filename2))
        error.winerror = winerror
        return error


@pytest.fixture
def windows(tmp_path, monkeypatch):
    return FakeWindows(monkeypatch)


@pytest.fixture
def open_path(tmp_path, windows):
    path = tmp_path / "table.csv"
    path.write_text("old")
    windows.open_paths.add(path)
    return path


def write_text(path, text):
    with atomic_write(path) as temp_path:
        temp_path.write_text(text)


@pytest.mark.parametrize("size", [0, 3, (1 << 20) + 1])
def test_hash_file_is_a_truncated_sha256(tmp_path, size):
    content = b"a" * size
    (tmp_path / "file").write_bytes(content)
    assert hash_file(tmp_path / "file") == hashlib.sha256(content).hexdigest()[:32]


def test_output_has_no_owner_only_acl(tmp_path, windows):
    write_text(tmp_path / "table.csv", "new")
    assert tmp_path / "table.csv" not in windows.owner_only_paths


def test_replacement_waits_for_a_reader(open_path, windows):
    windows.close_after_sleeps = 3
    write_text(open_path, "new")
    assert open_path.read_text() == "new"
    assert list(open_path.parent.iterdir()) == [open_path]


def test_directory_move_waits_for_a_reader_of_its_files(tmp_path, windows):
    windows.close_after_sleeps = 3
    with atomic_write(tmp_path / "model") as temp_path:
        temp_path.mkdir()
        (temp_path / "config.json").write_text("{}")
        windows.open_paths.add(temp_path / "config.json")
    assert (tmp_path / "model" / "config.json").read_text() == "{}"


def test_replacement_timeout_names_the_path_and_keeps_its_content(open_path):
    with pytest.raises(PermissionError, match="open in another program") as raised:
        write_text(open_path, "new")
    assert (raised.value.filename, open_path.read_text()) == (str(open_path), "old")
    assert list(open_path.parent.iterdir()) == [open_path]


def test_identical_content_does_not_wait_for_a_reader(open_path, windows):
    write_text(open_path, "old")
    assert (open_path.read_text(), windows.sleep_count) == ("old", 0)
    assert list(open_path.parent.iterdir()) == [open_path]


def test_failed_cleanup_does_not_mask_the_original_error(tmp_path, windows):
    with pytest.raises(ValueError, match="original"), atomic_write(tmp_path / "clip.mp4") as temp_path:
        temp_path.touch()
        windows.open_paths.add(temp_path)
        raise ValueError("original")
    assert temp_path.exists() and not (tmp_path / "clip.mp4").exists()


def test_other_permission_errors_are_not_retried(windows):
    def raise_permission_error():
        raise PermissionError(errno.EACCES, "Permission denied")

    with pytest.raises(PermissionError, match="Permission denied"):
        filesystem.retry_while_in_use(raise_permission_error)
    assert windows.sleep_count == 0


def test_abandoned_directories_are_removed_once_an_hour(tmp_path, monkeypatch):
    monkeypatch.setattr(filesystem, "time", SimpleNamespace(time=lambda: now))
    abandoned = tmp_path / f"{filesystem.TEMP_PREFIX}killed"
    for seconds, is_removed in [(0, True), (1, False), (3600, True)]:
        now = 3600 * 100 + seconds
        abandoned.mkdir(exist_ok=True)
        os.utime(abandoned, (0, 0))
        write_text(tmp_path / "table.csv", "new")
        assert abandoned.exists() != is_removed
