"""The story's store, served, and a browser to look at it."""

from contextlib import contextmanager

import needs
import story
from playwright.sync_api import expect, sync_playwright
from serving import serving

import longhold

PATIENCE_MS = 120_000


@contextmanager
def served_story(folder):
    with longhold.open(folder, runtime="in-process") as store:
        story.tell(store)
        with serving(folder) as server:
            yield store, server


@contextmanager
def chromium():
    """The system's own. While it is open, this thread cannot run another asyncio loop."""
    program = needs.program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def tab_of(browser, server, **options):
    """Fails at its end if a script failed, the security policy was broken, or another host was asked."""
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context(base_url=server.url, locale="en-GB", **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", logged)
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        yield context.new_page()
    assert faults == []


def show(tab, address):
    """Goes to a view, and waits until all of it has loaded."""
    tab.evaluate(
        """(address) => new Promise((resolve) => {
          addEventListener("hashchange", resolve, { once: true });
          history.replaceState(null, "", "#");
          location.hash = address;
        }).then(() => null)""",
        f"#/{address}",
    )
    settle(tab)


def sign_in(tab, token):
    tab.goto(f"/#token={token}")
    settle(tab)


def settle(tab):
    tab.wait_for_selector("body:has(nav):not(:has(.skeleton))")
