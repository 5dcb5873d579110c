"""Retake the manual's pictures and the README's animation from the real page. They show only the drawn tea videos.

python -m recipes.screenshots [OUTPUT_DIRECTORY]
"""

import io
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from brdemo.datasets.examples import catalog, tea_videos
from tests.helpers import ROOT
from tests.ui.browser import CHROMIUM, NO_BACKGROUND_TRAFFIC_FLAGS, OFFLINE_FLAGS, click_control, submit_search
from tests.ui.server import run_app

WIDTH, HEIGHT = 1280, 900
ANIMATION_SIZE = (1024, 720)
ANIMATION_FRAME_MS = 200
ANIMATION_SPEED = 2
TIMEOUT_MS = 600_000
SEEK_JS = """(video, seconds) => new Promise((resolve) => {
  video.pause();
  video.addEventListener('seeked', () => requestAnimationFrame(resolve), { once: true });
  video.currentTime = seconds;
})"""


def capture_frame(page: Page, player_id: str, seconds: float) -> Image.Image:
    """Return the viewport with the player `player_id` paused at `seconds`."""
    page.wait_for_function(f"() => document.querySelector('#{player_id} video')?.readyState > 1")
    page.locator(f"#{player_id} video").first.evaluate(SEEK_JS, seconds)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def capture_playback(page: Page, player_id: str, start: float, end: float) -> list[Image.Image]:
    """Return animation frames from `start` to `end` seconds. Seeking makes them independent of the machine's speed."""
    times = np.arange(start, end, ANIMATION_SPEED * ANIMATION_FRAME_MS / 1000).tolist()
    return [capture_frame(page, player_id, time).resize(ANIMATION_SIZE, Image.Resampling.LANCZOS) for time in times]


def reset_view(page: Page) -> None:
    """Scroll to the top, and move the pointer off the controls."""
    page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
    page.mouse.move(0, 0)


def save_picture(page: Page, player_id: str, seconds: float, path: Path) -> None:
    reset_view(page)
    capture_frame(page, player_id, seconds).save(path, quality=82)


def record_pretrained_models(page: Page, output_directory: Path) -> None:
    """Save the animation of the opening example and of a search, and the picture of that search."""
    page.locator(".slot").first.wait_for()
    frames = capture_playback(page, "actions-player", 2, 21)
    click_control(page, "Search", "tab")
    page.get_by_label("Only in").fill(f"{tea_videos.COMPLETE_RECORDING.name}; {tea_videos.MISSED_STEP_RECORDING.name}")
    submit_search(page, "a spoon in a cup of tea")
    expect(page.locator("#search-explanation")).to_contain_text("Previewing-aware attention")
    start = float(re.findall(r"0:([\d.]+) to", page.locator("#search-about").inner_text())[0])
    save_picture(page, "search-player", start + 1, output_directory / "search.jpg")
    frames += [Image.open(output_directory / "search.jpg").resize(ANIMATION_SIZE, Image.Resampling.LANCZOS)] * 7
    page.locator("#search-status").evaluate("element => element.scrollIntoView()")
    frames += capture_playback(page, "search-player", start + 0.3, start + 4)
    durations = [ANIMATION_FRAME_MS] * (len(frames) - 1) + [2000]
    frames[0].save(output_directory / "demo.webp", append_images=frames[1:], duration=durations, loop=0, quality=65)


def record_trained_model(page: Page, output_directory: Path) -> None:
    """Train on the example project, and save the pictures of the editor, a procedure check and a directory."""
    click_control(page, "Teach", "tab")
    click_control(page, "Try an example")
    page.get_by_role("button", name="Check a recording").wait_for()
    save_picture(page, "teach", 3, output_directory / "teach.jpg")
    click_control(page, "Check a recording")
    expect(page.locator(".source")).to_contain_text(catalog.MISSED_STEP_EXAMPLE.video.name)
    page.locator(".slot").first.wait_for()
    save_picture(page, "actions-player", 10, output_directory / "procedure.jpg")
    page.get_by_label("Folder on the server").fill(str(tea_videos.get_project_directory()))
    page.keyboard.press("Enter")
    expect(page.locator("#actions-status")).to_contain_text("4 videos")
    page.get_by_label("Folder on the server").fill("")
    click_control(page, "Find actions")
    expect(page.locator("#actions-rows")).to_contain_text("4 of 4 videos read")
    page.locator(".slot").first.wait_for()
    save_picture(page, "actions-player", 7, output_directory / "folder.jpg")


def main(output_directory: Path) -> None:
    expect.set_options(timeout=TIMEOUT_MS)
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=NO_BACKGROUND_TRAFFIC_FLAGS + OFFLINE_FLAGS)
        with run_app(Path(home), BRDEMO_EXAMPLES_URL="off") as url:
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            page.set_default_timeout(TIMEOUT_MS)
            page.goto(url)
            record_pretrained_models(page, output_directory)
            record_trained_model(page, output_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs")
