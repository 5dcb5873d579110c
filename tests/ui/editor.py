"""Playwright helpers that operate the annotation editor of the Teach tab."""

import csv
import re

from playwright.sync_api import expect

from tests.ui.browser import choose_files, click_control, download_text


def set_up_project(page, name, videos, labels=()):
    """Create a project with `videos` and `labels`, and wait until its first video can play."""
    click_control(page, "Teach", "tab")
    click_control(page, "New project")
    box = page.get_by_label("Name of the model")
    expect(box).to_have_value(re.compile("my steps"))
    box.fill(name)
    box.press("Enter")
    choose_files(page, "Add videos", videos)
    expect(page.locator("#teach-status")).to_contain_text("added.")
    if labels:
        page.get_by_label("New labels").fill("\n".join(labels))
        page.keyboard.press("Enter")
        expect(page.locator(".label-button")).to_have_count(len(labels) + 1)
        page.keyboard.press("Escape")
    wait_for_player(page)


def wait_for_player(page):
    page.wait_for_function("() => document.querySelector('#teach video')?.readyState > 1")


def locate_video_row(page, name):
    return page.locator(".video-list li").filter(has_text=name)


def open_video(page, name):
    locate_video_row(page, name).get_by_text(name).click()
    wait_for_player(page)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def get_skip_keys(count):
    """Return the key presses that skip `count` seconds forward."""
    return ["Shift+ArrowRight"] * count


def get_timeline_point(page, seconds, duration):
    """Return the page coordinates of `seconds` on the timeline."""
    box = page.locator("#teach .blocks").bounding_box()
    return box["x"] + box["width"] * seconds / duration, box["y"] + box["height"] / 2


def read_saved_segments(page, video):
    """Return the (label, start, end) segments of `video` that the server has stored, rounded to 0.1 s."""
    rows = csv.DictReader(download_text(page, "Save CSV").lstrip("\ufeff").splitlines())
    return [(r["label"], round(float(r["start"]), 1), round(float(r["end"]), 1)) for r in rows if r["video"] == video]


def train_model(page, **options):
    click_control(page, "Teach")
    expect(page.locator("#teach-status")).to_contain_text("is ready", **options)
