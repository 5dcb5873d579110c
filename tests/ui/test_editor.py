"""The annotation editor in a browser. In v0.mp4, red lasts until 3 s, green until 7 s and blue until 10 s."""

import shutil
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from brdemo.ui.js_components import SCRIPTS_URL
from tests.helpers import write_csv, write_images
from tests.ui.browser import choose_files, click_control, needs_chromium, open_page
from tests.ui.editor import (
    get_skip_keys,
    get_timeline_point,
    locate_video_row,
    open_video,
    press_keys,
    read_saved_segments,
    set_up_project,
    wait_for_player,
)
from tests.ui.firefox import needs_firefox, open_firefox
from tests.ui.server import wait_until
from tests.video.clips import write_clock_video

pytestmark = needs_chromium
LABELS = ["red", "green", "blue"]
EXPECTED_SEGMENTS = [("red", 0, 3), ("green", 3, 7), ("blue", 7, 10)]
ANNOTATE_V0_KEYS = ["1", *get_skip_keys(3), "2", *get_skip_keys(4), "3"]
CURRENT_TIME_JS = "document.querySelector('#teach video').currentTime"


@pytest.fixture
def page(browser, tiny_app, colour_actions, request):
    with open_page(browser, tiny_app, viewport={"width": 1280, "height": 800}) as page:
        name = request.node.name[5:60].strip("_")
        set_up_project(page, name, [colour_actions / "v0.mp4", colour_actions / "v1.mp4"], LABELS)
        yield page


def test_all_edits_work_with_the_keyboard(page):
    press_keys(page, *ANNOTATE_V0_KEYS)
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS
    press_keys(page, "Home", *get_skip_keys(1), "s", "Shift+Digit3", *get_skip_keys(7), "0")
    assert read_saved_segments(page, "v0.mp4") == [("red", 0, 1), ("blue", 1, 3), ("green", 3, 7), ("blue", 7, 8)]
    press_keys(page, "Home", "m", "ArrowDown", *["ArrowRight"] * 3, "b", "ArrowDown", "Delete")
    assert read_saved_segments(page, "v0.mp4") == [("red", 0, 3.5), ("green", 3.5, 7)]
    press_keys(page, *["Control+z"] * 7, "Control+Shift+z", "d")
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS
    expect(locate_video_row(page, "v0.mp4")).to_contain_text("done, 3 segments")

    press_keys(page, "PageDown", "-", "-")
    wait_for_player(page)
    press_keys(page, "Space")
    page.wait_for_function(f"() => {CURRENT_TIME_JS} > 0.2")
    press_keys(page, "2", "Space")
    ((label, start, end),) = read_saved_segments(page, "v1.mp4")
    assert (label, end) == ("green", 12) and 0.2 <= start <= page.evaluate(CURRENT_TIME_JS) + 0.05
    assert page.evaluate("document.querySelector('#teach video').playbackRate") == 0.25


def test_all_edits_work_with_the_mouse_while_offline(page):
    for selector in (".player", ".track", ".label-buttons", ".primary"):
        expect(page.locator(f"#teach {selector}")).to_be_in_viewport(ratio=1)
    page.route("**/component_server*/**", lambda route: route.abort())
    for seconds, label in ((1, "red"), (4, "blue"), (9, "no action")):
        page.mouse.click(*get_timeline_point(page, seconds, 10))
        click_control(page, label)
    for boundary, target in ((1, -0.1), (4, 3), (9, 10.1)):
        page.mouse.move(*get_timeline_point(page, boundary, 10))
        page.mouse.down()
        page.mouse.move(*get_timeline_point(page, target, 10), steps=3)
        page.mouse.up()
    for seconds in (5, 7):
        page.mouse.click(*get_timeline_point(page, seconds, 10))
        click_control(page, "Split")
    page.mouse.click(*get_timeline_point(page, 4, 10))
    click_control(page, "Merge with next")
    page.get_by_label("Label of this segment").select_option("green")
    click_control(page, "Delete")
    expect(page.locator(".segment")).to_have_text(["red", "blue"])
    click_control(page, "Undo")
    expect(page.locator(".segment")).to_have_text(LABELS)
    expect(page.locator("#teach-saved")).to_contain_text("Not saved yet")
    page.unroute("**/component_server*/**")
    expect(page.locator("#teach-saved")).to_have_text("Saved")
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS


