"""Times the main jobs through the page, the client and the command line, at one input size and ten times that.

python -m benchmarks.interfaces

It uses the demo videos and the `fast` models, and drives Chromium with the tests' helpers. Each job runs once before
it is timed, so the frames are in the cache and the times are those of everything but encoding.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from gradio_client import Client
from playwright.sync_api import Browser, expect, sync_playwright

import brdemo
from benchmarks.synthetic_videos import generate_demo_shots, take_shots, write_benchmark_video
from benchmarks.timing import run_command
from tests import demo_videos
from tests.helpers import write_csv, write_images
from tests.ui import browser as page_helpers
from tests.ui import editor
from tests.ui.server import FAST_MODEL_VARIABLES, run_app

QUERY = "a cartoon rabbit"


def print_timing(job: str, interface: str, run: Callable[[int], object], base_size: int) -> None:
    run(base_size)
    seconds = []
    for size in (base_size, 10 * base_size):
        start_time = time.perf_counter()
        run(size)
        seconds.append(time.perf_counter() - start_time)
    print(
        f"{job:24} {interface:13} {base_size:4}: {seconds[0]:5.1f} s  {10 * base_size:5}: {seconds[1]:5.1f} s",
        flush=True,
    )


def time_tables(home: Path, url: str, browser: Browser) -> None:
    for count in (20, 200):
        (home / f"{count}").mkdir()
        for index in range(count):
            shutil.copy(demo_videos.get_action_examples()[1][0], home / f"{count}" / f"{index}.mp4")

    def run_in_page(count: int) -> None:
        with page_helpers.open_page(browser, url) as page:
            page.get_by_label("Folder on the server").fill(str(home / f"{count}"))
            page.keyboard.press("Enter")
            expect(page.locator("#actions-rows")).to_contain_text(f"0 of {count} videos")
            page_helpers.click_control(page, "Find actions")
            expect(page.locator("#actions-rows")).to_contain_text(f"{count} of {count} videos read")

    request_table, job = partial(Client(url, verbose=False).predict, api_name="/recognize_many"), "a table, by videos"
    print_timing(job, "page", run_in_page, 20)
    print_timing(job, "client", lambda count: request_table(folder=str(home / f"{count}")), 20)
    options = ("--model", "fast", "--table", home / "table.csv")
    print_timing(job, "command line", lambda count: run_command("recognize", home / f"{count}", *options), 20)


def time_moments(home: Path, url: str, browser: Browser, videos: dict[int, Path]) -> None:
    def run_in_page(minutes: int) -> None:
        with page_helpers.open_page(browser, url) as page:
            page_helpers.click_control(page, "Search", "tab")
            page.get_by_label("Only in").fill(videos[minutes].name)
            page_helpers.submit_search(page, QUERY)

    def run_in_client(name: str, minutes: int) -> None:
        Client(url, verbose=False).predict(query=QUERY, within=videos[minutes].name, api_name=name)

    def run_in_cli(minutes: int, *options: object) -> None:
        run_command("search", QUERY, "--gallery", home / "gallery", "--in", videos[minutes], *options)

    print_timing("moments, by minutes", "page", run_in_page, 2)
    print_timing("moments, by minutes", "client", partial(run_in_client, "/search"), 2)
    print_timing("moments, by minutes", "command line", run_in_cli, 2)
    print_timing("their clips", "client", partial(run_in_client, "/export_moments"), 2)
    print_timing(
        "their clips", "command line", lambda minutes: run_in_cli(minutes, "--clips", tempfile.mkdtemp(dir=home)), 2
    )


def time_editor(home: Path, url: str, browser: Browser) -> None:
    for minutes in (6, 60):
        video = write_images(home / f"{minutes}.mp4", np.zeros((60 * minutes, 48, 64, 3), np.uint8), rate=1)
        rows = [(video.name, start, start + 3, f"step {start % 7}") for start in range(0, 60 * minutes, 3)]
        write_csv(home / f"{minutes}.csv", ["video", "start", "end", "label"], rows)

    def edit_project(minutes: int) -> None:
        with page_helpers.open_page(browser, url) as page:
            editor.set_up_project(page, f"timing {time.time_ns()}", [home / f"{minutes}.mp4"])
            page_helpers.choose_files(page, "Import labels", [home / f"{minutes}.csv"])
            expect(page.locator(".label-button")).to_have_count(8)
            editor.press_keys(page, *["Shift+ArrowRight", "s"] * 10)
            assert len(editor.read_saved_segments(page, f"{minutes}.mp4")) >= 20 * minutes

    print_timing("the editor, by minutes", "page", edit_project, 6)


def main(home: Path) -> None:
    videos = {
        m: write_benchmark_video(f"samples-{m}min", take_shots(generate_demo_shots(), 60 * m)[0], 2, (320, 180))
        for m in (2, 20)
    }
    brdemo.Gallery(home / "gallery", "fast").index(*videos.values())
    with run_app(home, **FAST_MODEL_VARIABLES) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=page_helpers.CHROMIUM, args=page_helpers.NO_BACKGROUND_TRAFFIC_FLAGS
        )
        time_editor(home, url, browser)
        time_moments(home, url, browser, videos)
        time_tables(home, url, browser)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
