"""The Actions tab always shows the open video's result, also when inputs change during a job."""

import csv
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from tests import demo_videos
from tests.helpers import write_images
from tests.ui.browser import (
    choose_files,
    click_control,
    download_text,
    needs_chromium,
    open_page,
    submit_search,
    upload_for_actions,
    wait_for_position,
)
from tests.ui.firefox import needs_firefox, open_firefox
from tests.video.clips import write_clock_video

pytestmark = needs_chromium
CAPTION_COUNT_JS = (
    "[...document.querySelector('#actions-player video').textTracks].flatMap(t => [...t.cues ?? []]).length"
)
DURATION_JS = "Math.round(document.querySelector('#actions-player video')?.duration)"
EXAMPLE_SECONDS = 23
IS_EXAMPLE_LOADED_JS = (
    f"{DURATION_JS} == {EXAMPLE_SECONDS} && {CAPTION_COUNT_JS} == document.querySelector('.count b')?.textContent"
)


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    noise = np.random.default_rng(1).integers(0, 255, (6000, 16, 16, 3), np.uint8)
    return write_images(tmp_path_factory.mktemp("long") / "long.mp4", noise, rate=1)


@pytest.fixture
def two_actions():
    return demo_videos.get_action_examples()[1][0]


def replace_video(page, path):
    page.locator("#actions-player").get_by_label("Clear").click()
    upload_for_actions(page, path)


def start_long_job(page, long_video):
    upload_for_actions(page, long_video)
    click_control(page, "Find actions")
    expect(page.locator("#actions-status")).to_contain_text("Reading the video")


def run_example(page):
    click_control(page, "Making tea")
    expect(page.locator(".source")).to_contain_text("making-tea.mp4")
    page.wait_for_function(f"() => {IS_EXAMPLE_LOADED_JS}")


def test_replacing_the_video_during_a_job_shows_the_new_result(page, long_video, two_actions):
    start_long_job(page, long_video)
    replace_video(page, two_actions)
    click_control(page, "Find actions")
    expect(page.locator(".source")).to_contain_text("of two-actions.mp4, by the model fast")
    assert '"video": "two-actions.mp4"' in download_text(page, "Save JSON")
    expect(page.locator("#actions-status")).not_to_contain_text("Reading")


def test_example_replaces_a_running_job(page, long_video):
    start_long_job(page, long_video)
    run_example(page)
    expect(page.locator("#actions-status")).not_to_contain_text("Reading")


def cancel_job(page):
    """Gradio fires `failure` for a cancelled event. The listeners of that bypass the queue."""
    with page.expect_response("**/run/predict*", timeout=90_000):
        click_control(page, "Cancel")
    # By the time of this response, the earlier ones have been applied.
    click_control(page, "kitchen")
    expect(page.get_by_label("Labels (optional)")).not_to_be_empty()
    expect(page.locator("#actions-status")).to_have_text("Cancelled.")


def test_job_shows_previews_and_restarts_after_cancellation(page, long_video):
    start_long_job(page, long_video)
    expect(page.locator(".preview")).to_contain_text("of 1:40:00.0")
    cancel_job(page)
    click_control(page, "Find actions")
    expect(page.locator("#actions-status")).to_contain_text("Reading the video")


def test_cancelled_batch_lists_every_video_in_a_mobile_viewport(page, tmp_path, long_video):
    page.set_viewport_size({"width": 390, "height": 740})
    (corrupt_video := tmp_path / "a broken recording.mp4").write_text("not a video")
    choose_files(page, "Many videos", [corrupt_video, long_video])
    expect(page.locator("#actions-rows")).to_contain_text("0 of 2 videos read")
    click_control(page, "Find actions")
    expect(page.locator(".video-row .failed")).to_be_visible()
    failed_name, unread_name = (name.bounding_box() for name in page.locator(".video-row .name").all())
    assert failed_name["height"] == unread_name["height"]
    cancel_job(page)
    rows = csv.DictReader(download_text(page, "Save the table").lstrip("\ufeff").splitlines())
    errors = {row["video"]: row["error"] for row in rows}
    assert "is not a video" in errors.pop(corrupt_video.name)
    assert errors == {"long.mp4": "Not processed: the run was cancelled."}


@pytest.mark.parametrize("button", ["Cancel", "Stop indexing"])
def test_cancel_without_an_active_job_reports_no_cancellation(page, button):
    if button == "Stop indexing":
        click_control(page, "Search", "tab")
        page.get_by_text("Your videos: add or remove").click()
    click_control(page, button)
    expect(page.locator(".toast-body")).to_contain_text("Nothing is running.")
    expect(page.get_by_text("Cancelled.")).to_have_count(0)


