import itertools
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
import shapely
from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import expect

from edge.act.camera.records import Aim, CameraStatus
from edge.errors import EarshotError
from edge.journal.store import Store
from edge.listen import status as messages
from edge.listen.recent import Recent
from edge.listen.status import BoxStatus, Mode, StandingAlarm, Status
from edge.records import Event
from edge.site import Site, load_site
from edge.site.room import Zone
from edge.view.live import snapshot
from edge.view.server import serving
from tests.rigs.browser import MARKUP, watched_page
from tests.rigs.journal import event
from tests.rigs.listener import MONDAY_NOON, RELAY, Bench, Running

QUIET = Status(site="", time=MONDAY_NOON, elapsed_s=1000.0, wired=["alarm", "confirmed"])
SHOT = Event(
    id=1, name="a-1", start_s=990.0, decided_s=990.1, label="gunshot", score=0.9, alarm=True
)
SCREAM = replace(SHOT, id=2, name="a-2", start_s=995.0, label="scream")
ALARM = {"events": [SHOT, SCREAM], "alarm": StandingAlarm(False, ["a-1", "a-2"])}
TEST = {"events": [replace(SHOT, test=True)], "alarm": StandingAlarm(False, ["a-1"], test=True)}
# In one step, because each poll redraws the map.
EDGES = """(parts) => parts.map((part) => [...document.querySelectorAll(`#map ${part}`)]
    .map((each) => each.getBoundingClientRect())
    .map(({left, top, right, bottom}) => [left, top, right, bottom]))"""
JOURNAL = '[journal]\npath = "events.db"\nmax_mib = 8\n'
BUILDING = """
[mqtt]
[[floor]]
name = "Ground"
picture = "plan.png"
picture_corners_m = [[0, 0], [20, 15]]
[[floor.room]]
name = "Banking hall"
corners_m = [[0, 0], [20, 0], [20, 6], [8, 6], [8, 15], [0, 15]]
height_m = 3.5
[[floor]]
name = "First"
[[floor.room]]
name = "Offices"
corners_m = [[0, 0], [20, 6]]
height_m = 3
[[box]]
name = "south"
position_m = [10, 1, 2.9]
[[box]]
name = "upstairs"
position_m = [2, 2, 2.9]
floor = "First"
"""
LONG_NAMES = {
    "Self-service machines and the night safe": [[0, 9], [6, 15]],
    "Mortgage advisers' interview rooms": [[6, 9], [9, 15]],
    "Cashiers' counter, positions one to eight": [[0, 0], [14, 1]],
    "Foreign currency and business deposits desk": [[18.5, 0], [20, 3]],
    "Queue": [[4, 1], [14, 4]],
}


@pytest.fixture
def site(site_file):
    site = load_site(site_file)
    site.view.port = 0
    return site


@contextmanager
def watching(page, site, read_status):
    """Its stream always moves on, as a real listener's does."""
    site.view.port, turns = 0, itertools.count()

    def moving():
        return replace(status := read_status(), elapsed_s=status.elapsed_s + next(turns) / 1000)

    with serving(site, moving) as url:
        page.goto(url)
        yield page.locator("#banner strong")
        page.goto("about:blank")


