"""A student's first minutes, in headless Chromium against a real JupyterLab."""

import importlib.util
import urllib.error
import urllib.request

import pytest

from tests.lab import PATIENCE_SECONDS, Notebook, find_browser, running_lab
from tests.needs import need

ANSWER = "def monte_carlo_mean(values):\n    return values.mean(), values.std() / len(values) ** {}"


def test_fail_answer_pass_and_drag(tmp_path):
    program = need(find_browser(), "no Chromium on PATH or in COURSE_BROWSER")
    need(importlib.util.find_spec("playwright"), "playwright is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with running_lab(tmp_path) as server, sync_playwright() as playwright:
        assert server["hostname"] == "localhost"
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.urlopen(f"{server['url']}api/contents")

        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.goto(f"{server['url']}?token={server['token']}")
        notebook = Notebook(page)
        expect(notebook.run("set_up()").locator("img[src^='data:image/png']")).to_be_visible()

        notebook.run("def monte_carlo_mean")
        expect(notebook.run("check(monte_carlo_mean)")).to_contain_text("Not started.")
        blocked = notebook.run("def explore_kl").locator(".jp-OutputArea")
        expect(blocked).to_contain_text("This cell needs exercise 0.1")
        expect(blocked).not_to_contain_text("Traceback")

        notebook.run("def monte_carlo_mean", replace_with=ANSWER.format(1))
        expect(notebook.run("check(monte_carlo_mean)")).to_contain_text("square root of n")
        notebook.run("def monte_carlo_mean", replace_with=ANSWER.format(0.5))
        expect(notebook.run("check(monte_carlo_mean)")).to_contain_text("Right.")

        explorer = notebook.run("def explore_kl")
        picture, handle = (
            explorer.locator("img.widget-image"),
            explorer.locator(".noUi-handle").first,
        )
        handle.hover()
        before, box = picture.screenshot(), handle.bounding_box()
        address = picture.get_attribute("src")
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] - 120, box["y"], steps=20)
        # The button is still down: the picture follows the handle, and does not wait for it.
        expect(picture).not_to_have_attribute("src", address)
        page.mouse.up()
        assert picture.screenshot() != before

        # The paired copy in lessons/ opens too.
        page.goto(f"{server['url']}lab/workspaces/second/tree/lessons/01_advi.ipynb")
        expect(Notebook(page).cell("def funnel_log_density")).to_contain_text("YOUR CODE")
