"""Tests of the export formats and of writing them to disk."""

import errno

import pytest

import brdemo
from brdemo.actions.export import to_chapters, to_csv, to_webvtt, write_exports
from brdemo.actions.procedures.parser import ParsedProcedure, ParsedStep
from brdemo.actions.procedures.verification import StepUncertainty, verify_steps
from brdemo.actions.results import Action, Recognition
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.models.bridge_prompt.config import VerdictConfig
from brdemo.segments import Segment
from tests.actions.helpers import parse_csv

RESULT = Recognition("tea.mp4", 4000, [Action('=SUM(1), "é"', 2, 61.5, 0.9), Action("<b> --> &", 3600, 4000, 0.5)])


def test_labels_are_escaped_for_each_format():
    assert "\"'=SUM(1)" in to_csv(RESULT)
    assert to_webvtt(RESULT).endswith("\n\n01:00:00.000 --> 01:06:40.000\n&lt;b&gt; --&gt; &amp;\n")
    assert to_chapters(RESULT) == '00:00 Start\n00:02 =SUM(1), "é"\n01:00:00 <b> --> &\n'


def test_existing_export_is_not_overwritten(tmp_path):
    first_paths = write_exports(RESULT, tmp_path)
    first_paths[1].write_text("edited")
    assert not set(first_paths) & set(write_exports(RESULT, tmp_path))
    assert first_paths[1].read_text() == "edited"


def test_exports_contain_the_verdict_and_load_as_annotations(tmp_path, colour_actions):
    actions = [Action("pour", 0, 2, 0.6), Action("talk", 2, 3, 1)]
    procedure = ParsedProcedure([ParsedStep("pour"), ParsedStep("a --> b")])
    results = [
        Recognition(
            name,
            10,
            video_actions,
            procedure=verify_steps(procedure, video_actions, StepUncertainty(), VerdictConfig()),
        )
        for name, video_actions in (("v0.mp4", actions), ("v1.mp4", []))
    ]
    (table, cues), (empty_table, _) = (brdemo.write_exports(result, tmp_path, "csv,vtt") for result in results)
    assert [row[3:] for row in parse_csv(table.read_text(encoding="utf-8"))] == [
        ["label", "confidence", "status", "verdict", "steps_not_found"],
        ["pour", "0.6", "unsure", "not followed", "a --> b: missed"],
        ["talk", "1", "", "not followed", "a --> b: missed"],
    ]
    assert parse_csv(empty_table.read_text(encoding="utf-8"))[1][6] == results[1].procedure.verdict
    assert "NOTE Verdict: not followed\npour: unsure\na --&gt; b: missed\n\n" in cues.read_text(encoding="utf-8")
    for tables in ([table, empty_table], [cues]):
        (segments,) = load_action_dataset(colour_actions, "train", annotation_paths=tables).videos.values()
        assert segments == [Segment("pour", 0, 2), Segment("talk", 2, 3)]


def test_failed_write_leaves_no_files(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    # The CSV fits the limit. WebVTT, which escapes each ampersand, does not.
    result = Recognition("tea.mp4", 10, [Action("&" * 300_000, 0, 10, 1)])
    try:
        with pytest.raises(OSError, match=rf"Errno {errno.EFBIG}"):
            write_exports(result, tmp_path, "csv,vtt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
