"""Regions, groups and subjects in the annotation editor, in a browser."""

import csv

from playwright.sync_api import expect

from tests.annotation.helpers import write_boris_subjects
from tests.features.helpers import write_station_videos
from tests.ui.browser import choose_files, click_control, download_text, needs_chromium, open_page
from tests.ui.editor import get_skip_keys, open_video, press_keys, set_up_project, train_model

pytestmark = needs_chromium


def draw_region(page, name, left, right):
    """Drag from the fraction `left` to `right` of the frame's width, and type the name."""
    box = page.locator("#teach .region-editor").bounding_box()
    page.mouse.move(box["x"] + left * box["width"], box["y"] + 0.1 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + right * box["width"], box["y"] + 0.9 * box["height"], steps=2)
    page.mouse.up()
    page.keyboard.type(name)


def test_regions_are_drawn_labelled_separately_and_train_one_model(browser, tiny_space, tmp_path):
    both, other, _ = write_station_videos(tmp_path)
    table = write_boris_subjects(tmp_path / "boris.csv", "both.mp4")
    with open_page(browser, tiny_space, viewport={"width": 1280, "height": 900}) as page:
        set_up_project(page, "cages", [both], ["red", "blue"])
        titles, status = page.locator(".video-list b"), page.locator("#teach-status")
        choose_files(page, "Import labels", table)
        expect(page.locator("#teach dialog")).to_contain_text("several subjects: left, right")
        page.locator("#teach dialog").get_by_role("button", name="Cancel").click()

        click_control(page, "Draw regions")
        draw_region(page, "left", 0.05, 0.45)
        draw_region(page, "right", 0.55, 0.95)
        click_control(page, "Save for all videos")
        expect(titles).to_have_text(["both.mp4 (left)", "both.mp4 (right)"])
        choose_files(page, "Import labels", table)
        expect(status).to_contain_text("Read 2 segments of 2 regions in 1 video")
        open_video(page, "both.mp4 (right)")
        expect(page.locator("#teach .region.highlighted")).to_have_text("right")
        press_keys(page, *get_skip_keys(5), "1")
        expect(page.locator("#teach .segment")).to_have_text(["blue", "red"])
        page.locator("#teach input.group").fill("site A")
        choose_files(page, "Add videos", other)
        expect(titles).to_have_count(4)
        train_model(page)
        expect(page.locator("#teach-scores")).to_contain_text("2 videos")

        page.reload()
        click_control(page, "Teach", "tab")
        rows = list(csv.DictReader(download_text(page, "Save CSV").lstrip("\ufeff").splitlines()))
        assert [(row["region"], row["label"], row["group"], round(float(row["region_x"]), 2)) for row in rows] == [
            ("left", "red", "site A", 0.05),
            ("right", "blue", "site A", 0.55),
            ("right", "red", "site A", 0.55),
        ]
        open_video(page, "both.mp4 (right)")
        click_control(page, "Edit regions")
        page.locator("#teach").get_by_label("Delete the region").last.click()
        click_control(page, "Save regions")
        expect(page.locator("#teach dialog")).to_contain_text("deletes the segments of both.mp4 (right)")
        click_control(page, "Delete them")
        expect(titles).to_have_text(["both.mp4 (left)", "left.mp4 (left)", "left.mp4 (right)"])


def test_one_subject_is_imported_by_choice(browser, tiny_space, tmp_path):
    with open_page(browser, tiny_space) as page:
        set_up_project(page, "cages", write_station_videos(tmp_path)[:1])
        choose_files(page, "Import labels", write_boris_subjects(tmp_path / "boris.csv", "both.mp4"))
        page.get_by_label("Subject", exact=True).select_option("right")
        click_control(page, "Import this subject")
        expect(page.locator("#teach .segment")).to_have_text(["blue"])
