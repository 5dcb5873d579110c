"""Browser smoke tests of the Actions and Search tabs."""

import pytest
from playwright.sync_api import expect

from brdemo import Gallery
from tests import demo_videos
from tests.ui.browser import (
    add_to_gallery,
    click_control,
    download_text,
    needs_chromium,
    open_page,
    submit_search,
    upload_for_actions,
    wait_for_position,
)
from tests.video.clips import write_clock_video

pytestmark = needs_chromium


def test_result_lists_its_actions_and_a_click_seeks(page):
    video, labels = demo_videos.get_action_examples()[0]
    upload_for_actions(page, video)
    page.get_by_label("Labels (optional)").fill(labels)
    click_control(page, "Find actions")
    expect(page.locator(".count")).to_have_text("4 actions")
    expect(page.locator(".found-action b")).to_have_text(
        ["talking in a car", "riding a bike", "stretching in a meadow", "talking in a car"]
    )
    expect(page.locator(".plot polyline")).to_have_count(3)
    assert download_text(page, "Save chapters").startswith("00:00 talking in a car\n00:04 riding a bike\n")
    expect(page.get_by_text("YouTube will ignore this chapter list")).to_be_visible()
    page.locator(".all-actions button").nth(2).click()
    wait_for_position(page, "actions-player", 6.5, 10.5)
    page.wait_for_function(
        "() => [...document.querySelector('#actions-player video').textTracks].some(t => t.cues?.length == 4)"
    )


def test_labels_are_escaped(page):
    label = "riding a bike <img src=x> {{1}} ${2}"
    upload_for_actions(page, demo_videos.get_action_examples()[1][0])
    page.get_by_label("Labels (optional)").fill(label)
    click_control(page, "Find actions")
    expect(page.locator(".found-action b")).to_have_text([label])


def test_invalid_upload_is_reported_before_recognition(page, tmp_path):
    (tmp_path / "page.mp4").write_text("<html>Not found</html>")
    page.locator("#actions-player input[type=file]").first.set_input_files(tmp_path / "page.mp4")
    expect(page.locator("#actions-result")).to_contain_text("page.mp4 is a web page")


def test_validation_error_stays_visible(page):
    click_control(page, "Find actions")
    message = "Upload or record a video first, or click an example."
    expect(page.get_by_role("alert")).to_have_text(message)
    # By the time of this response, the events chained to Find actions have finished.
    click_control(page, "kitchen")
    expect(page.get_by_label("Labels (optional)")).not_to_be_empty()
    expect(page.locator("#actions-status .pending")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_text(message, timeout=5000)
    click_control(page, "Search", "tab")
    click_control(page, "Search")
    expect(page.locator("#search-status")).to_contain_text("The query is empty. Describe")


def test_search_hit_plays_from_its_moment_and_opens_in_the_actions_tab(page):
    click_control(page, "Search", "tab")
    click_control(page, "a cyclist in traffic")
    expect(page.locator("#search-about")).to_contain_text("street.mp4, 0:03.0 to 0:05.5")
    expect(page.get_by_label("Describe a moment")).to_have_value("a cyclist in traffic")
    wait_for_position(page, "search-player", 3, 5.5)
    click_control(page, "More like this")
    expect(page.locator("#search-status")).to_contain_text("more like street.mp4")
    submit_search(page, "a submarine")
    expect(page.locator("#search-status")).to_contain_text("No match")
    submit_search(page, "a cartoon rabbit")
    expect(page.locator("#search-about")).to_contain_text("meadow.mp4")
    click_control(page, "Find its actions")
    expect(page.locator("#actions-result")).to_contain_text("In 0:05.3 of meadow.mp4")


@pytest.mark.slow
def test_upload_is_indexed_searched_and_removed(page):
    click_control(page, "Search", "tab")
    add_to_gallery(page, demo_videos.get_action_examples()[0][0])
    submit_search(page, "a cyclist on a street")
    expect(page.locator("#search-about")).to_contain_text("four-actions.mp4")
    page.get_by_label("Videos to remove").click()
    page.get_by_role("option", name="four-actions.mp4").click()
    page.keyboard.press("Escape")
    click_control(page, "Remove from the gallery")
    click_control(page, "Delete permanently")
    expect(page.locator("#gallery-status")).to_contain_text("holds 0 videos")


@pytest.mark.slow
def test_visitor_galleries_are_isolated_on_a_space(browser, tiny_space, colour_actions):
    with open_page(browser, tiny_space) as first, open_page(browser, tiny_space) as second:
        for page in (first, second):
            click_control(page, "Search", "tab")
            add_to_gallery(page, colour_actions / "v0.mp4")
    assert "v0.mp4" not in [video.name for video in Gallery(tiny_space.home / "gallery").videos()]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("old.avi", "mpeg4"),
        pytest.param("broadcast.ts", "libx264", marks=pytest.mark.slow),
        pytest.param("animated.gif", "gif", marks=pytest.mark.slow),
    ],
)
def test_unsupported_format_plays_after_recognition(page, tmp_path, name, codec):
    path = write_clock_video(tmp_path / name, codec, pix_fmt="rgb8" if codec == "gif" else "yuv420p")
    page.locator("#actions-player input[type=file]").first.set_input_files(path)
    expect(page.locator("#actions-result")).to_contain_text("may not play this format yet")
    click_control(page, "Find actions")
    expect(page.locator("#actions-result")).to_contain_text(f"In 0:06.0 of {name}")
    page.wait_for_function("() => document.querySelector('#actions-player video')?.duration > 5")
    expect(page.locator(".toast-body")).to_have_count(0)
