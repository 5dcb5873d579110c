"""End-to-end annotation and training workflows in a browser, on tiny models."""

import csv
import re
import shutil

from playwright.sync_api import expect

from tests.helpers import write_colour_video
from tests.ui.browser import choose_files, choose_option, click_control, download_text, needs_chromium, open_page
from tests.ui.editor import (
    get_skip_keys,
    locate_video_row,
    open_video,
    press_keys,
    read_saved_segments,
    set_up_project,
    train_model,
    wait_for_player,
)
from tests.ui.server import run_app

pytestmark = needs_chromium


def test_owner_trains_corrects_proposals_and_resumes_after_a_restart(
    browser, hub, tmp_path, tiny_models, colour_actions
):
    video_directory, home = shutil.copytree(colour_actions, tmp_path / "videos"), tmp_path / "home"
    with run_app(home, **tiny_models) as url, open_page(browser, url) as page:
        set_up_project(page, "colours", sorted(video_directory.glob("*.mp4")), ["red", "green", "blue", "never shown"])
        press_keys(page, "1", *get_skip_keys(3), "2", *get_skip_keys(4), "3", "d")
        open_video(page, "v2.mp4")
        press_keys(page, *get_skip_keys(8), "3")
        click_control(page, "Teach")
        click_control(page, "Teach from the others")
        expect(page.locator("#teach-status")).to_contain_text("“colours” is ready")
        expect(page.locator(".video-list .next")).to_have_count(1)

        assert read_saved_segments(page, "v2.mp4") == [("blue", 8, 10)]
        click_control(page, "Propose segments")
        expect(page.locator(".segment")).to_have_text(["green", "blue", "red", "blue"])
        press_keys(page, "ArrowUp", "m", "d")
        expect(locate_video_row(page, "v1.mp4")).to_contain_text("proposed, 4 segments")
        open_video(page, "v1.mp4")
        expect(page.locator(".segment.proposed")).to_have_text(["blue", "red", "green", "red"])
        click_control(page, "Mark as done")
        page.get_by_role("button", name="Teach", exact=True).dblclick()
        expect(page.locator("#teach-status")).to_contain_text("“colours” is ready")
        expect(page.locator("#teach-scores th")).to_have_text(["Out of 100", "Round 1", "Round 2"])
        expect(page.locator("#teach-scores tr").last.locator("td")).to_have_text(["Trained on", "1 video", "3 videos"])
        expect(page.locator("#teach-label-scores td:first-child")).to_have_text(["red", "green", "blue"])
        table = download_text(page, "Save CSV")
    assert [directory.name for directory in (home / "models").iterdir()] == ["colours"]

    shutil.rmtree(video_directory)
    with run_app(home, **tiny_models) as url, open_page(browser, url) as page:
        expect(page.get_by_label("Model", exact=True)).to_have_value("colours")
        click_control(page, "Teach", "tab")
        wait_for_player(page)
        assert download_text(page, "Save CSV") == table

        click_control(page, "Models", "tab")
        page.get_by_text("Rename or delete this model").click()
        page.get_by_label("New name").fill("paints")
        click_control(page, "Rename")
        expect(page.locator("#models-list")).to_contain_text("paints (in use)")
        page.get_by_text("Publish this model to the Hub").click()
        page.get_by_label("Repository").fill("me/paints")
        click_control(page, "Publish the actions model “paints”")
        expect(page.locator("#models-status")).to_contain_text("Published")
        published = hub.repositories["model", "me/paints"].files
        assert {name for name in published if not name.startswith(("backbone/", ".git"))} == {
            "README.md",
            "config.json",
            "model.safetensors",
        }
        assert not any(b"v1.mp4" in content for content in published.values())
        click_control(page, "Delete")
        click_control(page, "Delete “paints” for good")
        expect(page.locator("#models-list")).not_to_contain_text("paints")
        click_control(page, "Teach", "tab")
        expect(page.get_by_label("Name of the model")).to_have_value("paints")
        assert download_text(page, "Save CSV") == table


