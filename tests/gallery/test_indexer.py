"""Indexing: new, moved, duplicate, removed and skipped files, and interrupted runs."""

import shutil
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest

from brdemo import Gallery
from brdemo.gallery import indexer
from brdemo.gallery.storage.file_table import FileTable
from tests.gallery.helpers import get_entry, get_ranked_names, list_names
from tests.helpers import run_cli, write_colour_video


def write_audio_only_file(path):
    path.parent.mkdir()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])


@pytest.fixture
def trip_directory(gallery, video_directory):
    write_colour_video(video_directory / "trip" / "sea.mp4", [("blue", 2)], seed=5)
    gallery.index(video_directory)
    return video_directory / "trip"


def test_only_new_and_changed_files_are_encoded(gallery, video_directory):
    (video_directory / "深い 'folder'").mkdir()
    (video_directory / "red.mp4").rename(video_directory / "深い 'folder'" / "it's red.mp4")
    shutil.copy(video_directory / "blue.mp4", video_directory / "copy.mp4")
    write_colour_video(video_directory / "green.mp4", [("green", 4)])
    (video_directory / "broken.mp4").write_text("oops")
    report = gallery.index(video_directory)
    assert (report.added, report.unchanged, report.recognised, report.forgotten) == (1, 2, 2, 1)
    assert "broken.mp4" in report.failures[0]
    assert get_ranked_names(gallery)[0] == "深い 'folder'/it's red.mp4"
    assert len(get_ranked_names(gallery)) == 4


def test_unmounted_drive_is_hidden_but_not_pruned(gallery, video_directory, tmp_path):
    (video_directory / "drive").mkdir()
    (video_directory / "red.mp4").rename(video_directory / "drive" / "red.mp4")
    gallery.index(video_directory)
    (video_directory / "drive" / "red.mp4").rename(tmp_path / "away")
    assert gallery.index(video_directory).forgotten == 0
    assert "drive/red.mp4" not in get_ranked_names(gallery)
    (tmp_path / "away").rename(video_directory / "drive" / "red.mp4")
    assert get_ranked_names(gallery)[0] == "drive/red.mp4"


def test_interrupted_run_keeps_committed_videos_and_allows_search(
    tmp_path, video_directory, tiny_retrieval, monkeypatch
):
    monkeypatch.setattr(indexer, "COMMIT_SECONDS", -1)
    gallery = Gallery(tmp_path / "gallery", tiny_retrieval)

    def interrupt_halfway(stage, done, total):
        if stage == "Indexing" and done >= 2:
            assert len(get_ranked_names(Gallery(gallery.folder))) == 2
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gallery.index(video_directory, progress=interrupt_halfway)
    report = gallery.index(video_directory)
    assert (report.added, report.unchanged) == (2, 2)


def test_crash_between_table_writes_leaves_no_duplicate_spans(tmp_path, video_directory, tiny_retrieval, monkeypatch):
    gallery = Gallery(tmp_path / "gallery", tiny_retrieval)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(FileTable, "upsert_files", None)
        gallery.index(video_directory)
    gallery.index(video_directory)
    assert gallery._connection.open().spans.table.count_rows() == 4


def test_renamed_directory_is_reported_then_pruned(gallery, video_directory, trip_directory):
    trip_directory.rename(video_directory / "holiday")
    assert "Skipped trip/sea.mp4" in gallery.search("blue").warnings[0]
    assert gallery.search("red").warnings == []
    gallery.index(video_directory)
    assert [name for name in list_names(gallery) if "sea" in name] == ["holiday/sea.mp4"]
    assert gallery.search("blue").warnings == []


def test_removing_missing_entry_does_not_exclude_moved_file(gallery, video_directory, trip_directory):
    trip_directory.rename(video_directory / "holiday")
    gallery.remove(get_entry(gallery, "trip/sea.mp4").id)
    gallery.index(video_directory)
    assert "holiday/sea.mp4" in list_names(gallery)


