import pytest
from playwright.sync_api import sync_playwright

from tests.services.tools import require


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        yield page
