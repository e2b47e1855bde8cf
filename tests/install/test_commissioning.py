import math
import socket

import numpy as np
import pytest

from edge.cli import main
from edge.errors import EarshotError
from edge.install import wiring
from edge.install.commissioning import commission
from edge.install.coverage import WalkCoverage
from edge.install.saving import remember
from edge.journal.evidence_key import evidence_fingerprint
from edge.simulate import sounds
from edge.simulate.sensor import SimulatedSensor
from edge.site import load_site
from edge.site.edit import edit_site
from edge.site.sensor import Sensor
from tests.rigs.listener import BLOCK, RATE_HZ, RELAY, UNCALIBRATED_SENSOR, Running, wait_for

TRUTH = Sensor(layout="ambix", rate_hz=RATE_HZ, position_m=(10.0, 1.0, 2.9), heading_deg=70.0)
SPOTS_M = [(7, 2, 1.4), (13, 2, 1.4), (10, 6, 1.4)]
ZONES = {"alarm": "alarm", "confirmed": "confirmed", "fault": "fault"}  # by contact


@pytest.fixture
def box(tmp_path, monkeypatch):
    (boot_id := tmp_path / "boot_id").write_text("first")
    monkeypatch.setattr(wiring, "BOOT_ID", boot_id)
    monkeypatch.setattr("edge.install.checks.LISTEN_S", 1)
    with Running(tmp_path, f"commissioned = false\n{RELAY}{UNCALIBRATED_SENSOR}") as box:
        edit_site(box.site_file, ("sensor",), {"position_m": list(TRUTH.position_m)})
        edit_site(box.site_file, ("room",), {"size_m": [16.0, 7.0, 3.5]})
        monkeypatch.setattr(wiring, "PULSE_S", 1)
        monkeypatch.setattr(wiring, "sleep", lambda _: box.client.reset_alarm())
        yield box


def prepared(box, *steps):
    """A calibrated box on which these steps were done a moment ago."""
    edit_site(box.site_file, ("sensor",), {"heading_deg": 70.0, "full_scale_db_spl": 110.0})
    for step in ("Bearings", "Level", *steps):
        remember(box.site_file, step, f"{step} as before")
    return box


