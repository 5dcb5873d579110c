"""The Actions tab's opening example, explanation panel, regions, joined files and study outputs."""

import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from brdemo.video.probe import probe_video
from tests.actions.scenes import BIKE, CAR, LABELS_TEXT, MEADOW, get_scene_images, write_chapters, write_two_stations
from tests.helpers import write_csv
from tests.speech.helpers import needs_ffmpeg, run_ffmpeg, write_subtitles
from tests.ui.browser import choose_files, click_control, download_text, needs_chromium

pytestmark = needs_chromium
PLAYER_JS = "document.querySelector('#actions-player video')"


@pytest.fixture
def page(page):
    page.get_by_label("Labels (optional)").fill(LABELS_TEXT)
    return page


def download_file(page, name):
    with page.expect_download() as download_info:
        page.get_by_role("link", name=name).click()
    return download_info.value.path()


def draw_region(page, name, left, right):
    frame = page.locator("#actions-player .region-editor").bounding_box()
    page.mouse.move(frame["x"] + left * frame["width"], frame["y"] + 3)
    page.mouse.down()
    page.mouse.move(frame["x"] + right * frame["width"], frame["y"] + frame["height"] + 9, steps=2)
    page.mouse.up()
    page.keyboard.type(f"{name}\n")


def test_page_opens_on_an_example_whose_explanation_follows_the_playhead(browser, fast_app):
    with browser.new_page() as page:
        page.goto(fast_app)
        panel = page.locator(".explanation")
        expect(page.locator(".source")).to_contain_text("making-tea.mp4")
        expect(panel).to_contain_text("The window at the playhead: 0:00.0 to 0:08.0")
        expect(panel.locator(".slot.current")).to_contain_text("this is the first action.")
        page.wait_for_function(f"() => {PLAYER_JS}?.duration > 0")
        page.evaluate(f"{PLAYER_JS}.currentTime = 14")
        expect(panel).to_contain_text("0:10.0 to 0:18.0")
        expect(panel.get_by_text("Without it:")).to_be_hidden()
        panel.get_by_role("switch").check()
        expect(panel.get_by_text("Without it:")).to_be_visible()

        panel.locator("summary").click()
        click_control(page, "Tea with a missed step")
        expect(page.locator(".procedure")).to_be_visible()
        expect(panel.locator(".slot")).to_have_count(0)
        panel.locator("summary").click()
        expect(panel).to_contain_text("The procedure also constrained the result.")


def test_drawn_regions_get_rows_a_report_a_video_and_clips(page, tmp_path):
    choose_files(page, "Your video", write_two_stations(tmp_path / "stations.mp4"))
    page.wait_for_function(f"() => {PLAYER_JS}?.videoWidth > 0")
    click_control(page, "Draw regions")
    draw_region(page, "left", 0.02, 0.48)
    draw_region(page, "<b>right", 0.52, 0.98)
    click_control(page, "Find actions")
    expect(page.locator(".video-row .row-count")).to_have_text(["2 actions", "1 action"])
    expect(page.locator(".found-action b")).to_have_text([BIKE, CAR])
    page.locator(".video-row").last.click()
    expect(page.locator(".found-action b")).to_have_text([MEADOW])
    expect(page.locator(".region.highlighted")).to_have_text("<b>right")

    click_control(page, "Annotated video")
    assert round(probe_video(download_file(page, "annotated.mp4")).duration) == 6
    page.locator(".video-row").first.click()
    expect(page.locator(".count")).to_have_text("2 actions")
    click_control(page, "Clips")
    assert len(zipfile.ZipFile(download_file(page, "clips.zip")).namelist()) == 2

    click_control(page, "Report")
    report = page.frame_locator("#actions-report iframe").locator("body")
    expect(report).to_contain_text("<b>right")
    assert f"stations.mp4,left,{BIKE},{CAR},1" in download_text(page, "transitions.csv")
    write_csv(tmp_path / "groups.csv", ["region", "group"], [("left", "treated"), ("<b>right", "control")])
    page.locator("#report-options input[type=file]").set_input_files(tmp_path / "groups.csv")
    expect(report).to_contain_text("treated")

    page.get_by_label("Regions", exact=True).fill("left=0.6,0,0.5,1")
    click_control(page, "Find actions")
    expect(page.locator("#actions-status .problem")).to_contain_text("outside the frame")


def test_chapters_are_joined_on_request(page, tmp_path):
    first, second = write_chapters(tmp_path)
    choose_files(page, "Many videos", [second, first])
    expect(page.locator("#actions-status")).to_contain_text("look like one recording")
    page.get_by_label("Join the files into one recording").check()
    expect(page.locator("#actions-status")).to_contain_text("One recording in 2 files: GX010007.MP4, GX020007.MP4.")
    click_control(page, "Find actions")
    expect(page.locator(".found-action b")).to_have_text([BIKE, CAR, MEADOW])
    page.wait_for_function(f"() => Math.round({PLAYER_JS}?.duration) == 9")
    page.get_by_label("Join the files into one recording").uncheck()
    expect(page.locator("#actions-rows")).to_contain_text("0 of 2 videos read")


def test_uploaded_directory_of_images_is_one_video(page, tmp_path):
    for index, image in enumerate(get_scene_images(BIKE) + get_scene_images(MEADOW)):
        Image.fromarray(image).save(tmp_path / f"frame{index}.png")
    (tmp_path / "frame_rate.txt").write_text("1")
    choose_files(page, "A folder", tmp_path)
    expect(page.locator("#actions-status")).to_contain_text("1 video.")
    click_control(page, "Find actions")
    expect(page.locator(".found-action b")).to_have_text([BIKE, MEADOW])
    expect(page.locator(".source")).to_contain_text("In 0:12.0 of images")


@needs_ffmpeg
def test_chapters_from_speech_use_embedded_subtitles(page, tmp_path):
    subtitles, video = write_subtitles(tmp_path / "a.srt", {0: "Welcome to our cycling tour."}), tmp_path / "tour.mp4"
    run_ffmpeg("-i", write_chapters(tmp_path)[0], "-i", subtitles, "-c:v", "copy", "-c:s", "mov_text", video)
    choose_files(page, "Many videos", [video])
    click_control(page, "Find actions")
    expect(page.locator(".found-action b").first).to_have_text(BIKE)
    page.get_by_role("button", name="Chapters from speech").click()
    assert download_text(page, "Save tour.chapters.txt").startswith("00:00 Welcome to our cycling tour\n")
