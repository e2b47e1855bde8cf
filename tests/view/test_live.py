import re
import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from edge.act.camera.records import Aim, CameraStatus
from edge.errors import EarshotError
from edge.listen.status import Mode, Status
from edge.records import Event
from edge.site import Site, load_site
from edge.view.live import snapshot
from edge.view.server import serving
from tests.rigs.browser import MARKUP, watched_page
from tests.rigs.listener import MONDAY_NOON, Running

QUIET = Status(site="", time=MONDAY_NOON, elapsed_s=1000.0)
SHOT = Event(id=1, start_s=990.0, decided_s=990.1, label="gunshot", score=0.9, alarm=True)
SCREAM = replace(SHOT, id=2, start_s=995.0, label="scream")


@pytest.fixture
def site(site_file):
    site = load_site(site_file)
    site.view.port = 0
    return site


@pytest.mark.parametrize(
    ("changes", "title", "detail"),
    [
        ({}, "Listening", "Armed"),
        ({"warnings": ["the clock is unset"]}, "Listening, with a warning", "clock is unset"),
        ({"modes": [Mode("walk test")]}, "Listening, but not armed", "walk test"),
        ({"faults": ["unplugged"], "listening": False}, "FAULT: not hearing", "unplugged"),
        ({"events": [SHOT, SCREAM], "faults": ["disk full"]}, "ALARM: gunshot", "disk full"),
        ({"events": [SHOT], "contacts": {"confirmed": True}}, "CONFIRMED ALARM: gunshot", ""),
        ({"events": [replace(SHOT, test=True)]}, "Test alarm: gunshot", ""),
        ({"events": [SHOT, replace(SHOT, id=3, test=True)]}, "ALARM: gunshot", ""),
        ({"events": [replace(SHOT, start_s=600.0)]}, "Listening", ""),
        ({"contacts": {"alarm": True}}, "ALARM contact signalling", "latched"),
        (
            {"contacts": {"alarm": True}, "modes": [Mode("replay")]},
            "ALARM contact signalling",
            "signalling for a test",
        ),
    ],
)
def test_the_headline_is_the_gravest_state_and_hides_no_other(changes, title, detail):
    banner = snapshot(Site(), replace(QUIET, **changes))["banner"]
    assert banner.title == title
    assert detail in " ".join(banner.lines)


def test_an_old_alarm_passes_even_while_the_sensor_is_lost():
    old = replace(SHOT, time=MONDAY_NOON - timedelta(hours=1))
    status = replace(QUIET, events=[old], listening=False, faults=["unplugged"])
    assert snapshot(Site(), status)["banner"].kind == "fault"


def test_it_shows_the_aim_and_why_a_sound_did_not_alarm_with_names_as_text(page, site):
    unsure = replace(SCREAM, alarm=False, reason="too unsure", azimuth_deg=45.0, position_m=(13, 4))
    camera = CameraStatus(MARKUP, True, aim=Aim(90.0, -10.0, 30.0), activity="operator")
    with serving(site, lambda: replace(QUIET, events=[unsure], cameras=[camera])) as url:
        page.goto(url)
        expect(page.locator("#events")).to_contain_text("No alarm. Too unsure.")
        expect(page.locator("#events .when")).to_have_text("12:59:55")
        expect(page.locator("#facts")).to_contain_text(f"{MARKUP}the operator has it")
        assert re.fullmatch(r"M(\S+) \S+L\1 -\S+", page.get_attribute("#map .aim", "d"))  # along +y
        assert (page.text_content("h1"), page.locator("img").count()) == (MARKUP, 0)
        page.close()


def test_it_says_when_the_listener_is_gone_or_frozen_and_recovers(page, site):
    def read_status():
        if isinstance(answer, Exception):
            raise answer
        return answer

    with serving(site, read_status) as url:
        answer = EarshotError("no listener is running")
        page.goto(url)
        expect(page.locator("#banner")).to_contain_text("No live dataNo listener is running.")
        answer = QUIET
        expect(page.locator("#banner")).to_contain_text("Stale: this is not live")
        expect(page.locator("#banner")).to_contain_text("dates from 13:00:00")
        answer = replace(QUIET, listening=False, faults=["unplugged"])
        expect(page.locator("body:not(.stale) #banner")).to_contain_text("FAULT: not hearing")
        page.close()


def test_a_browser_with_the_password_gets_the_page_and_its_data(browser, site, tmp_path):
    login = {"username": "guard", "password": "a long enough password"}
    site.view.password_file = tmp_path / "secret"
    site.view.password_file.write_text(login["password"])
    with serving(site, lambda: QUIET) as url, watched_page(browser, http_credentials=login) as page:
        page.goto(url)
        expect(page.locator("#updated")).to_have_text("Last update 13:00:00")


def test_the_command_follows_a_real_listener_and_its_page_outlives_it(page, tmp_path):
    with Running(tmp_path) as box:
        command = [sys.executable, "-m", "edge", "serve", "--config", box.site_file, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().split()[-1])
                expect(page.locator("#level .threshold")).to_have_attribute("d", re.compile("L"))
                box.sensor.play("gunshot")
                expect(page.locator("#banner strong")).to_have_text("ALARM: gunshot")
                expect(page.locator("#map use.gunshot")).to_have_count(1)
                assert not page.complaints
            finally:
                server.send_signal(signal.SIGTERM)
    assert server.returncode == 0
    expect(page.locator("#banner")).to_contain_text("cannot reach the box")
    page.close()
    page.complaints[:] = [line for line in page.complaints if "net::ERR_" not in line]
