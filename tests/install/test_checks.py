import json
import threading

import pytest
from gpiozero import Device

from edge.cli import main
from edge.install.checks import LISTEN_S, Checks
from edge.simulate.sensor import SimulatedSensor
from edge.site import load_site
from tests.rigs.alsa import FileSensor
from tests.rigs.broker import Mosquitto, free_port
from tests.rigs.camera import independent_camera
from tests.rigs.listener import Running
from tests.rigs.models import SECTION, Maker

SITE = f"""
[sensor]
device = "avs"
layout = "ambix"
rate_hz = 16000
full_scale_db_spl = 120.0
position_m = [10.0, 1.0, 2.9]
[room]
size_m = [20.0, 15.0, 3.5]
[relay]
alarm_pin = 17
fault_pin = 27
[journal]
path = "events.db"
max_mib = 1
{SECTION}
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    monkeypatch.setattr(Device, "pin_factory", None)
    site_file = Maker(tmp_path).site_file

    def run(text=SITE, *, gains=(1, 1, 1, 1), clock_set=True):
        site_file.write_text(text)
        room = SimulatedSensor(load_site(site_file).sensor).background(LISTEN_S + 1, -60)
        FileSensor(tmp_path, room * gains).install(monkeypatch)
        return {r.part: r for r in Checks(site_file, clock_is_set=lambda: clock_set).run()}

    return run


def test_a_sound_site_passes_and_no_relay_moves(check, tmp_path):
    with independent_camera(tmp_path) as camera, Mosquitto(tmp_path) as broker:
        results = check(SITE + camera.section + broker.section)
    assert "mocks" in results.pop("pins").text
    assert [part for part, result in results.items() if result.state == "ok"] == [
        *("settings", "sensor", "channels", "model", "camera 1", "mqtt", "disk", "clock")
    ]
    assert not any(level for pin in (17, 27) for _, level in Device.pin_factory.pin(pin).states)


@pytest.mark.parametrize(
    ("changes", "part", "advice"),
    [
        ({"text": SITE.replace('"avs"', '"absent"')}, "sensor", "earshot init"),
        ({"gains": (0, 0, 0, 0)}, "sensor", "check its power"),
        ({"gains": (900, 900, 900, 900)}, "sensor", "always clipping"),
        ({"gains": (1, 1, 0, 1)}, "channels", "channel 2 (counting from 0) is dead"),
        (
            {"text": SITE.replace("full_scale", "# ").replace("fault_pin", "confirmed_pin")},
            "sensor",
            "CONFIRMED cannot signal",
        ),
        ({"text": SITE + "[loudspeaker]\ndevice = 'speaker'"}, "self-test", "never closed"),
        ({"text": SITE.replace("= 17", "= 99")}, "pins", "check their numbers"),
        ({"text": SITE.replace("events.db", "site.toml/events.db")}, "disk", "cannot be written"),
        ({"text": SITE.replace("events.db", ".")}, "disk", "names a file"),
        ({"text": SITE.replace("maker.key.pub", "maker.key")}, "model", "not a public key"),
        (
            {"text": SITE + '[rules]\nopening_hours = ["Mon 9:00-17:00"]', "clock_set": False},
            "clock",
            "battery clock",
        ),
        ({"text": SITE + '[rules]\nopening_hours = ["Mon 9:00-17:00"]'}, "clock", "time_zone"),
    ],
)
def test_each_failure_is_named_with_its_remedy(check, changes, part, advice):
    results = check(**changes)
    assert [result.part for result in results.values() if result.state == "failed"] == [part]
    assert advice in results[part].text


@pytest.mark.parametrize(
    ("text", "part", "advice"),
    [
        (SITE.replace("120.0", "153.0"), "sensor", "unless a meter agrees"),
        (SITE.replace("[relay]", "[relay]\nactive_low = true"), "pins", "rewire"),
    ],
    ids=["level", "polarity"],
)
def test_a_stored_slip_is_a_warning_with_its_remedy(check, text, part, advice):
    result = check(text)[part]
    assert result.state == "warning"
    assert advice in result.text


def test_a_hub_has_its_outputs_tried_and_no_sensor(tmp_path):
    with Mosquitto(tmp_path) as broker:
        hub = "[[box]]\nname = 'north'\nposition_m = [1, 1, 3]\n" + broker.section
        (tmp_path / "hub.toml").write_text(hub)
        states = {result.part: result.state for result in Checks(tmp_path / "hub.toml").run()}
    assert states["mqtt"] == "ok"
    assert "failed" not in states.values()


def test_a_dead_camera_and_broker_both_fail(check):
    address = f'host = "127.0.0.1"\nport = {free_port()}\n'
    results = check(f"{SITE}[[camera]]\n{address}[mqtt]\n{address}")
    assert results["camera 1"].state == results["mqtt"].state == "failed"


def test_cameras_are_tried_at_once_so_that_their_time_outs_do_not_add_up(check, monkeypatch):
    all_three = threading.Barrier(3, timeout=30)
    monkeypatch.setattr("edge.act.camera.output.check_camera", lambda *_: f"{all_three.wait()}")
    results = check(SITE + "".join(f'[[camera]]\nhost = "127.0.0.1"\nport = {n}\n' for n in "123"))
    assert [results[f"camera {n}"].state for n in "123"] == ["ok"] * 3


def test_it_works_beside_a_running_listener_and_leaves_the_alarm_alone(tmp_path, capsys):
    with Running(tmp_path, "[relay]\nalarm_pin = 17\nfault_pin = 27") as box:
        assert main(["check", "--config", str(box.site_file), "--json"]) == 0
        results = {r["part"]: r for r in map(json.loads, capsys.readouterr().out.splitlines())}
        assert "dB" in results["sensor"]["text"]
        assert (results["pins"]["state"], box.pulses("alarm")) == ("ok", 0)
        box.sensor.gain = 0.0
        assert main(["check", "--config", str(box.site_file)]) == 1