def test_player_error_is_cleared_for_the_next_video(page, tmp_path, two_actions):
    (corrupt_video := tmp_path / "broken.mp4").write_text("not a video")
    choose_files(page, "Many videos", [corrupt_video, two_actions])
    error = page.locator("#player-status .problem")
    for next_video in ("two-actions.mp4", "Making tea"):
        expect(error).to_contain_text("broken.mp4")
        page.get_by_role("button", name=next_video).click()
        page.wait_for_function(f"() => {DURATION_JS} > 0")
        expect(error).to_have_count(0)
        if next_video == "two-actions.mp4":
            page.get_by_role("button", name="broken.mp4").click()


def test_reload_restores_user_input_but_not_example_labels(page):
    labels, steps = page.get_by_label("Labels (optional)"), page.get_by_label("Check a procedure")
    labels.fill("riding a bike")
    steps.fill("swimming (optional)\n<b>é</b>")
    click_control(page, "workshop")
    expect(labels).not_to_have_value("riding a bike")
    expected_labels = labels.input_value()
    run_example(page)
    page.reload()
    expect(labels).to_have_value(expected_labels)
    expect(steps).to_have_value("swimming (optional)\n<b>é</b>")


@pytest.mark.slow
def test_stale_transcode_does_not_replace_the_example_in_the_player(page, tmp_path):
    # Blank frames are fast to analyse, and this many are slow to transcode.
    blank = write_images(tmp_path / "blank.mp4", [np.zeros((360, 640, 3), np.uint8)] * 1500, rate=25)
    upload_for_actions(page, blank.rename(tmp_path / "blank.avi"))
    click_control(page, "Find actions")
    expect(page.locator(".source")).to_contain_text("blank.avi")
    expect(page.locator("#player-status")).to_contain_text("Preparing the player")
    run_example(page)
    expect(page.locator("#player-status")).not_to_contain_text("Preparing the player")
    assert page.evaluate(DURATION_JS) == EXAMPLE_SECONDS


def test_upload_after_an_example_clears_its_result_and_restores_user_input(page, two_actions):
    labels, steps = page.get_by_label("Labels (optional)"), page.get_by_label("Check a procedure")
    labels.fill("riding a bike")
    steps.fill("riding a bike\nswimming")
    run_example(page)
    expect(page.locator(".procedure")).to_have_count(0)
    replace_video(page, two_actions)
    expect(page.locator("#actions-result")).to_contain_text("Press Find actions.")
    expect(page.locator(".count, .timeline, #actions-result a")).to_have_count(0)
    assert page.evaluate(CAPTION_COUNT_JS) == 0
    expect(labels).to_have_value("riding a bike")
    expect(steps).to_be_in_viewport()
    click_control(page, "Find actions")
    expect(page.locator(".source")).to_contain_text("the 1 label given and a procedure of 2 steps")


@pytest.mark.slow
def test_trimming_clears_the_result(page):
    run_example(page)
    page.get_by_label("Trim video to selection").click()
    handle = page.get_by_label("end drag handle").bounding_box()
    page.mouse.move(handle["x"] + 2, handle["y"] + 5)
    page.mouse.down()
    page.mouse.move(handle["x"] - 200, handle["y"] + 5, steps=4)
    page.mouse.up()
    click_control(page, "Trim")
    expect(page.locator(".count")).to_have_count(0)
    page.wait_for_function(f"() => {DURATION_JS} < {EXAMPLE_SECONDS - 1} && {CAPTION_COUNT_JS} == 0")


def test_presets_and_a_search_hit_keep_typed_labels(page):
    labels = page.get_by_label("Labels (optional)")
    labels.fill("wearing a bow tie")
    click_control(page, "Search", "tab")
    submit_search(page, "a cyclist in traffic")
    click_control(page, "Find its actions")
    expect(page.locator(".source")).to_contain_text("street.mp4, by the model fast with the 1 label given")
    page.wait_for_function(f"() => {DURATION_JS} == 10")
    click_control(page, "workshop")
    expect(labels).not_to_have_value("wearing a bow tie")
    assert labels.input_value().startswith("wearing a bow tie\n")


def test_error_replaces_the_previous_result_and_a_full_queue_is_reported(page):
    run_example(page)
    page.get_by_label("Labels (optional)").fill("x" * 2000)
    click_control(page, "Find actions")
    expect(page.locator("#actions-status .problem")).to_contain_text("is longer than")
    expect(page.locator(".count")).to_have_count(0)
    page.route("**/queue/join*", lambda route: route.fulfill(status=503, json={"detail": "Queue is full."}))
    click_control(page, "Find actions")
    expect(page.locator("#actions-status .problem")).to_contain_text("The app did not answer")
    expect(page.locator("#actions-layout").get_by_text("Error", exact=True).filter(visible=True)).to_have_count(0)