def test_removed_video_is_skipped_until_restored(gallery, video_directory, trip_directory):
    gallery.remove(get_entry(gallery, "trip/sea.mp4").id, get_entry(gallery, "red.mp4").id)
    assert "2 that you removed" in Gallery(gallery.folder).index(video_directory).summary()
    trip_directory.rename(video_directory / "holiday")
    (video_directory / "red.mp4").touch()
    gallery.index(video_directory)
    assert list_names(gallery) == ["blue.mp4", "green.mp4", "yellow.mp4"]
    assert gallery.index(video_directory / "red.mp4").added == 1
    assert gallery.index(video_directory, restore=True).added == 1


def test_different_video_at_removed_path_is_indexed(gallery, video_directory):
    gallery.remove(get_entry(gallery, "red.mp4").id)
    write_colour_video(video_directory / "red.mp4", [("red", 2)], seed=3)
    assert gallery.index(video_directory).added == 1


def test_blank_video_is_added_once(gallery, video_directory):
    write_colour_video(video_directory / "dark.mp4", [(None, 2)])
    assert "blank" in gallery.index(video_directory).warnings[0]
    assert gallery.index(video_directory).summary() == "0 added, 5 unchanged."


def test_skipped_files_are_counted_and_are_not_failures(gallery, video_directory, capsys):
    write_colour_video(video_directory / "#recycle" / "old.mp4", [("red", 1)])
    (video_directory / "index.ts").write_text("export const a = 1;")
    for directory in "xy":
        write_audio_only_file(video_directory / directory / "voice.mp4")
    for _ in range(2):
        status, stdout, stderr = run_cli(capsys, "index", video_directory, "--gallery", gallery.folder)
        assert (status, len(list_names(gallery))) == (0, 4)
        assert "4 skipped" in stdout
        assert "x/voice.mp4 has no picture" in stderr and "y/voice.mp4" in stderr


def test_unreadable_directory_is_reported_and_not_pruned(gallery, video_directory, trip_directory, monkeypatch):
    def deny_access(method, is_denied):
        def wrapper(path, **options):
            if is_denied(path):
                raise PermissionError(13, "Permission denied")
            return method(path, **options)

        return wrapper

    # File permissions do not apply to root, so the errors are simulated.
    monkeypatch.setattr(Path, "iterdir", deny_access(Path.iterdir, lambda path: path == trip_directory))
    monkeypatch.setattr(Path, "stat", deny_access(Path.stat, lambda path: trip_directory in path.parents))
    report = gallery.index(video_directory)
    assert (report.failures, report.forgotten) == ([], 0)
    assert str(trip_directory) in report.warnings[0]
    assert "trip/sea.mp4" in list_names(gallery)


def test_outdated_embeddings_are_reencoded_only_by_refresh(gallery, video_directory):
    gallery._connection.open().spans.table.update(values={"encoding": 1})
    assert gallery.is_outdated()
    report = gallery.index(video_directory)
    assert report.unchanged == 4 and "without a folder" in report.warnings[0]
    assert gallery.refresh().refreshed == 4
    assert not gallery.is_outdated()
    assert gallery._connection.open().spans.table.count_rows() == 4


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_long_video_is_searchable_while_indexing(gallery, tmp_path, is_cancelled):
    long_video = write_colour_video(
        tmp_path / "long.mp4", [("green", 10), ("red", 70), ("green", 10)], seed=500 + is_cancelled
    )
    reading_gallery, partial_results = Gallery(gallery.folder), []

    def get_green_starts():
        hits = [hit for hit in reading_gallery.search("green").results if hit.video == "long.mp4"]
        return [round(moment.start) for hit in hits for moment in hit.moments]

    def search_halfway(stage, done, total):
        if stage == "Indexing" and 0.5 < done < 0.7 and not partial_results:
            partial_results.append(get_green_starts())
            if is_cancelled:
                raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        assert gallery.index(long_video, progress=search_halfway).added == 1
    assert partial_results == [[0]]
    assert get_green_starts() == ([] if is_cancelled else [0, 80])
    assert len(gallery.videos()) == 5 - is_cancelled
