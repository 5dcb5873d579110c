"""The Models tab in a browser: activating, pulling and publishing models."""

import shutil

import pytest
from playwright.sync_api import expect

from brdemo import Gallery
from tests.ui.browser import choose_option, click_control, needs_chromium, open_page
from tests.ui.server import run_app

pytestmark = needs_chromium


def test_selection_persists_across_tabs_a_failed_pull_a_reload_and_a_restart(
    browser, hub, tmp_path, tiny_models, tiny_actions
):
    for name in ("mine", "other"):
        shutil.copytree(tiny_actions, tmp_path / "models" / name)
    (tmp_path / "models" / "other" / "README.md").write_text("The other card.")
    with run_app(tmp_path, **tiny_models) as url, open_page(browser, url) as page:
        status = page.locator("#models-status")
        click_control(page, "Models", "tab")
        expect(page.locator("#model-card")).to_contain_text("Known weaknesses")
        choose_option(page, "Model to read about or use", "mine")
        click_control(page, "Use this model")
        expect(status).to_have_text("Now using mine.")
        page.get_by_text("Pull a model from the Hub").click()
        page.get_by_label("Hub id").fill("me/absent")
        click_control(page, "Pull")
        expect(status.get_by_role("alert")).to_contain_text("me/absent")

        choose_option(page, "Model to read about or use", "other")
        expect(page.locator("#model-card")).to_contain_text("The other card.")
        click_control(page, "Actions", "tab")
        expect(page.get_by_label("Model", exact=True)).to_have_value("mine")
        click_control(page, "Models", "tab")
        page.get_by_text("Publish this model to the Hub").click()
        page.get_by_label("Repository").fill("me/head")
        click_control(page, "Publish the actions model “other”")
        expect(status).to_contain_text("Published the actions model “other” privately as me/head@")
        assert hub.repositories["model", "me/head"].files["README.md"] == b"The other card."
        page.get_by_label("Repository").fill("no id")
        click_control(page, "Publish the actions model “other”")
        expect(status).to_have_text("'no id' is not a Hub id of the form owner/name.")

        page.reload()
        expect(page.get_by_label("Model", exact=True)).to_have_value("mine")
    with run_app(tmp_path, **tiny_models) as url, open_page(browser, url) as page:
        expect(page.get_by_label("Model", exact=True)).to_have_value("mine")
        click_control(page, "Models", "tab")
        expect(page.locator("#models-list")).to_contain_text("mine (in use)")


@pytest.mark.slow
def test_retrieval_model_on_another_backbone_asks_to_reindex(browser, tmp_path, tiny_retrieval, colour_captions):
    Gallery(tmp_path / "gallery", tiny_retrieval).index(colour_captions)
    with run_app(tmp_path, BRDEMO_ACTIONS_MODEL="fast") as url, open_page(browser, url) as page:
        click_control(page, "Models", "tab")
        expect(page.locator("#models-list")).to_contain_text("fast (in use)")
        click_control(page, "Search", "radio")
        expect(page.locator("#models-list")).to_contain_text("tiny-retrieval")
        choose_option(page, "Model to read about or use", "fast")
        click_control(page, "Use this model")
        expect(page.locator("#models-status")).to_contain_text("4 videos must be indexed again")
        expect(page.locator("#models-list")).not_to_contain_text("fast (in use)")
        click_control(page, "Index them again and switch")
        expect(page.locator("#models-list")).to_contain_text("fast (in use)")
    assert len(Gallery(tmp_path / "gallery", "fast").videos()) == 4
