"""Compaction and vector indexing of a gallery's tables."""

from brdemo.gallery.storage import span_table, store
from tests.gallery.helpers import get_ranked_names
from tests.helpers import write_colour_video


def test_repeated_uploads_keep_table_size_and_fragment_count_bounded(gallery, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_FRAGMENTS", 5)
    gallery.index(write_colour_video(tmp_path / "long.mp4", [("red", 50)]))
    sizes = []
    for seed in range(7):
        gallery.add_copies([write_colour_video(tmp_path / f"{seed}.mp4", [("blue", 0.2)], seed)])
        sizes.append(sum(path.stat().st_size for path in gallery.folder.glob("tables/spans-*/data/*")))
    assert max(sizes) < 2 * sizes[0]
    assert len(list(gallery.folder.glob("tables/spans-*/data/*"))) < 5


def test_vector_index_is_rebuilt_and_finds_best_videos(gallery, video_directory, monkeypatch):
    monkeypatch.setattr(span_table, "MIN_INDEXED_ROWS", 10)
    write_colour_video(video_directory / "long.mp4", [(colour, 2) for colour in ("green", "blue")] * 40)
    gallery.index(video_directory)
    monkeypatch.setattr(span_table, "MIN_INDEXED_ROWS", 2)
    write_colour_video(video_directory / "later.mp4", [("yellow", 3)], seed=8)
    gallery.index(video_directory)
    (index,) = [index for index in gallery._connection.open().spans.table.list_indices() if index.columns == ["key"]]
    assert index.name != "key_0"
    assert get_ranked_names(gallery)[0] == "red.mp4"
    assert set(get_ranked_names(gallery, "yellow", 2)) == {"yellow.mp4", "later.mp4"}