@pytest.mark.parametrize(
    ("changes", "title", "detail"),
    [
        ({}, "Listening", "Armed"),
        ({"warnings": ["the clock is unset"]}, "Listening, with a warning", "clock is unset"),
        ({"modes": [Mode("walk test")]}, "Listening, but not armed", "walk test"),
        ({"faults": ["unplugged"], "listening": False}, "FAULT: not hearing", "unplugged"),
        ({**ALARM, "faults": ["disk full"]}, "ALARM: gunshot", "disk full"),
        ({**TEST, "modes": [Mode("trial")]}, "Test alarm: gunshot", "trial"),
        (TEST, "Listening", "Test alarm: gunshot at"),
        ({"events": [SHOT]}, "Listening", "no standing alarm"),
        ({"contacts": {"alarm": True}, "wired": []}, "Listening", ""),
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


def test_it_shows_the_aim_and_why_a_sound_did_not_alarm_with_names_as_text(page, site):
    unsure = replace(SCREAM, alarm=False, reason="too unsure", azimuth_deg=45.0, position_m=(13, 4))
    camera = CameraStatus(MARKUP, True, aim=Aim(90.0, -10.0, 30.0), activity="operator")
    with serving(site, lambda: replace(QUIET, events=[unsure], cameras=[camera])) as url:
        page.goto(url)
        expect(page.locator("#threats")).to_contain_text("No alarm. Too unsure.")
        expect(page.locator("#threats .when")).to_have_text("12:59:55")
        expect(page.locator("#facts")).to_contain_text(f"{MARKUP}the operator has it")
        x0, y0, x1, y1 = map(float, re.split("[ML ]", page.get_attribute("#map .aim", "d"))[1:])
        assert (x1, y1 < y0) == (pytest.approx(x0, abs=0.2), True)  # along +y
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


def test_an_alarm_stays_through_a_restart_of_the_listener(page, tmp_path):
    def read_status():
        if not box:
            raise EarshotError("no listener is running")
        return box.status()

    box = before = Bench(tmp_path).run(1)
    box.hear("gunshot")
    with watching(page, load_site(box.site_file), read_status) as headline:
        expect(headline).to_have_text("ALARM: gunshot")
        box = None
        before.listener.close()
        page.reload()
        expect(headline).to_have_text("ALARM: gunshot (not live)")
        box = Bench(tmp_path, time=before.time).run(1)
        expect(headline).to_have_text("ALARM: gunshot")
        expect(page.locator("#threats .alarmed")).to_have_count(1)
    box.listener.close()


def test_confirmed_outlasts_the_contacts_pulse(page, site):
    old = [replace(SHOT, start_s=100.0), replace(SCREAM, start_s=101.0, confirmed=True)]
    alarm, contacts = StandingAlarm(True, ["a-1", "a-2"]), {"alarm": False, "confirmed": False}
    status = replace(QUIET, events=old, alarm=alarm, contacts=contacts)
    with watching(page, site, lambda: status) as headline:
        expect(headline).to_have_text("CONFIRMED ALARM: gunshot")
        expect(page.locator("#threats")).to_contain_text("CONFIRMED ALARM.")
        status = replace(status, alarm=None)
        expect(headline).to_have_text("Listening")


def test_threats_outlast_chatter_and_the_rest_is_paged_from_the_journal(page, tmp_path):
    began = MONDAY_NOON - timedelta(hours=1)
    events = [
        event(n, n, "scream" if n < 3 else "stamp", began=began, alarm=False) for n in range(1, 73)
    ]
    (tmp_path / "site.toml").write_text(JOURNAL)
    recent = Recent()
    with closing(Store(tmp_path / "events.db")) as store:
        store.write(events)
    for each in events:
        recent.publish(each)
    status = replace(QUIET, events=recent.snapshot()[0])
    with watching(page, load_site(tmp_path / "site.toml"), lambda: status):
        expect(page.locator("#threats use.scream")).to_have_count(2)
        for button, rows in [("earlier", 50), ("earlier", 10), ("earlier", 0), ("latest", 12)]:
            page.click(f"#{button}")
            expect(page.locator("#events tbody tr")).to_have_count(rows)


def test_with_no_relay_it_says_that_no_contact_is_wired(page, tmp_path):
    box = Bench(tmp_path, "").run(1)
    box.hear("gunshot")
    with closing(box.listener), watching(page, load_site(box.site_file), box.status):
        expect(page.locator("dt:text-is('Contacts') + dd")).to_have_text("none is wired")


def test_a_past_walk_test_does_not_hide_a_signalling_contact(page, tmp_path):
    box = Bench(tmp_path, RELAY).run(1)
    box.listener.answer(messages.SetMode("walk test", 60))
    box.hear("gunshot")
    with closing(box.listener), watching(page, load_site(box.site_file), box.status) as headline:
        expect(headline).to_have_text("Test alarm: gunshot")
        for request in (messages.SetMode("walk test", 0), messages.TestAlarm(["alarm"], 10)):
            box.listener.answer(request)
        box.run(0.5)
        expect(headline).to_have_text("ALARM contact signalling")


@pytest.mark.parametrize("size", [(390, 700), (1920, 1080), (3840, 2160)], ids=str)
def test_it_fills_any_screen_and_no_name_is_cut_off_or_astray(page, site, size):
    site.zones = [Zone(name, corners_m, "") for name, corners_m in LONG_NAMES.items()]
    site.cameras[0].name = camera = "Dome over the main entrance, facing the counter"
    shot = replace(SHOT, azimuth_deg=90.0, position_m=(10, 3))
    status = replace(QUIET, **ALARM | {"events": [shot, *[replace(SCREAM, alarm=False)] * 9]})
    page.set_viewport_size({"width": size[0], "height": size[1]})
    with watching(page, site, lambda: status) as headline:
        expect(page.locator("#map .focus")).to_be_visible()
        assert all(name in page.text_content("#map") for name in [*LONG_NAMES, camera])
        [frame], names, own, zones = (
            [shapely.box(*edges) for edges in part]
            for part in page.evaluate(EDGES, ["svg", ".name", ".of-zone", ".zone"])
        )
        assert all(frame.contains(name) for name in names)
        assert not any(a.intersects(b) for a, b in itertools.combinations(names, 2))
        assert all(zone.contains(name) for name, zone in zip(own, zones, strict=True))
        assert page.locator("main").bounding_box()["width"] > 0.9 * size[0]
        assert headline.bounding_box()["height"] > size[1] / 25
        page.evaluate("scrollTo(0, 9999)")
        expect(headline).to_be_in_viewport(ratio=1)


def test_a_hub_shows_its_floors_its_boxes_health_and_an_honest_region(page, tmp_path):
    (tmp_path / "site.toml").write_text(BUILDING)
    Image.new("RGB", (40, 30)).save(tmp_path / "plan.png")
    corner = [(0.0, 6.0), (8.0, 6.0), (8.0, 15.0), (0.0, 15.0)]
    place = {"floor": "Ground", "room": "Banking hall", "heard_by": ["south"], "region_m": corner}
    boxes = [BoxStatus("south", "ok", "is listening"), BoxStatus("upstairs", "silent", "is silent")]
    status = replace(
        QUIET, **ALARM | {"events": [replace(SHOT, azimuth_deg=110.0, **place)]}, boxes=boxes
    )
    with watching(page, load_site(tmp_path / "site.toml"), lambda: status):
        expect(page.locator("#banner")).to_contain_text(
            "Banking hall, Ground, azimuth 110° from south"
        )
        expect(page.locator("#threats")).to_contain_text("Heard by south.")
        expect(page.locator("#map")).to_contain_text("upstairs: SILENT")
        expect(page.locator("#map .walls, #map image, #level")).to_have_count(3)
        [region], [marker], [hall, _] = (
            [shapely.box(*edges) for edges in part]
            for part in page.evaluate(EDGES, [".area", "use.gunshot", ".walls"])
        )
        assert region.contains(marker)
        assert region.area / hall.area == pytest.approx(8 * 9 / (20 * 15), rel=0.05)