def test_unsaved_edits_survive_a_reload(page):
    press_keys(page, *ANNOTATE_V0_KEYS)
    page.reload()
    click_control(page, "Teach", "tab")
    expect(page.locator(".segment")).to_have_text(LABELS)
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS


def test_two_windows_do_not_overwrite_each_other(page, browser, tiny_app):
    with open_page(browser, tiny_app) as second_page:
        click_control(second_page, "Teach", "tab")
        wait_for_player(second_page)
        click_control(second_page, "blue")
        assert read_saved_segments(second_page, "v0.mp4") == [("blue", 0, 10)]
    press_keys(page, *ANNOTATE_V0_KEYS)
    expect(page.locator("#teach-status")).to_contain_text("v0.mp4 was changed in another window")
    expect(page.locator(".segment")).to_have_text(["blue"])
    click_control(page, "Undo")
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS


def test_import_confirms_replaced_segments_and_new_labels(page, tmp_path):
    press_keys(page, *ANNOTATE_V0_KEYS)
    rows = [("V0.MOV", 0, 5, "red"), ("v1", 0, 4, "bleu"), ("v1", 2, 6, "red"), ("absent.mp4", 0, 1, "red")]
    write_csv(table := tmp_path / "table.csv", ["video", "start", "end", "label"], rows)
    choose_files(page, "Import labels", table)
    expect(page.get_by_role("dialog")).to_contain_text("labels that this project lacks: bleu")
    click_control(page, "Keep mine, import the rest")
    expect(page.locator("#teach-status")).to_contain_text("at 0:02.0 of v1.mp4")
    expect(locate_video_row(page, "v1.mp4")).to_contain_text("in progress, 2 segments")
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS
    choose_files(page, "Import labels", table)
    click_control(page, "Replace mine")
    expect(page.locator(".segment")).to_have_text(["red"])
    click_control(page, "Undo")
    assert read_saved_segments(page, "v0.mp4") == EXPECTED_SEGMENTS

    click_control(page, "Rename or remove labels")
    page.get_by_label("Name of bleu").fill("Blue")
    click_control(page, "Apply")
    click_control(page, "Merge the two labels")
    expect(page.locator(".label-button")).to_have_count(4)
    assert read_saved_segments(page, "v1.mp4") == [("blue", 0, 2), ("red", 2, 6)]


