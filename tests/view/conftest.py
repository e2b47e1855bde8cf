import json

import pytest

from tests.rigs.browser import MARKUP, chromium, watched_page

HALL = f"""
name = {json.dumps(MARKUP)}
[room]
size_m = [20.0, 15.0, 3.5]
[rules]
time_zone = "Europe/Warsaw"
[sensor]
layout = "ambix"
rate_hz = 16000
position_m = [10.0, 1.0, 2.9]
heading_deg = 90.0
[[zone]]
name = {json.dumps(MARKUP)}
corners_m = [[11.0, 2.0], [15.0, 6.0]]
[[camera]]
name = {json.dumps(MARKUP)}
host = "127.0.0.1"
username = "the-login"
password_file = "camera.secret"
position_m = [4.0, 0.5, 3.0]
[journal]
path = "events.db"
max_mib = 8
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser, timezone_id="America/Denver") as page:
        yield page


@pytest.fixture(scope="module")
def site_file(tmp_path_factory):
    """A hall whose site, zone and camera are all named with markup."""
    path = tmp_path_factory.mktemp("hall") / "site.toml"
    path.write_text(HALL, encoding="utf-8")
    return path
