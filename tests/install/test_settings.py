from pathlib import Path

import pytest

from edge.install.settings import doubts, in_words
from edge.site import parse_site

HOURS = 'rules.opening_hours = ["Mon-Fri 09:00-17:30"]\n'


def site(text):
    return parse_site(HOURS + text, Path("site.toml"))


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("rules.open.gunshot = 'log'", "`rules.open` keeps gunshot from"),
        ("rules.closed.scream = 'notify'", "`rules.closed` keeps scream from"),
        ("rules.open.speech = 'alarm'", "customers will set off"),
        ("rules.time_zone = 'EST'", "summer time"),
        ("relay.confirm_within_s = 10", "in seconds"),
        ("room.size_m = [3.5, 20, 15]", "the height comes last"),
        ("room.size_m = [66, 49, 11.5]\nsensor.position_m = [33, 3, 9.5]", "in metres"),
    ],
)
def test_a_likely_slip_is_questioned(text, doubt):
    [found] = doubts(site(text))
    assert doubt in found


def test_an_ordinary_site_is_read_back_without_a_doubt():
    ordinary = site("room.size_m = [20, 15, 3.5]\nrules.closed.glass = 'alarm'")
    assert not list(doubts(ordinary))
    assert in_words(ordinary) == (
        "the room is 20 by 15 metres, and 3.5 high; open Mon-Fri 09:00-17:30; while open, alarms"
        " on gunshot, scream; while closed, alarms on glass, gunshot, scream"
    )
