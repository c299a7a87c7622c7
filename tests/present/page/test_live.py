"""The status page left open in Chromium, on the real server. The page's clock is the test's to move."""

from contextlib import closing
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from recallwatch.config.http import HttpSettings
from recallwatch.present.snapshot import Snapshot
from recallwatch.runtime.http import server as server_module
from recallwatch.runtime.http.server import Server
from tests.present.page.monitors import LIVE, snapshot
from tests.services.tools import free_port, wait_for

COUNTRIES = [f"country-{number}" for number in range(20)]


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """One monitor when all is well and when it alerts."""
    return [
        snapshot(
            tmp_path_factory.mktemp("state"), countries=COUNTRIES, objectives={"recall": limit}
        ).monitors[0]
        for limit in (0.5, 0.95)
    ]


@pytest.fixture
def settings():
    return HttpSettings(listen=f"127.0.0.1:{free_port()}")


@pytest.fixture
def server(settings, states, tab):
    tab.clock.install()
    with closing(Server(settings)) as running:
        publish(running, first=states[0], second=states[0])
        yield running


def publish(server, **monitors):
    server.publish(Snapshot([replace(monitor, name=name) for name, monitor in monitors.items()], LIVE))


def wait_on(tab, selector, text):
    def is_shown():
        tab.clock.run_for(5000)
        return text in tab.inner_text(selector)

    wait_for(is_shown)


def test_a_link_left_open_follows_an_alert_and_keeps_the_readers_place(server, tab, states):
    tab.goto(f"{server.url}/?monitor=second&window=7d")
    tab.click("summary:has-text('Show all 20')")
    fold = tab.locator("summary:has-text('Show all 20')")
    tab.evaluate("scrollBy(0, document.activeElement.getBoundingClientRect().top - 100)")
    place = fold.bounding_box()["y"]
    publish(server, first=states[0], second=states[1])
    wait_on(tab, "h1", "Recall is below its objective")
    assert tab.title().startswith("Alert: second")
    assert tab.inner_text(".windows [aria-current]") == "7d"
    expect(fold).to_be_focused()
    assert fold.bounding_box()["y"] == pytest.approx(place, abs=2)
    assert tab.locator(".folded:visible").count() == 12
    assert tab.is_hidden("#stale")


def test_a_link_opens_the_same_monitor_after_the_order_has_changed(server, tab, states):
    tab.goto(f"{server.url}/#monitor-1")
    tab.locator(".entry").first.focus()
    publish(server, first=states[0], second=states[1])
    wait_on(tab, ".entry >> nth=0", "second")
    tab.keyboard.press("Enter")
    expect(tab.locator(".verdict .subject")).to_contain_text("first")
    tab.click(".windows a:text-is('all')")
    expect(tab).to_have_url(f"{server.url}/?monitor=first&window=all")


def test_the_last_figures_stay_with_their_age_while_the_daemon_is_away(server, settings, tab, states):
    tab.goto(f"{server.url}/?monitor=first")
    figure = tab.inner_text(".tile .value")
    server.close()
    wait_on(tab, "#stale", "does not answer")
    tab.clock.fast_forward("10:00")
    wait_on(tab, "#stale", "minutes old")
    assert tab.title().startswith("Out of date")
    with closing(Server(settings)) as again:
        wait_on(tab, "#stale", "starting again")
        assert tab.inner_text(".tile .value") == figure
        publish(again, first=states[1])
        wait_on(tab, "h1", "Recall is below its objective")
        assert tab.is_hidden("#stale")


def test_a_daemon_that_hangs_is_shown_up(server, tab):
    tab.goto(f"{server.url}/?monitor=first")
    tab.route("**", lambda route: None)  # no request is answered from here on
    wait_on(tab, "#stale", "does not answer")
    assert tab.inner_text("h1") == "Every objective is met"


def test_so_is_one_that_answers_but_has_stopped_working(server, tab, monkeypatch):
    now = server_module.time.monotonic
    monkeypatch.setattr(server, "_last_beat", now() - 300)
    tab.goto(f"{server.url}/?monitor=first")
    expect(tab.locator("#stale")).to_contain_text("No new figures have come. What you see is 5 minutes old")


def test_the_links_work(server, tab, states):
    publish(server, only=states[1])
    tab.goto(server.url)
    tab.click("#steps >> text=Runbook")
    expect(tab.locator(":target")).to_have_text("RecallwatchObjectiveBreached")
    tab.click(".wordmark")
    tab.click("footer >> text=JSON")
    expect(tab.locator("body")).to_contain_text('"results"')
