"""The Search tab and its player, with a tiny model trained on four colours."""

import csv
import json
import re
import zipfile
from pathlib import Path

import av
import httpx
import numpy as np
import pytest
from gradio_client import Client
from playwright.sync_api import expect
from selenium.webdriver import Keys

from brdemo import Gallery
from tests.gallery.helpers import create_colour_head, index_words_only, write_subtitles
from tests.helpers import RATE, write_colour_video
from tests.ui.browser import add_to_gallery, click_control, needs_chromium, open_page, submit_search
from tests.ui.firefox import needs_firefox, open_firefox
from tests.ui.server import run_app

pytestmark = needs_chromium

COLOUR_SEGMENTS = [("green", 10.5), ("red", 3), ("blue", 20), ("red", 8)]
PLAYER = "document.querySelector('#search-player video')"
# A file name and codec for each playback method.
FORMATS = {"direct": ("phone.MOV", "libx264"), "remux": ("tape.ts", "libx264"), "transcode": ("old.avi", "mpeg4")}


def transcode_video(source, path, codec):
    """Re-encode `source` to `path`, and add a silent audio stream, which the player must also handle."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(source)) as original, av.open(str(path), "w") as container:
        video = container.add_stream(codec, RATE, width=64, height=48)
        audio = container.add_stream("aac", 8000, layout="mono")
        for index, frame in enumerate(original.decode(video=0)):
            video_frame = av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), "rgb24")
            audio_frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 // RATE), np.float32), "fltp", "mono")
            video_frame.pts, audio_frame.pts, audio_frame.sample_rate = index, index * audio_frame.samples, 8000
            container.mux([*video.encode(video_frame), *audio.encode(audio_frame)])
        container.mux([*video.encode(), *audio.encode()])


@pytest.fixture(scope="module")
def app_home(tmp_path_factory, tiny_retrieval, colour_captions):
    app_home = tmp_path_factory.mktemp("search-app")
    source_video = write_colour_video(app_home / "videos" / "day.mp4", COLOUR_SEGMENTS)
    write_subtitles(source_video, {20: "Mind the <i>wet</i> paint & floor."})
    for name, codec in FORMATS.values():
        transcode_video(source_video, app_home / "videos" / "formats" / name, codec)
    model = create_colour_head(tiny_retrieval, colour_captions, app_home / "colours")
    index_words_only(Gallery(app_home / "gallery", model), app_home / "videos")
    return app_home


@pytest.fixture(scope="module")
def url(app_home, tiny_actions):
    with run_app(app_home, BRDEMO_ACTIONS_MODEL=tiny_actions) as url:
        yield url


@pytest.fixture
def page(browser, url):
    with open_page(browser, url) as page:
        click_control(page, "Search", "tab")
        yield page


def search_within(page, path_filter, query):
    page.get_by_label("Only in").fill(path_filter)
    submit_search(page, query)


def assert_plays_from(page, start):
    """Assert that the player seeks to within 3 s after `start`, and then advances."""
    page.wait_for_function(f"() => {start} <= {PLAYER}.currentTime && {PLAYER}.currentTime < {start + 3}")
    page.wait_for_function(f"() => {PLAYER}.currentTime > {start + 0.5} && !{PLAYER}.paused && {PLAYER}.videoWidth")


def download_file(page, button):
    with page.expect_download() as download_info:
        click_control(page, button)
    return download_info.value


def test_player_recovers_after_no_match_and_pauses_on_tab_change(page):
    for _ in range(2):
        search_within(page, "day.mp4", "blue")
        expect(page.locator("#search-status")).to_contain_text("in Your videos")
        assert_plays_from(page, 13.5)
        submit_search(page, "yellow")
        expect(page.locator("#search-status")).to_contain_text("No match")
        expect(page.get_by_text("Not sure: these are only the nearest videos")).to_be_visible()
        expect(page.locator("#hits .tile")).to_have_count(0)
        expect(page.locator("#search-player")).to_be_hidden()
    submit_search(page, "green")
    assert_plays_from(page, 0)
    video = page.locator("#search-player video").element_handle()
    click_control(page, "Teach", "tab")
    page.wait_for_function("video => video.paused && !video.ended", arg=video)


@pytest.mark.parametrize("method", FORMATS)
def test_every_playback_method_preserves_duration_and_timestamps(page, app_home, method):
    name = FORMATS[method][0]
    search_within(page, f"formats/{name}", "red")
    page.locator("#search-player .timeline button").first.click()
    assert_plays_from(page, 10.5)
    click_control(page, "Next moment")
    expect(page.locator("#search-about")).to_contain_text("(moment 2 of 2)")
    assert_plays_from(page, 33.5)
    assert page.evaluate(f"{PLAYER}.duration") == pytest.approx(41.5, abs=0.3)
    media_url = page.evaluate(f"{PLAYER}.currentSrc")
    assert media_url.startswith("blob:") == (method == "transcode")
    if method == "direct":
        assert httpx.get(media_url).content == (app_home / "videos" / "formats" / name).read_bytes()
        assert httpx.get(media_url, headers={"x-forwarded-for": "203.0.113.1"}).status_code == 404
        assert not list((app_home / "gradio").rglob("*.[mM][oO][vV]"))


@pytest.mark.slow
@needs_firefox
def test_every_playback_method_works_in_firefox(url):
    with open_firefox(url) as firefox:
        firefox.press("Search")
        for name, _ in FORMATS.values():
            for placeholder, text in (("a folder or video", f"formats/{name}"), ("a dog in the snow", "blue")):
                firefox.element(f"[placeholder^='{placeholder}']").clear()
                firefox.element(f"[placeholder^='{placeholder}']").send_keys(text)
            firefox.element("[placeholder^='a dog in the snow']").send_keys(Keys.ENTER)
            firefox.wait_for(f"document.querySelector('#search-about')?.textContent.includes('{name}')")
            assert firefox.wait_for(f"{PLAYER}.videoWidth && {PLAYER}.currentTime > 14 && {PLAYER}.currentTime") < 20


def test_export_of_the_current_selected_or_all_moments(page, app_home):
    submit_search(page, "red")
    page.locator("#hits .tile", has_text="day.mp4").get_by_role("button").click()
    page.locator("#search-player .timeline button").first.click()
    assert download_file(page, "Save clips").suggested_filename == "day_00m10.50s-00m13.50s.mp4"
    page.get_by_label("Tick day.mp4").check()
    assert len(zipfile.ZipFile(download_file(page, "Save clips").path()).namelist()) == 2
    page.get_by_label("Moments to save").select_option("all")
    rows = list(csv.DictReader(download_file(page, "Save a table").path().read_text(encoding="utf-8-sig").splitlines()))
    assert len(rows) == 8
    assert str(app_home / "videos" / "day.mp4") in {row["path"] for row in rows}


def test_explanation_follows_the_playhead_and_the_ranking_switch(page):
    panel = page.locator("#search-explanation")
    search_within(page, "day.mp4", "red")
    expect(panel).to_contain_text("Previewing-aware attention")
    for seconds, time_range in ((11.5, "0:10.5 to 0:13.5|0:00.0 to 0:16.0|0:08.0 to 0:24.0"), (40, "to 0:41.5")):
        page.evaluate(f"{PLAYER}.pause(); {PLAYER}.currentTime = {seconds}")
        expect(panel).to_contain_text(re.compile(time_range))
        expect(panel.locator("i[aria-current=true]")).to_have_count(4)
    page.get_by_label("Rank by mean pooling").check()
    expect(panel).to_contain_text("Mean pooling alone decided the order")
    click_control(page, "More like this")
    expect(panel).to_contain_text("RIVRL did not decide it")


def test_spoken_moment_plays_and_exports_with_its_words(page):
    submit_search(page, '"mind the wet paint"')
    expect(page.locator("#search-about")).to_contain_text("Heard: “Mind the wet paint & floor.”")
    assert_plays_from(page, 20)
    assert "speech,Mind the wet paint" in download_file(page, "Save a table").path().read_text(encoding="utf-8")


def test_exclusion_field_and_filters(page):
    status = page.locator("#search-status")
    page.get_by_label("Leave out").fill("red")
    submit_search(page, "red")
    expect(status).to_contain_text("No match for “red” in Your videos. Read as “red”, leaving out “red”.")
    page.get_by_label("Leave out").fill("")
    page.get_by_text("More ways to search").click()
    page.get_by_label("Shortest, in seconds").fill("40")
    search_within(page, "day.mp4; tape.ts", "")
    expect(status).to_contain_text("2 videos in Your videos, day.mp4; tape.ts, at least 40 s, newest first.")
    click_control(page, "a cyclist in traffic")
    expect(status).to_contain_text("for “a cyclist in traffic” in Samples")
    expect(page.get_by_label("Shortest, in seconds")).to_be_empty()


def test_search_endpoint_returns_what_python_does(url, app_home):
    client, options = Client(url, verbose=False), {"exclude": "green", "after": "2000", "min_duration": 5}
    response = client.predict("yellow", within="day.mp4\ntape.ts", explain=True, api_name="/search", **options)
    expected = Gallery(app_home / "gallery").search("yellow", within=["day.mp4", "tape.ts"], explain=True, **options)
    assert response == expected.to_dict() | {"gallery": "Your videos"}
    near_misses = client.predict("yellow", explain=True, api_name="/search")["near_misses"]
    assert [(hit["is_match"], bool(hit["explanation"]["spans"])) for hit in near_misses] == [(False, True)] * 4
    assert len(client.predict(max_duration=60, api_name="/search")["results"]) == 4


def test_export_moments_endpoint(url):
    client = Client(url, verbose=False)
    *clips, table, timeline, edl = client.predict("red", within="day.mp4", api_name="/export_moments")
    assert [Path(file).suffix for file in (table, timeline, edl)] == [".csv", ".otio", ".edl"]
    with av.open(clips[0]) as clip:
        assert (len(clips), clip.duration / av.time_base) == (2, 3)
    (hit,) = client.predict("red", within="day.mp4", api_name="/search")["results"]
    (timeline,) = client.predict(moments=f"{hit['id']} 1 2", formats="otio", api_name="/export_moments")
    assert len(json.loads(Path(timeline).read_text())["tracks"]["children"][0]["children"]) == 1


def test_removed_video_disappears_from_the_results_and_player(page, tmp_path):
    page.get_by_text("Your videos: add or remove").click()
    page.locator("#gallery-upload input[type=file]").set_input_files(
        write_colour_video(tmp_path / "sun.mp4", [("yellow", 9)])
    )
    expect(page.locator("#gallery-status")).to_contain_text("holds 5 videos")
    submit_search(page, "yellow")
    assert_plays_from(page, 0)
    media_url = page.evaluate(f"{PLAYER}.currentSrc")
    page.get_by_label("Videos to remove").click()
    page.get_by_role("option", name="sun.mp4").click()
    page.keyboard.press("Escape")
    click_control(page, "Remove from the gallery")
    click_control(page, "Delete permanently")
    expect(page.locator("#gallery-status")).to_contain_text("holds 4 videos")
    expect(page.locator("#hits .tile")).to_have_count(0)
    expect(page.locator("#search-player")).to_be_hidden()
    assert httpx.get(media_url).status_code == 404


def test_current_moment_follows_playback(page):
    search_within(page, "day.mp4", "red")
    page.locator("#search-player .timeline button").first.click()
    assert_plays_from(page, 10.5)
    page.evaluate(f"{PLAYER}.currentTime = 33")
    expect(page.locator("#search-about")).to_contain_text("(moment 2 of 2)")
    assert download_file(page, "Save clips").suggested_filename == "day_00m33.50s-00m41.50s.mp4"


def test_uploads_with_the_same_name_are_distinguished_and_deleted_only_on_confirmation(
    browser, app_home, tiny_actions, tmp_path
):
    models = {"BRDEMO_ACTIONS_MODEL": tiny_actions, "BRDEMO_RETRIEVAL_MODEL": str(app_home / "colours")}
    status, tiles = "#search-status", "#hits .tile"
    with run_app(tmp_path, **models) as url, open_page(browser, url) as page:
        click_control(page, "Search", "tab")
        page.get_by_label("Your videos", exact=True).check()
        page.get_by_label("Describe a moment").fill("red")
        click_control(page, "Search")
        expect(page.locator(status)).to_contain_text("The gallery is empty")
        page.get_by_text("Your videos: add or remove").click()
        for seconds in (1, 2):
            video = write_colour_video(tmp_path / str(seconds) / "clip.mp4", [("red", seconds)])
            page.locator("#gallery-upload input[type=file]").set_input_files(video)
            expect(page.locator("#gallery-status")).to_contain_text(f"holds {seconds} video")
        expect(page.locator(status)).not_to_contain_text("The gallery is empty")

        target, other = Gallery(tmp_path / "gallery").videos()
        submit_search(page, "red")
        page.locator(tiles, has_text=target.display_name).get_by_role("button").click()
        click_control(page, "Search only this video")
        expect(page.get_by_label("Only in")).to_have_value(target.display_name)
        submit_search(page, "red")
        expect(page.locator(tiles)).to_have_count(1)

        page.get_by_label("Videos to remove").click()
        page.get_by_role("option", name=target.display_name).click()
        page.keyboard.press("Escape")
        click_control(page, "Remove from the gallery")
        click_control(page, "Keep them")
        expect(page.locator("#gallery-confirmation")).to_be_hidden()
        click_control(page, "Remove from the gallery")
        expect(page.locator("#gallery-confirmation")).to_contain_text(target.display_name)
        assert target.path.exists()
        click_control(page, "Delete permanently")
        expect(page.locator("#gallery-status")).to_contain_text("holds 1 video")
        assert (target.path.exists(), other.path.exists()) == (False, True)


def test_cancelled_indexing_lists_the_finished_videos(page, app_home, tmp_path):
    clip = write_colour_video(tmp_path / "clip.mp4", [("green", 1)]).read_bytes()
    for index in range(600):
        (tmp_path / f"{index}.mp4").write_bytes(clip + bytes(index + 1))
    page.get_by_text("Your videos: add or remove").click()
    page.get_by_label("Or a folder on this machine").fill(str(tmp_path))
    click_control(page, "Index the folder")
    expect(page.get_by_text("Indexing, about").first).to_be_visible()
    click_control(page, "Stop indexing")
    expect(page.locator("#gallery-status")).to_contain_text("Cancelled")
    expect(page.locator("#gallery-status")).not_to_contain_text("holds 4 videos")
    gallery = Gallery(app_home / "gallery")
    videos = gallery.videos()
    expect(page.locator("#gallery-status")).to_contain_text(f"holds {len(videos)} videos")
    gallery.remove(*(video.id for video in videos if video.path.parent == tmp_path))
    assert 4 < len(videos) < 600


def test_search_before_sources_load_uses_the_default_source(browser, url):
    with browser.new_page() as page:
        # The page's first requests never get a response.
        page.route("**/queue/join*", lambda route: route.continue_() if "red" in route.request.post_data else None)
        page.goto(url)
        click_control(page, "Search", "tab")
        submit_search(page, "red")
        expect(page.locator("#search-status")).to_contain_text("in Your videos")
        expect(page.get_by_label("Your videos", exact=True)).to_be_checked()


def test_errors_name_the_invalid_input(page, tmp_path):
    (tmp_path / "photo.jpg").write_text("oops")
    page.get_by_text("More ways to search").click()
    page.locator("#search-picture input[type=file]").set_input_files(tmp_path / "photo.jpg")
    expect(page.locator("#search-status .problem")).to_contain_text("photo.jpg")
    page.get_by_text("Your videos: add or remove").click()
    page.get_by_label("Or a folder on this machine").fill(str(tmp_path / "Vidoes" / "2024"))
    click_control(page, "Index the folder")
    expect(page.locator("#gallery-status .problem")).to_contain_text("Vidoes/2024")


@pytest.mark.slow
def test_visitor_media_requires_their_cookie_and_a_login(browser, app_home, tiny_actions, tmp_path):
    environment = {"BRDEMO_PUBLIC": "1", "BRDEMO_LOGIN": "ann:secret", "BRDEMO_ACTIONS_MODEL": tiny_actions}
    login = {"username": "ann", "password": "secret"}
    environment["BRDEMO_RETRIEVAL_MODEL"] = str(app_home / "colours")
    with run_app(tmp_path, **environment) as url, browser.new_page() as page, httpx.Client() as other:
        page.request.post(f"{url}/login", form=login)
        page.goto(url)
        click_control(page, "Search", "tab")
        add_to_gallery(page, app_home / "videos" / "day.mp4")
        submit_search(page, "blue")
        assert_plays_from(page, 13.5)
        media_url = page.evaluate(f"{PLAYER}.currentSrc")
        assert other.get(media_url).status_code == 401
        other.post(f"{url}/login", data=login)
        assert other.get(media_url).status_code == 404
        assert str(tmp_path) not in download_file(page, "Save a table").path().read_text(encoding="utf-8")
