from pathlib import Path

import pytest

from edge.errors import EarshotError
from edge.site import parse_site


def parse(text):
    return parse_site(text, Path("site.toml"))


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("relay = {alarm_pin = 17, fault_pin = 17}", "fault_pin"),
        ("relay.alarm_pin = -1", "alarm_pin"),
        ("relay.pulse_s = 0", "pulse_s"),
        ("relay.pulse_s = nan", "pulse_s"),
        ("relay.retrigger = 'never'", "retrigger"),
        ("rules.time_zone = 'Mars/Olympus'", "time_zone"),
        ("rules.time_zone = ''", "time_zone"),
        ("rules.opening_hours = ['Mon 9-5']", "opening_hours"),
        ("rules.opening_hours = ['Mon 9:00-5:30']", "opening_hours"),
        ("rules.opening_hours = ['Sat 12:30-4:00']", "opening_hours"),
        ("rules.opening_hours = ['Mon-Fri 09:00-05:30']", "opening_hours.*add 'next day'"),
        ("rules.opening_hours = ['Mon 09:00-09:00']", "opening_hours"),
        ("rules.opening_hours = ['Sat 1:00-5:00']", "opening_hours"),
        ("rules.opening_hours = ['Mon 09:00-17:00 next day']", "opening_hours"),
        ("rules.open = {Glass = 'alarm', glass = 'log'}", "`open` names a label twice"),
        ("rules.opening_hours = ['Moo 09:00-17:00']", "opening_hours"),
        ("rules.opening_hours = ['Mon 09:00-25:00']", "opening_hours"),
        ("rules.closed.glas = 'alarm'", "closed"),
        ("rules.closed.glass = 'alarm'", "opening_hours"),
        ("rules.open.glass = 'ring'", "open.glass"),
        ("mqtt.host = '127.0..1'", "host"),
        ("mqtt.topic = 'bank/#'", "topic"),
        ("mqtt.password_file = 'secret'", "username"),
    ],
)
def test_an_impossible_value_names_its_key(text, key):
    with pytest.raises(EarshotError, match=key):
        parse(text)


@pytest.mark.parametrize("section", ["[mqtt]", "[[camera]]"])
def test_a_url_pasted_as_the_host_is_refused_without_showing_its_password(section):
    with pytest.raises(EarshotError, match="`host`") as refusal:
        parse(f"{section}\nhost = 'rtsp://admin:hunter2@127.0.0.1/'")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("hours", ["Sun-Mon 09:00-17:30", "sunday – MONDAY  9.00 - 17.30"])
def test_hours_are_read_as_people_type_them(hours):
    rules = parse(f"rules = {{opening_hours = ['{hours}'], time_zone = 'america/new york'}}").rules
    assert rules.spans() == [(6, 540, 1050), (0, 540, 1050)]
    assert rules.time_zone == "America/New_York"


@pytest.mark.parametrize(
    ("times", "opens_h", "closes_h"),
    [
        ("22:00-03:00", 22, 27),
        ("11:00-02:00 next day", 11, 26),
        ("09:00-00:00", 9, 24),
        ("00:00-00:00", 0, 24),
        ("01:00-05:00", 1, 5),
        ("6:00-14:00", 6, 14),
    ],
)
def test_night_hours_that_can_mean_only_one_thing_are_taken(times, opens_h, closes_h):
    rules = parse(f"rules.opening_hours = ['Fri {times}']").rules
    assert rules.spans() == [(4, 60 * opens_h, 60 * closes_h)]


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("alarm_pin = 17, active_low = true", "rewire"),
        ("alarm_pin = 17, confirmed_pin = 2", "GPIO 2 is high"),
        ("fault_pin = 27, active_low = true", None),
        ("alarm_pin = 2, chip = 'gpiochip0'", None),
    ],
)
def test_wiring_that_a_reboot_would_signal_still_opens_but_with_advice(keys, advice):
    warnings = parse(f"relay = {{{keys}}}").relay.warnings()
    assert [advice in warning for warning in warnings] == ([True] if advice else [])


@pytest.mark.parametrize(
    ("keys", "port", "tls"),
    [("", 1883, False), ("tls = true", 8883, True), ("port = 8883", 8883, True)],
)
def test_tls_and_its_port_imply_each_other(keys, port, tls):
    mqtt = parse(f"[mqtt]\n{keys}").mqtt
    assert (mqtt.port, mqtt.tls) == (port, tls)
