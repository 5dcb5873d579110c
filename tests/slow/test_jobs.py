"""Three end-to-end workflows of the manual, in Chromium with the default models."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from benchmarks.synthetic_videos import load_shots, take_shots, write_benchmark_video
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.utils.tables import parse_seconds
from tests.helpers import DATA, ROOT, needs_data
from tests.ui.browser import (
    choose_files,
    click_control,
    download_text,
    needs_chromium,
    open_page,
    submit_search,
    upload_for_actions,
)
from tests.ui.editor import set_up_project, train_model
from tests.ui.server import run_app

pytestmark = [pytest.mark.slow, needs_data, needs_chromium]
LONG_TIMEOUT = {"timeout": 900_000}


@pytest.fixture(scope="module")
def app_url(home):
    with run_app(home) as app_url:
        yield app_url


@pytest.fixture
def page(browser, app_url, request, tmp_path):
    with open_page(browser, app_url) as page:
        yield page
        page.screenshot(path=tmp_path / f"{request.node.name}.png", full_page=True)


def test_chapters_of_long_video(page):
    labels = ["riding a bike", "bench pressing", "blowing out candles", "swimming breaststroke", "brushing teeth"]
    shots, targets = take_shots(
        [shot for label in labels for shot in load_shots(DATA / "chains") if shot[1].label == label], 600
    )
    assert targets[-1].end > 60
    upload_for_actions(page, write_benchmark_video("chapters", shots, 2, (640, 480)))
    page.get_by_label("Labels (optional)").fill("\n".join(labels))
    click_control(page, "Find actions")
    expect(page.locator(".found-action b")).to_have_text(labels, **LONG_TIMEOUT)
    chapters = [line.split(" ", 1) for line in download_text(page, "Save chapters").splitlines()]
    # Blowing out candles lasts 8 s, which is too short for a chapter of its own.
    titles = [labels[0], f"{labels[1]} / {labels[2]}", *labels[3:]]
    assert [(parse_seconds(start), title) for start, title in chapters] == [
        (pytest.approx(s.start, abs=1.5), title) for s, title in zip(targets[:2] + targets[3:], titles, strict=True)
    ]


def test_index_directory_and_find_five_moments(browser, app_url):
    subprocess.run([sys.executable, "-m", "brdemo", "index", DATA / "chains"], cwd=ROOT, check=True)
    targets = {path.name: segments for path, segments in load_action_dataset(DATA / "chains", "test").videos.items()}
    moments = {
        "an archer shoots an arrow": "shooting a bow and arrow",
        "a birthday cake with candles": "blowing out candles",
        "a marching band": "marching in a band",
        "a baby crawls across the floor": "crawling as a baby",
        "someone swims in a pool": "swimming breaststroke",
    }
    with open_page(browser, app_url) as page:
        click_control(page, "Search", "tab")
        for query, label in moments.items():
            submit_search(page, query)
            expect(page.locator("#hits .tile").nth(1)).to_be_visible()
            # By keyboard alone: the second result.
            tile = page.locator("#hits .thumbnail-item").nth(1)
            name, times = tile.inner_text().strip().splitlines()[:2]
            span = times.partition(",")[0]
            tile.press("Enter")
            expect(page.locator("#search-about")).to_contain_text(f"{name}, {span}")
            start, end = map(parse_seconds, span.split(" to "))
            assert any(s.label == label and s.start <= (start + end) / 2 <= s.end for s in targets[name])
            page.wait_for_function(f"() => document.querySelector('#search-player video').currentTime >= {start}")


def test_train_on_hand_washing_and_detect_omitted_step(page):
    set_up_project(page, "hand washing", sorted((DATA / "handwash-train").glob("*.mp4")))
    choose_files(page, "Import labels", DATA / "handwash-train" / "segments.csv")
    expect(page.locator("#teach-status")).to_contain_text("of 5 videos")
    train_model(page, **LONG_TIMEOUT)

    video, segments = next(iter(load_action_dataset(DATA / "handwash-val", "test").videos.items()))
    steps = [segment.label for segment in segments]
    omitted = next(step for step in steps[2:] if steps.count(step) == 1)
    shots = [(video, segment) for segment in segments if segment.label != omitted]
    click_control(page, "Actions", "tab")
    upload_for_actions(page, write_benchmark_video("lacking", shots, 2, (720, 480)))
    page.get_by_label("Check a procedure").fill("\n".join(steps))
    click_control(page, "Find actions")
    expect(page.locator(".procedure")).to_have_attribute("data-outcome", "not followed", **LONG_TIMEOUT)
    expect(page.locator(".procedure .step").filter(has_text="missed")).to_contain_text([omitted])
