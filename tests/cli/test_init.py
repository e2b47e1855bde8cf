import re
import sys

import pytest

from edge.capture.alsa import Device
from edge.cli import main
from edge.site import load_site, parse_site
from tests.rigs.alsa import FileSensor


@pytest.fixture
def init(tmp_path, monkeypatch):
    FileSensor(tmp_path, [[0.0]]).install(monkeypatch)
    with (tmp_path / "asound.conf").open("a") as config:
        config.write('\npcm.avs.hint.description "A sensor"\n')
    return lambda *words: main(["init", "--config", str(tmp_path / "site.toml"), *words])


def test_it_lists_the_devices_and_writes_a_site_that_is_not_commissioned(init, tmp_path, capsys):
    assert init("--name", 'O\'Neil "Bank" {1}', "--layout", "AmbiX") == 0
    site = load_site(tmp_path / "site.toml")
    assert "1  avs" in capsys.readouterr().out
    assert (site.name, site.sensor.layout) == ('O\'Neil "Bank" {1}', "ambix")
    assert not site.commissioned
    assert not site.journal.keep_incident_audio


def test_every_example_in_the_file_is_valid_once_uncommented(init, tmp_path):
    init()
    text, count = re.subn(r"(?m)^# (\w+ = |\[)", r"\1", (tmp_path / "site.toml").read_text())
    assert count > 12
    assert parse_site(text, tmp_path).cameras[0].username == "operator"


def test_on_a_jetson_it_writes_the_pins_that_the_overlay_sets_up(init, tmp_path, monkeypatch):
    (board := tmp_path / "compatible").write_text("nvidia,p3768-0000+p3767-0005\0nvidia,tegra234\0")
    monkeypatch.setattr("edge.cli.init.BOARD", board)
    init()
    relay = load_site(tmp_path / "site.toml").relay
    assert (relay.chip, relay.alarm_pin, relay.fault_pin) == ("gpiochip0", 144, 106)


def test_on_a_terminal_it_asks_and_guesses_no_layout(init, tmp_path, monkeypatch):
    answers = iter(["High Street", "1", "a", "", "y"])  # "a" could be any of three
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: next(answers))
    assert init() == 0
    site = load_site(tmp_path / "site.toml")
    assert (site.name, site.sensor.device, site.sensor.layout) == ("High Street", "avs", None)
    assert site.journal.keep_incident_audio


@pytest.mark.parametrize(
    ("card", "description", "layout", "channel_map"),
    [
        ("Array", "reSpeaker XVF3800 4-Mic Array", "array", [2, 3, 4, 5]),
        ("ArrayUAC10", "ReSpeaker 4 Mic Array (UAC1.0)", "array", [1, 2, 3, 4]),
        ("H3VR", "H3-VR", "a-format", []),
    ],
)
def test_a_known_sensor_is_picked_out_and_filled_in(
    init, tmp_path, monkeypatch, card, description, layout, channel_map
):
    cards = [Device("hw:CARD=C920,DEV=0", "Webcam"), Device(f"hw:CARD={card},DEV=0", description)]
    monkeypatch.setattr("edge.cli.init.capture_devices", lambda: cards)
    init()
    sensor = load_site(tmp_path / "site.toml").sensor
    assert (sensor.device, sensor.layout, sensor.channel_map) == (
        cards[1].name,
        layout,
        channel_map,
    )
    init("--force", "--device", "hw:CARD=C920")
    assert load_site(tmp_path / "site.toml").sensor.layout is None
    init("--force", "--layout", "fuma")
    assert load_site(tmp_path / "site.toml").sensor.layout == "fuma"


def test_a_sensor_that_is_not_plugged_in_can_be_named(init, tmp_path, capsys):
    init("--sensor", "XVF3800")
    sensor = load_site(tmp_path / "site.toml").sensor
    assert (sensor.device, sensor.rate_hz, sensor.channels) == ("hw:CARD=Array", 16_000, 6)
    assert sensor.microphones_m[:2] == [(0.033, -0.033, 0), (0.033, 0.033, 0)]
    assert "six-channel firmware" in capsys.readouterr().out


def test_an_existing_file_is_never_lost(init, tmp_path):
    (tmp_path / "site.toml").write_text("# calibrated")
    assert init() == 1
    assert init("--force") == 0
    assert (tmp_path / "site.toml.old").read_text() == "# calibrated"


def test_other_commands_find_the_file_and_status_says_why_nothing_listens(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("edge.cli.site_option.BOX_SITE_FILE", tmp_path / "no box/site.toml")
    assert (main(["init"]), main(["model"])) == (0, 0)
    (tmp_path / "site.toml").write_text("[relay]\nalarm_pn = 17")
    assert main(["status"]) == 3
    assert "unknown key `alarm_pn`" in capsys.readouterr().err
