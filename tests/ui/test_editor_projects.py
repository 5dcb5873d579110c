"""Switching projects, importing directories and editing labels in the browser, on tiny models."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.helpers import write_csv
from tests.ui.browser import choose_files, click_control, needs_chromium, open_page
from tests.ui.editor import locate_video_row, press_keys, read_saved_segments, set_up_project

pytestmark = needs_chromium
RPC_URL = "**/component_server*/**"


@pytest.fixture
def page(browser, tiny_app, colour_actions, request):
    with open_page(browser, tiny_app, viewport={"width": 1280, "height": 800}) as page:
        set_up_project(page, request.node.name[5:60].strip("_"), [colour_actions / "v0.mp4"], ["red", "green", "blue"])
        yield page


def create_project(page):
    click_control(page, "New project")
    expect(page.locator(".video-list li")).to_have_count(0)


def create_dataset(directory, source_video, label):
    directory.mkdir()
    shutil.copy(source_video, directory / "a.mp4")
    write_csv(directory / "segments.csv", ["video", "start", "end", "label"], [("a.mp4", 0, 4, label)])
    (directory / "labels.txt").write_text("idle\nlifting\nsawing\n")
    (directory / "notes.txt").write_text("Recorded on Monday.")
    return directory


def test_dropdown_switches_projects(page):
    name_box = page.get_by_label("Name of the model")
    first_name = name_box.input_value()
    create_project(page)
    page.get_by_label("Open a project").select_option(label=first_name)
    expect(name_box).to_have_value(first_name)
    expect(locate_video_row(page, "v0.mp4")).to_be_visible()


def test_click_that_blurs_the_name_input_renames_and_submits_the_job(page, tmp_path):
    broken_videos = [tmp_path / f"broken{index}.mp4" for index in range(4)]
    for path in broken_videos:
        path.write_text(path.name)
    choose_files(page, "Add videos", broken_videos)
    expect(page.get_by_role("alert")).to_have_count(4)
    page.get_by_label("Name of the model").fill("renamed by a click")
    page.get_by_role("button", name="Teach", exact=True).click(delay=100)
    expect(page.get_by_role("alert")).to_have_text("Label a video and mark it as done first.")
    expect(page.get_by_label("Open a project").locator(":checked")).to_have_text("renamed by a click")


def test_new_project_does_not_inherit_a_progress_bar(page):
    """The first project's job stays active, and its refresh returns only after the second project has opened."""
    delayed_routes = []

    def intercept_rpc(route):
        body = route.request.post_data
        if first_id in body and '"get_job_status"' in body:
            job = {"id": "job", "state": "running", "active": True, "message": "Reading", "fraction": 0.5}
            route.fulfill(json={"result": {"job": job, "version": "changed"}})
        elif first_id in body and '"get_project"' in body:
            delayed_routes.append(route)
        else:
            route.continue_()

    first_id = page.get_by_label("Open a project").input_value()
    page.route(RPC_URL, intercept_rpc)
    with page.expect_request(lambda request: '"get_project"' in (request.post_data or "")):
        click_control(page, "Teach")
    create_project(page)
    for route in delayed_routes:
        with page.expect_response(lambda response, route=route: response.request == route.request):
            route.continue_()
    page.get_by_label("New labels").fill("pouring")
    click_control(page, "Add labels")
    expect(page.locator(".label-button")).to_have_count(2)
    expect(page.locator("#teach-status progress")).to_be_hidden()


def test_directory_import_reads_its_annotation_tables(page, tmp_path, colour_actions):
    status = page.locator("#teach-status")
    create_project(page)
    path_box = page.get_by_label("Add a server folder")
    path_box.fill(str(create_dataset(tmp_path / "day1", colour_actions / "v1.mp4", "lifting")))
    path_box.press("Enter")
    expect(locate_video_row(page, "a.mp4")).to_contain_text("done, 1 segment")
    expect(status).to_contain_text("Skipped: notes.txt")
    expect(page.locator(".label-button")).to_contain_text(["idle", "lifting", "sawing", "no action"])

    choose_files(page, "Add a folder", create_dataset(tmp_path / "day2", colour_actions / "v2.mp4", "sawing"))
    expect(locate_video_row(page, "a (2).mp4")).to_contain_text("done, 1 segment")
    assert read_saved_segments(page, "a.mp4") == [("lifting", 0, 4)]
    assert read_saved_segments(page, "a (2).mp4") == [("sawing", 0, 4)]


def test_unreadable_table_does_not_stop_the_others(page, tmp_path, colour_actions):
    create_project(page)
    directory = create_dataset(tmp_path / "day1", colour_actions / "v1.mp4", "lifting")
    choose_files(page, "Add videos", sorted(directory.iterdir()))
    expect(locate_video_row(page, "a.mp4")).to_contain_text("done, 1 segment")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt")


def test_rejected_label_change_does_not_discard_the_others(page):
    press_keys(page, "1")
    click_control(page, "Rename or remove labels")
    page.get_by_label("Remove red").check()
    page.get_by_label("Name of green").fill("red")
    page.get_by_label("Name of blue").fill("navy")
    click_control(page, "Apply")
    expect(page.get_by_role("dialog")).to_contain_text("every segment of “green”")
    click_control(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("“red” is in use")
    expect(page.locator(".label-button")).to_contain_text(["red", "green", "navy", "no action"])
