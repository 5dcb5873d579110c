"""Regions, subjects and groups in a project's import and export."""

import pytest

from brdemo.annotation import active_learning
from brdemo.annotation.region_changes import RegionChange, set_regions
from brdemo.annotation.store import ProjectCollection
from brdemo.annotation.tables import export_table, import_table
from brdemo.datasets.tracks import MultipleSubjectsError
from brdemo.regions import Region
from brdemo.segments import Segment
from brdemo.sources import with_region
from tests.annotation.helpers import write_boris_subjects
from tests.features.helpers import LEFT, RIGHT
from tests.helpers import write_csv


@pytest.fixture
def create_store(tmp_path, colour_actions):
    def create_with_regions(*regions):
        store = ProjectCollection(tmp_path).create_project("cages")
        first_id, _ = (store.add_video(colour_actions / name, name, copy=False) for name in ("v0.mp4", "v1.mp4"))
        with store.edit_project() as project:
            set_regions(project, first_id, list(map(RegionChange, regions)))
        return store

    return create_with_regions


def get_labels_by_title(store):
    project = store.load()
    return {video.title: [segment.label for segment in project.get_named_segments(video)] for video in project.videos}


def test_subjects_are_chosen_or_go_to_their_regions_and_are_never_merged(create_store, tmp_path):
    table, store = write_boris_subjects(tmp_path / "boris.csv", "v0.mp4"), create_store()
    with pytest.raises(MultipleSubjectsError):
        import_table(store, table, {})
    import_table(store, table, {}, subject="right")
    assert get_labels_by_title(store) == {"v0.mp4": ["blue"], "v1.mp4": []}
    import_table(store := create_store(LEFT, RIGHT), table, {})
    assert get_labels_by_title(store) == {"v0.mp4 (left)": ["red"], "v0.mp4 (right)": ["blue"], "v1.mp4": []}


def test_export_and_import_preserve_each_rectangle_and_group(create_store, tmp_path, colour_actions):
    header = "video start end label group region region_x region_y region_width region_height".split()
    rows = [
        ("v0.mp4", 0, 3, "green", "site A", "", "", "", "", ""),
        ("v0.mp4", 0, 3, "red", "site A", "left", 0, 0, 0.5, 1),
        ("v1.mp4", 1, 2, "blue", "site B", "left", 0.1, 0, 0.5, 1),
    ]
    write_csv(table := tmp_path / "table.csv", header, rows)
    import_table(original := create_store(), table, {})
    table.write_text(export_table(original.load()), encoding="utf-8", newline="")
    import_table(restored := create_store(LEFT), table, {})
    dataset = active_learning.build_training_dataset(restored.load(), restored.directory)
    moved = with_region(colour_actions / "v1.mp4", Region("left", 0.1, 0, 0.5, 1))
    assert dataset.videos == {
        colour_actions / "v0.mp4": [Segment("green", 0, 3)],
        with_region(colour_actions / "v0.mp4", LEFT): [Segment("red", 0, 3)],
        moved: [Segment("blue", 1, 2)],
    }
    assert list(dataset.groups.values()) == ["site A", "site A", "site B"]


def test_rows_without_a_region_go_to_the_only_region(create_store, tmp_path):
    rows = [("v0.mp4", 0, 3, "red", ""), ("v1.mp4", 0, 3, "red", "top")]
    write_csv(table := tmp_path / "table.csv", ["video", "start", "end", "label", "region"], rows)
    report = import_table(store := create_store(LEFT), table, {})
    assert get_labels_by_title(store) == {"v0.mp4 (left)": ["red"], "v1.mp4": []}
    assert "Draw a region named 'top'" in report.imported.errors[0]