class Installer:
    """Answers each question by a word in it, and makes the sounds that are asked for."""

    def __init__(self, box, monkeypatch, zones=ZONES, **changes):
        self.box, self.room, self.places_m = box, SimulatedSensor(TRUTH), iter(SPOTS_M)
        self.zones, self.lit, self.asked = zones, set(), []
        spots = iter([*("{},{},{}".format(*spot) for spot in SPOTS_M), ""])
        self.answers = {
            "name": "Ada",
            "settings": "yes",
            "here?": "yes",
            "Ready": "",
            "Play": lambda: self.play(self.room.background(20, -30)),
            "dBA": "80",
            "Switch": "",
            "Spot": lambda: next(spots),
            "go to": lambda: self.play(np.tile(self.clap(next(self.places_m)), (60, 1))),
            "Why": "no access",
            "clap heard": "yes",
            "centre": "Y",
            "clear": self.see_the_panel_at_rest,
            "Which zone": lambda: " ".join(self.panel() - self.lit) or "none",
            "reboot": "no",
            "Arm": "yes",
        } | changes
        monkeypatch.setattr("builtins.input", self.answer)

    def answer(self, question):
        self.box.sensor.queued = []
        self.asked.append(question)
        answer = next(answer for word, answer in self.answers.items() if word in question)
        return (answer() if callable(answer) else answer) or ""

    def panel(self):
        return {
            zone for wire, zone in self.zones.items() if self.box.high(wire) != (wire == "fault")
        }

    def see_the_panel_at_rest(self):
        wait_for(lambda: self.box.high("fault") == load_site(self.box.site_file).commissioned)
        self.lit = self.panel()
        return "yes"

    def play(self, samples):
        self.box.sensor.queued = np.split(samples, len(samples) // BLOCK)

    def clap(self, place_m):
        return self.room.record(1, [(0.5, 0.5 * sounds.clap(np.random.default_rng(0)), place_m)])

    def walk(self):
        places = WalkCoverage(load_site(self.box.site_file)).places
        claps = [np.pad(self.clap((*place, 1.5)), [(0, RATE_HZ), (0, 0)]) for place in places]
        self.play(np.concatenate(claps * 5))


def test_an_installer_takes_a_box_from_fault_to_armed_and_gets_a_record(box, monkeypatch):
    def ready():
        if sum("Ready" in question for question in installer.asked) == 3:
            installer.walk()

    assert not box.high("fault")
    installer = Installer(box, monkeypatch, Ready=ready)
    with pytest.raises(EarshotError, match="until the box has been restarted"):
        commission(box.site_file)
    assert not load_site(box.site_file).commissioned
    wiring.BOOT_ID.write_text("second")
    record = commission(box.site_file).read_text()

    sensor = load_site(box.site_file).sensor
    assert sensor.heading_deg == pytest.approx(70, abs=2)
    assert sensor.full_scale_db_spl == pytest.approx(112, abs=4)
    assert sensor.baseline
    wait_for(lambda: box.high("fault") and not box.client.status().modes)
    assert (box.pulses("alarm"), box.pulses("confirmed")) == (4, 4)  # the wiring test alone
    assert "SKIPPED" not in record
    for words in (
        *("Ada", socket.gethostname(), evidence_fingerprint(box.site_file), "a power cut"),
        *(f"full_scale_db_spl = {sensor.full_scale_db_spl}", f"heading_deg = {sensor.heading_deg}"),
        *(f"(1, 6), {math.hypot(9, 5):.1f} m away: heard", "coverage radius 10.3 m", "FAULT: each"),
    ):
        assert words in record


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        (
            {"zones": ZONES | {"alarm": "confirmed", "confirmed": "alarm"}},
            "ALARM signalled, but the panel showed CONFIRMED",
        ),
        ({}, "swinger shutdown"),
    ],
)
def test_crossed_wires_and_a_muted_zone_stop_it(box, monkeypatch, capsys, changes, complaint):
    ready = iter(["keep", "keep", "keep", "go", "skip", "quit"])
    installer = Installer(prepared(box, "Walk test"), monkeypatch, Ready=ready.__next__, **changes)
    installer.answers["centre"] = lambda: "no" if "received" in installer.asked[-1] else "yes"
    with pytest.raises(EarshotError, match="not commissioned"):
        commission(box.site_file)
    assert complaint in capsys.readouterr().out.split("did not work")[1]


def test_a_fault_contact_that_the_panel_cannot_see_disarms_it_again(box, monkeypatch):
    ready = iter([*["keep"] * 5, "go", "quit"])
    prepared(box, "Walk test", "Wiring", "Restart")
    Installer(box, monkeypatch, zones={}, Ready=ready.__next__)
    with pytest.raises(EarshotError, match="not commissioned"):
        commission(box.site_file)
    assert "uncommissioned" in box.client.status().arming


def test_a_step_is_done_again_once_its_settings_have_changed(box, monkeypatch):
    prepared(box, "Walk test")
    edit_site(box.site_file, ("room",), {"size_m": [30.0, 7.0, 3.5]})
    ready = iter(["keep", "keep", "keep", "skip", "quit"])
    installer = Installer(box, monkeypatch, Ready=ready.__next__)
    with pytest.raises(EarshotError, match="not commissioned"):
        commission(box.site_file)
    assert installer.asked[-1].startswith("Ready? (go, quit)")


def test_with_a_confirmed_contact_the_level_cannot_be_skipped(box, monkeypatch):
    ready = iter(["skip", "skip", "quit"])
    installer = Installer(box, monkeypatch, Ready=ready.__next__)
    with pytest.raises(EarshotError, match="not commissioned"):
        commission(box.site_file)
    assert sum("Why" in question for question in installer.asked) == 1  # the bearings'


def test_active_low_relays_are_not_commissioned(box):
    edit_site(box.site_file, ("relay",), {"active_low": True})
    with pytest.raises(EarshotError, match="rewire"):
        commission(box.site_file)


def test_a_failed_check_stops_it(box, monkeypatch):
    monkeypatch.setattr("edge.install.checks.LISTEN_S", 6)
    box.sensor.gain = 0.0
    Installer(box, monkeypatch)
    with pytest.raises(EarshotError, match="put right: sensor"):
        commission(box.site_file)


def test_with_no_listener_it_says_how_to_start_one(tmp_path, capsys):
    (tmp_path / "site.toml").write_text("")
    assert main(["commission", "--config", str(tmp_path / "site.toml")]) == 1
    assert "start earshot.service" in capsys.readouterr().err