def test_job_that_a_full_queue_rejects_is_cancelled_so_that_polling_stops(page, two_actions):
    upload_for_actions(page, two_actions)
    expect(page.locator("#actions-status")).to_contain_text("Press Find actions")

    def reject_followups(route):
        if route.request.post_data_json["data"]:
            return route.continue_()
        route.fulfill(status=503, json={"detail": "Queue is full."})

    page.route("**/queue/join*", reject_followups)
    with page.expect_response(
        lambda response: "component_server" in response.url and '"active":false' in response.text()
    ):
        click_control(page, "Find actions")
    expect(page.locator("#actions-status .problem")).to_contain_text("The app did not answer")


def test_unreachable_app_is_reported(page):
    page.route("**/gradio_api/{queue/join,run/predict}*", lambda route: route.fulfill(status=502, body="Bad Gateway"))
    click_control(page, "Find actions")
    expect(page.locator("#actions-status .problem")).to_contain_text("The app did not answer")


@pytest.mark.parametrize("size", [(1280, 800), (390, 740)])
def test_player_inputs_and_result_fit_in_one_viewport(browser, fast_app, size):
    with open_page(browser, fast_app, viewport={"width": size[0], "height": size[1]}) as page:
        run_example(page)
        for selector in ("#actions-player video", "#actions-form", "button:text-is('Find actions')", ".count"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
        click_control(page, "Models", "tab")
        expect(page.locator("#models-list")).to_contain_text("Scores are out of 100")
        assert (
            page.locator("#models-list table").first.evaluate("table => table.getBoundingClientRect().right") <= size[0]
        )


@pytest.mark.slow
@needs_firefox
def test_firefox_seeks_on_click_and_plays_a_transcoded_video(fast_app, tmp_path):
    player = "document.querySelector('#actions-player video')"
    with open_firefox(fast_app) as firefox:
        firefox.press("Making tea")
        firefox.wait_for(IS_EXAMPLE_LOADED_JS)
        (action := firefox.element(".found-action:last-child")).click()
        start = float(action.get_attribute("data-start"))
        assert start <= firefox.wait_for(f"{player}.currentTime") < start + 4
        firefox.wait_for(f"{player}.currentTime > {start + 1}")
        firefox.element("#actions-player [aria-label=Clear]").click()
        firefox.element("#actions-player input[type=file]").send_keys(
            str(write_clock_video(tmp_path / "old.avi", "mpeg4"))
        )
        firefox.wait_for("document.querySelector('#actions-status').innerText.includes('may not play')")
        firefox.press("Find actions")
        firefox.wait_for(f"{DURATION_JS} == 6")


def test_directory_input_gives_a_row_per_video_and_a_summary_table(page, tmp_path, two_actions):
    for name in ("day 1/a.mp4", "day 2/a.mp4", "@eaDir/a.mp4"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(demo_videos.get_action_examples()[0][0] if "2" in name else two_actions, tmp_path / name)
    (tmp_path / "broken.mp4").write_text("not a video")
    (tmp_path / "notes.txt").write_text("not a video")
    choose_files(page, "A folder", tmp_path)
    expect(page.locator(".video-row .name")).to_have_text(["broken.mp4", "day 1/a.mp4", "day 2/a.mp4"])
    page.get_by_label("Check a procedure").fill("riding a bike\ntalking in a car")
    click_control(page, "Find actions")
    expect(page.locator("#actions-rows")).to_contain_text("2 of 3 videos read")
    expect(page.locator(".video-row .failed")).to_contain_text("broken.mp4 is not a video")
    expect(page.locator(".video-row .verdict").first).to_have_text("followed")
    rows = list(csv.DictReader(download_text(page, "Save the table").lstrip("\ufeff").splitlines()))
    counts = {(row["video"], row["label"]): row["count"] for row in rows}
    assert (counts["day 1/a.mp4", "talking in a car"], counts["day 2/a.mp4", "talking in a car"]) == ("1", "2")
    assert rows[0]["error"].startswith("broken.mp4 is not a video")
    assert (rows[1]["status"], rows[1]["verdict"]) == ("done", "followed")
    page.locator(".video-row", has_text="day 2/a.mp4").click()
    expect(page.locator(".source")).to_contain_text("day 2/a.mp4")
    page.wait_for_function(f"() => {DURATION_JS} == 15")
    page.locator(".procedure .moment").first.click()
    wait_for_position(page, "actions-player", 3.5, 7.5)

    directory_input = page.get_by_label("Folder on the server")
    directory_input.fill(f"{tmp_path}/dya 1/x")
    directory_input.press("Enter")
    expect(page.locator("#actions-status .problem")).to_contain_text(f"{tmp_path}/dya 1/x")
    directory_input.fill(str(tmp_path))
    directory_input.press("Enter")
    expect(page.locator("#actions-rows")).to_contain_text("0 of 3 videos read")
    expect(page.locator(".count")).to_have_count(0)
