import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from brdemo.actions.export import write_exports
from brdemo.actions.results import Action, Recognition
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.annotation_import import import_annotations
from brdemo.errors import InputError
from brdemo.segments import Segment
from tests.datasets.helpers import EXPECTED_SEGMENTS, TABLES, write_table


@pytest.mark.parametrize("format_name", TABLES)
def test_every_format_parses_to_the_same_segments(dataset_directory, format_name):
    write_table(dataset_directory / "segments.csv", TABLES[format_name])
    dataset = load_action_dataset(dataset_directory, "train")
    assert (dataset.labels, dataset.videos) == (["pour", "stir"], {dataset_directory / "tea.mp4": EXPECTED_SEGMENTS})


def test_workbook_with_time_cells_and_extra_sheet_is_parsed(dataset_directory):
    workbook = Workbook()
    workbook.active.append(["Notes only"])
    sheet = workbook.create_sheet("Labels")
    for row in [["Tea"], ["Video", "Start", "End", "Label"], ["tea.mp4", 0, 3.2, "pour"], []]:
        sheet.append(row)
    sheet.append(["tea.mp4", datetime.time(0, 0, 3, 200_000), datetime.timedelta(seconds=8), "stir"])
    workbook.save(dataset_directory / "mine.xlsx")
    assert load_action_dataset(
        dataset_directory, "train", annotation_paths=[dataset_directory / "mine.xlsx"]
    ).videos == {dataset_directory / "tea.mp4": EXPECTED_SEGMENTS}


def test_recognition_exports_round_trip_single_and_concatenated(tmp_path, video_path):
    actions = [Action("=pour <a>", 1, 3, 0.9), Action("stir", 3, 8, 0.8)]
    segments = [Segment(action.label, action.start, action.end) for action in actions]
    videos = {"a.mp4": video_path, "b.mp4": video_path}
    first_paths, second_paths = (write_exports(Recognition(name, 8, actions), tmp_path) for name in videos)
    for export_path in first_paths:
        assert import_annotations([export_path], videos).videos == {"a.mp4": segments}
    for index in (0, 1):
        (tmp_path / "joined").write_bytes(first_paths[index].read_bytes() + second_paths[index].read_bytes())
        assert import_annotations([tmp_path / "joined"], videos).videos == dict.fromkeys(videos, segments)
    assert import_annotations(first_paths, videos).to_dataset(videos).videos == {video_path: segments}


@given(
    st.sampled_from(list(TABLES.values())), st.integers(0, 400), st.integers(0, 9), st.text(',"\t\n[{:-9', max_size=3)
)
def test_corrupted_table_is_parsed_or_raises_input_error(video_path, text, offset, deleted_count, inserted):
    table = write_table(
        video_path.with_name("damaged.csv"),
        text[: offset % len(text)] + inserted + text[offset % len(text) + deleted_count :],
    )
    try:
        result = import_annotations([table], {"tea.mp4": video_path})
    except InputError as error:
        assert "damaged.csv" in str(error)
    else:
        assert result.videos or result.errors


def test_label_list_imports_with_and_without_a_table(dataset_directory, video_path):
    label_list = write_table(dataset_directory / "labels.txt", "wipe, then dry\nstir\n")
    write_table(dataset_directory / "segments.csv", TABLES["timecode"])
    list_result = import_annotations([label_list], {"tea.mp4": video_path})
    assert (list_result.labels, list_result.videos, list_result.errors) == (["wipe, then dry", "stir"], {}, [])
    combined_result = import_annotations([label_list, dataset_directory / "segments.csv"], {"tea.mp4": video_path})
    assert (combined_result.labels, combined_result.videos) == (
        ["wipe, then dry", "stir", "pour"],
        {"tea.mp4": EXPECTED_SEGMENTS},
    )


def test_audacity_table_named_labels_txt_is_not_a_label_list(dataset_directory):
    table = write_table(dataset_directory / "labels.txt", "0.000000\t3.200000\tpour\n3.200000\t8.000000\tstir\n")
    dataset = load_action_dataset(dataset_directory, "train", annotation_paths=table)
    assert (dataset.labels, dataset.videos) == (["pour", "stir"], {dataset_directory / "tea.mp4": EXPECTED_SEGMENTS})
