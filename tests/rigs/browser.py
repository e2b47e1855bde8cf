"""Real Chromium, which fails a test on any console error or any request that leaves the page."""

import contextlib
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "=1+1 </script><img src=x onerror=alert(1)> \"'&amp; {{ 7 }} <!--"
PATIENCE_MS = 60_000


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("install chromium to test the pages")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextlib.contextmanager
def watched_page(browser, **options):
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.complaints = complaints = []
        hosts = set()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
    assert not complaints, complaints
    assert hosts <= {None, "127.0.0.1"}
