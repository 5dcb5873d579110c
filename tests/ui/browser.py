"""Playwright helpers that operate the page through its visible controls."""

import os
import shutil

import pytest
from playwright.sync_api import expect

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
NO_BACKGROUND_TRAFFIC_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
# Blocks every host but the app's, because the page must work offline.
OFFLINE_FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
needs_chromium = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="no Chromium on the PATH or in CHROMIUM"
)
expect.set_options(timeout=90_000)


def open_page(browser, url, **options):
    """Open `url` in a new page, without the opening example, and wait until the app has rendered."""
    page = browser.new_page(**options)
    page.goto(f"{url}/?blank")
    expect(page.get_by_role("button", name="Find actions")).to_be_visible()
    return page


def click_control(page, name, role="button"):
    """Click the control with exactly this accessible `name` and `role`."""
    page.get_by_role(role, name=name, exact=True).click()


def wait_for_position(page, player_id, min_seconds, max_seconds):
    """Assert that the player's first position past 0.5 s is in range, which requires a seek rather than playback."""
    script = f"() => {{ const t = document.querySelector('#{player_id} video')?.currentTime; return t > 0.5 && t }}"
    assert min_seconds <= page.wait_for_function(script, timeout=120_000).json_value() < max_seconds


def upload_for_actions(page, path):
    page.locator("#actions-player input[type=file]").first.set_input_files(path)
    expect(page.locator("#actions-player video")).to_be_attached()


def choose_files(page, button, files):
    with page.expect_file_chooser() as chooser:
        click_control(page, button)
    chooser.value.set_files(files)


def choose_option(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def submit_search(page, query):
    page.get_by_label("Describe a moment").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#search-status")).to_contain_text(query)


def add_to_gallery(page, path):
    page.get_by_text("Your videos: add or remove").click()
    expect(page.locator("#gallery-status")).to_contain_text("holds 0 videos")
    page.locator("#gallery-upload input[type=file]").set_input_files(path)
    expect(page.locator("#gallery-status")).to_contain_text("1 added")


def download_text(page, button):
    """Click `button`, and return the text of the downloaded file."""
    with page.expect_download() as download_info:
        page.get_by_text(button).click()
    return download_info.value.path().read_text(encoding="utf-8")