def test_errors_are_reported_and_names_are_escaped(page, tmp_path):
    click_control(page, "Teach")
    expect(page.get_by_role("alert")).to_have_text("Label a video and mark it as done first.")
    (tmp_path / "page.mp4").write_text("<html>Not found</html>")
    choose_files(page, "Add videos", [tmp_path / "page.mp4", write_clock_video(tmp_path / "<b>{{old}}.avi", "mpeg4")])
    expect(page.get_by_role("alert")).to_contain_text("page.mp4 is a web page")
    open_video(page, "<b>{{old}}.avi")
    page.get_by_label("New labels").fill("<img src=x> ${1}\nRED ")
    click_control(page, "Add labels")
    click_control(page, "<img src=x> ${1}")
    expect(page.locator(".segment")).to_have_text(["<img src=x> ${1}"])
    expect(page.locator(".label-button")).to_have_count(5)
    click_control(page, "Rename or remove labels")
    page.get_by_label("Remove <img").check()
    click_control(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("is in use in <b>{{old}}.avi")


def test_zoom_keeps_the_playhead_visible_and_clicks_accurate(page):
    scroller = page.locator("#teach .scroller").bounding_box()

    def get_zoom():
        return round(page.locator("#teach .track").bounding_box()["width"] / scroller["width"])

    press_keys(page, *get_skip_keys(8), "z")
    click_control(page, "Zoom in")
    assert get_zoom() == 4
    assert scroller["x"] < page.locator("#teach .playhead").bounding_box()["x"] < scroller["x"] + scroller["width"]
    expect(page.locator("#teach .ruler")).to_contain_text("0:07.5")
    page.mouse.click(*get_timeline_point(page, 7.5, 10))
    press_keys(page, "3", "x")
    assert (get_zoom(), read_saved_segments(page, "v0.mp4")) == (2, [("blue", 7.5, 10)])
    press_keys(page, "PageDown")
    assert get_zoom() == 1


def test_directory_is_neither_copied_nor_deleted_with_its_project(page, tiny_app, tmp_path, colour_actions):
    (tmp_path / "day 1").mkdir()
    original = shutil.copy(colour_actions / "v2.mp4", tmp_path / "day 1" / "a.mp4")
    (tmp_path / "broken.mp4").write_text("not a video")
    box, status = page.get_by_label("Add a server folder"), page.locator("#teach-status")
    box.fill(str(tmp_path / "dya 1"))
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("dya 1")
    box.fill(f'"{tmp_path}"')
    box.press("Enter")
    expect(status).to_contain_text("1 video added. broken.mp4 is not a video")
    open_video(page, "day 1/a.mp4")
    press_keys(page, "2")
    assert read_saved_segments(page, "day 1/a.mp4") == [("green", 0, 10)]

    (project_file,) = (file for file in tiny_app.home.glob("teaching/*/*.json") if "day 1/a.mp4" in file.read_text())
    assert not list(project_file.parent.rglob("a.mp4"))
    click_control(page, "Delete project")
    click_control(page, "Cancel")
    assert read_saved_segments(page, "day 1/a.mp4")
    click_control(page, "Delete project")
    click_control(page, "Delete it")
    expect(locate_video_row(page, "day 1/a.mp4")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    wait_until(lambda: not project_file.parent.exists())
    assert original.is_file()


def test_training_survives_a_reload_and_cancelling_it_keeps_the_segments(page, tiny_app, tmp_path):
    noise = np.random.default_rng(2).integers(0, 255, (3000, 16, 16, 3), np.uint8)
    choose_files(page, "Add videos", write_images(tmp_path / "long.mp4", noise, rate=1))
    open_video(page, "long.mp4")
    press_keys(page, "1", "d")
    click_control(page, "Teach")
    expect(page.locator("#teach-status")).to_contain_text("Reading videos")
    page.reload()
    click_control(page, "Teach", "tab")
    expect(page.locator("#teach-status")).to_contain_text("Reading videos")
    click_control(page, "Stop")
    expect(page.locator("#teach-status").get_by_role("status")).to_have_text("Cancelled.")
    expect(page.get_by_role("button", name="Teach", exact=True)).to_be_enabled()
    wait_until(lambda: not list(tiny_app.home.glob("models/*")))
    assert read_saved_segments(page, "long.mp4") == [("red", 0, 3000)]


def test_random_edits_keep_segments_disjoint_and_within_the_video(browser, tiny_app):
    script = """async ([module, steps]) => {
        const edits = await import(new URL(module, document.baseURI));
        const proposal = [[0, 2.5], [2.5, 6], [8, 10]].map(([start, end]) => ({ label: 0, start, end }));
        let segments = [];
        for (const [name, label, time, other] of steps) {
            const boundary = edits.getBoundaries(segments).find((boundary) => boundary >= time) ?? 0;
            const special = { startAction: [label, time], moveBoundary: [boundary, other], fillGaps: [proposal] };
            segments = edits[name](segments, ...(special[name] ?? [time]), 10);
        }
        return segments;
    }"""
    names = [
        "startAction",
        "startAction",
        "moveBoundary",
        "moveNearestBoundary",
        "fillGaps",
        "splitSegment",
        "mergeSegment",
        "removeSegment",
    ]
    times = st.integers(0, 9999).map(lambda milliseconds: milliseconds / 1000)
    step = st.tuples(st.sampled_from(names), st.sampled_from([0, 1, None]), times, st.floats(-5, 15))
    with open_page(browser, tiny_app) as page:

        @given(st.lists(step, min_size=5, max_size=40))
        def check_invariants(steps):
            segments = page.evaluate(script, [f"{SCRIPTS_URL}/annotation/segments.js", [list(step) for step in steps]])
            assert all(0 <= s["start"] < s["end"] <= 10 and s["label"] is not None for s in segments)
            assert all(earlier["end"] <= later["start"] for earlier, later in pairwise(segments))

        check_invariants()


@pytest.mark.slow
@needs_firefox
def test_firefox_label_key_starts_a_segment_during_playback(page, tiny_app):
    with open_firefox(tiny_app) as firefox:
        firefox.press("Teach")
        firefox.wait_for("document.querySelector('#teach video')?.readyState > 1")
        firefox.element("#teach .player").send_keys("1 ")
        firefox.wait_for(f"{CURRENT_TIME_JS} > 1")
        firefox.element("#teach .player").send_keys("2 ")
        firefox.wait_for("document.querySelector('#teach-saved').innerText == 'Saved'")
    (first, start, boundary), (second, _, end) = read_saved_segments(page, "v0.mp4")
    assert (first, start, second, end) == ("red", 0, "green", 10) and boundary >= 1