def test_example_trains_in_one_click_and_finds_the_missing_step(browser, tiny_space):
    with open_page(browser, tiny_space) as page:
        click_control(page, "Teach", "tab")
        click_control(page, "Try an example")
        expect(page.locator("#teach-status")).to_contain_text("“making tea” is ready", timeout=400_000)
        expect(page.locator("#teach-scores")).to_contain_text(re.compile(r"Count error\d\.\d actions"))
        click_control(page, "Check a recording")
        expect(page.locator(".source")).to_contain_text("by the model making tea")
        expect(page.get_by_text("not followed").first).to_be_visible()


def test_fast_model_trains_and_proposes_when_a_video_is_marked_as_done(browser, tiny_space, colour_actions):
    with open_page(browser, tiny_space) as page:
        set_up_project(page, "colours", [colour_actions / "v0.mp4", colour_actions / "v1.mp4"], ["red", "green"])
        page.get_by_label("Model to train").select_option("fast")
        expect(page.get_by_text("Learns from motion alone")).to_be_visible()
        press_keys(page, "Escape", "1", *get_skip_keys(3), "2", "d")
        expect(page.locator("#teach-status")).to_contain_text("Label v1.mp4 next")


def test_visitor_imports_labels_checks_a_procedure_and_corrects_a_result(browser, tmp_path, tiny_space, colour_actions):
    write_colour_video(tmp_path / "shift" / "right.mp4", [("red", 3), ("green", 3), ("blue", 3)], 7)
    write_colour_video(tmp_path / "shift" / "wrong.mp4", [("red", 3), ("blue", 3)], 8)
    with open_page(browser, tiny_space) as page:
        set_up_project(page, "colours", sorted(colour_actions.glob("*.mp4")))
        choose_files(page, "Import labels", colour_actions / "segments.csv")
        expect(page.locator("#teach-status")).to_contain_text("Read 10 segments of 3 videos")
        train_model(page)

        # Gradio reloads the page when a dropped connection is back.
        page.reload()
        expect(page.get_by_label("Model", exact=True)).to_have_value("colours")
        choose_files(page, "A folder", tmp_path / "shift")
        expect(page.locator(".video-row")).to_have_count(2)
        page.get_by_label("Check a procedure").fill("red\ngreen\nblue")
        click_control(page, "Find actions")
        expect(page.locator(".video-row .verdict")).to_have_text(["followed", "not followed"])
        rows = csv.DictReader(download_text(page, "Save the table").lstrip("\ufeff").splitlines())
        assert [(row["video"], row["label"]) for row in rows if row["status"] != "done"] == [("wrong.mp4", "green")]

        page.locator(".video-row").last.click()
        expect(page.locator(".source")).to_contain_text("wrong.mp4, by the model colours")
        click_control(page, "Correct and teach")
        expect(page.locator("#teach-status")).to_contain_text("wrong.mp4 is now in “colours”")
        expect(page.locator(".segment")).to_have_text(["red", "blue"])
        press_keys(page, "d")
        train_model(page)
        expect(page.locator("#teach-scores")).to_contain_text("4 videos")

        click_control(page, "Teach search too")
        expect(page.locator("#teach-status")).to_contain_text("with the model colours search")
        click_control(page, "Models", "tab")
        click_control(page, "Search", "radio")
        choose_option(page, "Model to read about or use", "colours search")
        page.get_by_text("Rename or delete this model").click()
        click_control(page, "Delete")
        click_control(page, "Delete “colours search” for good")
        expect(page.locator("#models-status")).to_contain_text("The gallery searches with 'colours search'")

        with open_page(browser, tiny_space) as other_visitor:
            click_control(other_visitor, "Teach", "tab")
            expect(other_visitor.locator("#teach .placeholder")).to_contain_text("Add videos")
            click_control(other_visitor, "New project")
            expect(other_visitor.get_by_label("Name of the model")).to_have_value("my steps")
            expect(other_visitor.get_by_label("Open a project")).to_be_hidden()
    assert not (tiny_space.home / "teaching").exists()
